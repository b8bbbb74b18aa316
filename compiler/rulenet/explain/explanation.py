"""Why a case was decided as it was."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from rulenet.errors import RulenetError, listing
from rulenet.evidence.batch import Evidence
from rulenet.explain import sentences
from rulenet.explain.grounds import Ground, RuleGrounds, SynapseGrounds
from rulenet.explain.plain import number
from rulenet.explain.remedy import Change, Remedies, condition_of, varied
from rulenet.explain.stated import CaseValues
from rulenet.explain.view import Names, NetworkView, RulesView
from rulenet.network import Array
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import (
    STATUS_NAMES,
    Answers,
    Options,
    Status,
    answer_column,
    cells_of,
    in_words,
)
from rulenet.schema import Policy

WINNERS = 10
NEAREST = 3

# Each trial runs the whole network, so their number must not grow with it.
TRIALS = 512
TRIALS_PER_INPUT = 64
PIVOTS = 3
_LEAST_CHANCE = 0.0051  # of a pivot; less would read as 0%
_ROWS_PER_BATCH = 128


@dataclass(frozen=True)
class Account:
    """One output's decision."""

    output: str
    decision: str
    status: str
    scores: dict[str, float]  # of each value
    undecided: float  # the score of "no decision"
    grounds: tuple[Ground, ...]  # of the winners or, without any, of the values nearest to it
    needs: tuple[str, ...]  # the blank inputs that an incomplete answer waits for
    pivots: tuple["Pivot", ...]
    estimated: bool  # its scores are estimates
    competes: bool  # its values do, rather than being gathered or reported
    reason: str  # one sentence


@dataclass(frozen=True)
class Objection:
    """Why a decision did not win."""

    decision: str
    output: str
    won: bool  # after all
    died_at: tuple[str, ...]  # the conditions that fail in its rules
    yields_to: tuple[str, ...]  # higher values, or those that its `otherwise` gives way to
    ground: Ground
    changes: tuple[Change, ...]  # the fewest that would make it win, if any were found
    reason: str  # one sentence; then the changes, and any `else` in the way


@dataclass(frozen=True)
class Explanation:
    outputs: tuple[Account, ...]
    why_not: tuple[Objection, ...]
    through_logic: bool  # conditions are read as minimum and maximum, not from the network
    untried: int  # uncertain inputs beyond the limit on trials
    estimated: bool  # the chances of some conditions are estimates

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


class Explainer:
    """Keeps what all of a model's explanations share."""

    def __init__(self, view: NetworkView) -> None:
        self._evaluator, self._view, self._schema = view.evaluator, view, view.schema
        self._dag = None if view.learned else RulesView(view.evaluator)

    def explain(
        self, evidence: Evidence, why_not: Names | None = None, guess: bool = False
    ) -> Explanation:
        doubted = self._decisions(why_not) if why_not else []
        dag, evaluator, options = self._dag, self._evaluator, Options(scores=True, guess=guess)
        answers, by_chance = (
            evaluator.answers(evidence, options),
            evaluator.engines.by_chance(evidence)[0],
        )
        grounds = (
            RuleGrounds(dag, self._view, evidence) if dag else SynapseGrounds(self._view, evidence)
        )
        trials, remedies = (
            _Trials(evaluator, evidence, options),
            Remedies(evaluator, evidence, options),
        )
        accounts, objections = [], []
        scores, settled = answers.scores[0].astype(float), self._view.settled_scores(evidence)
        scores[list(settled)] = list(settled.values())
        needs = {} if dag is None else evaluator.why.needs(evidence, answers)
        for index, values in enumerate(self._schema.output_slices):
            output, status = self._schema.outputs[index], answers.outputs[index].status[0]
            decisions = range(values.start, values.stop)
            winners = (np.flatnonzero(answers.winners(index)[0]) + values.start).tolist()
            incomplete = status == Status.INCOMPLETE
            told = winners[: None if output.gathers else WINNERS]
            if output.adds and status == Status.UNCERTAIN:
                told = [decision for decision in decisions if scores[decision]]
            told = (
                []
                if output.policy is Policy.REPORT
                else told or _nearest(grounds, answers, decisions)
            )
            trees = tuple(_scored(grounds, scores, d, d in winners, incomplete) for d in told)
            needed = (
                tuple(compress(needs[index].names, needs[index].needed[0])) if incomplete else ()
            )
            answer = _in_words(answers, index)[0]
            account = Account(
                output.name,
                answer,
                STATUS_NAMES[status],
                dict(zip(output.values, scores[values].tolist(), strict=True)),
                float(scores[len(self._schema.decisions) + index]),
                trees,
                needed,
                trials.pivots(answers, index),
                answers.outputs[index].estimated,
                output.competes,
                sentences.reason(output, answer, STATUS_NAMES[status], trees, needed),
            )
            accounts.append(account)
            for decision in filter(decisions.__contains__, doubted):
                won = decision in winners
                ground = _scored(grounds, scores, decision, won, incomplete)
                objections.append(
                    _objection(
                        account,
                        ground,
                        () if won else remedies.of(index, decision, grounds.lacking(decision)),
                    )
                )
        through_logic = dag is not None and evaluator.target.bar is None
        estimated = bool(by_chance and evaluator.engines.neuron_chances.estimated.any())
        return Explanation(
            tuple(accounts), tuple(objections), through_logic, trials.untried, estimated
        )

    def _decisions(self, names: Names) -> list[int]:
        network = self._view.network
        positions = {neuron: i for i, neuron in enumerate(network.decisions.tolist())}
        neurons = self._view.find(names)
        for neuron in neurons:
            if neuron not in positions:
                help = f"the decisions are {listing([network.names[n] for n in positions])}"
                raise RulenetError(f"`{network.names[neuron]}` is not a decision", help)
        return [positions[neuron] for neuron in neurons]


