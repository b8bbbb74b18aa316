"""Decides a case that is complete and plainly spelled, with hardly any Python around the kernel.

It remembers what the evaluator makes of each finding, and leaves any other case to it.
"""

from bisect import bisect_right
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from rulenet.engine.judge import winning_values
from rulenet.evidence.case import CaseReader, Given
from rulenet.evidence.states import States
from rulenet.expression import Type
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import STATUS_NAMES, Row
from rulenet.schema import NO, YES, Kind

_NUMBERS = frozenset({float, int, bool})


class _Outcome(NamedTuple):
    """What one choice of the judge comes to."""

    cell: str | bool | None
    status: str
    scored: bool
    tied: bool
    needs: frozenset[str]  # the events whose absence it might rest on


class Shortcut:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator, schema, judge = evaluator, evaluator.schema, evaluator.engines.judge
        self._idle: list[_Scratch] = []  # one for each thread that decides at the same time
        self._read, self._payoff = _PlainReader(evaluator.cases).read, judge.payoff
        self._by_chance = bool(evaluator.target.chances)
        self._outputs: list[tuple[Any, ...]] = [
            (out.name, f"{out.name}.score", f"{out.name}.status", *place, out, ({}, {}))
            for out, place in zip(schema.outputs, judge.places, strict=True)
        ]

    def decide(self, given: Given, scores: bool, rest_absent: bool) -> Row | None:
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = _Scratch(self._evaluator)
        try:
            scratch.row[:] = scratch.zeros
            if (certain := self._read(given, scratch.row)) is None:
                return None
            (scratch.score if certain else scratch.score_uncertain)()
            scratch.judge()
            findings: list[Any] = scratch.findings.tolist()
            result: Row = {}
            for name, score, status, choice_at, score_at, words, output, outcomes in self._outputs:
                try:
                    outcome = outcomes[certain][findings[choice_at]]
                except KeyError:
                    outcome = self._learn(scratch, name, certain)
                    outcomes[certain][findings[choice_at]] = outcome
                result[name], text, scored, tied, needs = outcome
                if tied:
                    if self._by_chance and not certain:
                        return None
                    result[name] = "|".join(winning_values(output, findings[words]))
                if needs and not rest_absent and not given.keys() >= needs:
                    return None
                result[score], result[status] = findings[score_at] if scored else None, text
            if (payoff := self._payoff) is not None:
                result["payoff"] = findings[payoff] if findings[payoff + 1] > 0 else None
            if scores:
                result.update(
                    zip(self._evaluator.schema.decisions, scratch.scores.tolist(), strict=False)
                )
            return result
        finally:
            self._idle.append(scratch)

    def _learn(self, scratch: "_Scratch", name: str, certain: bool) -> _Outcome:
        evaluator, schema = self._evaluator, self._evaluator.schema
        index = next(i for i, output in enumerate(schema.outputs) if output.name == name)
        answer = evaluator.answer(np.array([scratch.findings]), index, np.array([certain]))
        output, values, value = answer.output, schema.output_slices[index], int(answer.value[0])
        tied = value > len(output.values)
        won = range(values.start, values.stop) if tied else [values.start + value - 1] * (value > 0)
        needs = frozenset(schema.inputs[i].name for d in won for i in evaluator.negated(d))
        cell = value > 0 if output.yes_no else None if tied else (None, *output.values)[value]
        return _Outcome(cell, STATUS_NAMES[answer.status[0]], bool(answer.scored[0]), tied, needs)


