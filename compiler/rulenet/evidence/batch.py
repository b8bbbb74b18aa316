"""Evidence for many rows at once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rulenet.engine.packing import to_bits
from rulenet.evidence.states import BLANK_STATE
from rulenet.expression import is_blank
from rulenet.network import TINY, Array
from rulenet.schema import Run, Schema

Readings = dict[int, Array]  # by the position of the input

_CELLS_PER_BATCH = 2**24
_CELLS_PER_OUTPUT = 16  # its findings and its columns, which for one output are no matter
_ROUNDING = 1e-6


def rows_per_batch(schema: Schema, extra_columns: int = 0) -> int:
    """As many rows as keep a batch to some tens of megabytes."""
    width = len(schema.receptors) + len(schema.decisions) + extra_columns
    width += 4 * len(schema.computed_with) + _CELLS_PER_OUTPUT * len(schema.outputs[1:])
    return min(2**17, max(2**7, 1 << max(1, _CELLS_PER_BATCH // width).bit_length() - 1))


def receptor_bits(schema: Schema, states: Iterable[tuple[int, Array]], rows: int) -> Array:
    """(words, receptors) with one bit a row, from each input's position and states.

    A blank is taken as the first state.
    """
    bits = np.zeros((len(schema.receptors), -(-rows // 64) * 8), np.uint8)
    for index, column in states:
        events, column = bits[schema.input_slices[index]], np.ascontiguousarray(column[:rows])
        to_bits(column.dtype)(
            column.ctypes.data, len(column), events.ctypes.data, bits.strides[0], len(events)
        )
    return bits.view(np.uint64).T


class Values(NamedTuple):
    """Those of the fields that expressions read or give. A table's text is a polars column."""

    columns: Mapping[int, Any]
    computed: Sequence[int] = ()  # in order; the others were given

    def take(self, rows: Array | slice) -> "Values":
        return self._replace(columns={i: column[rows] for i, column in self.columns.items()})

    def is_blank(self, field: int) -> Array:
        column = self.columns[field]
        is_objects = isinstance(column, np.ndarray) and column.dtype == object
        mask: Array = column == None if is_objects else is_blank(column)  # noqa: E711
        return mask


_NO_VALUES = Values({})


class Rows(NamedTuple):
    """What some rows of a table say."""

    readings: Readings
    height: int
    values: Values = _NO_VALUES
    errors: Array | None = None  # for each row, what is wrong with it or None, if any has a fault
    is_whole: bool = False  # it is known that each reading is of states, and that none is blank

    def take(self, rows: Array | slice) -> "Rows":
        readings = {index: reading[..., rows] for index, reading in self.readings.items()}
        height = len(range(self.height)[rows] if isinstance(rows, slice) else rows)
        errors = None if self.errors is None else self.errors[rows]
        return Rows(readings, height, self.values.take(rows), errors, self.is_whole)

    def states(self, schema: Schema) -> list[Array] | None:
        """Those of the inputs that are read, unless one lacks a column or has confidences."""
        found = [x for i in schema.read if (x := self.readings.get(i)) is not None and x.ndim == 1]
        return found if len(found) == len(schema.read) else None

    def batches(self, size: int) -> list["Rows"]:
        if self.height <= size:
            return [self]
        return [self.take(slice(start, start + size)) for start in range(0, self.height, size)]


