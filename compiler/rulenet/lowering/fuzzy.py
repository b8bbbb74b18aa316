"""`fuzzy`: minimum, maximum and 1 − x. On certain rows it is the rules' own logic."""

from functools import cache

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.logic.counting import at_least, binary_total, counting_steps, reaches
from rulenet.lowering.wiring import Lowered, Wiring
from rulenet.network import Combine, NetworkBuilder
from rulenet.rulebase import Node, RuleBase
from rulenet.target import TARGETS, Target

_STEPS_PER_OPERAND = 8  # of a count, past which adders are the smaller
_TRUE, _FALSE = -1, -2


def lower(rulebase: RuleBase, target: Target) -> Lowered:
    steps = sum(counting_steps(node.quorum, node.weights) for node in rulebase.nodes if node.quorum)
    if steps > limits.COUNTING_STEPS:
        raise RulenetError(
            "these rules' `atleast` conditions are too wide to spell out as minimum and maximum",
            "`gates` and `threshold` take one neuron for each",
        )
    return Fuzzy(rulebase, target).wire().lowered()


def logic(rulebase: RuleBase) -> Lowered:
    """The same for any rule base, but a wide count is right on certain rows only."""
    return _Logic(rulebase, TARGETS["fuzzy"]).wire().lowered()


class Fuzzy(Wiring):
    def conjunction(self, name: str, node: Node) -> int:
        return self.builder.add(name, self.sources(node), combine=Combine.MINIMUM)

    def disjunction(self, name: str, node: Node) -> int:
        return self.builder.add(name, self.sources(node), combine=Combine.MAXIMUM)

    def negation(self, name: str, node: Node) -> int:
        sources = self.sources(node)
        if len(sources) > 1:
            sources = [self.disjunction(name.removeprefix("!"), node)]
        return self.builder.add(name, sources, [-1.0], bias=1)

    def at_least(self, name: str, node: Node) -> int:
        """The k-th largest input."""
        add = self.builder.add

        def choose(source: int, helped: int, alone: int, wanted: int, seen: int) -> int:
            label = f"{wanted} of the first {seen} in {name}"
            if helped != _TRUE:
                source = add(label, [helped, source], combine=Combine.MINIMUM)
            return (
                source if alone == _FALSE else add(label, [alone, source], combine=Combine.MAXIMUM)
            )

        reached = at_least(node.quorum, self.sources(node), node.weights, choose, _TRUE, _FALSE)
        return add(name, [reached], combine=Combine.MAXIMUM)


class _Logic(Fuzzy):
    def __init__(self, rulebase: RuleBase, target: Target) -> None:
        super().__init__(rulebase, target)
        self._adders = _Adders(self.builder)

    def at_least(self, name: str, node: Node) -> int:
        if counting_steps(node.quorum, node.weights) <= _STEPS_PER_OPERAND * len(node.operands):
            return super().at_least(name, node)
        bits = binary_total(self._adders, [n + 1 for n in self.sources(node)], node.weights)
        reached = self._adders.neuron(reaches(self._adders, bits, node.quorum))
        return self.builder.add(name, [reached], combine=Combine.MAXIMUM)


class _Adders:
    """The literal of a neuron is its index plus 1. Equal gates are shared."""

    def __init__(self, builder: NetworkBuilder) -> None:
        self._minimum = cache(lambda *sources: builder.add("", sources, combine=Combine.MINIMUM))
        self._negation = cache(lambda source: builder.add("", [source], [-1.0], bias=1))

    def all_of(self, literals: list[int]) -> int:
        return self._minimum(*map(self.neuron, literals)) + 1

    def neuron(self, literal: int) -> int:
        return literal - 1 if literal > 0 else self._negation(-literal - 1)
