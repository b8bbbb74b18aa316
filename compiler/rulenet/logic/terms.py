"""Tells which cases a large rule base treats alike, without visiting its rules.

A *term* is a product of tests, as a row of a table is. One AND of bit masks for each input leaves
the terms that hold. The gates above see only *signals*: that a term holds, or any of some does.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from operator import and_, xor

from rulenet.logic.formula import TRUE, Box, Budget, Formula, TooLarge, depth_first
from rulenet.logic.partition import layers
from rulenet.rulebase import RuleBase

_MOST_BITS, _MOST_PAIRS = 2**30, 2**22  # terms × states, and terms × outputs
_FEW_TERMS = 4  # where more hold, the signals seldom repeat

Signals = frozenset[int]


class Terms:
    """`facts` has a number for each state of each input. It may raise `TooLarge`."""

    def __init__(self, rulebase: RuleBase, facts: Sequence[Sequence[int]]) -> None:
        formula, schema = Formula(rulebase), rulebase.schema
        roots = [
            [
                x
                for node in (*rulebase.decisions[values], undecided)
                if abs(x := formula.literals[node]) != TRUE
            ]
            for values, undecided in zip(schema.output_slices, rulebase.undecided, strict=True)
        ]
        budget = Budget.linear(rulebase)
        products, above = layers(formula, [root for own in roots for root in own], budget)
        if (
            len(products) * len(roots) > _MOST_PAIRS
            or len(products) * sum(map(len, facts)) > _MOST_BITS
        ):
            raise TooLarge
        self._silence: tuple[Signals, ...] = (frozenset(),) * len(roots)
        raised: dict[int, list[Signals]] = {}
        shared: dict[Signals, Signals] = {}
        for output, own in enumerate(roots):
            for term, signal in _signals(own, products, above, budget):
                signals = raised.setdefault(term, list(self._silence))
                more = signals[output] | {signal}
                budget.spend(len(more))
                signals[output] = shared.setdefault(more, more)
        self._raised = list(raised.values())
        self._passing = _passing([products[term] for term in raised], facts)

    def signals(self, facts: Iterable[int]) -> Sequence[Signals] | None:
        """Each output's, from the fact of every input's state. None if many terms hold."""
        held = reduce(and_, map(self._passing.__getitem__, facts))
        if held.bit_count() > _FEW_TERMS:
            return None
        signals: Sequence[Signals] = ()
        while held:
            own = self._raised[term := held.bit_length() - 1]
            signals = list(map(frozenset.union, signals, own)) if signals else own
            held ^= 1 << term
        return signals or self._silence


def _signals(
    roots: list[int], products: dict[int, Box], above: dict[int, list[int]], budget: Budget
) -> Iterator[tuple[int, int]]:
    """Each term under the roots, with a signal that it raises."""
    yield from ((abs(root), abs(root)) for root in roots if abs(root) in products)
    for gate, leaving in depth_first(
        roots, lambda node: (x for x in above.get(node, ()) if abs(x) in above)
    ):
        for operand in above.get(gate, ()) if leaving else ():
            budget.spend(1)
            if operand in products:
                yield operand, operand
            elif -operand in products:
                yield -operand, gate


def _passing(terms: list[Box], facts: Sequence[Sequence[int]]) -> dict[int, int]:
    """For each fact, a bit for each term that passes its state."""
    changes = [[bytearray(len(terms) // 8 + 1) for _ in own] for own in facts]
    for term, product in enumerate(terms):
        for input, states in product.items():
            every = (1 << len(facts[input])) - 1
            failing = every ^ states
            edges = (failing ^ failing << 1) & every
            while edges:
                changes[input][state := edges.bit_length() - 1][term >> 3] |= 1 << (term & 7)
                edges ^= 1 << state
    passing, everything = dict[int, int](), (1 << len(terms)) - 1
    for own, changed in zip(facts, changes, strict=True):
        masks = accumulate((int.from_bytes(x, "little") for x in changed), xor, initial=everything)
        passing |= dict(zip(own, list(masks)[1:], strict=True))
    return passing
