"""Columns of a polars frame as readings.

Polars converts the cells that are spelled plainly. Each distinct other spelling goes once through
`evidence.cells`, which alone says what a cell means.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rulenet.errors import RulenetError
from rulenet.evidence.batch import Rows, Values
from rulenet.evidence.cells import (
    BLANKS,
    WITH_ERROR,
    BadCell,
    FieldReader,
    confidence,
    deviation,
    not_certain,
    own_deviation,
    text_of,
)
from rulenet.evidence.names import DEVIATION, Layout
from rulenet.evidence.states import (
    Reject,
    States,
    as_printed,
    checked,
    checked_confidences,
    computed,
    raise_first,
)
from rulenet.expression import Type
from rulenet.network import Array
from rulenet.schema import Field, Schema

Read = Callable[[object], float]

# "no" at even positions, "yes" at odd ones
_TRUTHS = (
    "no",
    "yes",
    "No",
    "Yes",
    "false",
    "true",
    "False",
    "True",
    "FALSE",
    "TRUE",
    "0",
    "1",
    "f",
    "t",
)
_SEEDS = range(4)
_LONGEST_BLANK = max(map(len, BLANKS))
_PLAIN_DATE = r"^([1-9][0-9]{3}-[0-9]{2}-[0-9]{2})(?:$|[ T][0-2][0-9]:[0-5][0-9])"


class Faults:
    """The bad cells of a frame. They read as blanks."""

    def __init__(self) -> None:
        self._found: list[tuple[str, Array, Callable[[int], BadCell]]] = []

    def add(self, column: str, rows: Array, fault: Callable[[int], BadCell]) -> None:
        self._found.append((column, rows, fault))

    def messages(self, height: int) -> Array | None:
        """For each row, its first fault or None."""
        if not self._found:
            return None
        messages = np.full(height, None, object)
        for column, rows, fault in reversed(self._found):
            messages[rows] = [f"column `{column}`: {fault(row)}" for row in rows.tolist()]
        return messages

    def raise_first(self, first_row: int) -> None:
        """`first_row` is the number by which the error calls the frame's first row."""
        if self._found:
            column, rows, fault = min(self._found, key=lambda found: found[1][0])
            raise fault(int(rows[0])).in_table(first_row + int(rows[0]), column)


