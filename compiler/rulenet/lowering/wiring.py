"""The wiring that several targets share: a neuron for each node of the DAG."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np

from rulenet.network import Array, Network, NetworkBuilder, Transfer
from rulenet.rulebase import Node, Op, RuleBase, abridged
from rulenet.target import Target

_FLOAT32_WHOLE = 2**21  # with room for the slack of a threshold


class Lowered(NamedTuple):
    network: Network
    neurons: Array = np.zeros(0, np.int64)  # for each node of the rules, if the target has them


class Chances(NamedTuple):
    """A network that scores some conditions, and a mask of those that it leaves to be estimated."""

    network: Network
    estimated: Array


class Wiring(ABC):
    """A target says how each operation becomes neurons, and returns the last of them."""

    def __init__(self, rulebase: RuleBase, target: Target) -> None:
        self.rulebase, self.target = rulebase, target
        receptor_count = len(rulebase.schema.receptors)
        self.builder = NetworkBuilder(rulebase.labels[:receptor_count])
        self.neurons = list(range(receptor_count))  # by node
        self._named = set(self.neurons)
        self._links: dict[tuple[int, ...], int] = {}
        self.precise = False  # float32 cannot add some neuron's whole numbers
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

    def lowered(self) -> Lowered:
        rulebase, neurons = self.rulebase, np.array(self.neurons, np.int64)
        decisions, undecided = (
            [self.neurons[n] for n in nodes] for nodes in (rulebase.decisions, rulebase.undecided)
        )
        return Lowered(self.builder.build(decisions, undecided, self.precise), neurons)

    def step(self, name: str, weights: dict[int, int], threshold: int) -> int:
        """A threshold neuron with whole weights, by the neurons that it reads."""
        live = {source: weight for source, weight in weights.items() if weight}
        self.precise |= sum(map(abs, live.values())) > _FLOAT32_WHOLE
        return self.builder.add(
            name, list(live), list(live.values()), transfer=Transfer.STEP, threshold=threshold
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
