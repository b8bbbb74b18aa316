"""The one stage from fields to states: checks values, and makes *readings* of them.

A reading is a state for each row if all are certain or blank; else (events, rows) confidences.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from functools import cache, cached_property, partial, reduce
from itertools import pairwise
from operator import add
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from rulenet.engine.columns import MISSED
from rulenet.errors import listing
from rulenet.evidence.cells import BadCell, no_confidence, text_of
from rulenet.expression import Scalars, Type
from rulenet.network import Array
from rulenet.schema import Field, Input, Kind

BLANK_STATE = -1

_FEW_NUMBERS = 2**10
_FARTHEST, _STEPS = 37, 1024  # standard deviations in the table of tails, and steps in each

# Is told the rows that are bad input, and how to say what is wrong with one of them.
Reject = Callable[[Array, Callable[[int], BadCell]], None]


def raise_first(rows: Array, fault: Callable[[int], BadCell]) -> None:
    raise fault(int(rows[0]))


def checked_confidences(levels: Array, reject: Reject = raise_first) -> Array:
    if not (wrong := (levels < 0) | (levels > 1)).any():
        return levels
    reject(np.flatnonzero(wrong), lambda row: no_confidence(levels[row]))
    return np.where(wrong, np.nan, levels)


def checked(field: Field, values: Array, reject: Reject = raise_first) -> Array:
    """With blanks for the numbers that are outside the field's type or range."""
    tests: list[tuple[Array, str, str]] = []
    if field.type is Type.INTEGER:
        tests.append(
            (values > np.floor(values), "is not a whole number", f"{field.name} is an integer")
        )
    if span := field.range:
        help = f"{field.name} lies in {span.spelled(field.format)}"
        numbers = as_printed(values)
        tests.append(((numbers < span.first) | (numbers > span.last), "is out of range", help))
    for wrong, fault, help in tests:
        if wrong.any():
            reject(np.flatnonzero(wrong), partial(_misfit, field, values, fault, help))
            values = np.where(wrong, np.nan, values)
    return values


def _misfit(field: Field, values: Array, fault: str, help: str, row: int) -> BadCell:
    return BadCell(field.format(float(str(values[row]))), fault, help)


class States:
    def __init__(self, input: Input) -> None:
        self.input = input
        self.dtype = (
            np.int8 if input.states < 128 else np.int16 if input.states < 2**15 else np.int32
        )
        self.blank = len(input.events) - 1 if input.blank_is_value else BLANK_STATE

    def reading(
        self, values: Array, deviations: Array | None = None, reject: Reject = raise_first
    ) -> Array:
        """`deviations` are the rows' own errors of a number, where they are not NaN."""
        input = self.input
        if input.kind is Kind.NUMBER:
            states = self._ranges(values, reject)
            if not (input.smooth or input.error or deviations is not None):
                return states
            numbers = np.where(states == self.blank, np.nan, as_printed(values))
            confidences: Array = 1.0 * (states == np.arange(len(input.events))[:, None])
            if input.smooth:
                self._smooth(confidences, numbers)
            errors = (
                input.error if deviations is None else np.nan_to_num(deviations, nan=input.error)
            )
            self._blur(confidences, numbers, np.broadcast_to(errors, numbers.shape))
            return confidences
        if input.kind is Kind.FLAG:
            values = checked_confidences(values, reject)
            if not ((values == 0) | (values == 1) | np.isnan(values)).all():
                return np.stack([values, 1 - values, np.zeros_like(values)][: len(input.events)])
            values = 1 - values
        return np.where(np.isnan(values), self.blank, values).astype(self.dtype)

    def edges(self, dtype: DTypeLike, within: float = math.inf) -> tuple[Array, Array]:
        """The floats from which a certain number has each state. The first is −∞.

        The state is `MISSED` where the number is bad input, or not smaller in size than `within`.
        """
        field, is_flag = self.input.field, self.input.kind is Kind.FLAG
        spans = [*self.input.ranges, *([field.range] if field.range else [])]
        with np.errstate(over="ignore"):
            past = np.nextafter([*(span.last for span in spans), -within], np.inf)
        edges = np.array(
            [-np.inf, *((0, 1, 2) if is_flag else (*(x.first for x in spans), *past, within))]
        )
        edges = least_float32(edges) if dtype == np.float32 else edges
        edges = np.sort(np.ceil(edges) if field.whole else edges)
        bad = np.abs(edges) >= within if within < math.inf else np.zeros(len(edges), bool)

        def reject(rows: Array, _: object) -> None:
            bad[rows] = True

        numbers = checked(field, edges, reject)
        states = self.reading(numbers, None, reject) if is_flag else self._ranges(numbers, reject)
        states = np.where(bad, MISSED, states)
        changes = np.append(True, states[1:] != states[:-1])
        return edges[changes], states[changes]

    @cached_property
    def _tables(self) -> dict[Any, tuple[Array, Array]]:
        """The least and the greatest float of each range, from the lowest range up."""
        ranges = [self.input.ranges[position] for position in self.input.ascending]
        firsts, lasts = [span.first for span in ranges], [span.last for span in ranges]
        return {np.dtype(np.float64): (np.array(firsts), np.array([-math.inf, *lasts]))}

    @cached_property
    def _by_rank(self) -> Array:
        return np.array([self.blank, *self.input.ascending], self.dtype)

    def _ranges(self, numbers: Array, reject: Reject) -> Array:
        if numbers.dtype not in self._tables:
            firsts, lasts = self._tables[np.dtype(np.float64)]
            self._tables[numbers.dtype] = least_float32(firsts), -least_float32(-lasts)
        firsts, lasts = self._tables[numbers.dtype]
        if len(firsts) < 200:  # counting beats a binary search, whose branches mispredict
            reached: Array = np.add.reduce(numbers >= firsts[:, None], dtype=np.uint8)
        else:
            reached = np.where(np.isnan(numbers), 0, np.searchsorted(firsts, numbers, "right"))
        if (outside := (numbers > lasts.take(reached)) | (numbers < firsts[0])).any():
            reject(np.flatnonzero(outside), lambda row: self._outside(numbers[row]))
            reached[outside] = 0
        return self._by_rank.take(reached)

    def _outside(self, number: float) -> BadCell:
        input = self.input
        spans = [f"{name} {span}" for name, span in zip(input.values, input.ranges, strict=True)]
        return BadCell(
            text_of(number), f"is in no range of {input.name}", f"it has {listing(spans)}"
        )

    @cached_property
    def _ramps(self) -> list[tuple[float, float, float, int, int]]:
        """For each two ranges that meet: a midpoint, the shared end, a midpoint, and the ranges."""
        ranges, midpoints = self.input.ranges, self.input.midpoints
        return [
            (midpoints[lower], ranges[lower].high, midpoints[upper], lower, upper)
            for lower, upper in pairwise(self.input.ascending)
            if ranges[lower].high == ranges[upper].low
        ]

    def _smooth(self, confidences: Array, numbers: Array) -> None:
        for start, end, stop, lower, upper in self._ramps:
            between = (numbers > start) & (numbers < stop)
            rising = _rising(np, numbers[between], start, end, stop)
            confidences[lower, between], confidences[upper, between] = 1 - rising, rising

    def shares(self, number: float) -> Iterable[tuple[int, float]]:
        """The confidences of one good number, by state. It may give none if it is certain."""
        if (error := self.input.error) and math.isfinite(number):
            shares = [
                _between(Scalars, (low - number) / error, (high - number) / error)
                for low, high in self._ends
            ]
            if (total := reduce(add, shares)) > 0:
                return [(state, share / total) for state, share in enumerate(shares)]
        if rank := bisect_left(self._ramps, (number,)):
            start, end, stop, lower, upper = self._ramps[rank - 1]
            if number < stop:
                rising = _rising(Scalars, number, start, end, stop)
                return (lower, 1 - rising), (upper, rising)
        return ()

    @cached_property
    def _ends(self) -> list[tuple[float, float]]:
        """Of each range. A whole number stands for all that round to it."""
        half = 0.5 * self.input.field.whole
        return [(span.low - half, span.high + half) for span in self.input.ranges]

    def _blur(self, confidences: Array, numbers: Array, errors: Array) -> None:
        """Each range gets its normal probability, given that the truth lies in one of them."""
        rows = np.flatnonzero((errors > 0) & np.isfinite(numbers))
        with np.errstate(over="ignore"):
            low, high = (np.array(self._ends).T[:, :, None] - numbers[rows]) / errors[rows]
        shares = _between(np, low, high)
        totals = shares.sum(axis=0)
        confidences[: len(shares), rows[totals > 0]] = shares[:, totals > 0] / totals[totals > 0]


