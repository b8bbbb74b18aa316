"""Columns of a polars frame as readings.

A `Scanner` or polars reads the plain cells. Each distinct other spelling goes once through
`evidence.cells`, which alone says what a cell means.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rulenet.engine.columns import MISSED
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
from rulenet.evidence.computing import Computer
from rulenet.evidence.names import DEVIATION, Layout
from rulenet.evidence.scanner import Scan, Scanner, none_missed
from rulenet.evidence.states import (
    Reject,
    States,
    as_printed,
    checked,
    checked_confidences,
    raise_first,
)
from rulenet.expression import Type
from rulenet.network import Array
from rulenet.schema import Field, Kind, Schema

Read = Callable[[object], float]

_UNTIDY = "^ | $|[^ -~]"
_NO_TEXT = f"(?i)^(?:#|err:|(?:{'|'.join(map(pl.escape_regex, sorted(BLANKS)))})$)"  # or may not be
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


class _Column(NamedTuple):
    cells: pl.Series
    numbers: pl.Series | None
    states: Array | None  # as far as a `Scanner` could tell
    reject: Reject

    def take(self, rows: Array) -> "_Column":
        def reject(bad: Array, fault: Callable[[int], BadCell]) -> None:
            self.reject(rows[bad], lambda row: fault(int(np.searchsorted(rows, row))))

        # Polars would take a name such as ^a.*$ for a pattern.
        return _Column(self.cells.alias("").gather(rows), None, None, reject)


class FrameReader:
    def __init__(self, schema: Schema, layout: Layout) -> None:
        self.names = list(layout)
        self._layout: dict[int, dict[int | None, list[str]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for name, (input, event) in layout.items():
            self._layout[input][event].append(name)
        self._schema, self._order = schema, schema.plan(self._layout)[1]
        indices, self._computer = [*self._layout, *self._order], Computer(schema, self._order)
        self._readers = {index: FieldReader.at(schema, index) for index in indices}
        self._states = {i: States(schema.inputs[i]) for i in indices if i < len(schema.inputs)}
        types = {n: schema.fields[i].type for n, (i, event) in layout.items() if event is None}
        self._types = types
        widest = np.result_type(np.int8, *{states.dtype for states in self._states.values()})
        self._scanners = {
            index: Scanner(self._readers[index], states, widest)
            for index, states in self._states.items()
            if not (states.input.smooth or states.input.error)
        }
        read = set(schema.read)
        self._scanned = {
            name: index
            for name, (index, event) in sorted(
                layout.items(), key=lambda x: (x[1].field not in read, x[1].field)
            )
            if event is None
            and index in self._scanners
            and len(self._layout[index]) == 1
            and (index not in schema.computed_with or types[name] in (Type.GROUP, Type.FLAG))
        }
        self._is_plain = (
            bool(read) and not schema.computed_with and read <= {*self._scanned.values()}
        )

    def is_narrow(self, frame: pl.DataFrame) -> bool:
        """No column can hold confidences in more than a few events, as `94±2` could."""
        return all(
            index in self._schema.computed_with
            or (
                self._scanned.get(name) == index
                and not (self._types[name].is_number and not frame[name].dtype.is_numeric())
            )
            for index, names in self._layout.items()
            for name in chain(*names.values())
        )

    def read(self, frame: pl.DataFrame, first_row: int = 1, mark: bool = False) -> Rows:
        """`first_row` is the number by which an error calls the frame's first row.

        With `mark`, a bad cell is no error, but is noted and read as a blank.
        """
        schema, faults, readings, values = self._schema, Faults(), {}, {}
        height, scanned, is_whole = len(frame), {}, True
        for name, states, least in self._scanned_states(frame):
            if least > MISSED and self._scanned[name] not in schema.computed_with:
                readings[self._scanned[name]] = states
                is_whole &= least >= 0
            else:
                scanned[name] = states
        if len(readings) == len(self._layout) and not self._order:
            return Rows(readings, height, is_whole=is_whole)
        cells = dict(zip(frame.columns, frame.get_columns(), strict=True))
        rest = {index: names for index, names in self._layout.items() if index not in readings}
        left = {name: cells[name] for name in self.names if self._scanned.get(name) not in readings}
        columns = self._columns(left, scanned, faults)
        for index, names in rest.items():
            parts = {event: [columns[name] for name in names[event]] for event in names}
            if None not in parts:
                readings[index] = self._confidences(index, parts)
                continue
            (column,), field = parts[None], schema.fields[index]
            if field.type is Type.TEXT and column.states is not None:
                other = column.take(rows := np.flatnonzero(column.states == MISSED))
                column.states[rows] = self._reading(
                    index, self._values(index, other), None, other.reject
                )
                readings[index] = column.states
                continue
            own = self._values(index, column)
            errors = _deviations(column, parts.get(DEVIATION)) if field.type.is_number else None
            if index in schema.computed_with:
                values[index] = own = _certain(field, own, errors, column)
                errors = None
            if index in self._states:
                readings[index] = self._reading(index, own, errors, column.reject)
        if not mark:
            faults.raise_first(first_row)
        for index, own in self._computer.computed(values).items():
            values[index] = own
            if index in self._states:
                readings[index] = self._reading(index, own, None, raise_first)
        return Rows(readings, height, Values(values, self._order), faults.messages(height))

    def _scanned_states(self, frame: pl.DataFrame) -> Iterable[tuple[str, Array, int]]:
        """The columns of a type that a `Scanner` reads, their states, and the least of those."""
        if not (names := self._scannable(frame)):
            return ()
        states = (scan := self._scan(frame, names)).states()
        least = states.min(axis=1, initial=0).tolist()
        missed = [i for i, state in enumerate(least) if state == MISSED]
        if sum(scan.scanners[i].learn(scan.frame.to_series(i), states[i]) for i in missed):
            return self._scanned_states(frame)
        return zip(names, states, least, strict=True)

    def whole_scan(self, frame: pl.DataFrame) -> Scan | None:
        """If all that is read can be scanned. The inputs that rules read come first, in order."""
        if not self._is_plain or len(names := self._scannable(frame)) < len(self.names):
            return None
        return self._scan(frame, names)

    def _scannable(self, frame: pl.DataFrame) -> list[str]:
        dtypes = dict(zip(frame.columns, frame.dtypes, strict=True))
        return [
            name
            for name, index in self._scanned.items()
            if self._scanners[index].reads(dtypes[name])
        ]

    def _scan(self, frame: pl.DataFrame, names: list[str]) -> Scan:
        own = frame if names == frame.columns else pl.DataFrame(list(map(frame.get_column, names)))
        return Scan([self._scanners[self._scanned[name]] for name in names], own)

    def _columns(
        self, given: dict[str, pl.Series], scanned: dict[str, Array], faults: Faults
    ) -> dict[str, _Column]:
        """Converts all columns in one query, which costs far less than one for each."""
        columns, steps = {}, dict[str, pl.Expr]()
        for name, cells in given.items():
            dtype, kind, states = cells.dtype, self._types.get(name), scanned.get(name)
            if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
                message = f"column `{name}`: `{dtype}` is not a type of column that holds values"
                raise RulenetError(message)
            is_named = kind in (Type.GROUP, Type.TEXT)
            is_truth = kind is Type.FLAG and states is not None and states[:1].min(initial=0) >= 0
            if not (is_named or (is_truth and not dtype.is_numeric())):
                states, convert = None, _as_days if kind is Type.DATE else _as_number
                if (step := convert(pl.col(str(len(steps))), dtype)) is not None:
                    steps[name] = step
            is_plain = dtype in (pl.Float32, pl.Float64) and not is_named and kind is not Type.DATE
            columns[name] = _Column(
                cells, cells if is_plain else None, states, partial(faults.add, name)
            )
        if steps:
            frame = pl.DataFrame({str(i): given[name] for i, name in enumerate(steps)})
            for name, numbers in zip(steps, frame.select(steps.values()), strict=True):
                columns[name] = columns[name]._replace(numbers=numbers)
        return columns

    def _values(self, index: int, column: _Column) -> Any:
        """A column of text, or else numbers."""
        reader, (cells, _, states, reject) = self._readers[index], column
        if reader.field.type is Type.TEXT:
            return _texts(cells, reader, reject)
        if states is not None:
            values, is_flag = self._scanners[index].values(states), reader.field.type is Type.FLAG
            return _reread(values, states == MISSED, column, reader.value, is_flag)
        values = _numbers(column, reader.value)
        if not cells.dtype.is_float():
            values = _reread(values, reader.may_be_rounded(values), column, reader.value)
        return checked(reader.field, values, reject)

    def _reading(self, index: int, values: Any, errors: Array | None, reject: Reject) -> Array:
        states = self._states[index]
        if isinstance(values, pl.Series):
            listed = states.input.values
            positions = values.cast(pl.Enum(listed), strict=False).to_physical().cast(pl.Float64)
            values = np.where(values.is_null(), np.nan, positions.fill_null(len(listed)))
        elif errors is None and index in self._scanners and states.input.kind is not Kind.GROUP:
            found = self._scanners[index].of_numbers(values)
            if none_missed(found):
                return found
        return states.reading(values, errors, reject)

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
    if not (texts := cells.cast(pl.String)).str.contains(f"{_UNTIDY}|{_NO_TEXT}").any():
        return texts
    texts = texts.str.strip_chars().str.normalize()
    odd = texts.filter(texts.str.contains(_NO_TEXT)).unique()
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
    values = as_printed(values)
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
    other, values = column.take(rows), values.copy()
    numbers = other.cells.cast(pl.Float64, strict=False) if numeric else None
    values[rows] = _numbers(other._replace(numbers=numbers), read)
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