def _nearest(
    grounds: RuleGrounds | SynapseGrounds, answers: Answers, decisions: range
) -> list[int]:
    nearness = {decision: grounds.nearness(decision) for decision in decisions}
    candidates = [decision for decision in decisions if nearness[decision][0]] or list(decisions)
    candidates.sort(key=lambda d: (answers.scores[0, d], nearness[d]), reverse=True)
    return candidates[:NEAREST]


def _scored(
    grounds: RuleGrounds | SynapseGrounds,
    scores: Array,
    decision: int,
    won: bool,
    incomplete: bool,
) -> Ground:
    """A decision holds if it wins, and has the score that the network gives it."""
    ground = grounds.of(decision)
    holds = None if incomplete and ground.holds is not False else won
    score = float(scores[decision])
    return replace(ground, kind="decision", excitation=score, holds=holds)


def _objection(account: Account, ground: Ground, changes: tuple[Change, ...]) -> Objection:
    won = bool(ground.holds)
    failing = [] if won else list(_failing(ground))
    died_at = (f"!({g.text})" if g.kind == "else" else g.text for g in failing if g.kind != "rival")
    rivals = (g.text for g in failing if g.kind == "rival")
    name = sentences.value_of(account.output, ground)
    name += f" for {account.output}" * ground.text.startswith(f"{account.output}=")
    if won:
        reason = f"{name} did win."
    elif ground.holds is None:
        reason = f"{name} could still win, once this is known: {listing(account.needs)}."
    elif failing or not ground.excitation or account.needs:
        reason = f"Not {name}, because {sentences.obstacles(ground)}."
    else:
        own, best = ground.excitation, _winning_score(account)
        scores = f"it scores {number(own)} against {number(best)} for"
        by_level = f"the levels given with `at` call for {account.decision}"
        cause = by_level if own > best else f"{scores} {account.decision}"
        reason = f"Not {name}, because {cause}."
    told = [reason, sentences.remedy(changes), "" if won else sentences.earlier_branch(ground)]
    return Objection(
        ground.text,
        account.output,
        won,
        tuple(dict.fromkeys(died_at)),
        tuple(dict.fromkeys(rivals)),
        ground,
        changes,
        " ".join(filter(None, told)),
    )


def _winning_score(account: Account) -> float:
    return next((x.excitation for x in account.grounds if x.holds), account.undecided)