def _rising(m: Any, number: Any, start: float, end: float, stop: float) -> Any:
    """0 at a range's midpoint, 0.5 at its end, and 1 at its neighbour's midpoint."""
    return 0.5 + 0.5 * (number - end) / m.where(number < end, end - start, stop - end)


def as_printed(numbers: Array) -> Array:
    """In float64. A float32 is the decimal that it prints as: 0.7, not 0.699999988."""
    if numbers.dtype == np.float64:
        return numbers
    if numbers.dtype == np.float32 and len(numbers) > _FEW_NUMBERS:
        import polars as pl  # which prints twenty times as fast

        return pl.Series(numbers).cast(pl.String).cast(pl.Float64).to_numpy()
    distinct, places = np.unique(numbers, return_inverse=True)
    return distinct.astype(str).astype(np.float64)[places]


def least_float32(bounds: Array) -> Array:
    """For each, the least that prints as no less."""
    with np.errstate(over="ignore"):
        nearest = bounds.astype(np.float32)
    return np.where(as_printed(nearest) >= bounds, nearest, np.nextafter(nearest, np.inf))


def _between(m: Any, low: Any, high: Any) -> Any:
    """The chance that a standard normal is. `m` is as for `evaluate`."""
    # Tails are subtracted on their own side, so that a remote range keeps its digits.
    below, above = _tail(m, abs(low)), _tail(m, abs(high))
    return m.where(low >= 0, below - above, m.where(high <= 0, above - below, 1 - below - above))


def _tail(m: Any, z: Any) -> Any:
    """The chance that a standard normal exceeds z ≥ 0, to a relative 2e-7. numpy has no erfc."""
    logs, place = _log_tails(), m.minimum(z, _FARTHEST) * _STEPS
    logs, below = (logs.data, int(place)) if m is Scalars else (logs, place.astype(np.intp))
    tail = m.exp(logs[below] + (place - below) * (logs[below + 1] - logs[below]))
    return m.where(z < _FARTHEST, tail, 0)


@cache
def _log_tails() -> Any:
    steps = range(_FARTHEST * _STEPS + 2)
    return np.log([math.erfc(step / _STEPS / math.sqrt(2)) / 2 for step in steps])
