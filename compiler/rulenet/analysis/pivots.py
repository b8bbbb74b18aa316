"""Which uncertain input would most change a decision if it were known."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rulenet.evidence.batch import Evidence
from rulenet.network import Array
from rulenet.runtime.decider import Decider
from rulenet.runtime.verdicts import Status, Verdicts

# Each trial runs the whole network, so their number must not grow with it.
TRIALS = 512
TRIALS_PER_INPUT = 64
PIVOTS = 3
_ROWS_PER_BATCH = 128


@dataclass(frozen=True)
class Outcome:
    value: str  # of the input
    chance: float  # its share of the input's confidence
    decision: str  # what would be decided


@dataclass(frozen=True)
class Pivot:
    input: str
    chance: float  # that knowing it changes the decision
    shift: float  # how far it moves the output's scores, on average
    outcomes: tuple[Outcome, ...]


def answers(verdicts: Verdicts, index: int) -> list[str]:
    """What each row decides for one output, in words."""
    output = verdicts.referee.schema.outputs[index]
    values, nothing = np.array(output.values, object), "false" if output.yes_no else "no decision"
    return [
        "incomplete" if status == Status.INCOMPLETE else "|".join(values[wins]) or nothing
        for wins, status in zip(verdicts.winners(index), verdicts.statuses[index], strict=True)
    ]


class Trials:
    """The case decided again with one uncertain input made certain, for each of its values."""

    def __init__(self, decider: Decider, evidence: Evidence, guess: bool) -> None:
        self._schema = schema = decider.schema
        chances = dict(_doubts(decider, evidence))
        self._trials: list[tuple[int, int, float]] = []
        self.untried = len(chances)
        for input in sorted(chances, key=lambda input: chances[input].max()):
            likeliest = np.argsort(-chances[input], kind="stable")[:TRIALS_PER_INPUT]
            states = sorted(state for state in likeliest.tolist() if chances[input][state])
            if len(self._trials) + len(states) > TRIALS:
                break
            self._trials += [(input, state, float(chances[input][state])) for state in states]
            self.untried -= 1
        self._verdicts = []
        for first in range(0, len(self._trials), _ROWS_PER_BATCH):
            trials = self._trials[first : first + _ROWS_PER_BATCH]
            unknown = evidence.blank[0, list(schema.receptor_inputs)]
            given = np.where(unknown, np.nan, evidence.receptors[0])[:, None].repeat(len(trials), 1)
            for row, (input, state, _) in enumerate(trials):
                events = given[schema.input_slices[input], row]
                events[:] = np.arange(len(events)) == state
            self._verdicts.append(decider.decide(Evidence.weigh(schema, given), guess))

    def pivots(self, now: Verdicts, output: int) -> tuple[Pivot, ...]:
        """The inputs that matter most to one output, the foremost first."""
        values, (current,) = self._schema.output_slices[output], answers(now, output)
        decided = [answer for part in self._verdicts for answer in answers(part, output)]
        moves = (np.abs(part.scores[:, values] - now.scores[:, values]) for part in self._verdicts)
        shifts = [shift for move in moves for shift in move.max(axis=1).tolist()]
        outcomes: dict[int, list[Outcome]] = defaultdict(list)
        moved: dict[int, float] = defaultdict(float)
        for (input, state, chance), answer, shift in zip(
            self._trials, decided, shifts, strict=True
        ):
            outcomes[input].append(
                Outcome(self._schema.inputs[input].state_names[state], chance, answer)
            )
            moved[input] += chance * shift
        pivots = [
            Pivot(
                self._schema.inputs[input].name,
                sum(outcome.chance for outcome in found if outcome.decision != current),
                moved[input],
                tuple(found),
            )
            for input, found in outcomes.items()
        ]
        pivots.sort(key=lambda pivot: (-round(pivot.chance, 6), -pivot.shift))
        return tuple(pivot for pivot in pivots[:PIVOTS] if pivot.chance or pivot.shift)


def _doubts(decider: Decider, evidence: Evidence) -> Iterator[tuple[int, Array]]:
    """Each uncertain input, with the chance of each of its states.

    What a group's confidences lack of 1 is shared among the values that have none.
    """
    schema, row = decider.schema, evidence.receptors[0].astype(np.float64)
    starts = [events.start for events in schema.input_slices]
    hedged = np.logical_or.reduceat((row > 0) & (row < 1), starts)
    for index in np.flatnonzero(hedged | (np.add.reduceat(row, starts) > 1)).tolist():
        input, levels = schema.inputs[index], row[schema.input_slices[index]]
        if input.read:
            levels = np.pad(levels, (0, input.states - len(levels)))
            unnamed, lacking = levels == 0, max(0.0, round(1 - levels.sum(), 6))
            levels = levels + unnamed * lacking / max(unnamed.sum(), 1)
            yield index, levels / levels.sum()