def _failing(ground: Ground) -> Iterator[Ground]:
    """The failing conditions of its rules, followed into the rules of failing conclusions."""
    for part in ground.parts:
        if part.holds is not False:
            continue
        if part.kind == "rule" and (deeper := list(_failing(part))):
            yield from deeper
        elif (
            part.kind != "else"
            and part.parts
            and part.parts[0].kind == "rule"
            and not part.operator
        ):
            yield from _failing(part)
        elif part.kind != "synapse" or (part.weight or 1) > 0:
            yield part


@dataclass(frozen=True)
class Outcome:
    value: str  # of the input
    chance: float  # its share of the input's confidence
    decision: str  # what would be decided
    condition: str  # that the input has the value, as rule text


@dataclass(frozen=True)
class Pivot:
    input: str
    chance: float  # that knowing it changes the decision
    shift: float  # how far it moves the output's scores, on average
    outcomes: tuple[Outcome, ...]


def _in_words(answers: Answers, index: int) -> list[str]:
    """What each row decides for one output, in words."""
    cells, statuses = cells_of(answer_column(answers, index)), answers.outputs[index].status
    return [
        "incomplete"
        if status == Status.INCOMPLETE
        else "no decision"
        if cell is None
        else in_words(cell)
        for cell, status in zip(cells, statuses.tolist(), strict=True)
    ]


class _Trials:
    """The case decided again with one uncertain input made certain, for each of its values."""

    def __init__(self, evaluator: Evaluator, evidence: Evidence, options: Options) -> None:
        self._schema = evaluator.schema
        chances = dict(_doubts(evaluator, evidence))
        self._trials: list[tuple[int, int, float]] = []
        self.untried = len(chances)
        for input in sorted(chances, key=lambda input: chances[input].max()):
            likeliest = np.argsort(-chances[input], kind="stable")[:TRIALS_PER_INPUT]
            states = sorted(state for state in likeliest.tolist() if chances[input][state])
            if len(self._trials) + len(states) > TRIALS:
                break
            self._trials += [(input, state, float(chances[input][state])) for state in states]
            self.untried -= 1
        self._answers = []
        for first in range(0, len(self._trials), _ROWS_PER_BATCH):
            trials = [(trial[:2],) for trial in self._trials[first : first + _ROWS_PER_BATCH]]
            self._answers.append(evaluator.answers(varied(evaluator, evidence, trials), options))

    def pivots(self, now: Answers, output: int) -> tuple[Pivot, ...]:
        """The inputs that matter most to one output, the foremost first."""
        values, (current,) = self._schema.output_slices[output], _in_words(now, output)
        decided = [answer for part in self._answers for answer in _in_words(part, output)]
        moves = (np.abs(part.scores[:, values] - now.scores[:, values]) for part in self._answers)
        shifts = [shift for move in moves for shift in move.max(axis=1).tolist()]
        outcomes: dict[int, list[Outcome]] = defaultdict(list)
        moved: dict[int, float] = defaultdict(float)
        for (input, state, chance), answer, shift in zip(
            self._trials, decided, shifts, strict=True
        ):
            tried = self._schema.inputs[input]
            condition = condition_of(tried, [state])
            outcomes[input].append(Outcome(tried.state_names[state], chance, answer, condition))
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
        return tuple(pivot for pivot in pivots[:PIVOTS] if pivot.chance >= _LEAST_CHANCE)


def _doubts(evaluator: Evaluator, evidence: Evidence) -> Iterator[tuple[int, Array]]:
    """Each uncertain input, with the chance of each of its states.

    What a group's confidences lack of 1 is shared among the values that have none, unless scores
    are chances, for which a group is divided by its sum.
    """
    schema, row = evaluator.schema, evidence.receptors[0].astype(np.float64)
    starts = [events.start for events in schema.input_slices]
    hedged = np.logical_or.reduceat((row > 0) & (row < 1), starts)
    for index in np.flatnonzero(hedged | (np.add.reduceat(row, starts) > 1)).tolist():
        input, levels = schema.inputs[index], row[schema.input_slices[index]]
        if input.read and not CaseValues(schema, evidence).is_exact(index):
            levels = np.pad(levels, (0, input.states - len(levels)))
            unnamed, lacking = levels == 0, max(0.0, round(1 - levels.sum(), 6))
            lacking *= not (input.exclusive and evaluator.target.chances)
            levels = levels + unnamed * lacking / max(unnamed.sum(), 1)
            yield index, levels / levels.sum()
