"""Other values for the fields that expressions read, and what is computed from those."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from rulenet.checking.examples import likely_cells
from rulenet.evidence.batch import Evidence, Rows
from rulenet.evidence.cells import text_of
from rulenet.evidence.frame import FrameReader
from rulenet.evidence.names import Key
from rulenet.explain.stated import CaseValues
from rulenet.expression import Type
from rulenet.language import unparse
from rulenet.schema import Field, Schema

FIELDS = 32  # that are tried

_VALUES_COMPUTED = 2**25  # in trying them all
_DAYS, _STEPS = 120 * 366, 1000  # to either side of the case's own value
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class FieldValues:
    """Of the values that come out alike in every test, a field keeps the nearest to its own."""

    def __init__(self, schema: Schema, evidence: Evidence, fields: Sequence[int]) -> None:
        self._schema, self._evidence = schema, evidence
        given, values = sorted(schema.wanted & schema.computed_with), CaseValues(schema, evidence)
        self._own = {index: values.cell(index) for index in given}
        self._reader = FrameReader(schema, {str(index): Key(index) for index in given})
        self._cells: dict[int, list[str]] = {}
        self.moves: dict[int, dict[int, float]] = {}  # how far off each of those cells is
        usual, fields = likely_cells(schema), fields[:FIELDS]
        most = _VALUES_COMPUTED // max(len(fields) * (len(given) + len(schema.sources)), 1)
        for index in fields:
            self._scan(index, [*map(text_of, usual[schema.fields[index].name])], most)

    def read(self, trials: Sequence[Mapping[int, int]]) -> Rows:
        """The case once for each trial, which gives the positions of some fields' new cells."""
        columns = {
            index: [cells[x[index]] if index in x else self._own[index] for x in trials]
            for index, cells in self._cells.items()
        }
        return self._rows(
            {i: pl.Series(x, dtype=pl.String) for i, x in columns.items()}, len(trials)
        )

    def condition(self, index: int, position: int) -> str:
        field, cell = self._schema.fields[index], self._cells[index][position]
        if field.type in (Type.TEXT, Type.GROUP):
            return unparse.equality(field.name, cell)
        if field.type is Type.FLAG:
            return unparse.equality(field.name, "yes" if cell.lower() == "true" else "no")
        return f"{unparse.spell(field.name)} = {cell.removesuffix('.0')}"

    def _scan(self, index: int, usual: list[str], most: int) -> None:
        field, own = self._schema.fields[index], self._evidence.values.columns.get(index)
        is_ordered = field.type.is_number or field.type is Type.DATE
        now = float(own[0]) if is_ordered and own is not None else np.nan
        cells = pl.Series([self._own[index], *usual], dtype=pl.String)
        if is_ordered:
            grid = _grid(field, now)
            cells = pl.concat([cells, grid.gather_every(1 + len(grid) // max(most, 1))])
        rows = self._rows({index: cells}, len(cells))
        distances = np.zeros(len(cells))
        if not np.isnan(now):
            scale = _DAYS if field.type is Type.DATE else abs(now) or 1
            distances = np.abs(rows.values.columns[index] - now) / scale
        outcomes, sound = np.zeros(len(cells), np.uint64), np.ones(len(cells), bool)
        for reading in rows.readings.values():
            states = reading.argmax(axis=0) if reading.ndim > 1 else reading
            outcomes = outcomes * _MIXER + states.astype(np.uint64)
        if rows.errors is not None:
            sound = ~rows.errors.astype(bool)
        order = np.argsort(distances, kind="stable")
        order = order[(sound & (outcomes != outcomes[0]))[order]]
        nearest = order[np.sort(np.unique(outcomes[order], return_index=True)[1])]
        if len(nearest):
            self._cells[index] = cells.gather(nearest).to_list()
            self.moves[index] = dict(enumerate((1 + distances[nearest]).tolist()))

    def _rows(self, columns: Mapping[int, pl.Series], height: int) -> Rows:
        whole = {
            str(i): columns[i]
            if i in columns
            else pl.repeat(own, height, dtype=pl.String, eager=True)
            for i, own in self._own.items()
        }
        return self._reader.read(pl.DataFrame(whole), mark=True)


def _grid(field: Field, now: float) -> pl.Series:
    """Every number of three digits and the whole ones near `now`, or every day of a lifetime."""
    reach = 0 if np.isnan(now) else _DAYS if field.type is Type.DATE else _STEPS
    numbers = np.round(now) + np.arange(-reach, reach)
    if field.type is not Type.DATE:
        digits = np.arange(100.0, 1000)
        sizes = [digits / 10**n for n in range(5, 0, -1)] + [digits * 10**n for n in range(10)]
        numbers = np.concatenate([numbers, *sizes, -np.concatenate(sizes)])
    if field.range:
        numbers = numbers[(field.range.first <= numbers) & (numbers <= field.range.last)]
    column = pl.Series(numbers[numbers % 1 == 0] if field.whole else numbers)
    return (column.cast(pl.Int32).cast(pl.Date) if field.type is Type.DATE else column).cast(
        pl.String
    )
