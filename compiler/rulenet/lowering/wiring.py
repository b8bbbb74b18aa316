"""The wiring that several targets share: a neuron for each node of the DAG."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Self

from rulenet.lowering.target import Target
from rulenet.network import Network, NetworkBuilder
from rulenet.rulebase import Node, Op, RuleBase, abridged


class Wiring(ABC):
    """A target says how each operation becomes neurons, and returns the last of them."""

    def __init__(self, rulebase: RuleBase, target: Target) -> None:
        self.rulebase, self.target = rulebase, target
        receptor_count = len(rulebase.schema.receptors)
        self.builder = NetworkBuilder(rulebase.labels[:receptor_count])
        self.neurons = list(range(receptor_count))  # by node
        self._named = set(self.neurons)
        self._links: dict[tuple[int, ...], int] = {}
        self._lines: Sequence[int] = ()  # of the node being wired
        self._further_lines: dict[int, set[int]] = defaultdict(set)  # of shared neurons

    @abstractmethod
    def conjunction(self, name: str, node: Node) -> int: ...

    @abstractmethod
    def disjunction(self, name: str, node: Node) -> int: ...

    @abstractmethod
    def negation(self, name: str, node: Node) -> int: ...

    @abstractmethod
    def at_least(self, name: str, node: Node) -> int: ...

    def wire(self) -> Self:
        rulebase, builder = self.rulebase, self.builder
        lowerings = {
            Op.AND: self.conjunction,
            Op.OR: self.disjunction,
            Op.NOT: self.negation,
            Op.ATLEAST: self.at_least,
            Op.CONCLUSION: self.conclusion,
        }
        for index in range(len(self.neurons), len(rulebase.nodes)):
            node, first_new = rulebase.nodes[index], len(builder.names)
            self._lines = lines = rulebase.lines[index]
            neuron = lowerings[node.op](rulebase.labels[index], node)
            self.neurons.append(neuron)
            builder.lines[first_new:] = [lines] * (len(builder.names) - first_new)
            if neuron < first_new:
                self._further_lines[neuron].update(lines)
        for neuron, further in self._further_lines.items():
            builder.lines[neuron] = sorted(further.union(builder.lines[neuron]))
        return self

    def network(self, with_rules: bool = False) -> Network:
        rulebase, neurons = self.rulebase, self.neurons
        return self.builder.build(
            [neurons[node] for node in rulebase.decisions],
            [neurons[node] for node in rulebase.undecided],
            [neurons[rule.node] for rule in rulebase.rules] if with_rules else (),
        )

    def sources(self, node: Node) -> list[int]:
        return [self.neurons[operand] for operand in node.operands]

    def conclusion(self, name: str, node: Node) -> int:
        """A conclusion with one rule takes over that rule's neuron, unless it has a name."""
        sources = self.sources(node)
        shared = len(sources) != 1 or sources[0] in self._named
        neuron = self.disjunction(name, node) if shared else sources[0]
        self.builder.names[neuron] = name
        self._named.add(neuron)
        return neuron

    def chain(self, node: Node, fan_in: int, link: Callable[[str, tuple[int, ...]], int]) -> int:
        """A conjunction as a chain of links of up to `fan_in` inputs, sharing equal beginnings."""
        operands, label_of = node.operands, self.rulebase.operand_label
        neuron, label = self.neurons[operands[0]], label_of(operands[0])
        for start in range(1, len(operands), fan_in - 1):
            added = operands[start : start + fan_in - 1]
            sources = (neuron, *[self.neurons[operand] for operand in added])
            label = abridged("&".join([label, *map(label_of, added)]))
            if sources in self._links:
                self._further_lines[self._links[sources]].update(self._lines)
            else:
                self._links[sources] = link(label, sources)
            neuron = self._links[sources]
        return neuron
