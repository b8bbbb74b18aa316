"""Decision tables, from DMN files and spreadsheets, as rule text."""

from collections.abc import Callable

from rulenet.collector import collector_paused
from rulenet.errors import RulenetError
from rulenet.importers import Imported
from rulenet.importers.decisions.dmn import read_dmn
from rulenet.importers.decisions.model import Decisions, within
from rulenet.importers.decisions.writing import rule_text


def dmn_rules(content: bytes, filename: str, blank_is_null: bool = False) -> Imported:
    return _rules(lambda: read_dmn(content), filename, blank_is_null)


def sheet_rules(content: bytes, filename: str, blank_is_null: bool = False) -> Imported:
    from rulenet.importers.decisions.sheets import read_sheets

    return _rules(lambda: read_sheets(content, filename), filename, blank_is_null)


@collector_paused()
def _rules(read: Callable[[], Decisions], filename: str, blank_is_null: bool) -> Imported:
    with within(filename):
        try:
            return rule_text(read(), blank_is_null)
        except RecursionError:
            raise RulenetError("an expression is nested too deeply, or calls itself") from None
