"""Why a case was decided as it was."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rulenet.analysis.anatomy import Anatomy, Names
from rulenet.analysis.dag import RuleDag
from rulenet.analysis.grounds import Ground, RuleGrounds, SynapseGrounds
from rulenet.analysis.pivots import Pivot, Trials, answers
from rulenet.errors import RulenetError, listing
from rulenet.evidence.batch import Evidence
from rulenet.runtime.decider import Decider
from rulenet.runtime.reasons import Reasons
from rulenet.runtime.verdicts import STATUS_NAMES, Status, Verdicts

WINNERS = 10
NEAREST = 3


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
    pivots: tuple[Pivot, ...]


@dataclass(frozen=True)
class Objection:
    """Why a decision did not win."""

    decision: str
    output: str
    won: bool  # after all
    died_at: tuple[str, ...]  # the conditions that fail in its rules
    yields_to: tuple[str, ...]  # higher values, or those that its `otherwise` gives way to
    ground: Ground


@dataclass(frozen=True)
class Explanation:
    outputs: tuple[Account, ...]
    why_not: tuple[Objection, ...]
    through_logic: bool  # conditions are read as minimum and maximum, not from the network
    untried: int  # uncertain inputs beyond the limit on trials

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


class Explainer:
    """Keeps what all of a model's explanations share."""

    def __init__(self, decider: Decider, anatomy: Anatomy) -> None:
        self._decider, self._anatomy, self._schema = decider, anatomy, decider.schema
        self._dag = None if decider.compiled.trained else RuleDag(decider.compiled)

    def explain(
        self, evidence: Evidence, why_not: Names | None = None, guess: bool = False
    ) -> Explanation:
        doubted = self._decisions(why_not) if why_not else []
        dag, verdicts = self._dag, self._decider.decide(evidence, guess)
        grounds = RuleGrounds(dag, evidence) if dag else SynapseGrounds(self._anatomy, evidence)
        trials = Trials(self._decider, evidence, guess)
        accounts, objections = [], []
        for index, values in enumerate(self._schema.output_slices):
            output, status = self._schema.outputs[index], verdicts.statuses[index][0]
            scores, decisions = verdicts.scores[0], range(values.start, values.stop)
            winners = (np.flatnonzero(verdicts.winners(index)[0]) + values.start).tolist()
            told = winners[:WINNERS] or _nearest(grounds, verdicts, decisions)
            incomplete = status == Status.INCOMPLETE
            accounts.append(
                Account(
                    output.name,
                    answers(verdicts, index)[0],
                    STATUS_NAMES[status],
                    dict(zip(output.values, scores[values].tolist(), strict=True)),
                    float(scores[len(self._schema.decisions) + index]),
                    tuple(_scored(grounds, verdicts, d, d in winners, incomplete) for d in told),
                    tuple(self._reasons.needed(evidence, index)[0] if incomplete else ()),
                    trials.pivots(verdicts, index),
                )
            )
            for decision in filter(decisions.__contains__, doubted):
                won = decision in winners
                ground = _scored(grounds, verdicts, decision, won, incomplete)
                failing = [] if won else list(_failing(ground))
                died_at, rivals = (
                    tuple(dict.fromkeys(g.text for g in failing if (g.kind == "rival") == rival))
                    for rival in (False, True)
                )
                objections.append(Objection(ground.text, output.name, won, died_at, rivals, ground))
        through_logic = dag is not None and dag.through_logic
        return Explanation(tuple(accounts), tuple(objections), through_logic, trials.untried)

    @cached_property
    def _reasons(self) -> Reasons:
        return Reasons(self._decider.compiled)

    def _decisions(self, names: Names) -> list[int]:
        network = self._anatomy.network
        positions = {neuron: i for i, neuron in enumerate(network.decisions.tolist())}
        neurons = self._anatomy.find(names)
        for neuron in neurons:
            if neuron not in positions:
                help = f"the decisions are {listing([network.names[n] for n in positions])}"
                raise RulenetError(f"`{network.names[neuron]}` is not a decision", help)
        return [positions[neuron] for neuron in neurons]


def _nearest(
    grounds: RuleGrounds | SynapseGrounds, verdicts: Verdicts, decisions: range
) -> list[int]:
    nearness = {decision: grounds.nearness(decision) for decision in decisions}
    candidates = [decision for decision in decisions if nearness[decision][0]] or list(decisions)
    candidates.sort(key=lambda d: (verdicts.scores[0, d], nearness[d]), reverse=True)
    return candidates[:NEAREST]


def _scored(
    grounds: RuleGrounds | SynapseGrounds,
    verdicts: Verdicts,
    decision: int,
    won: bool,
    incomplete: bool,
) -> Ground:
    """A decision holds if it wins, and has the score that the network gives it."""
    ground = grounds.of(decision)
    holds = None if incomplete and ground.holds is not False else won
    score = float(verdicts.scores[0, decision])
    return replace(ground, kind="decision", excitation=score, holds=holds)


def _failing(ground: Ground) -> Iterator[Ground]:
    """The failing conditions of its rules, followed into the rules of failing conclusions."""
    for part in ground.parts:
        if part.holds is not False:
            continue
        if part.kind == "rule" and (deeper := list(_failing(part))):
            yield from deeper
        elif part.parts and part.parts[0].kind == "rule":
            yield from _failing(part)
        elif part.kind != "synapse" or (part.weight or 1) > 0:
            yield part
