"""The fewest changes of inputs that make a decision win, found by deciding the case again."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product
from typing import TYPE_CHECKING

import numpy as np

from rulenet.evidence.batch import Evidence, rows_per_batch
from rulenet.explain.stated import CaseValues
from rulenet.language import unparse
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import Options, Status
from rulenet.schema import EVERY_NUMBER, Input

if TYPE_CHECKING:
    from rulenet.explain.fields import FieldValues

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
    if input.is_cut and len(states) < len(input.ranges):  # its declared ends go without saying
        first, *inner, last = input.ranges
        first = first._replace(low=EVERY_NUMBER.low, low_closed=False)
        last = last._replace(high=EVERY_NUMBER.high, high_closed=False)
        names = tuple(span.spelled(input.field.format) for span in (first, *inner, last))
        input = replace(input, values=names, ranges=(first, *inner, last))
    return unparse.test(input, sum(1 << state for state in states))


def varied(
    evaluator: Evaluator,
    evidence: Evidence,
    trials: Sequence[Trial],
    fields: "FieldValues | None" = None,
) -> Evidence:
    """The case once for each trial. The state of one of the `fields` is a value that it tries."""
    schema, tried = evaluator.schema, fields.moves if fields else {}
    given = np.where(evidence.unknown[0], np.nan, evidence.receptors[0])[:, None]
    given = given.repeat(len(trials), 1)
    for row, trial in enumerate(trials):
        for input, state in (move for move in trial if move[0] not in tried):
            events = given[schema.input_slices[input], row]
            events[:] = 0
            events[state : state + 1] = 1  # a plain flag's "no" has no receptor
    if not fields:
        return Evidence.weigh(schema, given, evidence.values.take(np.zeros(len(trials), int)))
    rows = fields.read([dict(trial) for trial in trials])
    readings = {index: given[events] for index, events in enumerate(schema.input_slices)}
    return evaluator.evidence(rows._replace(readings=readings | rows.readings))


class Remedies:
    def __init__(self, evaluator: Evaluator, evidence: Evidence, options: Options) -> None:
        self._evaluator, self._evidence, self._schema = evaluator, evidence, evaluator.schema
        self._options = Options(guess=options.guess)
        self._values = CaseValues(evaluator.schema, evidence)

    def of(self, output: int, decision: int, suspects: set[int]) -> tuple[Change, ...]:
        """If the trials run out on all inputs, the `suspects` get as many. It may find none."""
        suspects = suspects.union(*map(self._schema.behind, suspects))
        for moves, fields in self._ways(output, suspects):
            fewer = {input: moves[input] for input in moves if input in suspects}
            for some in [moves] + [fewer] * (fewer != moves):
                if changes := self._search(some, fields, output, decision):
                    return changes
        return ()

    def _ways(
        self, output: int, suspects: set[int]
    ) -> Iterator[tuple[Moves, "FieldValues | None"]]:
        """By the fields that a case gives and, failing that, by what is computed from them."""
        schema, network = self._schema, self._evaluator.compiled.network
        reaching = network.upstream(network.decisions[schema.output_slices[output]].tolist())
        receptors = np.flatnonzero(reaching[: len(schema.receptors)])
        inputs = sorted({schema.receptor_inputs[receptor] for receptor in receptors})
        readers = Counter(field for input in inputs for field in schema.behind(input))
        moves = {input: some for input in inputs if (some := self._moves(input))}
        all_computed = set(self._evidence.values.computed) == set(schema.plan(())[1])
        if all_computed and not schema.sources.keys().isdisjoint(inputs):
            from rulenet.explain.fields import FieldValues

            read = sorted(
                schema.computed_with & readers.keys(), key=lambda i: (i not in suspects, i)
            )
            fields = FieldValues(schema, self._evidence, read)
            plain = (i for i in moves if i not in schema.computed_with and i not in schema.sources)
            yield {input: moves[input] for input in plain} | fields.moves, fields
        # An input that shares a field with another cannot change alone.
        alone = (i for i in moves if all(readers[field] == 1 for field in schema.behind(i)))
        yield {input: moves[input] for input in alone}, None

    def _search(
        self, moves: Moves, fields: "FieldValues | None", output: int, decision: int
    ) -> tuple[Change, ...]:
        """Of equally few changes, it takes the nearest."""
        cost = len(self._evaluator.compiled.network)
        if not self._evidence.definite[0] and self._evaluator.compiled.estimated:
            cost *= _SAMPLING_COST
        left = min(TRIALS, _NEURONS_RUN // cost)
        for size in range(1, len(moves) + 1):
            trials = list(islice(_trials(moves, size), left))
            if winning := self._winning(trials, fields, output, decision):
                nearest = min(winning, key=lambda trial: sum(moves[i][s] for i, s in trial))
                return tuple(self._widened(nearest, moves, fields, set(winning)))
            if not (left := left - len(trials)):
                break
        return ()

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

    def _winning(
        self, trials: list[Trial], fields: "FieldValues | None", output: int, decision: int
    ) -> list[Trial]:
        value = decision - self._schema.output_slices[output].start
        size, winning = rows_per_batch(self._schema), []
        for first in range(0, len(trials), size):
            evidence = varied(self._evaluator, self._evidence, trials[first : first + size], fields)
            answers = self._evaluator.answers(evidence, self._options)
            alone = answers.outputs[output].status != Status.CONFLICT.value
            rows = np.flatnonzero(answers.winners(output)[:, value] & alone)
            winning += [trials[first + row] for row in rows]
        return winning

    def _widened(
        self, trial: Trial, moves: Moves, fields: "FieldValues | None", winning: set[Trial]
    ) -> Iterator[Change]:
        """Each input takes in every state that serves as well, whichever the others have."""
        choices = [[move] for move in trial]
        for place, (index, own) in enumerate(trial):
            if fields and index in fields.moves:
                condition = fields.condition(index, own)
            else:
                before, after = choices[:place], choices[place + 1 :]
                states = [
                    state
                    for state in moves[index]
                    if winning.issuperset(product(*before, [(index, state)], *after))
                ]
                choices[place] = [(index, state) for state in states]
                condition = condition_of(self._schema.inputs[index], states)
            name = self._schema.fields[index].name
            yield Change(name, condition, self._values.remark([index], condition))


def _trials(moves: Moves, size: int) -> Iterator[Trial]:
    for inputs in combinations(moves, size):
        yield from product(*([(input, state) for state in moves[input]] for input in inputs))
