"""Expands conditions into sums of products, each of one set of states per input."""

from collections.abc import Iterable, Sequence
from functools import reduce

from rulenet import limits
from rulenet.rulebase import Op, RuleBase

# Pairs of an input's position and a bit mask of its states, by position.
Product = tuple[tuple[int, int], ...]
Products = frozenset[Product]
Goal = tuple[int, bool]  # a node, and whether it is to hold or to fail

NEVER: Products = frozenset()
ALWAYS: Products = frozenset({()})
_ABSORBED_UP_TO = 300  # dropping implied products takes quadratic time


class TooManyProducts(Exception):
    pass


class Expansion:
    """A set that covers a whole group is kept, because confidences need not sum to 1."""

    def __init__(self, rulebase: RuleBase) -> None:
        self._nodes, self._schema = rulebase.nodes, rulebase.schema
        self._known: dict[Goal, Products] = {}
        self._steps = 0

    def products(self, node: int) -> Products:
        pending = [(node, True)]
        while pending:
            goal = pending[-1]
            missing = [need for need in self._needs(goal) if need not in self._known]
            pending += missing
            if not missing and pending.pop() not in self._known:
                self._known[goal] = self._expand(goal)
        return self._known[node, True]

    def _needs(self, goal: Goal) -> list[Goal]:
        op, operands, _ = self._nodes[goal[0]]
        return [(operand, goal[1] != (op is Op.NOT)) for operand in operands]

    def _expand(self, goal: Goal) -> Products:
        node, holds = goal
        op, operands, quorum = self._nodes[node]
        parts = [self._known[need] for need in self._needs(goal)]
        if op is Op.EVENT:
            input = self._schema.receptor_inputs[node]
            mask = 1 << node - self._schema.input_slices[input].start
            mask = mask if holds else mask ^ (1 << self._schema.inputs[input].states) - 1
            return frozenset({((input, mask),)}) if mask else NEVER
        if op is Op.ATLEAST:
            return self._at_least(quorum if holds else len(operands) - quorum + 1, parts)
        if (op in (Op.AND, Op.NOT)) == holds:
            return reduce(self._both, parts, ALWAYS)
        return self._either(parts)

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > limits.EXPANSION_STEPS:
            raise TooManyProducts

    def _either(self, parts: Iterable[Products]) -> Products:
        """The union, with the products that read one and the same group merged into one."""
        merged: dict[int, int] = {}
        others = set()
        for part in parts:
            self._spend(len(part))
            for product in part:
                if len(product) == 1 and self._schema.inputs[product[0][0]].exclusive:
                    input, mask = product[0]
                    merged[input] = merged.get(input, 0) | mask
                else:
                    others.add(product)
        return frozenset(others.union((factor,) for factor in merged.items()))

    def _both(self, left: Products, right: Products) -> Products:
        self._spend(len(left) * len(right))
        products = set()
        for first in left:
            for second in right:
                masks = dict(first)
                for input, mask in second:
                    masks[input] = masks.get(input, mask) & mask
                if all(masks.values()):
                    products.add(tuple(sorted(masks.items())))
        self._spend(sum(map(len, products)) // 8)
        if len(products) > limits.PRODUCTS:
            raise TooManyProducts
        return self._absorbed(products)

    def _absorbed(self, products: set[Product]) -> Products:
        """Without the products that imply another."""
        if not 1 < len(products) <= _ABSORBED_UP_TO:
            return frozenset(products)
        self._spend(len(products) ** 2 // 8)

        def implied(product: Product) -> bool:
            masks = dict(product)
            return any(
                other is not product and all(not masks.get(i, -1) & ~mask for i, mask in other)
                for other in products
            )

        return frozenset(product for product in products if not implied(product))

    def _at_least(self, quorum: int, parts: Sequence[Products]) -> Products:
        reaching = [ALWAYS] + [NEVER] * quorum
        for seen, part in enumerate(parts, 1):
            for j in reversed(range(max(1, quorum - len(parts) + seen), min(seen, quorum) + 1)):
                reaching[j] = self._either([reaching[j], self._both(reaching[j - 1], part)])
        return reaching[quorum]
