"""A rule base reduced to tests, conjunctions and counts, with negation on the edges.

A literal is the number of a node, negated where the node is to fail.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from rulenet.rulebase import Op, RuleBase, Test

TRUE, FALSE = 1, -1

MASK_BITS = 2**33  # in all the bit masks of one job
_STEPS_PER_OPERAND = 50
_PRIME = 1_000_003


Box = dict[int, int]  # for each input that it tests, a bit mask of the states that pass


class TooLarge(Exception):
    """A budget ran out. The message says how."""


@dataclass
class Budget:
    """Counts steps rather than seconds, so that every machine gives up at the same place."""

    steps: float

    @classmethod
    def linear(cls, rulebase: RuleBase) -> "Budget":
        """For a job that is worth no more time than the size of the rules."""
        return cls(_STEPS_PER_OPERAND * sum(len(node.operands) + 1 for node in rulebase.nodes))

    def spend(self, steps: float) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise TooLarge("they overlap in too many ways")

    @contextmanager
    def share(self, fraction: float) -> Iterator["Budget"]:
        """A part of the steps. What the block leaves of it comes back."""
        part = Budget(allowed := self.steps * fraction)
        try:
            yield part
        finally:
            self.steps -= allowed - min(max(part.steps, 0), allowed)


class Formula:
    """Equal nodes are shared, and whatever reads only one input becomes one test."""

    def __init__(self, rulebase: RuleBase) -> None:
        schema = rulebase.schema
        widest = max([len(schema.inputs), *(input.states for input in schema.inputs)])
        if widest * len(rulebase.nodes) > MASK_BITS:
            raise TooLarge("they have too many inputs or values")
        self.all_states = [(1 << input.states) - 1 for input in schema.inputs]
        self.tests: dict[int, Test] = {}  # by literal
        self.gates: dict[int, tuple[int, ...]] = {}  # the operands of each conjunction or count
        self.counts: dict[int, tuple[int, tuple[int, ...]]] = {}  # the quorum and the weights
        self.supports = [0, 0]  # for each node, a bit mask of the inputs that it reads
        self._test_literals: dict[tuple[int, ...], int] = {}
        self._gate_literals: dict[object, int] = {(): TRUE}

        self.literals: list[int] = []  # for each node of the rule base
        for index, (op, operands, quorum, weights) in enumerate(rulebase.nodes):
            parts = [self.literals[operand] for operand in operands]
            if test := rulebase.tests.get(index):
                self.literals.append(self.test(test.input, test.states))
            elif op is Op.ATLEAST:
                self.literals.append(self.at_least(quorum, parts, weights))
            elif op is Op.AND:
                self.literals.append(self.all_of(parts))
            else:
                neither = self.all_of([-part for part in parts])
                self.literals.append(neither if op is Op.NOT else -neither)

    def test(self, input: int, states: int) -> int:
        others = self.all_states[input] ^ states
        if not (states and others):
            return TRUE if states else FALSE
        # Python hashes the powers of 2 to only 61 numbers, so the key takes a remainder too.
        if (literal := self._test_literals.get(key := (input, states, states % _PRIME))) is None:
            literal = self._test_literals[key] = self._node(1 << input)
            self._test_literals[input, others, others % _PRIME] = -literal
            self.tests[literal], self.tests[-literal] = Test(input, states), Test(input, others)
        return literal

    def all_of(self, literals: Iterable[int]) -> int:
        operands: list[int] = []
        places: dict[int, int] = {}  # of each input's test among the operands
        narrowed: dict[int, int] = {}
        for literal in dict.fromkeys(literals):
            if (test := self.tests.get(literal)) and (input := test.input) in places:
                so_far = narrowed.get(input, self.tests[operands[places[input]]].states)
                narrowed[input] = so_far & test.states
            elif literal != TRUE:
                if test:
                    places[test.input] = len(operands)
                operands.append(literal)
        for input, states in narrowed.items():
            operands[places[input]] = self.test(input, states)
        if FALSE in operands:
            return FALSE
        return operands[0] if len(operands) == 1 else self._gate(tuple(operands))

    def cone(self, roots: Iterable[int]) -> list[int]:
        """The nodes of some literals and all that they read, operands first."""
        walk = depth_first(roots, lambda node: iter(self.gates.get(node, ())))
        return [node for node, leaving in walk if leaving]

    def rewired(self, node: int, operands: Sequence[int]) -> int:
        """A gate of the same kind as `node`, with other operands."""
        if count := self.counts.get(node):
            return self.at_least(count[0], operands, count[1])
        return self.all_of(operands)

    def independent(self, literals: Sequence[int]) -> list[list[int]]:
        """The literals in groups, of which no two read the same input."""
        groups = connected([self.supports[abs(literal)] for literal in literals])
        return [[literals[i] for i in group] for group in sorted(sorted(g) for _, g in groups)]

    def at_least(self, quorum: int, parts: Sequence[int], weights: Sequence[int]) -> int:
        pairs = list(zip(parts, weights, strict=True))
        quorum -= sum(weight for part, weight in pairs if part == TRUE)
        pairs = [(part, weight) for part, weight in pairs if abs(part) != TRUE]
        if not 0 < quorum <= sum(weight for _, weight in pairs):
            return TRUE if quorum <= 0 else FALSE
        operands, weights = zip(*pairs, strict=True)
        node = self._gate(operands, key=(operands, quorum, weights))
        self.counts[node] = quorum, weights
        return node

    def _gate(self, operands: tuple[int, ...], key: object = None) -> int:
        if (node := self._gate_literals.get(key := key or operands)) is None:
            support = 0
            for operand in operands:
                support |= self.supports[abs(operand)]
            node = self._gate_literals[key] = self._node(support)
            self.gates[node] = operands
        return node

    def _node(self, support: int) -> int:
        self.supports.append(support)
        return len(self.supports) - 1


def depth_first(
    roots: Iterable[int], operands: Callable[[int], Iterator[int]]
) -> Iterator[tuple[int, bool]]:
    """Each arrival at a node, with False, and the leaving after the first arrival, with True."""
    seen = set()
    pending = [(0, iter(roots))]
    while pending:
        if node := abs(next(pending[-1][1], 0)):
            yield node, False
            if node not in seen:
                seen.add(node)
                pending.append((node, operands(node)))
        elif left := pending.pop()[0]:
            yield left, True


def connected(masks: Sequence[int]) -> list[tuple[int, list[int]]]:
    """Joins the masks that share a bit. Each group comes as its union and its members' indices."""
    groups: list[tuple[int, list[int]]] = []
    covered = 0
    # In ascending order, a mask mostly meets the latest groups.
    for index in sorted(range(len(masks)), key=masks.__getitem__):
        union, members, place = masks[index], [index], len(groups)
        unmet, covered = union & covered, union | covered
        while unmet:
            place -= 1
            if groups[place][0] & unmet:
                other, others = groups.pop(place)
                union, unmet = union | other, unmet & ~other
                if len(others) > len(members):
                    members, others = others, members
                members += others
        groups.append((union, members))
    return groups
