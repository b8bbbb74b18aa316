"""Which input to ask about next, until the decision stands."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulenet import limits
from rulenet.evidence.batch import Evidence, rows_per_batch
from rulenet.evidence.case import Given
from rulenet.expression import Type
from rulenet.logic.sat import Encoding, Solver
from rulenet.network import TINY, Array
from rulenet.runtime.evaluator import Evaluator
from rulenet.schema import NO, YES

_DIGITS = 12  # gains that agree in so many are equal, and the first input declared is asked


@dataclass(frozen=True)
class Question:
    name: str  # of the input
    kind: Type
    values: tuple[str, ...]  # the answers, of which a number may have none
    gain: float  # the bits of doubt about the outputs that the answer is expected to remove

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"kind": self.kind.name.lower(), "values": list(self.values)}


class Interview:
    """What a case leaves out is yet to be asked. What it gives as a blank is not known."""

    def __init__(self, evaluator: Evaluator, case: Given) -> None:
        self._evaluator, self._schema = evaluator, (schema := evaluator.schema)
        cases = evaluator.cases
        told = cases.read(case, cases.optional).evidence
        self._answered = {cases.key(name).field for name in cases.known(case)}
        self._values = told.values
        self._open = np.array(
            [x.read and bool(self._unasked(i)) for i, x in enumerate(schema.inputs)], bool
        )
        # What is yet to be asked is a blank, whatever its `~`: the answer could be any.
        events = self._open[list(schema.receptor_inputs)]
        firsts = np.isin(np.arange(len(events)), [at.start for at in schema.input_slices])
        filling = np.where(events, firsts, np.where(told.unknown, np.nan, told.receptors))
        self.evidence = Evidence(
            np.where(events, schema.spread, told.receptors),
            told.unknown | events,
            told.blank | self._open,
            Evidence.weigh(schema, filling.T).definite,
            told.values,
        )

    def _unasked(self, index: int) -> list[int]:
        """The fields to ask for its sake. A computed one is lost with any that is not known."""
        if index in self._answered:
            return []
        fields, values = self._schema.behind(index), self._values
        if index in values.computed:
            known = (x for x in fields if x in self._answered and x in values.columns)
            if not values.is_blank(index)[0] or any(values.is_blank(x)[0] for x in known):
                return []
        return [field for field in fields if field not in self._answered]

    def question(self) -> Question | None:
        """None if the decision stands, or if all that could move it has been asked."""
        evaluator, evidence = self._evaluator, self.evidence
        answers = evaluator.answers(evidence)
        outputs = [i for i in range(len(answers.outputs)) if not answers.complete(i)[0]]
        if not outputs:
            return None
        if waiting := [index for index in outputs if len(answers.outputs[index].waiting)]:
            needed = np.any(list(evaluator.blanks.needed(evidence, waiting).values()), axis=0)[0]
            inputs = np.flatnonzero(self._swaying(needed) & self._open).tolist()
            gains = dict(zip(inputs, self._gains(inputs, waiting), strict=True))
            for index in sorted(inputs, key=lambda index: -gains[index]):
                if self._can_matter(index, waiting):
                    return self._about(self._unasked(index)[0], gains[index])
        amounts = (field for index in outputs for field in answers.outputs[index].lacks)
        return next((self._about(x, 0.0) for field in amounts for x in self._unasked(field)), None)

    def _about(self, index: int, gain: float) -> Question:
        field, inputs = self._schema.fields[index], self._schema.inputs[index : index + 1]
        is_listed = inputs and not (inputs[0].is_cut or field.type is Type.TEXT)
        values = inputs[0].state_names if is_listed else (YES, NO) * (field.type is Type.FLAG)
        return Question(field.name, field.type, values, gain)

    def _swaying(self, blanks: Array) -> Array:
        """Beside confidences, a blank may move the chances and yet never the decision."""
        schema, inputs = self._schema, np.flatnonzero(blanks)
        shape = [schema.inputs[index].states for index in inputs]
        if self.evidence.definite[0] or math.prod(shape) > limits.FILLINGS:
            return blanks
        states = np.zeros((math.prod(shape), len(blanks)), int)
        states[:, inputs] = list(np.ndindex(*shape))
        filled = self.evidence.take(np.zeros(len(states), int)).filled(schema, states)
        winners = self._evaluator.answers(filled).all_winners().reshape(*shape, -1)
        swaying = blanks.copy()
        swaying[inputs] = [np.diff(winners, axis=axis).any() for axis in range(len(shape))]
        return swaying

    def _gains(self, inputs: list[int], outputs: list[int]) -> list[float]:
        """The mutual information of each input and the outputs, by a row for each answer."""
        schema, row = self._schema, self.evidence.receptors
        columns = [len(schema.decisions) + output for output in outputs]
        for output in outputs:
            columns += range(len(schema.decisions))[schema.output_slices[output]]

        def doubt(receptors: Array) -> Array:
            chances = self._evaluator.engines.chances.run(receptors, dtype=np.float64)[:, columns]
            return -(chances * np.log2(np.maximum(chances, TINY))).sum(axis=1)  # type: ignore[no-any-return]

        answers = [(i, state) for i in inputs for state in range(schema.inputs[i].states)]
        now, gains = doubt(row)[0], dict.fromkeys(inputs, 0.0)
        for start in range(0, len(answers), size := rows_per_batch(schema)):
            batch = answers[start : start + size]
            rows, shares = np.repeat(row, len(batch), axis=0), []
            for answered, (index, state) in zip(rows, batch, strict=True):
                events = answered[schema.input_slices[index]]
                shares.append(events[state] if state < len(events) else 1 - events[0])
                events[:] = np.arange(len(events)) == state
            for (index, _), gain in zip(batch, shares * (now - doubt(rows)), strict=True):
                gains[index] += gain
        scale = now or 1.0
        return [float(max(0, round(gain / scale, _DIGITS)) * scale) for gain in gains.values()]

    def _can_matter(self, index: int, outputs: list[int]) -> bool:
        """Whether two rows that fit the evidence, and differ only there, are decided apart."""
        schema, rulebase, solver = self._schema, self._evaluator.compiled.rulebase, Solver()
        nodes = [node for i in outputs for node in rulebase.decisions[schema.output_slices[i]]]
        one, other = Encoding(rulebase, solver), Encoding(rulebase, solver)
        decisions = [one.literal(node) for node in nodes]
        other.states = {input: states for input, states in one.states.items() if input != index}
        solver.require_any(map(solver.unequal, decisions, map(other.literal, nodes)))
        return solver.attempt(list(self._ruled_out(one)), limits.BLANK_CONFLICTS) is not False

    def _ruled_out(self, encoding: Encoding) -> Iterator[int]:
        for index, literals in encoding.states.items():
            at, exclusive = self._schema.input_slices[index], self._schema.inputs[index].exclusive
            events = np.where(self.evidence.unknown[0, at], 0.5, self.evidence.receptors[0, at])
            chances = events if exclusive else np.append(events, 1 - events)
            yield from (-literals[state] for state in np.flatnonzero(chances == 0).tolist())
