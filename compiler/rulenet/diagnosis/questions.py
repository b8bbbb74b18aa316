"""Which input to ask about next, until the decision stands."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from rulenet import limits
from rulenet.evidence.batch import Evidence, rows_per_batch
from rulenet.evidence.case import Given
from rulenet.logic.sat import Encoding, Solver
from rulenet.network import TINY, Array
from rulenet.runtime.evaluator import Evaluator
from rulenet.schema import Kind

_DIGITS = 12  # gains that agree in so many are equal, and the first input declared is asked


@dataclass(frozen=True)
class Question:
    name: str  # of the input
    kind: Kind
    values: tuple[str, ...]  # the answers, of which a number may have none
    gain: float  # the bits of doubt about the outputs that the answer is expected to remove

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"kind": self.kind.value, "values": list(self.values)}


class Interview:
    """What a case leaves out is yet to be asked. What it gives as a blank is not known."""

    def __init__(self, evaluator: Evaluator, case: Given) -> None:
        self._evaluator, self._schema = evaluator, (schema := evaluator.schema)
        cases = evaluator.cases
        told = cases.read(case, cases.optional).evidence
        answered = {cases.key(str(name))[0] for name in case}
        self._open = np.array([x.read and i not in answered for i, x in enumerate(schema.inputs)])
        # What is yet to be asked is a blank, whatever its `~`: the answer could be any.
        events = self._open[list(schema.receptor_inputs)]
        firsts = np.isin(np.arange(len(events)), [at.start for at in schema.input_slices])
        filling = np.where(events, firsts, np.where(told.unknown, np.nan, told.receptors))
        self.evidence = Evidence(
            np.where(events, schema.spread, told.receptors),
            told.unknown | events,
            told.blank | self._open,
            Evidence.weigh(schema, filling.T).definite,
        )

    def question(self) -> Question | None:
        """None if the decision stands, or if all that could move it has been asked."""
        evaluator, evidence = self._evaluator, self.evidence
        answers = evaluator.answers(evidence)
        outputs = [i for i in range(len(answers.outputs)) if not answers.complete(i)[0]]
        if not outputs:
            return None
        needed = np.any(list(evaluator.blanks.needed(evidence, outputs).values()), axis=0)[0]
        inputs = np.flatnonzero(self._swaying(needed) & self._open).tolist()
        gains = dict(zip(inputs, self._gains(inputs, outputs), strict=True))
        for index in sorted(inputs, key=lambda index: -gains[index]):
            if self._can_matter(index, outputs):
                input = self._schema.inputs[index]
                values = () if input.is_cut else input.state_names
                return Question(input.name, input.kind, values, gains[index])
        return None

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
