"""What a ready-made network is taught: sets of active senses, and the decisions that they call for.

The *senses* are the receptors, then a neuron for the "no" of each yes/no input. A pattern has an
active sense for every input that is read, and all of them where any value will do.
"""

from typing import NamedTuple

import numpy as np

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.learning.examples import Examples
from rulenet.logic.products import Expansion, TooManyProducts
from rulenet.network import Array
from rulenet.rulebase import RuleBase
from rulenet.schema import Schema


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
