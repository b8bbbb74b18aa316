"""A ready-made network of fully connected layers, and the patterns that it is taught.

The *senses* are the receptors, then a neuron for the "no" of each yes/no input. A pattern has an
active sense for every input that is read, and all of them where any value will do.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.learning.examples import Examples
from rulenet.logic.products import Expansion, TooManyProducts
from rulenet.logic.sat import can_hold
from rulenet.network import Array, Network, NetworkBuilder, Transfer
from rulenet.rulebase import RuleBase
from rulenet.schema import Schema

SYNAPSES = 1_000_000

_HIDDEN_NAME = re.compile(r"h(\d+)\.\d+")


class Senses:
    def __init__(self, schema: Schema) -> None:
        self.schema, count = schema, len(schema.receptors)
        self.flags: list[int] = []  # the receptor that each "no" negates
        self.states: dict[int, list[int]] = {}  # by input that is read, the sense of each state
        for index, (input, at) in enumerate(zip(schema.inputs, schema.input_slices, strict=True)):
            if input.read:
                self.states[index] = list(range(at.start, at.stop))
            if input.read and not input.exclusive:
                self.states[index].append(count + len(self.flags))
                self.flags.append(at.start)
        self.count = count + len(self.flags)
        self.membership = np.zeros((self.count, len(self.states)), np.float32)
        for column, senses in enumerate(self.states.values()):
            self.membership[senses, column] = 1

    def receptors(self, active: Array) -> Array:
        """Evidence that spreads each input evenly over its active senses."""
        shares = active @ self.membership @ self.membership.T
        evidence: Array = (active / np.maximum(shares, 1))[:, : len(self.schema.receptors)]
        return evidence


class Patterns(NamedTuple):
    active: Array  # (patterns, senses)
    wanted: Array  # (patterns, decisions)
    unwanted: Array  # (patterns, decisions)

    @classmethod
    def of_rules(cls, rulebase: RuleBase, senses: Senses) -> "Patterns":
        expansion = Expansion(rulebase)
        try:
            taught = [
                (decision, dict(product))
                for decision, node in enumerate(rulebase.decisions)
                for product in sorted(expansion.products(node))
            ]
        except TooManyProducts:
            message = f"these rules expand to more than {limits.PRODUCTS:,} patterns"
            raise RulenetError(message, "teach from rows") from None
        active = np.zeros((len(taught), senses.count), bool)
        wanted = np.zeros((len(taught), len(rulebase.decisions)), bool)
        for row, (decision, masks) in enumerate(taught):
            wanted[row, decision] = True
            for input, states in senses.states.items():
                active[row, states] = [masks.get(input, -1) >> i & 1 for i in range(len(states))]
        return cls(active, wanted, np.zeros_like(wanted))

    @classmethod
    def of_rows(cls, examples: Examples, senses: Senses) -> "Patterns":
        """Each input's most confident senses are active, so a blank is any value."""
        levels = np.hstack([examples.x, 1 - examples.x[:, senses.flags]])
        active = np.zeros(levels.shape, bool)
        for states in senses.states.values():
            active[:, states] = levels[:, states] == levels[:, states].max(axis=1, keepdims=True)
        rows = np.hstack([active, examples.y >= 0.5, examples.y < 0.5])
        packed = np.ascontiguousarray(np.packbits(rows, axis=1))
        _, firsts = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True)
        return cls(*np.split(rows[firsts], [senses.count, -examples.y.shape[1]], axis=1))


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
