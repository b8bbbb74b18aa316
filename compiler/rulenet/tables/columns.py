"""Columns of a polars frame as readings.

Polars converts the cells that are spelled plainly. Each distinct other spelling goes once through
`evidence.cells`, which alone says what a cell means.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import polars as pl

from rulenet.evidence.batch import Readings
from rulenet.evidence.cells import BadCell, InputReader, check_confidences, confidence
from rulenet.network import Array
from rulenet.schema import Kind, Schema
from rulenet.tables.layout import Layout, columns_in

Level = Callable[[object], float]


class ColumnReader:
    def __init__(self, schema: Schema, layout: Layout) -> None:
        self._layout, self._columns = layout, columns_in(layout)
        self._readers = {index: InputReader(schema.inputs[index]) for index in layout}
        self._groups = {
            source: _group(schema.inputs[index].values)
            for index, source in layout.items()
            if isinstance(source, str) and schema.inputs[index].kind is Kind.GROUP
        }

    def read(self, frame: pl.DataFrame, first_row: int = 1) -> Readings:
        """`first_row` is the number by which an error calls the frame's first row."""
        columns, readings = self._converted(frame), {}
        for index, source in self._layout.items():
            reader = self._readers[index]
            if isinstance(source, str):
                with _locating(source, first_row):
                    readings[index] = self._values(reader, source, *columns[source])
                continue
            single = all(columns[name][0].dtype == pl.Float32 for name in source.values())
            shape = len(reader.input.events), len(frame)
            readings[index] = confidences = np.zeros(shape, np.float32 if single else np.float64)
            for event, name in source.items():
                with _locating(name, first_row):
                    confidences[event] = _levels(*columns[name], confidence)
                    check_confidences(confidences[event])
        return readings

    def _converted(self, frame: pl.DataFrame) -> dict[str, tuple[pl.Series, pl.Series | None]]:
        """Each column, and what polars makes of it. One query costs far less than one a column."""
        positions = {name: position for position, name in enumerate(frame.columns)}
        columns = {name: frame.to_series(positions[name]) for name in self._columns}
        conversions = {}
        for name, column in columns.items():
            cells, dtype = pl.nth(positions[name]), column.dtype
            if name in self._groups:
                if (conversion := self._groups[name].conversion(cells, dtype)) is not None:
                    conversions[name] = conversion
            elif dtype.is_integer() or dtype in (pl.Boolean, pl.String, pl.Decimal):
                conversions[name] = cells.cast(pl.Float64, strict=False)
        numbered = (conversion.alias(str(i)) for i, conversion in enumerate(conversions.values()))
        converted = dict(zip(conversions, frame.select(numbered), strict=True))
        converted |= {
            n: c for n, c in columns.items() if c.dtype.is_float() and n not in self._groups
        }
        return {name: (column, converted.get(name)) for name, column in columns.items()}

    def _values(
        self, reader: InputReader, name: str, column: pl.Series, converted: pl.Series | None
    ) -> Array:
        if converted is None or name not in self._groups:
            return reader.reading(np.asarray(_levels(column, converted, reader.level), np.float64))
        positions, count = self._groups[name].positions(converted), len(reader.input.values)
        if positions.max(initial=0) < count:
            return positions.astype(reader.state_type)
        others = np.flatnonzero(positions >= count)
        return reader.reading(_completed(positions, others, column, reader.level))


class _Group:
    """Finds a group's values in text by their 64-bit hashes, three times as fast as a cast."""

    def __init__(self, values: Sequence[str]) -> None:
        self._enum, self._count = pl.Enum(values), len(values)
        self._mask = min(1 << 2 * self._count.bit_length() + 2, 2**18) - 1
        # A value that shares its place in the table with another is merely read the slow way.
        by_seed = {seed: pl.Series(values).hash(seed).to_numpy() for seed in range(4)}
        self._seed = max(by_seed, key=lambda seed: len(np.unique(by_seed[seed] & self._mask)))
        hashes = by_seed[self._seed]
        self._table = np.full(self._mask + 1, 2**63, np.uint64)
        self._table[hashes & self._mask] = hashes ^ np.arange(self._count, dtype=np.uint64)

    def conversion(self, cells: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
        if dtype == pl.String:
            return cells.hash(self._seed)
        if dtype in (pl.Enum, pl.Categorical):
            return cells.cast(self._enum, strict=False).to_physical()
        return None

    def positions(self, converted: pl.Series) -> Array:
        """Each cell's position among the values, or a greater number if it is none of them."""
        if converted.dtype != pl.UInt64:
            return (
                converted.fill_null(self._count) if converted.has_nulls() else converted
            ).to_numpy()
        hashes = converted.to_numpy()
        positions: Array = self._table.take(hashes.view(np.int64) & self._mask, mode="wrap")
        positions ^= hashes
        return positions


_group = lru_cache(maxsize=4096)(_Group)


@contextmanager
def _locating(column: str, first_row: int) -> Iterator[None]:
    try:
        yield
    except BadCell as bad:
        raise bad.in_table(first_row + bad.row, column) from None


def _levels(column: pl.Series, numbers: pl.Series | None, level: Level) -> Array:
    if numbers is None:
        return _by_spelling(column, level)
    if numbers.null_count() == column.null_count():
        return numbers.to_numpy()
    return _completed(
        numbers.to_numpy(), np.flatnonzero(numbers.is_null().to_numpy()), column, level
    )


def _completed(known: Array, rows: Array, column: pl.Series, level: Level) -> Array:
    """`known` as levels, with those of `rows` read from the column's cells."""
    levels = known.astype(np.float64)
    try:
        levels[rows] = _by_spelling(column.alias("cells").gather(rows), level)
    except BadCell as bad:
        bad.row = int(rows[bad.row])
        raise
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
