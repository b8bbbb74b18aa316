"""Cuts the inputs' states into disjoint blocks, in each of which every rule holds or fails.

A table that came from a tree falls into one block a rule, in whatever order it tests its inputs.
"""

from collections import Counter
from collections.abc import Sequence
from functools import reduce
from itertools import chain, groupby
from operator import and_
from typing import NamedTuple

from rulenet.logic.formula import MASK_BITS, TRUE, Box, Budget, Formula, TooLarge, connected

BLOCKS_PER_TERM = 16

# A node that is a product, the product, and how many of its tests the block leaves open
Term = tuple[int, Box, int]


class Block(NamedTuple):
    tests: Box
    terms: tuple[int, ...]  # those that hold in it


class Partition(NamedTuple):
    blocks: list[Block]
    masks: dict[int, int]  # for each root, a bit mask of the blocks in which it holds
    terms: dict[int, int]  # by block, the node that holds there and nowhere else, if one does


def layers(
    formula: Formula, roots: Sequence[int], budget: Budget
) -> tuple[dict[int, Box], dict[int, list[int]]]:
    """The literals that are products of tests, and the operands of the gates above them."""
    products: dict[int, Box] = {}
    above: dict[int, list[int]] = {}
    for node in formula.cone(roots):
        if node in formula.tests:
            for literal in (node, -node):
                input, states, _ = formula.tests[literal]
                products[literal] = {input: states}
            continue
        if node in formula.counts:
            raise TooLarge
        operands = formula.gates[node]
        factors = [operand for operand in operands if operand in products]
        product: Box = {}
        for factor in factors:
            for input, states in products[factor].items():
                product[input] = product.get(input, states) & states
        if len(factors) < len(operands):
            # A condition stays one term beside the guard that an `else` puts on it.
            whole = [formula.all_of(factors)] if factors else []
            above[node] = whole + [x for x in operands if x not in products]
            products |= dict.fromkeys(whole, product)
        else:
            products[node] = product
        budget.spend(len(operands) + len(product))
    return products, above


class Cutter:
    def __init__(self, formula: Formula, budget: Budget) -> None:
        self._formula, self._budget, self._spend = formula, budget, budget.spend

    def partition(self, roots: Sequence[int]) -> Partition | None:
        """None if the rules overlap so much that the blocks would be many."""
        try:
            self._spend(0)
            products, above = layers(self._formula, roots, self._budget)
            blocks, _ = self._blocks(_terms(roots, products, above))
            alike = {i: n for i, (t, held) in enumerate(blocks) for n in held if products[n] == t}
            return Partition(blocks, self._masks(roots, above, blocks), alike)
        except TooLarge:
            return None

    def tree(self, roots: Sequence[int]) -> list[tuple[int, int] | None]:
        """In preorder, each cut's input and its first side, or None for a block."""
        roots = [root for root in roots if abs(root) != TRUE]
        return self._blocks(_terms(roots, *layers(self._formula, roots, self._budget)))[1]

    def _blocks(self, terms: list[Term]) -> tuple[list[Block], list[tuple[int, int] | None]]:
        blocks: list[Block] = []
        cuts: list[tuple[int, int] | None] = []
        most = sum(BLOCKS_PER_TERM + len(product) for _, product, _ in terms)
        terms = [term for term in terms if all(term[1].values())]
        if 2 ** _apart(terms) > most:
            raise TooLarge
        pending = [(Block({}, ()), terms)]
        while pending:
            block, open_terms = pending.pop()
            self._spend(len(open_terms) + len(block.terms) + len(block.tests))
            if open_terms:
                input, side = self._cut(block.tests, open_terms)
                room = self._room(block.tests, input)
                cuts.append((input, side))
                for states in (room ^ side, side):
                    pending.append(_narrowed(block, open_terms, input, room, states))
            else:
                blocks.append(block)
                cuts.append(None)
            if len(blocks) > most:
                raise TooLarge
        return blocks, cuts

    def _room(self, tests: Box, input: int) -> int:
        return tests.get(input) or self._formula.all_states[input]

    def _cut(self, tests: Box, terms: list[Term]) -> tuple[int, int]:
        """An input and some of its states. If it can be, no term lies on both sides of the cut."""
        _, shortest, _ = min(terms, key=lambda term: term[2])
        for input, states in shortest.items():
            if (room := self._room(tests, input)) & ~states:
                masks = _distinct([product.get(input, room) & room for _, product, _ in terms])
                if masks[-1] != room and (side := _half(masks)) != room:
                    return input, side
        self._spend(sum(len(product) for _, product, _ in terms))
        undecided = [
            (input, room & states)
            for _, product, _ in terms
            for input, states in product.items()
            if (room := self._room(tests, input)) & ~states
        ]
        ((input, _),) = Counter(input for input, _ in undecided).most_common(1)
        masks = _distinct([states for tested, states in undecided if tested == input])
        side, median = _half(masks), masks[len(masks) // 2]
        return input, side if any(not side & states for states in masks) else median

    def _masks(
        self, roots: Sequence[int], above: dict[int, list[int]], blocks: Sequence[Block]
    ) -> dict[int, int]:
        if len(above) * len(blocks) > MASK_BITS:
            raise TooLarge
        everywhere = (1 << len(blocks)) - 1
        places: dict[int, list[int]] = {}
        for place, block in enumerate(blocks):
            for term in block.terms:
                places.setdefault(term, []).append(place)
        masks: dict[int, int] = {}

        def mask(literal: int) -> int:
            node = abs(literal)
            holds = masks.get(node) or sum(1 << place for place in places.get(node, ()))
            return holds if literal > 0 else holds ^ everywhere

        for node, operands in above.items():
            masks[node] = reduce(and_, map(mask, operands))
        return {root: mask(root) for root in roots}


def _terms(
    roots: Sequence[int], products: dict[int, Box], above: dict[int, list[int]]
) -> list[Term]:
    read = dict.fromkeys(map(abs, chain(roots, *above.values())))
    return [(n, products[n], len(products[n])) for n in read if n in products]


def _apart(terms: list[Term]) -> int:
    """How many of the terms share no input, at least. Each of those doubles the blocks."""
    read: set[int] = set()
    count = 0
    for _, product, _ in sorted(terms, key=lambda term: term[2]):
        if product and read.isdisjoint(product):
            read.update(product)
            count += 1
    return count


def _distinct(masks: list[int]) -> list[int]:
    """In ascending order. A set would be slow, since long masks hash to few numbers."""
    return [mask for mask, _ in groupby(sorted(masks))]


def _half(masks: list[int]) -> int:
    """The union of about half of the masks, or of all if they hang together."""
    groups = connected(masks)
    return sum(union for union, _ in groups[: (len(groups) + 1) // 2])


def _narrowed(
    block: Block, terms: list[Term], input: int, room: int, states: int
) -> tuple[Block, list[Term]]:
    """The part of a block where an input has these states, and the terms that stay open there."""
    held, still_open = list(block.terms), []
    for term in terms:
        node, product, open_tests = term
        passing = product.get(input, room) & room
        if not passing & states:
            continue
        if passing == room or states & ~passing:
            still_open.append(term)
        elif open_tests > 1:
            still_open.append((node, product, open_tests - 1))
        else:
            held.append(node)
    return Block(block.tests | {input: states}, tuple(held)), still_open