class _Scratch:
    """The memory for one case: receptors, then scores, then the judge's findings."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._engines = engines = evaluator.engines
        # The cell after the last receptor takes the 1 of a "no", which sets no receptor.
        cells = np.zeros(len(evaluator.schema.receptors) + 1, evaluator.dtype)
        self.row: Any = cells.data
        self.zeros, self._receptors = cells.copy().data, cells[:-1]
        self.scores = np.zeros(len(engines.network.keep), np.float32)
        self.score = engines.network.bound(self._receptors, self.scores)
        self.score_uncertain: Callable[[], object] = (
            self._bind_chances if engines.target.chances else self.score
        )
        findings = np.zeros(len(engines.judge.engine.keep))
        self.judge, self.findings = engines.judge.engine.bound(self.scores, findings), findings.data

    def _bind_chances(self) -> object:
        chances = self._engines.chances

        def estimate() -> None:
            self.scores[:] = chances.run(self._receptors[None], threads=1)[0]

        exact = not chances.estimated.any()
        self.score_uncertain = (
            chances.exact.bound(self._receptors, self.scores) if exact else estimate
        )
        return self.score_uncertain()


class _PlainReader:
    """Writes receptors into a row of zeros, whose one spare cell at the end takes each "no"."""

    def __init__(self, cases: CaseReader) -> None:
        schema, optional = cases.schema, set(cases.optional)
        self._values: dict[str, Any] = {}  # by input: its receptor for each value
        self._events: dict[str, tuple[str, int]] = {}  # by event: its input and its receptor
        for states, events in zip(cases.states, schema.input_slices, strict=True):
            input = states.input
            self._values[input.name] = receptors_by_value(states, events.start)
            if input.read and not (input.kind is Kind.FLAG and input.exclusive):
                for receptor, name in enumerate(input.receptors, events.start):
                    self._events[name] = input.name, receptor
                    self._events[schema.short_names[name]] = input.name, receptor
        inputs = enumerate(schema.inputs)
        self._required = {input.name for i, input in inputs if input.read and i not in optional}

    def read(self, given: Given, row: Any) -> bool | None:
        """Whether the case is certain, or None if it needs reading in full."""
        values = self._values
        try:
            for name, value in given.items():
                row[values[name][value]] = 1.0
        except KeyError:
            return self._read_confidences(given, row)
        except (TypeError, AttributeError):
            return None
        return True if len(given) == len(values) or given.keys() >= self._required else None

    def _read_confidences(self, given: Given, row: Any) -> bool | None:
        valued, hedged, written, certain = set(), set(), set(), True
        try:
            for name, value in given.items():
                if name in self._events and type(value) in _NUMBERS and 0 <= value <= 1:
                    input, receptor = self._events[name]
                    row[receptor] = value
                    if receptor in written:
                        return None
                    written.add(receptor)
                    if level := row[receptor]:
                        certain = certain and level == 1 and input not in hedged
                        hedged.add(input)
                    elif input == name:
                        hedged.add(input)
                    elif input in given:
                        return None
                else:
                    row[self._values[name][value]] = 1.0
                    valued.add(name)
        except (KeyError, TypeError):
            return None
        return certain if valued.isdisjoint(hedged) and valued | hedged >= self._required else None


def receptors_by_value(states: States, start: int) -> Any:
    """Maps the plainest spellings of an input's values to their receptors, or raises KeyError."""
    input = states.input
    if input.kind is Kind.GROUP:
        return {value: start + position for position, value in enumerate(input.values)}
    if input.kind is Kind.FLAG:
        no = start + 1 if input.exclusive else -1
        return {True: start, YES: start, False: no, NO: no}
    return _ReceptorsByNumber(states, start)


class _ReceptorsByNumber:
    def __init__(self, states: States, start: int) -> None:
        input = states.input
        self._firsts, self._lasts = ([], []) if input.smooth or input.error else states.ends
        self._whole, self._is_date = input.field.whole, input.field.type is Type.DATE
        self._receptors = [start + position for position in input.ascending]

    def __getitem__(self, number: Any) -> int:
        if (
            type(number) is not float
            and isinstance(number, np.generic)
            and number.dtype.kind in "iuf"
        ):
            # A narrow float is the decimal that it prints as.
            is_narrow = number.dtype.kind == "f" and number.itemsize < 8
            number = float(str(number)) if is_narrow else number.item()
        fits = type(number) is float and (not self._whole or number.is_integer())
        if self._is_date or not (fits or (type(number) is int and abs(number) < 2**53)):
            raise KeyError(number)
        return self.of_number(number)

    def of_number(self, number: float) -> int:
        rank = bisect_right(self._firsts, number) - 1
        if rank >= 0 and number <= self._lasts[rank]:
            return self._receptors[rank]
        raise KeyError(number)
