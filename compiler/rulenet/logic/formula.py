"""A rule base reduced to tests and conjunctions, with negation on the edges.

A literal is the number of a node, negated where the node is to fail.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from rulenet.rulebase import Op, RuleBase

TRUE, FALSE = 1, -1

MASK_BITS = 2**33  # in all the bit masks of one job
COUNTING_STEPS = 100_000  # in all `atleast`s, each of which takes k · (n − k + 1)
_PRIME = 1_000_003


# For each node, pairs of a condition and what decides where it holds. The conditions exclude
# each other, cover every case, and read no input that their partners read.
Branches = dict[int, Sequence[tuple[int, int]]]


class TooLarge(Exception):
    """A budget ran out. The message says how."""


class Test(NamedTuple):
    input: int
    states: int  # a bit mask of those that pass


class Formula:
    """Equal nodes are shared, and whatever reads only one input becomes one test."""

    def __init__(self, rulebase: RuleBase) -> None:
        schema = rulebase.schema
        widest = max([len(schema.inputs), *(input.states for input in schema.inputs)])
        if widest * len(rulebase.nodes) > MASK_BITS:
            raise TooLarge("they have too many inputs or values")
        self.all_states = [(1 << input.states) - 1 for input in schema.inputs]
        self.tests: dict[int, Test] = {}  # by literal
        self.gates: dict[int, tuple[int, ...]] = {}  # the operands of each conjunction
        self.supports = [0, 0]  # for each node, a bit mask of the inputs that it reads
        self._test_literals: dict[tuple[int, ...], int] = {}
        self._gate_literals: dict[tuple[int, ...], int] = {(): TRUE}
        self._counting_steps = 0

        self.literals = [  # for each node of the rule base
            self.test(index, 1 << state)
            for index, input in enumerate(schema.inputs)
            for state in range(len(input.events))
        ]
        for op, operands, quorum in rulebase.nodes[len(self.literals) :]:
            parts = [self.literals[operand] for operand in operands]
            if op is Op.ATLEAST:
                self.literals.append(self._at_least(quorum, parts))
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

    def reserve(self, count: int) -> int:
        """The first of some numbers that no test or gate will take."""
        self.supports += [0] * count
        return len(self.supports) - count

    def independent(self, literals: Sequence[int]) -> list[list[int]]:
        """The literals in groups, of which no two read the same input."""
        groups = connected([self.supports[abs(literal)] for literal in literals])
        return [[literals[i] for i in group] for group in sorted(sorted(g) for _, g in groups)]

    def _at_least(self, quorum: int, parts: Sequence[int]) -> int:
        self._counting_steps += quorum * (len(parts) - quorum + 1)
        if self._counting_steps > COUNTING_STEPS:
            raise TooLarge("`atleast` counts too many conditions")
        reaching = [TRUE] + [FALSE] * quorum
        for seen, part in enumerate(reversed(parts), 1):
            for k in reversed(range(max(1, quorum - len(parts) + seen), min(seen, quorum) + 1)):
                cases = self.all_of([part, reaching[k - 1]]), self.all_of([-part, reaching[k]])
                reaching[k] = -self.all_of([-case for case in cases])
        return reaching[quorum]

    def _gate(self, operands: tuple[int, ...]) -> int:
        if operands not in self._gate_literals:
            support = 0
            for operand in operands:
                support |= self.supports[abs(operand)]
            node = self._gate_literals[operands] = self._node(support)
            self.gates[node] = operands
        return self._gate_literals[operands]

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
