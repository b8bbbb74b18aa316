"""`gates`: conjunctors and disjunctors. A score is a degree of match."""

from collections import Counter
from functools import cache

from rulenet.lowering.wiring import Lowered, Wiring
from rulenet.network import Transfer
from rulenet.rulebase import Node, RuleBase
from rulenet.target import Target

_GRID = 2**24  # float32 adds multiples of 1 / _GRID up to 1 without rounding


def lower(rulebase: RuleBase, target: Target) -> Lowered:
    lowered = Gates(rulebase, target).wire().lowered()
    if not target.crisp:
        from rulenet.lowering.agreement import Comparison

        help = f"raise --floor above 0, or set --delta below {1 / target.fan_in:g}"
        Comparison(rulebase, target, lowered.network, help).require_agreement(lowered.network)
    return lowered


class Gates(Wiring):
    def conjunction(self, name: str, node: Node) -> int:
        if not node.operands:
            return self.builder.add(name, bias=1)
        return self.chain(node, self.target.fan_in, self._conjunctor)

    def _conjunctor(self, name: str, sources: tuple[int, ...]) -> int:
        floor, least_mean = self.target.floor, 1 - self.target.delta
        return self.builder.add(
            name,
            sources,
            _mean_weights(len(sources)),
            transfer=Transfer.PASS if least_mean else Transfer.LINEAR,
            threshold=least_mean,
            floor=floor,
            quorum=len(sources) if floor else 0,
        )

    def disjunction(self, name: str, node: Node) -> int:
        return self.builder.add(name, self.sources(node), transfer=Transfer.CAPPED)

    def negation(self, name: str, node: Node) -> int:
        weights = [-1.0] * len(node.operands)
        transfer = Transfer.RAMP if len(weights) > 1 else Transfer.LINEAR
        return self.builder.add(name, self.sources(node), weights, transfer=transfer, bias=1)

    def at_least(self, name: str, node: Node) -> int:
        """The sum of the inputs that reach the floor, over k, if k of them do."""
        if max(node.weights) > 1:
            weights = Counter[int]()
            for source, weight in zip(self.sources(node), node.weights, strict=True):
                weights[source] += weight
            return self.step(name, weights, node.quorum)
        return self.builder.add(
            name,
            self.sources(node),
            [_mean_weights(node.quorum)[0]] * len(node.operands),
            transfer=Transfer.CAPPED,
            floor=self.target.floor or Target.floor,
            quorum=node.quorum,
        )


@cache
def _mean_weights(count: int) -> tuple[float, ...]:
    """Weights of 1/count, the larger first, rounded so that a full match scores exactly 1."""
    share, extra = divmod(_GRID, count)
    return tuple((share + (i < extra)) / _GRID for i in range(count))
