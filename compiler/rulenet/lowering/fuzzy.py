"""`fuzzy`: minimum, maximum and 1 − x. On certain rows it is the rules' own logic."""

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.lowering.target import Target
from rulenet.lowering.wiring import Wiring
from rulenet.network import Combine, Network
from rulenet.rulebase import Node, RuleBase

_FUZZY = Target("fuzzy")


def lower(rulebase: RuleBase, target: Target = _FUZZY) -> Network:
    if counting_steps(rulebase) > limits.COUNTING_STEPS:
        raise RulenetError(
            "these rules' `atleast` conditions are too wide to spell out as minimum and maximum",
            "`gates` and `threshold` take one neuron for each",
        )
    return Fuzzy(rulebase, target).wire().network(with_rules=True)


def counting_steps(rulebase: RuleBase) -> int:
    """How many pairs of neurons the `atleast` conditions take."""
    return sum(k * (len(operands) - k + 1) for _, operands, k in rulebase.nodes if k)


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
        """The k-th largest input. `best[j]` is the j-th largest of those seen so far."""
        add, sources = self.builder.add, self.sources(node)
        best: dict[int, int] = {}
        for seen, source in enumerate(sources, 1):
            useful = range(max(1, node.quorum - len(sources) + seen), min(seen, node.quorum) + 1)
            for j in reversed(useful):
                label, joined = f"{j} of the first {seen} in {name}", source
                if j > 1:
                    joined = add(label, [best[j - 1], source], combine=Combine.MINIMUM)
                if j in best:
                    joined = add(label, [best[j], joined], combine=Combine.MAXIMUM)
                best[j] = joined
        return add(name, [best[node.quorum]], combine=Combine.MAXIMUM)
