"""Cells that put inputs in given states, as round as they can be."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from rulenet.checking.report import Cell
from rulenet.evidence.cells import BadCell, FieldReader, text_of
from rulenet.evidence.names import Key
from rulenet.evidence.states import BLANK_STATE, States, checked
from rulenet.expression import Type
from rulenet.schema import EVERY_NUMBER, Field, Input, Kind, Schema, number_in
from rulenet.words import fold

Region = dict[int, set[int]]  # the states of some inputs

_TRIES = 2**13
_ROUND = [digit * 10.0**power for power in (0, 1, 2, 3, 4, 5, -1, 6) for digit in (1, 2, 5)]
_USUAL_DAY = 20454.0  # 2026-01-01
_YEARS_BACK = (0, 10, 20, 30, 1, 2, 5, 18, 25, 40, 50, 65, 80, -1, -5)


def cell(input: Input, state: int) -> Cell:
    """What a user would write to put the input in this state, with certainty."""
    if input.blank_is_value and state == input.states - 1:
        return None
    if input.kind is Kind.FLAG:
        return state == 0
    if input.kind is Kind.GROUP:
        return input.values[state] if state < len(input.values) else stranger(input.values)
    if input.smooth and len(input.ranges) > 1:
        return as_cell(input.field, input.midpoints[state])
    return as_cell(input.field, number_in(input.ranges[state]))


def stranger(values: Collection[str]) -> str:
    """A value that is none of these."""
    taken = set(map(fold, values))
    return next(name for n in count() if (name := f"other{n or ''}") not in taken)


def as_cell(field: Field, number: float) -> Cell:
    if field.type is Type.DATE:
        return field.format(number)
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


class CertainReader:
    """The state in which a cell puts an input, with its smoothness and error left aside."""

    def __init__(self, input: Input) -> None:
        crisp = replace(input, smooth=False, error=0)
        self._reader, self._states = FieldReader.of(crisp), States(crisp)

    def state(self, given: Cell) -> int | None:
        try:
            values = checked(self._reader.field, np.array([self._reader.value(given)], float))
            reading = self._states.reading(values)
        except BadCell:
            return None
        return int(reading[0]) if reading.ndim == 1 and reading[0] != BLANK_STATE else None


def usual(schema: Schema) -> dict[str, Cell]:
    """A cell for every field that is not computed."""
    cells = {input.name: cell(input, 0) for input in schema.inputs if not input.field.expression}
    return cells | {
        x.name: next(_round_cells(x, []), None) for x in schema.operands if not x.expression
    }


def fields_that_give(regions: Sequence[tuple[Schema, Region]]) -> dict[str, Cell] | None:
    """Cells for the fields that expressions read, with which each version is in its region.

    It tries round values at random, so None does not show that there are none.
    """
    import polars as pl

    from rulenet.evidence.frame import FrameReader

    choices: dict[str, list[Cell]] = {}
    for schema, _ in regions:
        for name, cells in likely_cells(schema).items():
            choices[name] = list(dict.fromkeys([*choices.get(name, ()), *cells]))
    for input, held in ((s.inputs[i], held) for s, region in regions for i, held in region.items()):
        if input.name in choices and not input.field.expression:
            reader = CertainReader(input)
            choices[input.name] = [x for x in choices[input.name] if reader.state(x) in held]
    if not all(choices.values()):
        return None
    random = np.random.default_rng(0)
    # Early rows keep to the first and roundest choices.
    reach = np.linspace(0, 4, _TRIES).clip(max=1)
    picks = {n: (random.random(_TRIES) * reach * len(x)).astype(int) for n, x in choices.items()}
    texts = {name: pl.Series(list(map(text_of, cells))) for name, cells in choices.items()}
    frame = pl.DataFrame({name: texts[name].gather(picks[name]) for name in choices})
    fits, whole = np.ones((2, _TRIES), bool)
    for schema, region in regions:
        layout = {
            n: Key(i) for n, i in schema.positions.items() if n in choices and i in schema.wanted
        }
        rows = FrameReader(schema, layout).read(frame, mark=True)
        fits &= True if rows.errors is None else ~rows.errors.astype(bool)
        for index, reading in rows.readings.items():
            states = reading.argmax(axis=0) if reading.ndim > 1 else reading
            whole &= states != BLANK_STATE
            if index in region:
                fits &= np.isin(states, list(region[index]))
    row = (fits & whole if (fits & whole).any() else fits).argmax()
    return {name: choices[name][picks[name][row]] for name in choices} if fits[row] else None


def likely_cells(schema: Schema) -> Mapping[str, list[Cell]]:
    """For each field that expressions read: round values, and those that the rules name."""
    expressions = [field.expression for field in schema.fields if field.expression]
    constants = [(x.type, x.value) for e in expressions for x in e.parts() if x.is_constant]
    for index in schema.sources:  # and the cuts of what is computed, which may be a field itself
        if index < len(schema.inputs) and (input := schema.inputs[index]).ranges:
            constants += [(input.field.type, number_in(span)) for span in input.ranges[:16]]
    choices = {}
    for index in sorted(schema.wanted & schema.computed_with):
        field, own = schema.fields[index], schema.inputs[index : index + 1]
        alike = [
            x for t, x in constants if t is field.type or (t.is_number and field.type.is_number)
        ]
        tested = [cell(input, state) for input in own for state in range(input.states)]
        choices[field.name] = list(dict.fromkeys([*_round_cells(field, alike), *tested]))
    return choices


def _round_cells(field: Field, constants: list[str | float | None]) -> Iterator[Cell]:
    if field.type is Type.FLAG:
        yield from (True, False)
    elif field.type is Type.TEXT:
        yield from ("other", *(text for text in constants if text))
    elif field.type is not Type.GROUP:
        span = field.range or EVERY_NUMBER
        near = [x + step for x in constants if isinstance(x, float) for step in (0, 1, -1)]
        days = [_USUAL_DAY - round(365.25 * years) for years in _YEARS_BACK]
        plain = (
            days + [_USUAL_DAY + d for d in (1, 2, 3, 4, 5, 6, -30, -90)]
            if field.type is Type.DATE
            else [*_ROUND, 0.0, -1.0, -100.0]
        )
        for number in (*plain, *near, number_in(span), span.high):
            is_whole = number.is_integer() or not field.whole
            if math.isfinite(number) and span.first <= number <= span.last and is_whole:
                yield as_cell(field, number)
