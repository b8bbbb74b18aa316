"""Reads one cell of a table or a case. Every interface spells evidence this way.

A cell is first read as a *level*: the position of a group's event, a yes/no input's confidence,
a number itself, or NaN for a blank. Whole columns of levels then become readings.
"""

import math
import re
from decimal import Decimal
from functools import cached_property
from itertools import pairwise

import numpy as np

from rulenet.errors import CellError, RulenetError, listing, printable
from rulenet.network import Array
from rulenet.schema import BLANK, Input, Kind, format_number
from rulenet.words import TRUTH, Lookup, exact_number, fold, plain_numbers

BLANK_STATE = -1

_BLANKS = frozenset({"", BLANK, "null", "nan", "na", "n/a", "#n/a", "<na>"})
_TRUTH = TRUTH | {"y": True, "n": False}
# CSV keeps the quotes of a cell that a space precedes, and a `'` marks text for a spreadsheet.
_QUOTED = re.compile(r"""^\s+"(.*)"\s*$|^'(?=\s*[-+=@])""")
_CONFIDENCE_HELP = "a confidence is a number from 0 to 1, a percentage, yes or no"


class BadCell(Exception):
    """The caller knows where the cell stands, and adds that with `at`."""

    def __init__(self, cell: object, fault: str, help: str = "", row: int = 0) -> None:
        self.shown, self.fault, self.help, self.row = printable(str(cell))[:80], fault, help, row

    def at(self, place: str) -> RulenetError:
        return RulenetError(f"{place}: `{self.shown}` {self.fault}", self.help)

    def in_table(self, row: int, column: str) -> CellError:
        return CellError.of(row, f"column `{column}`: `{self.shown}` {self.fault}", self.help)


def text_of(cell: object) -> str:
    """A cell as text, so that 5, 5.0, np.int64(5) and "5" all read alike."""
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, dict | list | tuple | set | bytes | np.ndarray):
        raise BadCell(cell, "is not a single value")
    if isinstance(cell, int) and cell.bit_length() > 1024:
        return "inf" if cell > 0 else "-inf"
    text = str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)
    return "" if text in ("nan", "NaN", "NaT") else text


def confidence(cell: object) -> float:
    level: float | None
    if isinstance(cell, float):
        level = cell
    elif (text := fold(text_of(cell))) in _BLANKS:
        level = math.nan
    elif numbers := plain_numbers(text.removesuffix("%")):
        level = float(numbers[0]) / (100 if text.endswith("%") else 1)
    else:
        level = _TRUTH.get(text)
    if level is None or level < 0 or level > 1:
        raise BadCell(text_of(cell), "is not a confidence", _CONFIDENCE_HELP)
    return float(level)


def check_confidences(levels: Array) -> None:
    if (wrong := (levels < 0) | (levels > 1)).any():
        row = int(wrong.argmax())
        raise BadCell(text_of(levels[row]), "is not a confidence", _CONFIDENCE_HELP, row)


