"""Opens whatever a user may name as a SOURCE."""

import os
from pathlib import Path
from typing import Any

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.files import STDIN, PathLike, decode, encoding_of, read_bytes
from rulenet.lowering import Target
from rulenet.runtime.compiled import Compiled

_ZIP = b"PK\x03\x04"


def compile_text(text: str, target: Target, filename: str = "<rules>") -> Compiled:
    from rulenet.language import parse

    return Compiled.of(parse(text, filename), target)


def open_source(source: PathLike, target: str | None = None, **options: Any) -> Compiled:
    """A saved network keeps its own target and options, unless others are asked for."""
    filename = "<stdin>" if source == STDIN else os.fspath(source)
    is_saved = Path(source).suffix.lower() == ".rnet"
    content = read_bytes(source, limits.SAVED_NETWORK_BYTES if is_saved else limits.RULE_FILE_BYTES)
    if not is_saved and not content.startswith(_ZIP):
        text, name = _rule_text(content, filename)
        return compile_text(text, Target.of(target, **options), name)

    from rulenet.runtime.rnet import restore

    saved = restore(content, filename)
    kept = saved.target.options if target in (None, saved.target.name) else {}
    given = {option: value for option, value in options.items() if value is not None}
    wanted = Target.of(target or saved.target.name, **(kept | given))
    if wanted == saved.target:
        return saved
    if saved.trained:
        message = f"{filename} is a trained network, so its target cannot change"
        raise RulenetError(message, "export it as rules, and compile those")
    return Compiled.of(saved.rulebase, wanted)


def _rule_text(content: bytes, filename: str) -> tuple[str, str]:
    """The rule text, and what to call it in a message. No rule starts as XML does."""
    is_xml = content[:256].decode(encoding_of(content), "ignore").lstrip().startswith("<")
    if not is_xml and Path(filename).suffix.lower() != ".dmn":
        return decode(content, filename), filename

    from rulenet.importers.dmn import dmn_rules

    return dmn_rules(content, filename), f"{filename} (as rules)"
