"""A ready-made network: fully connected layers whose weights lie from 0 to 1."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from rulenet.errors import RulenetError
from rulenet.learning.patterns import Senses
from rulenet.logic.clauses import can_hold
from rulenet.network import Array, Network, NetworkBuilder, Transfer
from rulenet.rulebase import RuleBase

SYNAPSES = 1_000_000

_HIDDEN_NAME = re.compile(r"h(\d+)\.\d+")


@dataclass
class Layers:
    """The neurons are the senses, then each layer in turn. The last layer is the decisions."""

    rulebase: RuleBase
    senses: Senses
    weights: list[Array]  # for each layer, (its neurons, those of the layer before)

    @classmethod
    def blank(cls, rulebase: RuleBase, senses: Senses, hidden: Sequence[int]) -> "Layers":
        sizes = list(pairwise([senses.count, *hidden, len(rulebase.decisions)]))
        if sum(before * size for before, size in sizes) > SYNAPSES:
            raise RulenetError(f"these layers would have more than {SYNAPSES:,} synapses")
        return cls(rulebase, senses, [np.zeros((size, before)) for before, size in sizes])

    @classmethod
    def restored(cls, rulebase: RuleBase, senses: Senses, network: Network) -> "Layers":
        names = network.names[senses.count : network.decisions[0]]
        depths = Counter(match[1] for name in names if (match := _HIDDEN_NAME.match(name)))
        layers = cls.blank(rulebase, senses, list(depths.values()))
        for weights, neurons, before in zip(
            layers.weights, layers.neurons[1:], layers.neurons, strict=False
        ):
            into = np.isin(network.targets, neurons)
            if not np.isin(network.sources[into], before).all():
                raise RulenetError("the network's layers are damaged", "teach it afresh")
            cells = network.targets[into] - neurons.start, network.sources[into] - before.start
            weights[cells] = network.weights[into]
        return layers

    @property
    def neurons(self) -> list[range]:
        ends = accumulate([0, self.senses.count, *map(len, self.weights)])
        return [range(start, stop) for start, stop in pairwise(ends)]

    def network(self) -> Network:
        schema, rulebase = self.senses.schema, self.rulebase
        builder = NetworkBuilder([schema.short_names[name] for name in schema.receptors])
        for receptor in self.senses.flags:
            builder.add(f"!{builder.names[receptor]}", [receptor], [-1.0], bias=1)
        # A full match sums to the number of inputs, and a partial one to at least 1 less.
        partial = len(self.senses.states) - 1
        *hidden, last = zip(self.weights, self.neurons, strict=False)
        for depth, (weights, before) in enumerate(hidden, 1):
            transfer, threshold = (Transfer.RAMP, partial) if depth == 1 else (Transfer.CAPPED, 0)
            for number, row in enumerate(weights, 1):
                name, synapses = f"h{depth}.{number}", _synapses(row, before)
                builder.add(name, *synapses, transfer=transfer, threshold=threshold)
        decisions = [
            builder.add(
                rulebase.labels[node],
                *_synapses(row, last[1]),
                transfer=Transfer.CAPPED if hidden else Transfer.LINEAR,
                lines=sorted(set(rulebase.lines[node])),
            )
            for node, row in zip(rulebase.decisions, last[0], strict=True)
        ]
        # A single layer scores partial matches too, so "no decision" must stand above them.
        gaps = [False] * len(schema.outputs) if hidden else self._gaps
        levels = [(partial + 0.5) * gap for gap in gaps]
        return builder.build(decisions, [builder.add("no decision", bias=b) for b in levels])

    @cached_property
    def _gaps(self) -> list[bool]:
        found = can_hold(self.rulebase, self.rulebase.undecided)
        outputs = self.senses.schema.outputs
        return [out.yes_no or gap is not False for out, gap in zip(outputs, found, strict=True)]


def _synapses(row: Array, before: range) -> tuple[list[int], list[float]]:
    return (before.start + np.flatnonzero(row)).tolist(), row[row != 0].tolist()
