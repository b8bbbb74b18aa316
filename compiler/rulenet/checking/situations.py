"""States of inputs as the cells of a table row."""

import math
from collections.abc import Collection, Mapping
from itertools import count

from rulenet.checking.report import Cell
from rulenet.evidence.cells import InputReader
from rulenet.schema import Input, Kind, Range, Schema
from rulenet.words import fold


def situation(schema: Schema, states: Mapping[int, int]) -> dict[str, Cell]:
    """A cell for every input. Those that `states` leaves out take their first state."""
    return {input.name: cell(input, states.get(i, 0)) for i, input in enumerate(schema.inputs)}


def cell(input: Input, state: int) -> Cell:
    """What a user would write to put the input in this state, with certainty."""
    if input.blank_is_value and state == input.states - 1:
        return None
    if input.kind is Kind.FLAG:
        return state == 0
    if input.kind is Kind.GROUP:
        return input.values[state] if state < len(input.values) else stranger(input.values)
    if input.smooth and len(input.ranges) > 1:
        return plain(InputReader(input).midpoints[state])
    return number_in(input.ranges[state])


def stranger(values: Collection[str]) -> str:
    """A value that is none of these."""
    taken = set(map(fold, values))
    return next(name for n in count() if (name := f"other{n or ''}") not in taken)


def number_in(span: Range) -> float:
    """A finite number, as round as the range allows. Mistakes gather at ends, so they go first."""
    middle = span.low / 2 + span.high / 2
    beyond = [span.low + 1, span.high - 1, 0.0]
    rounded = [round(middle, digits) for digits in range(7)]
    numbers = [span.low, span.high, *rounded, middle, *beyond, span.first, span.last]
    return plain(next(x for x in numbers if math.isfinite(x) and span.first <= x <= span.last))


def plain(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 1e15 else number
