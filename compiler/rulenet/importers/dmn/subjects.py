"""What a column tests: an input, typed by its cells, or another table's output."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise

from rulenet.errors import RulenetError
from rulenet.importers.dmn.cells import Cell
from rulenet.language.spelling import comparison, spell
from rulenet.schema import Kind, Range
from rulenet.words import as_number

# Rule text, or what a test comes to where it cannot go both ways.
Condition = str | bool

_EXACT_DIGITS = 15  # a longer number that is only matched, never compared, is a code


class Input:
    """Files often declare no type or a wrong one, so the cells decide."""

    def __init__(self, name: str, cells: Sequence[Cell], allowed: Sequence[Cell]) -> None:
        self.name = name
        self._nullable = any(cell.null for cell in cells)
        literals = [literal for cell in (*allowed, *cells) for literal in cell.literals]
        self.values = list(dict.fromkeys(literal.text for literal in literals))
        self._closed = any(cell.literals for cell in allowed)
        bounded, kinds = any(cell.ranges for cell in allowed), {kind for _, kind in literals}
        numbers = kinds == {Kind.NUMBER} and max(map(len, self.values)) <= _EXACT_DIGITS
        if bounded or (not self._closed and (numbers or any(cell.ranges for cell in cells))):
            self._kind = Kind.NUMBER
        else:
            self._kind = Kind.FLAG if kinds == {Kind.FLAG} else Kind.GROUP
        self._bands = _bands(cells, allowed) if bounded else []

    @property
    def declaration(self) -> str:
        if self._kind is Kind.FLAG:
            return f"input {spell(self.name)}"
        if self._kind is Kind.NUMBER:
            values = [f'"{band}" {band}' for band in self._bands] or ["number"]
        else:
            # With no value to list, the rules can only ask whether it is blank.
            values = [spell(value, value=True) for value in self.values] or ["given"]
            values += [] if self._closed else ["..."]
        return f"input {spell(self.name)}: {', '.join(values)}"

    def test(self, cell: Cell) -> Condition:
        # A comparison with null is neither true nor false, so its negation fails too.
        blank = cell.null or (cell.negated and bool(cell.ranges) and self._nullable)
        if self._kind is not Kind.NUMBER:
            return one_of(self.name, _matched(cell, self.values), cell.negated, blank)
        points = [value for value in cell.texts if self._admits(_point(value))]
        tests = [comparison(self.name, span) for span in cell.ranges if self._admits(span)]
        if not tests:
            return one_of(self.name, points, cell.negated, blank)
        if points or blank:
            tests.append(str(one_of(self.name, points, blank=blank)))
        either = " | ".join(tests)
        return f"!({either})" if cell.negated else f"({either})" if tests[1:] else either

    def _admits(self, span: Range) -> bool:
        meeting = (band.first <= span.last and span.first <= band.last for band in self._bands)
        return not self._bands or any(meeting)


class Output:
    """It is null where none of its values holds."""

    def __init__(self, name: str, values: Iterable[str]) -> None:
        self.name, self.values = name, list(dict.fromkeys(values))
        self._known = frozenset(self.values)

    def test(self, cell: Cell) -> Condition:
        matched = [value for value in _matched(cell, self.values) if value in self._known]
        if not (cell.null or (cell.negated and cell.ranges)):
            return one_of(self.name, matched, cell.negated)
        return one_of(self.name, self.other_than(*matched), negated=not cell.negated)

    def other_than(self, *values: str) -> list[str]:
        excluded = set(values)
        return [value for value in self.values if value not in excluded]


def one_of(name: str, values: list[str], negated: bool = False, blank: bool = False) -> Condition:
    words = [spell(value, value=True) for value in values] + ["?"] * blank
    if len(words) > 1:
        test = f"{spell(name)} in {{{', '.join(words)}}}"
        return f"!({test})" if negated else test
    return f"{spell(name)} {'!=' if negated else '='} {words[0]}" if words else negated


def _matched(cell: Cell, values: list[str]) -> list[str]:
    """The cell's literals, and those of the values that lie in its ranges."""
    inside = (value for span in cell.ranges for value in values if _holds(span, _point(value)))
    return list(dict.fromkeys([*cell.texts, *inside]))


def _point(value: str) -> Range:
    number = as_number(value)
    if number is None or math.isinf(number):
        message = f"the column is compared with numbers, but `{value}` is not one"
        raise RulenetError(message)
    return Range(number, number, True, True)


def _holds(span: Range, part: Range) -> bool:
    return span.first <= part.first and part.last <= span.last


def _bands(cells: Sequence[Cell], allowed: Sequence[Cell]) -> list[Range]:
    """The allowed numbers, cut wherever a cell's answer changes."""

    def spans(cells: Sequence[Cell]) -> set[Range]:
        return {span for cell in cells for span in (*cell.ranges, *map(_point, cell.texts))}

    domain = spans(allowed)
    cuts = {  # True where the cut lies just above its number
        cut
        for span in domain | spans(cells)
        for cut in ((span.low, not span.low_closed), (span.high, span.high_closed))
    }
    pieces = (Range(a[0], b[0], not a[1], b[1]) for a, b in pairwise(sorted(cuts)))
    return [p for p in pieces if p.first <= p.last and any(_holds(span, p) for span in domain)]
