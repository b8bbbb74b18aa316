"""Decides a case as an earlier one was, if each of its inputs is in the same state or as blank."""

from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rulenet.errors import RulenetError
from rulenet.evidence.case import Given
from rulenet.evidence.states import computed
from rulenet.expression import Scalars, Type, is_blank
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import Options, Row, cells_of, result_row
from rulenet.runtime.shortcut import Shortcut, receptors_by_value

_MOST_CELLS = 2**20  # in the rows that are kept, and their keys
_QUICK_SYNAPSES = 2**14  # up to here the kernel takes hardly longer than a look-up

Choices = tuple[bool, bool, bool, bool, bool]  # scores, why, guess, possible and rest_absent


class _Precedent(NamedTuple):
    row: Row
    lists: list[str]  # the cells that each caller needs a copy of
    amounts: list[tuple[int, int]]  # each output whose cell is a field's value, and that field


class Precedents:
    """The one place that chooses how a case is decided. Safe to share between threads."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, self._cases = evaluator, evaluator.cases
        self._schema = schema = evaluator.schema
        computes = schema.sources or any(output.amounts for output in schema.outputs)
        self._shortcut = None if computes else Shortcut(evaluator)
        self._is_quick = len(evaluator.compiled.network.sources) <= _QUICK_SYNAPSES
        taken, self._order = schema.plan(())
        self._operands = {schema.fields[i].name: i for i in taken if i in schema.computed_with}
        self._receptors = [
            receptors_by_value(states, events.start)
            for states, events in zip(self._cases.states, schema.input_slices, strict=True)
        ]
        self._inputs = {
            input.name: (i, self._receptors[i])
            for i, input in enumerate(schema.inputs)
            if i not in schema.computed_with and i not in schema.sources
        }
        self._known: dict[Hashable, _Precedent] = {}

    def decide(self, given: Given, choices: Choices) -> Row:
        scores, why, _, possible, rest_absent = choices
        shortcut = None if why or possible else self._shortcut
        if shortcut and self._is_quick and (row := shortcut.decide(given, scores, rest_absent)):
            return row
        try:
            key, values = self._situation(given, choices)
        except (KeyError, TypeError, AttributeError, RulenetError):  # the evaluator will say why
            key, values = None, {}
        if (precedent := self._known.get(key)) is None:
            if (
                shortcut
                and not self._is_quick
                and (row := shortcut.decide(given, scores, rest_absent))
            ):
                precedent = self._kept(key, _Precedent(row, [], []))
            else:
                precedent = self._worked_out(given, choices, key)
        row = precedent.row.copy()
        for name in precedent.lists:
            row[name] = row[name].copy()
        for output, field in precedent.amounts:
            cells = np.array([values[field]], None if isinstance(values[field], float) else object)
            column = self._evaluator.amounts[output].plain(cells)
            row[self._schema.outputs[output].name] = cells_of(column)[0]
        return row

    def _situation(self, given: Given, choices: Choices) -> tuple[Hashable, dict[int, Any]]:
        """Raises unless each key is a field's own name, and each cell is certain or blank."""
        key: list[Hashable] = [choices, *given.keys()]
        inputs, operands, read = self._inputs, self._operands, self._cases.certain_value
        for name, cell in given.items():
            if name in operands:
                continue
            index, receptors = inputs[name]
            try:
                key.append(None if cell is None else receptors[cell])
            except KeyError:
                key.append(self._state(index, read(index, name, _single(cell))))
        values = {i: read(i, name, _single(given.get(name))) for name, i in operands.items()}
        if values or self._order:
            values |= computed(self._schema, self._order, values, Scalars)
            key += [self._state(index, value) for index, value in values.items()]
        return tuple(key), values

    def _state(self, index: int, value: Any) -> Hashable:
        """Equal for two values of a field only if the rules cannot tell them apart."""
        if is_blank(value):
            return None
        if index >= len(self._receptors):
            return 0
        if (kind := self._schema.fields[index].type) is Type.TEXT:
            return "event", self._cases.readers[index].position(value)
        if kind in (Type.GROUP, Type.FLAG):
            return "event", value
        state: int = self._receptors[index].of_number(value)
        return state

    def _worked_out(self, given: Given, choices: Choices, key: Hashable) -> _Precedent:
        evaluator, (scores, why, guess, possible, rest_absent) = self._evaluator, choices
        evidence = evaluator.read(given, rest_absent).evidence
        answers = evaluator.answers(evidence, Options(scores, why, guess, possible))
        row, amounts = result_row(answers, scores), []
        lists = [name for name, cell in row.items() if isinstance(cell, list)]
        for index, own in evaluator.amounts.items() if key else ():
            if own.fields:
                won = np.flatnonzero(answers.judge.winners(answers.findings, index)[0]).tolist()
                if self._schema.outputs[index].gathers or len(won) > 1:
                    return _Precedent(row, lists, [])  # more than one cell depends on the values
                if won and won[0] in own.fields and answers.complete(index)[0]:
                    amounts.append((index, own.fields[won[0]]))
        return self._kept(key, _Precedent(row, lists, amounts))

    def _kept(self, key: Hashable, precedent: _Precedent) -> _Precedent:
        if key is not None:
            if len(self._known) * (len(precedent.row) + len(self._schema.fields)) > _MOST_CELLS:
                self._known.clear()
            self._known[key] = precedent
        return precedent


def _single(cell: object) -> object:
    if not isinstance(cell, str | float | int) and isinstance(cell, Mapping):
        raise TypeError
    return cell