class _Matcher:
    """Finds known spellings in a column of text.

    It compares 64-bit hashes, which is three times as fast as casting text to an Enum.
    """

    def __init__(self, spellings: tuple[str, ...]) -> None:
        self.count, self._enum = len(spellings), pl.Enum(spellings)
        self._mask = min(1 << 2 * self.count.bit_length() + 2, 2**18) - 1
        # A spelling that loses its place in the table to another is merely not found.
        by_seed = [pl.Series(spellings, dtype=pl.String).hash(seed).to_numpy() for seed in _SEEDS]
        self._seed = max(_SEEDS, key=lambda seed: len(np.unique(by_seed[seed] & self._mask)))
        hashes = by_seed[self._seed]
        self._table = np.full(self._mask + 1, 2**63, np.uint64)
        self._table[hashes & self._mask] = hashes ^ np.arange(self.count, dtype=np.uint64)

    def conversion(self, cells: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
        """The step that polars takes, or None if the column is not text."""
        if dtype == pl.String:
            return cells.hash(self._seed)
        if dtype in (pl.Enum, pl.Categorical):
            return cells.cast(self._enum, strict=False).to_physical()
        return None

    def positions(self, converted: pl.Series) -> Array:
        """Each cell's position among the spellings, or a greater number if it is not found."""
        if converted.dtype != pl.UInt64:
            filled = converted.fill_null(self.count) if converted.has_nulls() else converted
            return filled.to_numpy()
        hashes = converted.to_numpy()
        positions: Array = self._table.take(hashes.view(np.int64) & self._mask, mode="wrap")
        positions ^= hashes
        return positions


_matcher = lru_cache(maxsize=256)(_Matcher)


class _Column(NamedTuple):
    cells: pl.Series
    converted: pl.Series | None  # numbers, or what `matcher` reads
    matcher: _Matcher | None
    reject: Reject


class FrameReader:
    def __init__(self, schema: Schema, layout: Layout) -> None:
        self.names = list(layout)
        self._layout: dict[int, dict[int | None, list[str]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for name, (input, event) in layout.items():
            self._layout[input][event].append(name)
        self._schema, self._order = schema, schema.plan(self._layout)[1]
        indices = [*self._layout, *self._order]
        self._readers = {index: FieldReader.at(schema, index) for index in indices}
        self._states = {i: States(schema.inputs[i]) for i in indices if i < len(schema.inputs)}
        types = {n: schema.fields[i].type for n, (i, event) in layout.items() if event is None}
        groups = (name for name, kind in types.items() if kind is Type.GROUP)
        self._groups = {name: _matcher(schema.inputs[layout[name].field].values) for name in groups}
        self._types = types

    def read(self, frame: pl.DataFrame, first_row: int = 1, mark: bool = False) -> Rows:
        """`first_row` is the number by which an error calls the frame's first row.

        With `mark`, a bad cell is no error, but is noted and read as a blank.
        """
        schema, faults, readings, values = self._schema, Faults(), {}, {}
        columns = self._columns(frame, faults)
        for index, names in self._layout.items():
            parts = {event: [columns[name] for name in names[event]] for event in names}
            if None not in parts:
                readings[index] = self._confidences(index, parts)
                continue
            (column,), field = parts[None], schema.fields[index]
            own = self._values(index, column)
            errors = _deviations(column, parts.get(DEVIATION)) if field.type.is_number else None
            if index in schema.computed_with:
                values[index] = own = _certain(field, own, errors, column)
                errors = None
            if index in self._states:
                readings[index] = self._reading(index, own, errors, column.reject)
        if not mark:
            faults.raise_first(first_row)
        for index, own in computed(schema, self._order, values, np).items():
            values[index] = own
            if index in self._states:
                readings[index] = self._reading(index, own, None, raise_first)
        kept = {index: self._kept(index, own) for index, own in values.items()}
        return Rows(readings, len(frame), Values(kept, self._order), faults.messages(len(frame)))

    def _columns(self, frame: pl.DataFrame, faults: Faults) -> dict[str, _Column]:
        """Converts all columns in one query, which costs far less than one for each."""
        positions = {name: position for position, name in enumerate(frame.columns)}
        columns, conversions = {}, {}
        for name in self.names:
            cells, selected = frame.to_series(positions[name]), pl.nth(positions[name])
            dtype, kind, known = cells.dtype, self._types.get(name), self._groups.get(name)
            if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
                message = f"column `{name}`: `{dtype}` is not a type of column that holds values"
                raise RulenetError(message)
            if kind is Type.FLAG and dtype == pl.String and len(cells) and cells[0] in _TRUTHS:
                known = _matcher(_TRUTHS)
            if known is not None:
                conversions[name] = known.conversion(selected, dtype)
            elif kind is not Type.TEXT:
                conversions[name] = (_as_days if kind is Type.DATE else _as_number)(selected, dtype)
            is_plain = dtype in (pl.Float32, pl.Float64) and not known and kind is not Type.DATE
            columns[name] = _Column(
                cells, cells if is_plain else None, known, partial(faults.add, name)
            )
        wanted = {name: step for name, step in conversions.items() if step is not None}
        results = frame.select(step.alias(str(i)) for i, step in enumerate(wanted.values()))
        for name, converted in zip(wanted, results, strict=True):
            columns[name] = columns[name]._replace(converted=converted)
        return columns

    def _values(self, index: int, column: _Column) -> Any:
        """A column of text, or else numbers. They are integers if no cell needed a second look."""
        reader, (cells, converted, known, reject) = self._readers[index], column
        if reader.field.type is Type.TEXT:
            return _texts(cells, reader, reject)
        if known is None or converted is None:
            values = _numbers(column, reader.value)
            if not cells.dtype.is_float():
                values = _reread(values, reader.may_be_rounded(values), column, reader.value)
            return checked(reader.field, values, reject)
        positions, is_flag = known.positions(converted), reader.field.type is Type.FLAG
        values = positions & 1 if is_flag else positions
        if positions.max(initial=0) < known.count:
            return values
        return _reread(
            values.astype(float), positions >= known.count, column, reader.value, is_flag
        )

    def _reading(self, index: int, values: Any, errors: Array | None, reject: Reject) -> Array:
        states = self._states[index]
        if isinstance(values, pl.Series):
            listed = states.input.values
            positions = values.cast(pl.Enum(listed), strict=False).to_physical().cast(pl.Float64)
            values = np.where(values.is_null(), np.nan, positions.fill_null(len(listed)))
        return states.reading(values, errors, reject)

    def _kept(self, index: int, values: Any) -> Array:
        if not isinstance(values, pl.Series):
            return np.asarray(values)
        reported = index in self._schema.reported
        return values.to_numpy() if reported else np.where(values.is_null(), np.nan, 0)

    def _confidences(self, index: int, parts: dict[int | None, list[_Column]]) -> Array:
        columns = [column for alike in parts.values() for column in alike]
        single = all(column.cells.dtype == pl.Float32 for column in columns)
        shape = len(self._readers[index].input.events), len(columns[0].cells)
        confidences = np.zeros(shape, np.float32 if single else np.float64)
        for event, alike in parts.items():
            levels = [checked_confidences(_numbers(c, confidence), c.reject) for c in alike]
            confidences[event] = np.minimum(1, sum(levels)) if levels[1:] else levels[0]
        return confidences


def _as_number(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
    if dtype == pl.Decimal:  # a direct cast can miss the nearest float
        return cells.cast(pl.String).cast(pl.Float64)
    is_castable = dtype.is_integer() or dtype in (pl.Boolean, pl.String)
    return cells.cast(pl.Float64, strict=False) if is_castable else None


def _as_days(cells: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
    if dtype == pl.String:
        cells = cells.str.extract(_PLAIN_DATE).str.to_date("%Y-%m-%d", strict=False)
    elif dtype not in (pl.Date, pl.Datetime):
        return None
    return cells.dt.date().to_physical().cast(pl.Float64)


def _texts(cells: pl.Series, reader: FieldReader, reject: Reject) -> pl.Series:
    """As `FieldReader.text` has each cell."""
    cells = cells.alias("")
    if (
        cells.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null)
        and not cells.dtype.is_integer()
    ):
        spellings = cells.unique()
        own = spellings.to_numpy() if cells.dtype.is_float() else spellings
        cells = cells.replace_strict(
            spellings, pl.Series([text_of(x) or None for x in own], dtype=pl.String)
        )
    if reader.field.verbatim:
        return cells.cast(pl.String).str.normalize()
    texts = cells.cast(pl.String).str.strip_chars().str.normalize()
    # Only a short or a marked text can be a blank or an error.
    odd = texts.filter(
        (texts.str.len_bytes() <= _LONGEST_BLANK) | texts.str.contains("(?i)^(#|err:)")
    )
    odd = odd.filter(
        odd.str.to_lowercase().is_in(BLANKS) | odd.str.contains("(?i)^(#|err:)")
    ).unique()
    blanks = []
    for text in odd:
        try:
            blanks += [text] * (reader.text(text) is None)
        except BadCell as bad:
            reject((texts == text).arg_true().to_numpy(), lambda _, bad=bad: bad)  # type: ignore[misc]
            blanks.append(text)
    return texts.replace(blanks, None) if blanks else texts


def _certain(field: Field, values: Any, errors: Array | None, column: _Column) -> Any:
    """As expressions take them."""
    if isinstance(values, pl.Series):
        return values
    values = as_printed(values) if values.dtype.kind == "f" else values.astype(float)
    hedged = None if errors is None else errors > 0
    if field.type is Type.FLAG:
        values = checked_confidences(values, column.reject)
        hedged = (values > 0) & (values < 1)
    if hedged is None or not hedged.any():
        return values
    column.reject(np.flatnonzero(hedged), lambda row: not_certain(column.cells[row], field))
    return np.where(hedged, np.nan, values)


def _deviations(column: _Column, errors: list[_Column] | None) -> Array | None:
    """The errors of a number's readings: those in its own cells, or else in their own column."""
    cells, numbers, *_ = column
    deviations = None
    if errors:
        deviations = as_printed(_numbers(errors[0], deviation))
        deviations = _reread(
            deviations, (deviations < 0) | np.isinf(deviations), errors[0], deviation
        )
    all_plain = numbers is not None and numbers.null_count() == cells.null_count()
    if not all_plain and cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        own = cells.alias("").cast(pl.String).str.contains(WITH_ERROR).fill_null(False).to_numpy()
        if own.any():
            others = np.full(len(cells), np.nan) if deviations is None else deviations
            return _reread(others, own, column, own_deviation)
    return deviations


def _numbers(column: _Column, read: Read) -> Array:
    cells, numbers, _, reject = column
    if numbers is None:
        return _by_spelling(cells, read, reject)
    values = numbers.to_numpy()
    if numbers.null_count() == cells.null_count():
        return values
    return _reread(values, np.isnan(values), column, read)


def _reread(
    values: Array, where: Array, column: _Column, read: Read, numeric: bool = False
) -> Array:
    """With some rows read from their spellings. If they may be `numeric`, polars goes first."""
    rows = np.flatnonzero(where)
    if not len(rows):
        return values

    def reject(bad: Array, fault: Callable[[int], BadCell]) -> None:
        column.reject(rows[bad], lambda row: fault(int(np.searchsorted(rows, row))))

    # Polars would take a name such as ^a.*$ for a pattern.
    cells, values = column.cells.alias("").gather(rows), values.copy()
    numbers = cells.cast(pl.Float64, strict=False) if numeric else None
    values[rows] = _numbers(_Column(cells, numbers, None, reject), read)
    return values


def _by_spelling(column: pl.Series, read: Read, reject: Reject) -> Array:
    if column.null_count() == len(column):
        return np.full(len(column), np.nan)
    column = column.alias("")
    spellings = column.gather(column.arg_unique())
    # Through numpy a narrow float keeps its short spelling, 0.1 rather than 0.10000000149.
    cells = spellings.to_numpy() if column.dtype.is_float() else spellings.to_list()
    values, faults = np.full(len(cells), np.nan), {}
    for place, cell in enumerate(cells):
        try:
            values[place] = read(cell)
        except BadCell as bad:
            faults[place] = bad
    numbered = pl.Series(np.arange(len(cells), dtype=np.uint32))
    places = column.replace_strict(spellings, numbered, return_dtype=pl.UInt32).to_numpy()
    if faults:
        reject(np.flatnonzero(np.isin(places, list(faults))), lambda row: faults[places[row]])
    return values.take(places)
