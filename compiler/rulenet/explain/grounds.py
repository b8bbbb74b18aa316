"""The grounds of a decision's score, as a tree of rules and conditions or of synapses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from rulenet.evidence.batch import Evidence
from rulenet.explain.view import NetworkView, RulesView
from rulenet.network import Combine, reachable
from rulenet.rulebase import Op, Rule

T = TypeVar("T")

DEPTH = 12
BREADTH = 12
RULES = 5
SYNAPSES = (6, 4, 3)  # by depth


@dataclass(frozen=True)
class Ground:
    """A rival is a decision that stands in the way: its `holds` says that it does not."""

    kind: Literal["decision", "rule", "guard", "condition", "rival", "synapse"]
    text: str
    excitation: float
    holds: bool | None  # None where a blank leaves it open
    lines: tuple[int, ...] = ()
    weight: float | None = None  # of a synapse
    parts: tuple["Ground", ...] = ()
    omitted: int = 0  # further parts, which matter less or are spelled out elsewhere


class RuleGrounds:
    """Spells out each node once, so that a tree is never larger than the rules."""

    def __init__(self, dag: RulesView, evidence: Evidence) -> None:
        self._rulebase = dag.rulebase
        self._levels: list[float] = dag.excitation(evidence).tolist()
        self._open: list[bool] = dag.evaluator.blanks.undetermined(evidence).tolist()
        self._bar = reachable(dag.compiled.target.bar or 0.5)
        self._spelled: set[int] = set()

    def of(self, decision: int) -> Ground:
        node = self._rulebase.decisions[decision]
        self._spelled = set()
        return self._condition(node, depth=0)

    def nearness(self, decision: int) -> tuple[bool, float]:
        """Greater for a decision that a blank leaves open, or whose rules miss by less."""
        node = self._rulebase.decisions[decision]
        return self._open[node], max(map(self._match, self._rules_for(node)), default=0.0)

    def _rules_for(self, node: int) -> list[Rule]:
        return [self._rulebase.rules[i] for i in self._rulebase.support.get(node, ())]

    def _holds(self, node: int) -> bool | None:
        return None if self._open[node] else self._levels[node] >= self._bar

    def _match(self, rule: Rule) -> float:
        nodes = [*rule.conditions, *([] if rule.guard is None else [rule.guard])]
        return sum(self._levels[node] for node in nodes) / max(len(nodes), 1)

    def _condition(self, node: int, depth: int) -> Ground:
        rulebase = self._rulebase
        op, operands, _, _ = rulebase.nodes[node]
        ground = Ground("condition", rulebase.labels[node], self._levels[node], self._holds(node))
        if op is not Op.CONCLUSION and node in rulebase.names:
            return ground
        if node in self._spelled or depth >= DEPTH:
            return replace(ground, omitted=len(rulebase.support.get(node, operands)))
        self._spelled.add(node)
        if op is Op.CONCLUSION:
            return self._conclusion(ground, node, depth)
        return self._with_operands(ground, operands, depth)

    def _conclusion(self, ground: Ground, node: int, depth: int) -> Ground:
        """With the rules that excite it or, if none does, those that come nearest."""
        levels, rules = self._levels, self._rules_for(node)
        rules = [rule for rule in rules if levels[rule.node] or self._open[rule.node]] or rules
        rules = sorted(rules, key=lambda rule: (-levels[rule.node], -self._match(rule)))
        ground = _with_parts(ground, rules, RULES, lambda rule: self._rule(rule, depth + 1))
        return replace(ground, parts=ground.parts + self._outranking(node))

    def _outranking(self, node: int) -> tuple[Ground, ...]:
        """The strongest higher value of an output with priorities."""
        rulebase, schema = self._rulebase, self._rulebase.schema
        for output, values in zip(schema.outputs, schema.output_slices, strict=True):
            if output.ranked and node in (ranks := rulebase.decisions[values])[1:]:
                rival = max(ranks[: ranks.index(node)], key=self._levels.__getitem__)
                return self._rivals([rival])
        return ()

    def _rivals(self, nodes: Sequence[int]) -> tuple[Ground, ...]:
        levels, labels = self._levels, self._rulebase.labels
        rivals = sorted((n for n in nodes if levels[n] or self._open[n]), key=lambda n: -levels[n])
        return tuple(
            Ground(
                "rival", labels[n], levels[n], None if self._open[n] else 1 - levels[n] >= self._bar
            )
            for n in rivals[:BREADTH]
        )

    def _rule(self, rule: Rule, depth: int) -> Ground:
        rulebase, node = self._rulebase, rule.node
        ground = Ground(
            "rule", rulebase.wording(rule), self._levels[node], self._holds(node), (rule.line,)
        )
        if rule.otherwise:
            return replace(ground, parts=self._rivals(rulebase.nodes[node].operands))
        ground = self._with_operands(ground, rule.conditions, depth)
        if rule.guard is None:
            return ground
        guard = replace(self._condition(rule.guard, depth + 1), kind="guard")
        return replace(ground, parts=(guard, *ground.parts))

    def _with_operands(self, ground: Ground, operands: Sequence[int], depth: int) -> Ground:
        """In the order written. Of too many, those that explain the whole come first."""
        if len(operands) > BREADTH:
            operands = sorted(operands, key=lambda node: self._holds(node) != ground.holds)
        return _with_parts(ground, operands, BREADTH, lambda node: self._condition(node, depth + 1))


class SynapseGrounds:
    """For a trained network: the synapses that do most to excite or to silence each neuron."""

    def __init__(self, view: NetworkView, evidence: Evidence) -> None:
        self._network, self._levels = view.network, view.excitation(evidence)
        self._excited = view.excited(self._levels)

    def of(self, decision: int) -> Ground:
        return self._neuron(int(self._network.decisions[decision]), None, depth=0)

    def nearness(self, decision: int) -> tuple[bool, float]:
        return False, 0.0

    def _neuron(self, neuron: int, weight: float | None, depth: int) -> Ground:
        network, excited = self._network, bool(self._excited[neuron])
        name, lines = network.names[neuron], tuple(network.lines[neuron])
        ground = Ground("synapse", name, float(self._levels[neuron]), excited, lines, weight)
        synapses = slice(*network.offsets[neuron : neuron + 2])
        sources, weights = network.sources[synapses], network.weights[synapses]
        if depth == len(SYNAPSES):
            return replace(ground, omitted=len(sources))
        # A synapse helps by as much as it could do worse, and hinders by as much as it could help.
        levels = self._levels[sources]
        effects = np.abs(weights * np.where((weights > 0) == excited, levels, 1 - levels))
        is_sum = network.combines[neuron] == Combine.SUM

        def part(i: int) -> Ground:
            return self._neuron(int(sources[i]), float(weights[i]) if is_sum else None, depth + 1)

        order = np.lexsort((-np.abs(weights), -effects)).tolist()
        telling = int((effects >= effects.max(initial=0) / 10).sum())
        return _with_parts(ground, order, min(telling, SYNAPSES[depth]), part)


def _with_parts(
    ground: Ground, items: Sequence[T], limit: int, part: Callable[[T], Ground]
) -> Ground:
    parts = tuple(map(part, items[:limit]))
    return replace(ground, parts=parts, omitted=len(items) - len(parts))
