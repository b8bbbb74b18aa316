"""A column of patterns as neurons: one for a yes/no event, or one for each value of a category."""

import math
from dataclasses import dataclass

import numpy as np
import polars as pl

from rulenet.errors import RulenetError, printable
from rulenet.evidence.cells import BLANK_STATE, BadCell, confidence, text_of
from rulenet.network import Array
from rulenet.schema import Input, Kind
from rulenet.words import fold

KEEP_HELP = "if the column is a label or a measurement, pass it through with --keep"


@dataclass(frozen=True)
class Column:
    input: Input
    cells: pl.Series  # how the patterns write each of the input's states

    @classmethod
    def of(cls, column: pl.Series) -> "Column":
        name, spellings = column.name, list(dict.fromkeys(column))
        by_level = {_level(cell): cell for cell in reversed(spellings)}
        if any(math.isnan(level) for level in by_level):
            row = next(i for i, cell in enumerate(column, 1) if math.isnan(_level(cell)))
            message = f"pattern {row} is blank in column `{printable(name)}`"
            raise RulenetError(message, f"fill it in or, {KEEP_HELP}")
        dtype = pl.String if column.dtype in (pl.Enum, pl.Categorical) else column.dtype
        if by_level.keys() <= {0, 1}:
            yes, no = pl.Series([1, 0]).cast(dtype)
            return cls(
                Input(name), pl.Series([by_level.get(1, yes), by_level.get(0, no)], dtype=dtype)
            )
        by_value = {fold(text_of(cell)): cell for cell in reversed(spellings)}
        values = [cell.strip() if isinstance(cell, str) else cell for cell in by_value.values()]
        input = Input(name, Kind.GROUP, tuple(map(text_of, values)), open=True)
        return cls(input, pl.Series(values, dtype=dtype))

    @property
    def width(self) -> int:
        return len(self.input.values)

    def encode(self, reading: Array) -> Array:
        """(width, rows) confidences. A value that no pattern has excites no neuron."""
        if reading.ndim == 2:
            return reading
        fires = reading == np.arange(self.width)[:, None]
        return np.where(reading == BLANK_STATE, np.float32(np.nan), fires)

    def decode(self, neurons: Array) -> pl.Series:
        """From (width, rows) states."""
        flag = self.input.kind is Kind.FLAG
        states = 1 - neurons[0] if flag else np.arange(self.width) @ neurons
        return self.cells.gather(pl.Series(states, nan_to_null=True).cast(pl.UInt32))


def _level(cell: object) -> float:
    """A cell's confidence, NaN if it is blank, or −1 if it is neither."""
    try:
        return confidence(cell)
    except BadCell:
        return -1
