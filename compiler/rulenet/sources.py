"""Opens whatever a user may name as a SOURCE."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rulenet import limits
from rulenet.compiled import Compiled
from rulenet.errors import RulenetError
from rulenet.files import STDIN, PathLike, decode, encoding_of, read_bytes
from rulenet.importers import Imported, WrittenTable
from rulenet.target import Target

_ZIP = b"PK\x03\x04"
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".csv", ".tsv")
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


def open_source(
    source: PathLike, target: str | None = None, blank_is_null: bool = False, **options: Any
) -> Compiled:
    return open_with_tables(source, target, blank_is_null, **options)[0]


def open_with_tables(
    source: PathLike, target: str | None = None, blank_is_null: bool = False, **options: Any
) -> tuple[Compiled, Sequence[WrittenTable]]:
    """Only a spreadsheet or a DMN file has any."""
    filename = "<stdin>" if source == STDIN else os.fspath(source)
    is_saved = Path(source).suffix.lower() == ".rnet"
    content = read_bytes(source, limits.SAVED_NETWORK_BYTES if is_saved else limits.RULE_FILE_BYTES)
    if not is_saved and (rules := _decision_rules(content, filename, blank_is_null)):
        return compile_text(rules.text, target, f"{filename} (as rules)", **options), rules.tables
    if blank_is_null:
        help = "it is for DMN files and spreadsheets; rules test for a blank with `x = ?`"
        raise RulenetError(f"{filename} does not take --blank-is-null", help)
    if is_saved or content.startswith(_ZIP):
        return _saved(content, filename, target, options), ()
    text, name = _rule_text(content, filename)
    return compile_text(text, target, name, **options), ()


def _saved(content: bytes, filename: str, target: str | None, options: dict[str, Any]) -> Compiled:
    """It keeps its own target and options, unless others are asked for."""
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


def _decision_rules(content: bytes, filename: str, blank_is_null: bool) -> Imported | None:
    """Those of a spreadsheet or a DMN file."""
    suffix = Path(filename).suffix.lower()
    if suffix in _SPREADSHEETS:
        from rulenet.importers.decisions import sheet_rules

        return sheet_rules(content, filename, blank_is_null)
    if (suffix == ".dmn" or _is_xml(content)) and not _is_open_psa(content):
        from rulenet.importers.decisions import dmn_rules

        return dmn_rules(content, filename, blank_is_null)
    return None


def _rule_text(content: bytes, filename: str) -> tuple[str, str]:
    """The rule text, and what to call it in a message."""
    if not _is_xml(content):
        return decode(content, filename), filename

    from rulenet.importers.openpsa import open_psa_rules

    return open_psa_rules(content, filename), f"{filename} (as rules)"


def _is_xml(content: bytes) -> bool:
    """No rule starts as XML does."""
    return content[:256].decode(encoding_of(content), "ignore").lstrip().startswith("<")


def _is_open_psa(content: bytes) -> bool:
    from rulenet.importers.openpsa import ROOT

    return bool(ROOT.search(content[:_XML_PROLOGUE].decode(encoding_of(content), "ignore")))
