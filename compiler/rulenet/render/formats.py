"""DOT as a picture, by the Graphviz that comes inside pygraphviz."""

import re
from html import escape
from pathlib import Path
from threading import Lock

from rulenet.errors import RulenetError, printable
from rulenet.files import PathLike, replacing

FORMATS = ("svg", "png", "pdf", "dot")
NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

# In characters. Graphviz cannot scan a word of 16 kB, and escapes make one up to 6 bytes.
_LABEL_LENGTH, _TOOLTIP_LENGTH = 200, 2000

# The size, in inches, shrinks a bitmap that would be too large to open.
_ARGUMENTS = {"png": "-Gdpi=144 -Gsize=50,50"}
_GRAPHVIZ = Lock()  # it keeps its state in globals


def shortened(text: str, length: int = _LABEL_LENGTH) -> str:
    half = length // 2
    return text if len(text) <= length else f"{text[: half - 1]}…{text[-half:]}"


def literal(text: str, length: int = _LABEL_LENGTH) -> str:
    """Users' text for an HTML-like label, where Graphviz would read markup and backslashes."""
    shown = NOT_IN_XML.sub("\ufffd", printable(shortened(text, length)))
    return escape(shown).replace("\\", "\\\\")


def tooltip(text: str) -> str:
    """Graphviz reads the backslashes of a tooltip twice."""
    return literal(text, _TOOLTIP_LENGTH).replace("\\", "\\\\")


def render(dot: str, format: str) -> bytes:
    if format not in FORMATS:
        help = f"use one of {', '.join(f'.{known}' for known in FORMATS)}"
        raise RulenetError(f"cannot draw a picture of the kind `.{format}`", help)
    if format == "dot":
        return dot.encode()
    from pygraphviz import AGraph

    with _GRAPHVIZ:
        graph = AGraph(string=dot)
        return bytes(graph.draw(format=format, prog="dot", args=_ARGUMENTS.get(format, "")))


def save(dot: str, path: PathLike) -> None:
    """In the format that the file's suffix names."""
    content = render(dot, Path(path).suffix.lower().removeprefix("."))
    with replacing(path) as scratch:
        scratch.write_bytes(content)
