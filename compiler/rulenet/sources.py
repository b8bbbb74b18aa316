"""Opens whatever a user may name as a SOURCE."""

import os
from pathlib import Path
from typing import Any

from rulenet import limits
from rulenet.compiled import Compiled
from rulenet.errors import RulenetError
from rulenet.files import STDIN, PathLike, decode, encoding_of, read_bytes
from rulenet.target import Target

_ZIP = b"PK\x03\x04"
_XML_PROLOGUE = 2**16  # bytes, within which the root element is looked for


def compile_text(
    text: str, target: str | None = None, filename: str = "<rules>", /, **options: Any
) -> Compiled:
    """`target` overrides the one that the text names."""
    from rulenet.language import parse

    if target is not None:
        Target.of(target, **options)  # a slip should not wait for the parse
    rulebase = parse(text, filename)
    return Compiled.of(rulebase, Target.of(target, rulebase.target, **options))


def open_source(source: PathLike, target: str | None = None, **options: Any) -> Compiled:
    """A saved network keeps its own target and options, unless others are asked for."""
    filename = "<stdin>" if source == STDIN else os.fspath(source)
    is_saved = Path(source).suffix.lower() == ".rnet"
    content = read_bytes(source, limits.SAVED_NETWORK_BYTES if is_saved else limits.RULE_FILE_BYTES)
    if not is_saved and not content.startswith(_ZIP):
        text, name = _rule_text(content, filename)
        return compile_text(text, target, name, **options)

    from rulenet.rnet import restore

    saved = restore(content, filename)
    kept = saved.target.options if target in (None, saved.target.name) else {}
    given = {option: value for option, value in options.items() if value is not None}
    wanted = Target.of(target, saved.target.name, **(kept | given))
    if (wanted.name, wanted.options) == (saved.target.name, saved.target.options):
        return saved
    if saved.target.training:
        message = f"{filename} is a trained network, so its target cannot change"
        raise RulenetError(message, "export it as rules, and compile those")
    return Compiled.of(saved.rulebase, wanted)


def _rule_text(content: bytes, filename: str) -> tuple[str, str]:
    """The rule text, and what to call it in a message. No rule starts as XML does."""
    is_xml = content[:256].decode(encoding_of(content), "ignore").lstrip().startswith("<")
    if not is_xml and Path(filename).suffix.lower() != ".dmn":
        return decode(content, filename), filename

    from rulenet.importers.openpsa import ROOT, open_psa_rules

    if ROOT.search(content[:_XML_PROLOGUE].decode(encoding_of(content), "ignore")):
        return open_psa_rules(content, filename), f"{filename} (as rules)"

    from rulenet.importers.dmn import dmn_rules

    return dmn_rules(content, filename), f"{filename} (as rules)"
