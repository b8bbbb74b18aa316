"""Counts the minimal cut sets without listing them, and lists the likeliest.

A cut set is a set of events that bring the effect about where no other yes/no event happens,
whatever values the groups and numbers that it leaves out may have. What is known is in no set.
"""

from collections.abc import Iterator
from functools import partial
from heapq import heappop, heappush
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from rulenet.collector import collector_paused
from rulenet.logic.bdd import BOTTOM, HIGH, LEVEL, LOW, Bdd, with_stack
from rulenet.logic.formula import FALSE, TRUE, Budget, Formula
from rulenet.logic.mdd import Reader, among, built
from rulenet.logic.modules import simplified
from rulenet.logic.orders import Part, Variable
from rulenet.lowering.chances import EXACT_STEPS
from rulenet.network import Array
from rulenet.rulebase import RuleBase
from rulenet.schema import Schema

_STEPS = 2**27  # to pick the minimal sets out of a diagram


class CutSet(NamedTuple):
    receptors: list[int]
    chance: float  # that its events all happen


class CutSets(NamedTuple):
    total: int
    likeliest: list[CutSet]


@collector_paused()
def cut_sets(rulebase: RuleBase, node: int, priors: Array, listed: int) -> CutSets:
    formula, budget = Formula(rulebase), Budget(EXACT_STEPS)
    (root,) = simplified(formula, [formula.literals[node]])
    if abs(root) == TRUE:
        return CutSets(int(root > 0), [CutSet([], 1.0)][: listed * (root > 0)])
    part, coding = Part(formula, [abs(root)]), _Coding(rulebase.schema, priors)
    bdd, order, literals = built(part, part.orders(budget), partial(coding.reader, part), budget)
    bdd.allowed = bdd.steps + _STEPS
    literal = literals[abs(root)] if root > 0 else -literals[-root]
    sets = with_stack(2 * part.bits, partial(bdd.minimal, literal))
    return _summary(bdd, sets, coding.receptors(order), priors, listed)


class _Coding:
    """Each event that is in doubt has an even level, and a group is in the first state that is set.

    If none is, the odd levels that follow spell its state.
    """

    def __init__(self, schema: Schema, priors: Array) -> None:
        self._schema = schema
        self._possible = [
            np.flatnonzero(p if input.exclusive else np.append(p, 1 - p)).tolist()
            for input, events in zip(schema.inputs, schema.input_slices, strict=True)
            for p in [priors[events]]
        ]

    def _levels(self, order: list[Variable]) -> Iterator[tuple[int, range, range]]:
        """Each input with the levels of its events, and those that spell its state."""
        start = 0
        for _, input in order:
            states, exclusive = len(self._possible[input]), self._schema.inputs[input].exclusive
            events = (states if exclusive else 1) * (states > 1)
            middle = start + 2 * events
            end = middle + 2 * (states - 1).bit_length() * exclusive
            yield input, range(start, middle, 2), range(middle + 1, end, 2)
            start = end

    def receptors(self, order: list[Variable]) -> dict[int, int]:
        """By level."""
        return {
            level: self._schema.input_slices[input].start + state
            for input, events, _ in self._levels(order)
            for level, state in zip(events, self._possible[input], strict=False)
        }

    def reader(self, part: Part, order: list[Variable]) -> Reader:
        levels = {input: (events, bits) for input, events, bits in self._levels(order)}

        def read(bdd: Bdd, leaf: int) -> int:
            (_, input), states = part.leaves[leaf]
            events, bits = levels[input]
            passing = [states >> state & 1 for state in self._possible[input]]
            mask = sum(passes << place for place, passes in enumerate(passing))
            rest = among(bdd, bits, mask, len(passing)) if bits else (FALSE, TRUE)[passing[-1]]
            for level, passes in reversed(list(zip(events, passing, strict=False))):
                rest = bdd.node(level, rest, TRUE if passes else FALSE)
            return rest

        return read


def _summary(bdd: Bdd, root: int, receptors: dict[int, int], priors: Array, listed: int) -> CutSets:
    nodes, chances = bdd.behind([root]), priors.tolist()
    totals, best = {FALSE: 0, TRUE: 1}, {FALSE: -1.0, TRUE: 1.0}  # by node: its sets, its likeliest
    rows = bdd.nodes[nodes][:, [LEVEL, LOW, HIGH]].T.tolist()
    for node, level, low, high in zip(nodes.tolist(), *rows, strict=True):
        totals[node] = totals[low] + totals[high]
        best[node] = max(best[low], best[high] * chances[receptors[level]])

    def in_order() -> Iterator[CutSet]:
        """Follows the likeliest way down, and puts each other way aside by the best it leads to."""
        ties, aside = count(1), [(-best[root], 0, root, 1.0, tuple[int, ...]())]
        while aside:
            _, _, node, chance, events = heappop(aside)
            while bdd.level(node) != BOTTOM:
                level, low, high = bdd.nodes[node, [LEVEL, LOW, HIGH]].tolist()
                event = receptors[level]
                ways = [(high, chance * chances[event], (*events, event))]
                ways += [(low, chance, events)] * (low != FALSE)
                (node, chance, events), *others = sorted(ways, key=lambda x: -best[x[0]] * x[1])
                for other in others:
                    heappush(aside, (-best[other[0]] * other[1], next(ties), *other))
            yield CutSet(sorted(events), chance)

    found = islice(in_order(), min(listed, totals[root]))
    return CutSets(totals[root], sorted(found, key=lambda cut: (-cut.chance, cut.receptors)))
