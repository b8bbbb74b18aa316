"""Columns of a polars frame as readings.

Polars converts the cells that are spelled plainly. Each distinct other spelling goes once through
`evidence.cells`, which alone says what a cell means.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import polars as pl

from rulenet.evidence.batch import Readings
from rulenet.evidence.cells import BadCell, InputReader, check_confidences, confidence
from rulenet.network import Array
from rulenet.schema import Kind, Schema
from rulenet.tables.layout import Layout, columns_in
from rulenet.tables.matching import Matcher, matcher

Level = Callable[[object], float]

# "no" at even positions, "yes" at odd ones
_TRUTHS = ("no", "yes", "No", "Yes", "false", "true", "False", "True", "FALSE", "TRUE", "0", "1")


class _Column(NamedTuple):
    cells: pl.Series
    converted: pl.Series | None  # numbers, or what `matcher` reads
    matcher: Matcher | None


class ColumnReader:
    def __init__(self, schema: Schema, layout: Layout) -> None:
        self._layout, self.names = layout, columns_in(layout)
        self._readers = {index: InputReader(schema.inputs[index]) for index in layout}
        valued = {name: schema.inputs[i] for i, name in layout.items() if isinstance(name, str)}
        self._groups = {n: matcher(x.values) for n, x in valued.items() if x.kind is Kind.GROUP}
        self._flags = {name for name, input in valued.items() if input.kind is Kind.FLAG}

    def read(self, frame: pl.DataFrame, first_row: int = 1) -> Readings:
        """`first_row` is the number by which an error calls the frame's first row."""
        columns, readings = self._columns(frame), {}
        for index, source in self._layout.items():
            reader = self._readers[index]
            if isinstance(source, str):
                with _locating(source, first_row):
                    readings[index] = _values(reader, columns[source])
                continue
            single = all(columns[name].cells.dtype == pl.Float32 for name in source)
            shape = len(reader.input.events), len(frame)
            readings[index] = confidences = np.zeros(shape, np.float32 if single else np.float64)
            for name, event in source.items():
                with _locating(name, first_row):
                    check_confidences(levels := _levels(columns[name], confidence))
                if event == reader.input.others:
                    levels = np.minimum(1, confidences[event] + np.nan_to_num(levels))
                confidences[event] = levels
        return readings

    def _columns(self, frame: pl.DataFrame) -> dict[str, _Column]:
        """Converts all columns in one query, which costs far less than one for each."""
        positions = {name: position for position, name in enumerate(frame.columns)}
        columns, conversions = {}, {}
        for name in self.names:
            cells, selected = frame.to_series(positions[name]), pl.nth(positions[name])
            dtype, known = cells.dtype, self._groups.get(name)
            if name in self._flags and dtype == pl.String and len(cells) and cells[0] in _TRUTHS:
                known = matcher(_TRUTHS)
            if known is not None:
                conversions[name] = known.conversion(selected, dtype)
            elif dtype.is_integer() or dtype in (pl.Boolean, pl.String, pl.Decimal):
                conversions[name] = selected.cast(pl.Float64, strict=False)
            columns[name] = _Column(cells, cells if dtype.is_float() and not known else None, known)
        wanted = {name: step for name, step in conversions.items() if step is not None}
        results = frame.select(step.alias(str(i)) for i, step in enumerate(wanted.values()))
        for name, converted in zip(wanted, results, strict=True):
            columns[name] = columns[name]._replace(converted=converted)
        return columns


def _values(reader: InputReader, column: _Column) -> Array:
    cells, converted, known = column
    if known is None or converted is None:
        return reader.reading(np.asarray(_levels(column, reader.level), np.float64))
    positions, is_flag = known.positions(converted), reader.input.kind is Kind.FLAG
    if positions.max(initial=0) < known.count:
        states: Array = positions.astype(reader.state_type)
        return ~states & 1 if is_flag else states
    rows = np.flatnonzero(positions >= known.count)
    others = cells.alias("cells").gather(rows)
    numbers = others.cast(pl.Float64, strict=False) if is_flag else None
    levels = (positions & 1 if is_flag else positions).astype(np.float64)
    with _among(rows):
        levels[rows] = _levels(_Column(others, numbers, None), reader.level)
    return reader.reading(levels)


def _levels(column: _Column, level: Level) -> Array:
    cells, numbers, _ = column
    if numbers is None:
        return _by_spelling(cells, level)
    if numbers.null_count() == cells.null_count():
        return numbers.to_numpy()
    levels = numbers.to_numpy(writable=True)
    rows = np.flatnonzero(np.isnan(levels))
    with _among(rows):
        levels[rows] = _by_spelling(cells.alias("cells").gather(rows), level)
    return levels


def _by_spelling(column: pl.Series, level: Level) -> Array:
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        raise BadCell(column.dtype, "is not a type of column that holds values")
    if column.null_count() == len(column):
        return np.full(len(column), np.nan)
    # Polars would take a name such as ^a.*$ for a pattern.
    column = column.alias("cells")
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
    return column.replace_strict(spellings, pl.Series(levels), return_dtype=pl.Float64).to_numpy()


@contextmanager
def _among(rows: Array) -> Iterator[None]:
    """For reading some rows only, so that an error still names the right one."""
    try:
        yield
    except BadCell as bad:
        bad.row = int(rows[bad.row])
        raise


@contextmanager
def _locating(column: str, first_row: int) -> Iterator[None]:
    try:
        yield
    except BadCell as bad:
        raise bad.in_table(first_row + bad.row, column) from None
