"""A case's own values, which its receptors no longer tell."""

import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

from rulenet.evidence.batch import Evidence
from rulenet.evidence.cells import BadCell, FieldReader, deviation, own_deviation, text_of
from rulenet.evidence.names import DEVIATION, Key, layout_of
from rulenet.expression import Type
from rulenet.runtime.evaluator import Evaluator
from rulenet.schema import BLANK, NO, OTHERS, YES, Field, Schema


@dataclass(frozen=True, kw_only=True)
class Stated(Evidence):
    """The evidence of one case, with the cells that it was read from."""

    cells: Mapping[Key, object]


def stated(evaluator: Evaluator, evidence: Evidence, case: Any) -> Evidence:
    """`case` is the mapping or the table of one row that gave the evidence."""
    if hasattr(case, "columns"):
        from rulenet.tables.frames import headers_of, to_polars

        keys = layout_of(evaluator.schema, headers_of(case))
        row = to_polars(case, list(keys)).row(0, named=True)
        cells = {key: row[name] for name, key in keys.items()}
    else:
        cells = {evaluator.cases.key(n): cell for n, cell in evaluator.cases.known(case).items()}
    return Stated(**{x.name: getattr(evidence, x.name) for x in fields(evidence)}, cells=cells)


class CaseValues:
    def __init__(self, schema: Schema, evidence: Evidence) -> None:
        self._schema, self._evidence = schema, evidence
        self._cells = evidence.cells if isinstance(evidence, Stated) else {}

    def remark(self, inputs: Iterable[int], test: str) -> str:
        """What to say after a test of some inputs, such as `it is 600`."""
        remarks, words = [], test.replace('"', "")
        for index in dict.fromkeys(shown for input in inputs for shown in self._telling(input)):
            name, value = self._schema.fields[index].name, self._value(index)
            says_it = [value, f"{name} = {value}"]
            if value in (YES, NO):
                says_it += [name, f"!{name}", f"{name} = {str(value == YES).lower()}"]
            if value and words not in says_it:
                remarks.append((name, value))
        if len(remarks) == 1 and re.match(
            rf"\(?{re.escape(remarks[0][0])}($| ?[<>=!]| (not )?in\b)", words
        ):
            return f"it is {remarks[0][1]}"
        return ", ".join(f"{name} is {value}" for name, value in remarks)

    def reading(self, index: int) -> str:
        """The number or date that an input has, if it has one."""
        return "" if math.isnan(self._number(index)) else self._value(index)

    def cell(self, index: int) -> str | None:
        """Text that reads as the value of a field that expressions read. None for a blank."""
        if not math.isnan(number := self._number(index)):
            return self._schema.fields[index].format(number)
        cell = self._cells.get(Key(index))
        if self._schema.fields[index].type is Type.TEXT:
            return FieldReader.at(self._schema, index).text(cell)
        return None if cell is None else text_of(cell)

    def is_exact(self, index: int) -> bool:
        """The input was given as a number without an error, though its ranges may blend."""
        exact = not self._schema.inputs[index].error and not self._error(index)
        return exact and not math.isnan(self._number(index))

    def _telling(self, index: int) -> list[int]:
        """A computed yes or no says no more than its test, so the fields that it reads speak."""
        is_flag = self._schema.fields[index].type is Type.FLAG
        computed = is_flag and index in self._evidence.values.computed
        return self._schema.sources[index] if computed else [index]

    def _value(self, index: int) -> str:
        schema, evidence, field = self._schema, self._evidence, self._schema.fields[index]
        if not math.isnan(number := self._number(index)):
            error = self._error(index)
            return _in_words(field, number) + f" ± {error:g}" * bool(error)
        cell = self._cells.get(Key(index))
        text = "" if cell is None else str(cell).strip()
        if index >= len(schema.inputs):
            if index in evidence.values.columns and evidence.values.is_blank(index)[0]:
                return "blank"
            return text
        input, levels = schema.inputs[index], evidence.receptors[0, schema.input_slices[index]]
        if evidence.blank[0, index]:
            return "blank" if evidence.unknown[0, schema.input_slices[index]].all() else ""
        if levels.sum() != levels.max() or levels.max() not in (0, 1):
            return ""
        state = input.state_names[int(levels.argmax()) if levels.any() else -1]
        if state == OTHERS:
            return text
        return "blank" if state == BLANK else f"in {state}" if input.is_cut else state

    def _number(self, index: int) -> float:
        field, columns = self._schema.fields[index], self._evidence.values.columns
        if field.type.is_number or field.type is Type.DATE:
            if index in columns:
                return float(columns[index][0])
            with suppress(BadCell):
                return FieldReader.at(self._schema, index).value(self._cells.get(Key(index)))
        return math.nan

    def _error(self, index: int) -> float:
        cell, column = self._cells.get(Key(index)), self._cells.get(Key(index, DEVIATION))
        is_number = self._schema.fields[index].type.is_number
        error = own_deviation(cell) if is_number and isinstance(cell, str) else math.nan
        if math.isnan(error) and column is not None:
            error = deviation(column)
        return 0.0 if math.isnan(error) else error


def _in_words(field: Field, number: float) -> str:
    return f"{number:.12g}" if field.expression and field.type.is_number else field.format(number)
