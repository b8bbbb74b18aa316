"""Evidence for many rows at once."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from rulenet.evidence.cells import BLANK_STATE
from rulenet.network import Array
from rulenet.schema import Schema

# For each input by position: a state for each row, or (events, rows) confidences.
Readings = dict[int, Array]

_CELLS_PER_BATCH = 2**24


def rows_per_batch(schema: Schema, extra_columns: int = 0) -> int:
    """As many rows as keep a batch to some tens of megabytes."""
    width = len(schema.receptors) + len(schema.decisions) + extra_columns
    return min(2**17, max(2**7, 1 << (_CELLS_PER_BATCH // width).bit_length() - 1))


def receptor_bits(schema: Schema, states: Iterable[tuple[int, Array]], rows: int) -> Array:
    """(words, receptors) with one bit a row, from each input's position and certain states."""
    bits = np.zeros((len(schema.receptors), -(-rows // 64) * 8), np.uint8)
    for index, column in states:
        events = bits[schema.input_slices[index], : -(-rows // 8)]
        held = column == np.arange(len(events), dtype=column.dtype)[:, None]
        events[:] = np.packbits(held, axis=1, bitorder="little")
    return bits.view(np.uint64).T


@dataclass(frozen=True)
class Evidence:
    receptors: Array  # (rows, receptors), with each blank spread evenly
    blank: Array  # (rows, inputs)
    firm: Array  # (rows,): certain, but for any blanks

    @classmethod
    def of(cls, schema: Schema, readings: Readings, rows: int, dtype: DTypeLike) -> "Evidence":
        given = np.zeros((len(schema.receptors), rows), dtype)
        for index, reading in readings.items():
            events = given[schema.input_slices[index]]
            if reading.ndim == 2:
                events[:] = reading
                continue
            np.equal(reading, np.arange(len(events), dtype=reading.dtype)[:, None], out=events)
            if not schema.inputs[index].exclusive:
                events[0, reading == BLANK_STATE] = np.nan
        return cls.weigh(schema, given)

    @classmethod
    def weigh(cls, schema: Schema, given: Array) -> "Evidence":
        """From (receptors, rows) confidences, which it overwrites. NaN marks what is not given."""
        blank = np.zeros((len(schema.inputs), given.shape[1]), bool)
        firm = np.ones(given.shape[1], bool)
        for run in schema.runs:
            inputs, events = run.inputs, run.receptors
            block = given[events].reshape(inputs.stop - inputs.start, run.width, given.shape[1])
            unknown = np.isnan(block)
            if run.exclusive:
                np.copyto(block, 0, where=unknown)
                held = (block > 0).sum(axis=1, dtype=np.int32)
                missing, sure = held == 0, (held == 1) & (block == 1).any(axis=1)
            else:
                missing, sure = unknown[:, 0], (block[:, 0] == 0) | (block[:, 0] == 1)
            if not run.read:
                np.copyto(block, 0, where=unknown)
                continue
            firm &= (sure | missing).all(axis=0)
            if run.blank_is_value:
                np.copyto(block[:, -1], 1, where=missing)
            elif missing.any():
                blank[inputs] = missing
                np.copyto(block, 1 / run.width if run.exclusive else 0.5, where=missing[:, None])
        return cls(given.T, blank.T, firm)

    def __len__(self) -> int:
        return len(self.firm)

    def take(self, rows: Array | slice) -> "Evidence":
        return Evidence(self.receptors[rows], self.blank[rows], self.firm[rows])

    def bounds(self, schema: Schema) -> Array:
        """The receptors of a `bounding` network: a blank lies anywhere from 0 to 1."""
        unknown = self.blank[:, schema.receptor_inputs]
        both = np.empty((len(self), 2 * len(schema.receptors)), self.receptors.dtype)
        both[:, 0::2] = np.where(unknown, 0, self.receptors)
        both[:, 1::2] = np.where(unknown, 1, self.receptors)
        return both
