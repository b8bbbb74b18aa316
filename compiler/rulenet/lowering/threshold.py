"""`threshold`: McCulloch-Pitts neurons, with integer weights and a step output."""

from collections import Counter
from itertools import repeat

from rulenet.lowering.wiring import Lowered, Wiring
from rulenet.network import Transfer
from rulenet.rulebase import Node, Op, RuleBase
from rulenet.target import Target


def lower(rulebase: RuleBase, target: Target) -> Lowered:
    return Threshold(rulebase, target).wire().lowered()


class Threshold(Wiring):
    def conjunction(self, name: str, node: Node) -> int:
        return self.at_least(name, node._replace(quorum=len(node.operands)))

    def disjunction(self, name: str, node: Node) -> int:
        return self.at_least(name, node._replace(quorum=1))

    def negation(self, name: str, node: Node) -> int:
        weights = [-1.0] * len(node.operands)
        return self.builder.add(name, self.sources(node), weights, transfer=Transfer.STEP)

    def at_least(self, name: str, node: Node) -> int:
        """A negated operand becomes an inhibitory synapse."""
        weights, needed = Counter[int](), node.quorum
        for operand, weight in zip(node.operands, node.weights or repeat(1), strict=False):
            op, inner, _, _ = self.rulebase.nodes[operand]
            if op is Op.NOT and len(inner) == 1:
                weights[self.neurons[inner[0]]] -= weight
                needed -= weight
            else:
                weights[self.neurons[operand]] += weight
        return self.step(name, weights, needed)
