"""`uniform`: the wiring of `gates`, with every neuron max(0, weight · Σ − threshold)."""

from collections.abc import Sequence
from dataclasses import replace

from rulenet.lowering.agreement import Comparison
from rulenet.lowering.wiring import Lowered, Wiring
from rulenet.network import Combine, Transfer
from rulenet.rulebase import Node, RuleBase
from rulenet.target import Target


def lower(rulebase: RuleBase, target: Target) -> Lowered:
    wiring = Uniform(rulebase, target).wire()
    network, neurons = wiring.lowered()
    comparison = Comparison(rulebase, target, network, "`gates` is right for every rule base")
    biases = network.biases.copy()
    for node, level in zip(rulebase.unmatched, comparison.levels(network), strict=True):
        if node in wiring.levels:
            biases[wiring.levels[node]] = level
    undecided = [wiring.levels.get(node, wiring.neurons[node]) for node in rulebase.undecided]
    network = replace(network, biases=biases, undecided=undecided)  # type: ignore[arg-type]
    comparison.require_agreement(network)
    return Lowered(network, neurons)


class Uniform(Wiring):
    def __init__(self, rulebase: RuleBase, target: Target) -> None:
        super().__init__(rulebase, target)
        # A constant neuron for each "no rule holds", whose level is set once the rest is known.
        self.levels = {
            node: self.builder.add("no decision")
            for node in rulebase.unmatched
            if rulebase.nodes[node].operands
        }
        self.defaults = {
            rulebase.nodes[rule.conclusions[0]]: rule.node
            for rule in rulebase.rules
            if rule.otherwise and rule.node in self.levels
        }

    def _neuron(self, name: str, sources: Sequence[int]) -> int:
        weights, threshold = [self.target.weight] * len(sources), self.target.threshold
        return self.builder.add(name, sources, weights, transfer=Transfer.RAMP, threshold=threshold)

    def conjunction(self, name: str, node: Node) -> int:
        if not node.operands:
            return self.builder.add(name, bias=1)
        return self.chain(node, self.target.fan_in, self._neuron)

    def disjunction(self, name: str, node: Node) -> int:
        return self._neuron(name, self.sources(node))

    def at_least(self, name: str, node: Node) -> int:
        return self._neuron(name, self.sources(node))

    def negation(self, name: str, node: Node) -> int:
        weights = [-1.0] * len(node.operands)
        return self.builder.add(name, self.sources(node), weights, transfer=Transfer.RAMP, bias=1)

    def conclusion(self, name: str, node: Node) -> int:
        if node not in self.defaults:
            return super().conclusion(name, node)
        unmatched = self.defaults[node]
        ruled = [self.neurons[operand] for operand in node.operands if operand != unmatched]
        return self.builder.add(name, [*ruled, self.levels[unmatched]], combine=Combine.MAXIMUM)
