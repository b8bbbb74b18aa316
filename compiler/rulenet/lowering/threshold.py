"""`threshold`: McCulloch-Pitts neurons, with integer weights and a step output."""

from collections import Counter

from rulenet.lowering.target import Target
from rulenet.lowering.wiring import Wiring
from rulenet.network import Network, Transfer
from rulenet.rulebase import Node, Op, RuleBase


def lower(rulebase: RuleBase, target: Target) -> Network:
    return Threshold(rulebase, target).wire().network()


class Threshold(Wiring):
    def conjunction(self, name: str, node: Node) -> int:
        return self._count(name, node, len(node.operands))

    def disjunction(self, name: str, node: Node) -> int:
        return self._count(name, node, 1)

    def at_least(self, name: str, node: Node) -> int:
        return self._count(name, node, node.quorum)

    def negation(self, name: str, node: Node) -> int:
        weights = [-1.0] * len(node.operands)
        return self.builder.add(name, self.sources(node), weights, transfer=Transfer.STEP)

    def _count(self, name: str, node: Node, needed: int) -> int:
        """Fires where `needed` operands hold. A negated one becomes an inhibitory synapse."""
        weights: Counter[int] = Counter()
        for operand in node.operands:
            op, inner, _ = self.rulebase.nodes[operand]
            if op is Op.NOT and len(inner) == 1:
                weights[self.neurons[inner[0]]] -= 1
                needed -= 1
            else:
                weights[self.neurons[operand]] += 1
        live = {source: weight for source, weight in weights.items() if weight}
        return self.builder.add(
            name, list(live), list(live.values()), transfer=Transfer.STEP, threshold=needed
        )
