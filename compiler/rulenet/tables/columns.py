"""Columns of a polars frame as readings.

Polars converts the cells that are spelled plainly. Each distinct other spelling goes once through
`evidence.cells`, which alone says what a cell means.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from rulenet.evidence.batch import Readings
from rulenet.evidence.cells import BadCell, InputReader, check_confidences, confidence
from rulenet.network import Array
from rulenet.schema import Kind, Schema
from rulenet.tables.layout import Layout

Level = Callable[[object], float]


class ColumnReader:
    def __init__(self, schema: Schema, layout: Layout) -> None:
        self._layout = layout
        self._readers = {index: InputReader(schema.inputs[index]) for index in layout}
        self._enums = {
            index: pl.Enum(reader.input.values)
            for index, reader in self._readers.items()
            if reader.input.kind is Kind.GROUP
        }

    def read(self, frame: pl.DataFrame, first_row: int = 1) -> Readings:
        """`first_row` is the number by which an error calls the frame's first row."""
        readings = {}
        for index, source in self._layout.items():
            if isinstance(source, str):
                with _locating(source, first_row):
                    readings[index] = self._values(index, frame.get_column(source))
                continue
            events = len(self._readers[index].input.events)
            readings[index] = confidences = np.zeros((events, len(frame)))
            for event, name in source.items():
                with _locating(name, first_row):
                    confidences[event] = _numbers(frame.get_column(name), confidence)
                    check_confidences(confidences[event])
        return readings

    def _values(self, index: int, column: pl.Series) -> Array:
        reader = self._readers[index]
        if index not in self._enums:
            return reader.reading(_numbers(column, reader.level))
        if column.dtype not in (pl.String, pl.Enum, pl.Categorical):
            return reader.reading(_by_spelling(column, reader.level))
        codes = column.cast(self._enums[index], strict=False).to_physical()
        if not codes.has_nulls():
            return codes.to_numpy().astype(reader.state_type)
        return reader.reading(_completed(codes, column, reader.level))


@contextmanager
def _locating(column: str, first_row: int) -> Iterator[None]:
    try:
        yield
    except BadCell as bad:
        raise bad.at(f"row {first_row + bad.row}, column `{column}`") from None


def _numbers(column: pl.Series, level: Level) -> Array:
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64).to_numpy()
    if column.dtype != pl.String:
        return _by_spelling(column, level)
    return _completed(column.cast(pl.Float64, strict=False), column, level)


def _completed(levels: pl.Series, column: pl.Series, level: Level) -> Array:
    """`levels`, with those that polars could not convert read from the column's cells."""
    rows = (levels.is_null() & column.is_not_null()).arg_true().to_numpy()
    complete = levels.cast(pl.Float64).to_numpy(writable=bool(len(rows)))
    if len(rows):
        try:
            complete[rows] = _by_spelling(column.gather(rows), level)
        except BadCell as bad:
            bad.row = int(rows[bad.row])
            raise
    return complete


def _by_spelling(column: pl.Series, level: Level) -> Array:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise BadCell(column.dtype, "is not a type of column that holds values")
    if column.null_count() == len(column):
        return np.full(len(column), np.nan)
    rows = column.arg_unique()
    spellings = column.gather(rows)
    # Through numpy a float32 keeps its short spelling, 0.1 rather than 0.10000000149.
    cells = spellings.to_numpy() if column.dtype == pl.Float32 else spellings.to_list()
    levels = []
    for row, cell in zip(rows, cells, strict=True):
        try:
            levels.append(float(level(cell)))
        except BadCell as bad:
            bad.row = row
            raise
    mapped = column.replace_strict(spellings, pl.Series(levels), return_dtype=pl.Float64)
    return mapped.to_numpy()
