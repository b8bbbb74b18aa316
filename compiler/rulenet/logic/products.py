"""Expands conditions into sums of products, each of one set of states per input."""

from collections.abc import Iterable
from functools import reduce

from rulenet import limits
from rulenet.logic.counting import at_least, counting_steps
from rulenet.rulebase import Op, RuleBase, Test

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
        self._nodes, self._tests, self._schema = rulebase.nodes, rulebase.tests, rulebase.schema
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

    def _test(self, node: int) -> Test | None:
        """A yes/no input has no receptor for "no", so its two states never make one set."""
        test = self._tests.get(node)
        whole = test and (self._schema.inputs[test.input].exclusive or test.states in (1, 2))
        return test if whole else None

    def _needs(self, goal: Goal) -> list[Goal]:
        op, operands, _, _ = self._nodes[goal[0]]
        return [(x, goal[1] != (op is Op.NOT)) for x in operands if not self._test(goal[0])]

    def _expand(self, goal: Goal) -> Products:
        node, holds = goal
        op, _, quorum, weights = self._nodes[node]
        parts = [self._known[need] for need in self._needs(goal)]
        if test := self._test(node):
            input, states, _ = test
            states = states if holds else states ^ (1 << self._schema.inputs[input].states) - 1
            return frozenset({((input, states),)}) if states else NEVER
        if op is Op.ATLEAST:
            quorum = quorum if holds else sum(weights) - quorum + 1
            self._spend(counting_steps(quorum, weights) // 2)
            return at_least(quorum, parts, weights, self._choose, ALWAYS, NEVER)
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

    def _choose(self, part: Products, helped: Products, alone: Products, *_: int) -> Products:
        return self._either([alone, self._both(helped, part)])
