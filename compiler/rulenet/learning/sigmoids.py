"""Rules as sigmoid neurons that can be trained, after KBANN.

Every neuron asks that k of its n conditions hold. Its weights are just large enough for the
network to agree with the rules on every certain row, because gentle sigmoids learn best.
"""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from rulenet.errors import RulenetError
from rulenet.network import Network, NetworkBuilder, Transfer
from rulenet.rulebase import Op, RuleBase
from rulenet.schema import Schema

SYNAPSES = 1_000_000

_LEAK = 0.25  # the furthest that any neuron is from 0 or 1 on a certain row
_BLUR = 0.5  # the share of one condition's worth that a neuron's leaking inputs may add up to


class _Sources(NamedTuple):
    """One neuron, or some receptors of one input, of which one is active."""

    sources: frozenset[int]
    negated: bool = False

    def __invert__(self) -> "_Sources":
        return _Sources(self.sources, not self.negated)


class Unit(NamedTuple):
    name: str
    literals: list[_Sources]
    quorum: int
    lines: list[int]


def sigmoid_network(rulebase: RuleBase, schema: Schema, spares: int = 1) -> Network:
    """`schema` may have more inputs than the rules. All that it reads get synapses of weight 0."""
    plan = _Plan(rulebase, schema, spares)
    count = len(schema.receptors)
    read = [r for r, input in enumerate(schema.receptor_inputs) if schema.inputs[input].read]
    if len(plan.units) * len(read) > SYNAPSES:
        raise RulenetError(
            f"refining would take {len(plan.units):,} neurons × {len(read):,} receptors, "
            f"and the limit is {SYNAPSES:,} synapses"
        )
    builder = NetworkBuilder([schema.short_names[name] for name in schema.receptors])
    leaks = _leaks(plan.units, count)
    for neuron, unit in enumerate(plan.units, count):
        weights, bias = _weighted(unit, leaks[neuron], leaks)
        synapses = dict.fromkeys(read, 0.0) | weights
        builder.add(
            unit.name,
            list(synapses),
            list(synapses.values()),
            transfer=Transfer.SIGMOID,
            bias=bias,
            lines=unit.lines,
        )
    defaults = {rule.conclusions[0] for rule in rulebase.rules if rule.otherwise}
    gaps = [
        output.yes_no or defaults.isdisjoint(rulebase.decisions[values])
        for output, values in zip(schema.outputs, schema.output_slices, strict=True)
    ]
    undecided = [builder.add("no decision", bias=0.5 * gap) for gap in gaps]
    return builder.build([min(plan.literals[n].sources) for n in rulebase.decisions], undecided)


def own_receptors(rules: Schema, wider: Schema) -> list[int]:
    """Where each receptor of the rules stands among those of a schema that extends theirs."""
    starts = (events.start for events in wider.input_slices)
    pairs = zip(rules.inputs, starts, strict=False)
    return [start + event for input, start in pairs for event in range(len(input.events))]


class _Plan:
    """A unit for each rule, conclusion and compound condition. Negations and sets need none."""

    def __init__(self, rulebase: RuleBase, schema: Schema, spares: int) -> None:
        self.rulebase, self.owners, self._spares = rulebase, schema.receptor_inputs, spares
        self.units: list[Unit] = []
        self._rule_lines: dict[int, list[int]] = defaultdict(list)
        for rule in rulebase.rules:
            self._rule_lines[rule.node].append(rule.line)
        receptors = own_receptors(rulebase.schema, schema)
        self.literals = {node: _Sources(frozenset([r])) for node, r in enumerate(receptors)}
        for node in sorted(rulebase.behind(rulebase.decisions) - self.literals.keys()):
            self.literals[node] = self._literal(node)

    def _literal(self, node: int) -> _Sources:
        op, operands, quorum, _ = self.rulebase.nodes[node]
        literals = [self.literals[operand] for operand in operands]
        if op is Op.CONCLUSION:
            # A spare unit is silent at first, and can become a rule that the expert left out.
            name = f"new rule for {self.rulebase.labels[node]}"
            spares = [self._add(Unit(name, [], 1, [])) for _ in range(self._spares)]
            return self._unit(node, [*map(self._rule, operands), *spares], 1)
        if op is Op.NOT and len(literals) == 1:
            return ~literals[0]
        if op in (Op.OR, Op.NOT) and self._of_one_input(node, literals):
            sources = frozenset().union(*(literal.sources for literal in literals))
            return _Sources(sources, negated=op is Op.NOT)
        if op is Op.NOT:
            return self._unit(node, [~literal for literal in literals], len(literals))
        return self._unit(node, literals, {Op.AND: len(literals), Op.OR: 1}.get(op, quorum))

    def _rule(self, node: int) -> _Sources:
        """Even a rule of one condition has a unit, so that it can gain more."""
        literal = self.literals[node]
        plain = min(literal.sources) < len(self.owners)
        name = f"if {self.rulebase.labels[node]}"
        return self._add(Unit(name, [literal], 1, self._rule_lines[node])) if plain else literal

    def _of_one_input(self, node: int, literals: list[_Sources]) -> bool:
        """Whether the node's operands are sets of one input's receptors."""
        plain = not any(
            negated or min(sources) >= len(self.owners) for sources, negated in literals
        )
        return plain and node in self.rulebase.tests

    def _unit(self, node: int, literals: list[_Sources], quorum: int) -> _Sources:
        lines = sorted(set(self.rulebase.lines[node]))
        return self._add(Unit(self.rulebase.labels[node], literals, quorum, lines))

    def _add(self, unit: Unit) -> _Sources:
        self.units.append(unit)
        return _Sources(frozenset([len(self.owners) + len(self.units) - 1]))


def _leaks(units: list[Unit], receptor_count: int) -> list[float]:
    """How far from 0 or 1 each neuron may be. One of many inputs must be the more exact."""
    leaks = [0.0] * receptor_count + [_LEAK] * len(units)
    for unit in units:
        hidden = [s for sources, _ in unit.literals if (s := min(sources)) >= receptor_count]
        for source in hidden:
            leaks[source] = min(leaks[source], _BLUR / (len(hidden) + 1))
    return leaks


def _weighted(unit: Unit, leak: float, leaks: list[float]) -> tuple[dict[int, float], float]:
    """Puts the threshold midway between the highest sum that fails and the lowest that holds."""
    worst = sorted((leaks[min(literal.sources)] for literal in unit.literals), reverse=True)
    holds = unit.quorum - sum(worst[: unit.quorum])
    fails = unit.quorum - 1 + sum(worst[: len(worst) - unit.quorum + 1])
    weight = 2 * math.log(1 / leak - 1) / (holds - fails)
    signs: Counter[int] = Counter()
    for sources, negated in unit.literals:
        signs.update(dict.fromkeys(sorted(sources), -1 if negated else 1))
    negations = sum(literal.negated for literal in unit.literals)
    weights = {source: weight * sign for source, sign in signs.items()}
    return weights, weight * (negations - (holds + fails) / 2)
