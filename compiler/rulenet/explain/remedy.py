"""The fewest changes of inputs that make a decision win, found by deciding the case again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np

from rulenet.evidence.batch import Evidence, rows_per_batch
from rulenet.explain.stated import CaseValues
from rulenet.language import unparse
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import Options, Status
from rulenet.schema import Input

TRIALS = 2**14
_NEURONS_RUN = 2**24  # in all trials together
_SAMPLING_COST = 16

Trial = tuple[tuple[int, int], ...]  # inputs, each with the state that it is put in
Moves = dict[int, dict[int, float]]  # for each input, how far off each other state is


@dataclass(frozen=True)
class Change:
    input: str
    condition: str  # rule text
    value: str  # what the case has, as in `it is 600`


def condition_of(input: Input, states: Sequence[int]) -> str:
    """As rule text. `raining = no` reads better in a sentence than `!raining`."""
    if not input.exclusive and not input.field.expression and len(states) == 1:
        return unparse.equality(input.name, input.state_names[states[0]])
    return unparse.test(input, sum(1 << state for state in states))


def varied(evaluator: Evaluator, evidence: Evidence, trials: Sequence[Trial]) -> Evidence:
    """The case once for each trial."""
    schema = evaluator.schema
    given = np.where(evidence.unknown[0], np.nan, evidence.receptors[0])[:, None]
    given = given.repeat(len(trials), 1)
    for row, trial in enumerate(trials):
        for input, state in trial:
            events = given[schema.input_slices[input], row]
            events[:] = 0
            events[state : state + 1] = 1  # a plain flag's "no" has no receptor
    return Evidence.weigh(schema, given, evidence.values.take(np.zeros(len(trials), int)))


class Remedies:
    def __init__(self, evaluator: Evaluator, evidence: Evidence, options: Options) -> None:
        self._evaluator, self._evidence, self._schema = evaluator, evidence, evaluator.schema
        self._options, self._values = (
            Options(guess=options.guess),
            CaseValues(evaluator.schema, evidence),
        )

    def of(self, output: int, decision: int, suspects: set[int]) -> tuple[Change, ...]:
        """If the trials run out on all inputs, the `suspects` get as many. It may find none."""
        moves = {input: some for input in self._movable(output) if (some := self._moves(input))}
        fewer = {input: moves[input] for input in moves if input in suspects}
        return self._search(moves, output, decision) or self._search(fewer, output, decision)

    def _search(self, moves: Moves, output: int, decision: int) -> tuple[Change, ...]:
        """Of equally few changes, it takes the nearest."""
        cost = len(self._evaluator.compiled.network)
        if not self._evidence.definite[0] and self._evaluator.compiled.estimated:
            cost *= _SAMPLING_COST
        left = min(TRIALS, _NEURONS_RUN // cost)
        for size in range(1, len(moves) + 1):
            trials = list(islice(_trials(moves, size), left))
            if winning := self._winning(trials, output, decision):
                nearest = min(winning, key=lambda trial: sum(moves[i][s] for i, s in trial))
                return tuple(self._widened(nearest, moves, set(winning)))
            if not (left := left - len(trials)):
                break
        return ()

    def _movable(self, output: int) -> list[int]:
        """An input that shares a field with another cannot change alone."""
        schema, network = self._schema, self._evaluator.compiled.network
        reaching = network.upstream(network.decisions[schema.output_slices[output]].tolist())
        inputs = sorted(
            {schema.receptor_inputs[r] for r in np.flatnonzero(reaching[: len(schema.receptors)])}
        )
        readers = Counter(field for input in inputs for field in schema.behind(input))
        return [i for i in inputs if all(readers[field] == 1 for field in schema.behind(i))]

    def _moves(self, index: int) -> dict[int, float]:
        """A range is further off for each that lies between."""
        input = self._schema.inputs[index]
        levels = self._evidence.receptors[0, self._schema.input_slices[index]].tolist()
        levels += [] if input.exclusive else [1 - levels[0]]
        ranks = {state: rank for rank, state in enumerate(input.ascending)}
        now = ranks.get(int(np.argmax(levels)), 0)
        return {
            state: 1 - levels[state] + max(abs(ranks.get(state, now) - now) - 1, 0)
            for state in range(input.states)
            if levels[state] < 1 or sum(levels) > 1
        }

    def _winning(self, trials: list[Trial], output: int, decision: int) -> list[Trial]:
        value, size = (
            decision - self._schema.output_slices[output].start,
            rows_per_batch(self._schema),
        )
        winning = []
        for first in range(0, len(trials), size):
            evidence = varied(self._evaluator, self._evidence, trials[first : first + size])
            answers = self._evaluator.answers(evidence, self._options)
            alone = answers.outputs[output].status != Status.CONFLICT.value
            rows = np.flatnonzero(answers.winners(output)[:, value] & alone)
            winning += [trials[first + row] for row in rows]
        return winning

    def _widened(self, trial: Trial, moves: Moves, winning: set[Trial]) -> Iterator[Change]:
        """Each input takes in every state that serves as well, whichever the others have."""
        choices = [[move] for move in trial]
        for place, (index, _) in enumerate(trial):
            choices[place] = [
                (index, state)
                for state in moves[index]
                if winning.issuperset(
                    product(*choices[:place], [(index, state)], *choices[place + 1 :])
                )
            ]
            input = self._schema.inputs[index]
            condition = condition_of(input, [state for _, state in choices[place]])
            remark = self._values.remark([index], condition)
            yield Change(input.name, condition, remark)


def _trials(moves: Moves, size: int) -> Iterator[Trial]:
    for inputs in combinations(moves, size):
        yield from product(*([(input, state) for state in moves[input]] for input in inputs))
