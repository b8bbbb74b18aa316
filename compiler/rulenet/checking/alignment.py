"""Lines up the inputs of two versions, whose values or cuts may differ."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rulenet.checking.report import Cell
from rulenet.checking.situations import cell, number_in, stranger
from rulenet.evidence.cells import BLANK_STATE, BadCell, InputReader
from rulenet.schema import Input, Range
from rulenet.words import as_number

# A cell's state in each version. None where it is no state of that version.
States = tuple[int | None, ...]


class Alignment(NamedTuple):
    """One cell for each way in which the versions of an input can read a cell."""

    shared: dict[States, Cell]
    disputed: dict[States, Cell]  # that only one version takes as a value


def align(versions: Sequence[Input]) -> Alignment:
    readers = [InputReader(replace(input, smooth=False)) for input in versions]
    alignment = Alignment({}, {})
    for candidate in _candidates(versions):
        states = tuple(_state(reader, candidate) for reader in readers)
        if None not in states:
            alignment.shared.setdefault(states, candidate)
        elif set(states) != {None}:
            alignment.disputed.setdefault(states, candidate)
    return alignment


def _candidates(versions: Sequence[Input]) -> Iterator[Cell]:
    """Cells of every kind that the versions tell apart, the best witnesses first."""
    own = {input: [cell(input, state) for state in range(input.states)] for input in versions}
    values = [value for input in versions for value in input.values]
    # A smooth range is certain at its midpoint alone, and ties with its neighbour at an end.
    yield from (candidate for input in own if input.smooth for candidate in own[input])
    if any(input.ranges for input in versions):
        ends = {end for input in versions for span in input.ranges for end in (span.low, span.high)}
        ends |= {number for number in map(as_number, values) if number is not None}
        points = sorted(ends | {-math.inf, math.inf})
        spans = [Range(low, high, False, False) for low, high in pairwise(points)]
        spans += [Range(point, point, True, True) for point in points[1:-1]]
        yield from (number_in(span) for span in spans if span.first <= span.last)
    yield from (candidate for cells in own.values() for candidate in cells)
    if any(input.open for input in versions):
        yield stranger(values)


def _state(reader: InputReader, candidate: Cell) -> int | None:
    try:
        reading = reader.reading(np.array([reader.level(candidate)], float))
    except BadCell:
        return None
    return int(reading[0]) if reading.ndim == 1 and reading[0] != BLANK_STATE else None
