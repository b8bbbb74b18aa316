"""DOT as a picture, by the Graphviz that comes inside pygraphviz."""

from html import escape
from pathlib import Path
from threading import Lock

from rulenet.errors import RulenetError, printable
from rulenet.files import PathLike, replacing

FORMATS = ("svg", "png", "pdf", "dot")

# The size, in inches, shrinks a bitmap that would be too large to open.
_ARGUMENTS = {"png": "-Gdpi=144 -Gsize=50,50"}
_GRAPHVIZ = Lock()  # it keeps its state in globals


def literal(text: str) -> str:
    """Users' text for an HTML-like label, where Graphviz would read markup and backslashes."""
    return escape(printable(text)).replace("\\", "\\\\")


def tooltip(text: str) -> str:
    """Graphviz reads the backslashes of a tooltip twice."""
    return literal(text).replace("\\", "\\\\")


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
