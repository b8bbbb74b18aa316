"""Other formats as rule text, and what that text still tells of where it came from."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from rulenet.errors import RulenetError, listing, printable
from rulenet.language.unparse import STRING, is_name, unquote

FROM_TABLE = re.compile(r"^# .* \(hit policy [A-Z ]+\)$", re.MULTILINE)
# Follows the declaration of an input that stands for an expression.
SUPPLIED = "# out of reach, in "
OUT_OF_REACH = re.compile(rf'^input ("(?:[^"\\]|\\.)*"|[\w.]+)[\w: ]*{SUPPLIED}(.*)', re.MULTILINE)
# Starts the name of a rule that only makes a conflict of rows that should never meet.
OVERLAP = "overlapping rows of "

_NAMED = re.compile(rf" *(?:else )?rule ({STRING})")


class TableRow(NamedTuple):
    label: str  # its number, or `default`
    cells: Sequence[str]
    remark: str
    rules: list[str]  # the names of those that it became


class WrittenTable(NamedTuple):
    """A decision table as its author sees it."""

    name: str
    policy: str
    inputs: list[str]
    outputs: list[str]
    rows: list[TableRow]


class Imported(NamedTuple):
    text: str
    tables: Sequence[WrittenTable] = ()


class Places:
    """What to call the lines of a text. The author of a table knows its rows, and no lines."""

    def __init__(self, text: str) -> None:
        lines = enumerate(text.split("\n"), 1) if FROM_TABLE.search(text) else ()
        self.rows = {n: unquote(found[1]) for n, line in lines if (found := _NAMED.match(line))}

    def of(self, lines: Iterable[int]) -> str:
        """Such as `lines 3, 4` or `Offers row 5`."""
        lines = list(lines)
        if any(line in self.rows for line in lines):
            return listing([self.rows.get(line) or f"line {line}" for line in lines])
        return f"line{'s' * (len(lines) > 1)} {listing([*map(str, lines)])}" if lines else ""

    def beside(self, line: int, wording: str) -> str:
        """A rule's wording, without the name that its place gives already."""
        if not (name := self.rows.get(line)):
            return wording
        bare = wording.removeprefix(f"rule {name}").lstrip(": ")
        heading = _NAMED.match(bare)  # as the text spells it, which a rule after `else` includes
        return bare[heading.end() :].lstrip(": ") if heading else bare

    def is_overlap(self, line: int) -> bool:
        return self.rows.get(line, "").startswith(OVERLAP)


def checked_name(text: str) -> str:
    """`text` as the parser will know it, so that two names are equal here if they are there."""
    if not is_name(text):
        help = "it must be one line of text, and not `?` or `...`"
        raise RulenetError(f'"{printable(text)[:80]}" cannot be a name or a value', help)
    return unicodedata.normalize("NFC", text)