@dataclass(frozen=True)
class Evidence:
    receptors: Array  # (rows, receptors), with each blank spread evenly
    unknown: Array  # (rows, receptors): those that hold such a spread
    blank: Array  # (rows, inputs): those with an unknown receptor
    definite: Array  # (rows,): certain, but for any blanks
    values: Values = _NO_VALUES

    @classmethod
    def of(
        cls,
        schema: Schema,
        readings: Readings,
        rows: int,
        dtype: DTypeLike,
        values: Values = _NO_VALUES,
    ) -> "Evidence":
        """An input without a reading is blank."""
        given = np.zeros((len(schema.receptors), rows), dtype)
        for index, (input, at) in enumerate(zip(schema.inputs, schema.input_slices, strict=True)):
            events, reading = given[at], readings.get(index)
            if reading is None or reading.ndim == 2:
                events[:] = np.nan if reading is None else reading
                continue
            np.equal(reading, np.arange(len(events), dtype=reading.dtype)[:, None], out=events)
            if not input.exclusive:
                events[0, reading == BLANK_STATE] = np.nan
        return cls.weigh(schema, given, values)

    @classmethod
    def weigh(cls, schema: Schema, given: Array, values: Values = _NO_VALUES) -> "Evidence":
        """From (receptors, rows) confidences, which it overwrites. NaN marks what is not given."""
        rows = given.shape[1]
        unknown, blank = np.zeros(given.shape, bool), np.zeros((len(schema.inputs), rows), bool)
        definite = np.ones(rows, bool)
        for run in schema.runs:
            shape = run.inputs.stop - run.inputs.start, run.width, rows
            block = given[run.receptors].reshape(shape)
            if not run.read:
                np.copyto(block, 0, where=np.isnan(block))
                continue
            missing, lacking = _missing(block, run)
            if lacking is not None:
                _spread(
                    block, lacking, np.reshape(schema.spread[run.receptors], (*shape[:2], 1)), run
                )
                if not run.has_chances:
                    unknown[run.receptors] = lacking.reshape(-1, rows)
                    blank[run.inputs] = lacking.any(axis=1)
            if run.exclusive:
                sure = ((block > 0).sum(axis=1, dtype=np.int32) == 1) & (block == 1).any(axis=1)
            else:
                sure = (block[:, 0] == 0) | (block[:, 0] == 1)
            definite &= (sure if run.has_chances else sure | missing).all(axis=0)
        return cls(given.T, unknown.T, blank.T, definite, values)

    def __len__(self) -> int:
        return len(self.definite)

    def take(self, rows: Array | slice) -> "Evidence":
        return Evidence(
            self.receptors[rows],
            self.unknown[rows],
            self.blank[rows],
            self.definite[rows],
            self.values.take(rows),
        )

    def bounds(self, crisp: bool = False) -> Array:
        """The receptors of a `bounding` network: a blank lies anywhere from 0 to 1.

        If they are to be `crisp`, so does any confidence between those.
        """
        low, high = (self.receptors == 1, self.receptors > 0) if crisp else [self.receptors] * 2
        both = np.empty((len(self), 2 * self.receptors.shape[1]), np.float32, "F")
        both[:, 0::2], both[:, 1::2] = (
            np.where(self.unknown, 0, low),
            np.where(self.unknown, 1, high),
        )
        return both

    def filled(self, schema: Schema, states: Array) -> "Evidence":
        """With each blank in its state of (rows, inputs) `states`, where that is not negative.

        Of a group that is known in part, that event takes what the known ones lack of 1.
        """
        receptors, unknown = self.receptors.copy("K"), self.unknown.copy("K")
        states = np.broadcast_to(states, self.blank.shape)
        chosen = self.blank & (states >= 0)
        for input in np.flatnonzero(chosen.any(axis=0)):
            at, rows = schema.input_slices[input], np.flatnonzero(chosen[:, input])
            open_events = unknown[rows, at]
            known = np.where(open_events, 0, receptors[rows, at])
            picked = open_events & (states[rows, input, None] == np.arange(at.stop - at.start))
            receptors[rows, at] = known + picked * (1 - known.sum(axis=1, keepdims=True))
            unknown[rows, at] = False
        return Evidence(receptors, unknown, self.blank & ~chosen, self.definite, self.values)


def _missing(block: Array, run: Run) -> tuple[Array, Array | None]:
    """Of (inputs, events, rows), the inputs that are not given, and the events that are unknown.

    Those become 0. A blank among a group's confidences is known if the others add up to 1.
    """
    unknown = np.isnan(block)
    if some := unknown.any():
        np.copyto(block, 0, where=unknown)
    if not run.exclusive:
        return unknown[:, 0], unknown if some else None
    totals = block.sum(axis=1)
    missing = totals == 0
    if run.blank_is_value:
        np.copyto(block[:, -1], 1, where=missing)
        totals += missing
    if not some and totals.all():
        return missing, None
    return missing, (totals == 0)[:, None] | unknown & (totals < 1 - _ROUNDING)[:, None]


def _spread(block: Array, unknown: Array, shares: Array, run: Run) -> None:
    if not run.exclusive:
        np.copyto(block, shares, where=unknown)
        return
    inputs, rows = np.nonzero(unknown.any(axis=1))
    known, shares = block[inputs, :, rows], unknown[inputs, :, rows] * shares[inputs, :, 0]
    shares /= np.maximum(shares.sum(axis=1, keepdims=True), TINY)
    block[inputs, :, rows] = known + shares * (1 - known.sum(axis=1, keepdims=True))