class InputReader:
    def __init__(self, input: Input) -> None:
        self.input = input
        self.state_type = np.int8 if input.states < 128 else np.int32
        self.blank_state = len(input.events) - 1 if input.blank_is_value else BLANK_STATE

    def level(self, cell: object) -> float:
        if self.input.kind is Kind.FLAG:
            return confidence(cell)
        return self._event(cell) if self.input.kind is Kind.GROUP else self._number(cell)

    def reading(self, levels: Array) -> Array:
        """A state for each row if all are certain or blank; else (events, rows) confidences."""
        if self.input.kind is Kind.NUMBER:
            states = self._ranges(levels)
            return self._smoothed(levels) if self.input.smooth else states
        blank = np.isnan(levels)
        if self.input.kind is Kind.FLAG:
            check_confidences(levels)
            if not ((levels == 0) | (levels == 1) | blank).all():
                events = [levels, 1 - levels, np.zeros_like(levels)]
                return np.stack(events[: len(self.input.events)])
            levels = 1 - levels
        return np.where(blank, self.blank_state, levels).astype(self.state_type)

    @cached_property
    def _values(self) -> Lookup[int]:
        values = ((value, position) for position, value in enumerate(self.input.values))
        return Lookup(values, fold, _meaning)

    def _event(self, cell: object) -> float:
        input, text = self.input, text_of(cell)
        matches = self._values.all(text) or self._values.all(_QUOTED.sub(r"\1", text))
        if not matches:
            meanings = [self._values.all(number) for number in plain_numbers(text)]
            if len(meanings) > 1 and any(meanings):
                raise _ambiguous_number(text)
            matches = meanings[0] if meanings else ()
        if not matches and not isinstance(cell, str) and text.isdigit():
            # A numeric column has lost the zeros of a code such as 007.
            matches = [i for i, v in enumerate(input.values) if v.lstrip("0") == text.lstrip("0")]
        if len(matches) == 1:
            return matches[0]
        if matches:
            either = listing([input.values[match] for match in matches])
            raise BadCell(text, "is ambiguous", f"it could be any of {either}")
        if fold(text) in _BLANKS:
            return math.nan
        if input.open:
            return len(input.values)
        help = f"{input.name} has the values {listing(input.values)}"
        raise BadCell(text, f"is not a value of {input.name}", help)

    def _number(self, cell: object) -> float:
        if isinstance(cell, float | np.floating):
            return float(cell)
        text = text_of(cell)
        if len(numbers := plain_numbers(text)) > 1:
            raise _ambiguous_number(text)
        if numbers:
            return float(numbers[0])
        if (named := self._values.get(text)) is not None:
            return self.midpoints[named] if self.input.smooth else self.input.ranges[named].first
        if fold(text) in _BLANKS:
            return math.nan
        raise BadCell(text, "is not a number", "write it as in -1234.5, with no unit")

    @cached_property
    def ends(self) -> tuple[list[float], list[float]]:
        """The least and the greatest float of each range, from the lowest range up."""
        ranges = [self.input.ranges[position] for position in self.input.ascending]
        return [span.first for span in ranges], [span.last for span in ranges]

    @cached_property
    def _range_tables(self) -> tuple[Array, Array, Array]:
        firsts, lasts = self.ends
        states = np.array([self.blank_state, *self.input.ascending], self.state_type)
        return np.array(firsts), np.array([-math.inf, *lasts]), states

    def _ranges(self, numbers: Array) -> Array:
        firsts, lasts, states = self._range_tables
        if len(firsts) < 200:  # counting beats a binary search, whose branches mispredict
            reached: Array = np.add.reduce(numbers >= firsts[:, None], dtype=np.uint8)
        else:
            reached = np.where(np.isnan(numbers), 0, np.searchsorted(firsts, numbers, "right"))
        if (outside := (numbers > lasts.take(reached)) | (numbers < firsts[0])).any():
            row, input = int(outside.argmax()), self.input
            spans = [
                f"{name} {span}" for name, span in zip(input.values, input.ranges, strict=True)
            ]
            fault, help = f"is in no range of {input.name}", f"it has {listing(spans)}"
            raise BadCell(format_number(numbers[row]), fault, help, row)
        return states.take(reached)

    @cached_property
    def midpoints(self) -> dict[int, float]:
        """An unbounded range borrows its neighbour's width."""
        order = self.input.ascending
        spans = [self.input.ranges[position] for position in order]
        middles = [span.low / 2 + span.high / 2 for span in spans]
        if len(spans) == 1:
            return {0: middles[0] if math.isfinite(middles[0]) else spans[0].first}
        if spans[0].low == -math.inf:
            middles[0] = spans[0].high - (spans[1].high - spans[1].low) / 2
        if spans[-1].high == math.inf:
            middles[-1] = spans[-1].low + (spans[-2].high - spans[-2].low) / 2
        return dict(zip(order, middles, strict=True))

    def _smoothed(self, numbers: Array) -> Array:
        """1 at a range's midpoint, 0.5 at an end that it shares, 0 at that neighbour's midpoint."""
        input, order = self.input, self.input.ascending
        confidences = np.zeros((len(input.events), len(numbers)))
        states = self._ranges(numbers)
        for position in order:
            confidences[position] = states == position
        for lower, upper in pairwise(order):
            if (boundary := input.ranges[lower].high) == input.ranges[upper].low:
                knots = [self.midpoints[lower], boundary, self.midpoints[upper]]
                between = (numbers > knots[0]) & (numbers < knots[2])
                rising = np.interp(numbers[between], knots, [0, 0.5, 1])
                confidences[lower, between], confidences[upper, between] = 1 - rising, rising
        return confidences


def _ambiguous_number(text: str) -> BadCell:
    return BadCell(text, "is ambiguous", f"write {' or '.join(plain_numbers(text))}")


def _meaning(text: str) -> object:
    """What spellings such as 2 and 2.0, or yes and TRUE, have in common."""
    folded = fold(text)
    return Decimal(TRUTH[folded]) if folded in TRUTH else exact_number(folded)
