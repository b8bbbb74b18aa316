"""A box around each rule: the states of each input outside which it cannot fire.

Rules whose boxes lie apart never fire together. That settles most pairs of a decision table,
which a solver would have to refute one at a time.
"""

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from rulenet.logic.formula import Box
from rulenet.rulebase import Op, RuleBase


class _Hull(NamedTuple):
    sides: Box
    full: bool  # the condition holds all through it


class Boxes:
    """A set of rules is a number with a bit for each rule's position."""

    def __init__(self, rulebase: RuleBase) -> None:
        boxes = _boxes(rulebase)
        self._boxes = [boxes[rule.node] for rule in rulebase.rules]
        outlines = defaultdict(list)
        for rule, box in enumerate(self._boxes):
            for input, states in box.sides.items():
                outlines[input].append((rule, *_outline(states)))
        self._outlines = {i: np.array(rows, np.uint64).T.copy() for i, rows in outlines.items()}
        self._apart = lru_cache(4096)(self._rules_apart)

    def surely_fires(self, rule: int) -> bool:
        return self._boxes[rule].full and all(self._boxes[rule].sides.values())

    def near(self, rule: int) -> int:
        """The rules that may fire together with this one."""
        apart = 0
        for side in self._boxes[rule].sides.items():
            apart |= self._apart(*side)
        return ~apart

    def _rules_apart(self, input: int, states: int) -> int:
        rules, starts, stops, digests = self._outlines[input]
        start, stop, digest = _outline(states)
        apart = np.zeros(len(self._boxes), bool)
        apart[rules] = (stops <= start) | (starts >= stop) | (digests & digest == 0)
        return int.from_bytes(np.packbits(apart, bitorder="little").tobytes(), "little")


def _outline(states: int) -> tuple[int, int, int]:
    """Where the states start and stop, and their mask folded into 64 bits."""
    digest = states
    while digest >> 64:
        half = -(-digest.bit_length() // 128) * 64
        digest = digest >> half | digest & (1 << half) - 1
    return max(0, (states & -states).bit_length() - 1), states.bit_length(), digest


def _boxes(rulebase: RuleBase) -> list[_Hull]:
    boxes: list[_Hull] = []
    for node, (op, operands, _, _) in enumerate(rulebase.nodes):
        parts, sides = [boxes[operand] for operand in operands], Box()
        if test := rulebase.tests.get(node):
            boxes.append(_Hull({test.input: test.states}, True))
        elif op is Op.AND or (op is Op.CONCLUSION and len(parts) == 1):
            for part in parts:
                sides |= {i: states & sides.get(i, states) for i, states in part.sides.items()}
            boxes.append(_Hull(sides, all(part.full for part in parts)))
        else:
            boxes.append(_Hull(sides, False))
    return boxes
