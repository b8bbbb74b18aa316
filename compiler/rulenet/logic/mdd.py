"""Parts of a formula as one decision diagram, whose nodes ask for an input's state or a module.

Such a variable is a run of binary ones, which spell the number of its state.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from rulenet.logic.bdd import HIGH, LEVEL, LOW, STEPS_PER_CALL, Bdd, OutOfSteps, with_stack
from rulenet.logic.counting import at_least, counting_steps
from rulenet.logic.formula import FALSE, TRUE, Budget, TooLarge
from rulenet.logic.orders import Part, Variable
from rulenet.network import Array

COUNTING_STEPS = 400_000  # in the counts of one diagram
_STEPS_PER_BUDGET_STEP = 3  # most are taken in large stores, far from the cache
_FIRST_ROUND, _GROWTH = 20_000, 1.5  # the steps that an order gets at first, and in each round
# From so many steps on, each round drops the order that has come least far, and the first order
# gets so many times the steps of the others.
_RACED, _LEAD = 2**20, 3
_HOLDS, _FAILS = -1, -2  # as children

Reader = Callable[[Bdd, int], int]  # gives the literal of one of a part's leaves


class Forks(NamedTuple):
    """Nodes, children first. The conditions of one node exclude each other."""

    conditions: list[int]  # literals of the formula
    owners: Array  # by branch, ascending: its node
    asked: Array  # its condition
    children: Array  # the node that decides where that holds, or −1 where nothing more is needed
    roots: Array


class Diagram:
    """Builds the part in several orders by turns, and keeps the first to be finished."""

    def __init__(self, part: Part, budget: Budget) -> None:
        self.part = part
        self.bdd, self.order, self.literals = built(part, part.orders(budget), self._reader, budget)
        self._levels = [(v, bit) for v in self.order for bit in self._bits(v)]
        nodes = np.abs(self.bdd.behind(list(self.literals.values())))
        self.size = int(np.count_nonzero(np.diff(nodes, prepend=0)))

    def _bits(self, variable: Variable) -> range:
        """The highest first."""
        return range((self.part.states(variable) - 1).bit_length())[::-1]

    def _reader(self, order: list[Variable]) -> Reader:
        levels, level = {}, 0
        for variable in order:
            levels[variable] = range(level, level := level + len(self._bits(variable)))

        def read(bdd: Bdd, leaf: int) -> int:
            variable, states = self.part.leaves[leaf]
            return among(bdd, levels[variable], states, self.part.states(variable))

        return read

    def forks(self, wanted: Sequence[int]) -> Forks:
        """What decides some literals of the roots, none of which is constant."""
        roots = np.array([self.literal(literal) for literal in wanted])
        nodes = self.bdd.behind(roots.tolist())
        rows = self.bdd.nodes[np.abs(nodes)]
        levels, children = rows[:, LEVEL], rows[:, [HIGH, LOW]] * np.sign(nodes)[:, None]
        # A negative literal counts from the end.
        places = np.empty(2 * int(np.abs(nodes).max()) + 1, np.int64)
        places[nodes], places[[TRUE, FALSE]] = np.arange(len(nodes)), (_HOLDS, _FAILS)
        children, roots = places[children], places[roots]

        # Level l has the conditions 2l, for its LOW, and 2l + 1.
        conditions = [self.part.condition(v, states) for v, _ in self._levels for states in (1, 2)]
        owners, asked = np.arange(children.size) // 2, (2 * levels[:, None] + [1, 0]).ravel()
        wide = np.array([self.part.states(variable) > 2 for variable, _ in self._levels])[levels]
        branches = np.stack([owners, asked, children.ravel()])[:, ~wide[owners]]
        if wide.any():
            further = self._wide(np.flatnonzero(wide), levels, children, roots, conditions)
            branches = np.hstack([branches, np.array(list(further)).T])
            branches = branches[:, np.argsort(branches[0], kind="stable")]
        owners, asked, children = branches[:, branches[2] != _FAILS]
        used = np.bincount(asked) > 0
        conditions = [conditions[index] for index in np.flatnonzero(used).tolist()]
        return Forks(conditions, owners, np.cumsum(used)[asked] - 1, children, roots)

    def _wide(
        self, nodes: Array, levels: Array, children: Array, roots: Array, conditions: list[int]
    ) -> Iterator[tuple[int, int, int]]:
        """The branches of the nodes at which a variable of several bits is entered."""
        numbers = {variable: number for number, variable in enumerate(self.order)}
        variables = np.array([numbers[variable] for variable, _ in self._levels])[levels]
        crossing = (children >= 0) & (variables[np.maximum(children, 0)] != variables[:, None])
        entries = {*roots.tolist(), *children[crossing].tolist()}
        inner = ((children >= 0) & ~crossing)[nodes].tolist()
        sides = {level: self._sides(level) for level in np.unique(levels[nodes]).tolist()}
        outcomes: dict[int, dict[int, int]] = {}  # by node: the states that lead to each child
        known: dict[int, int] = {}
        for node, level, pair, within in zip(
            nodes.tolist(), levels[nodes].tolist(), children[nodes].tolist(), inner, strict=True
        ):
            outcomes[node] = found = dict[int, int]()
            for child, is_inner, side in zip(pair, within, sides[level], strict=True):
                for rest, states in outcomes[child].items() if is_inner else [(child, side)]:
                    found[rest] = found.get(rest, 0) | states & side
            for rest, states in found.items() if node in entries else ():
                condition = self.part.condition(self._levels[level][0], states)
                if condition not in known:
                    known[condition] = len(conditions)
                    conditions.append(condition)
                yield node, known[condition], rest

    def _sides(self, level: int) -> tuple[int, int]:
        """The states in which the bit of a level is set, and the others."""
        variable, bit = self._levels[level]
        count = self.part.states(variable)
        ones = int("".join(str(state >> bit & 1) for state in reversed(range(count))), 2)
        return ones, ones ^ (1 << count) - 1

    def literal(self, root: int) -> int:
        return self.literals[root] if root > 0 else -self.literals[-root]


def among(bdd: Bdd, levels: range, states: int, count: int) -> int:
    """That the number at some levels is in a bit mask. Spare numbers are the last state too."""
    if states >> count - 1:
        states |= (1 << 2 ** len(levels)) - (1 << count)

    def spelled(levels: range, numbers: int) -> int:
        if numbers.bit_count() in (0, 2 ** len(levels)):
            return TRUE if numbers else FALSE
        half = 2 ** len(levels) // 2
        low, high = (spelled(levels[1:], x) for x in (numbers & ~(-1 << half), numbers >> half))
        return bdd.node(levels[0], low, high)

    return spelled(levels, states)


class Built(NamedTuple):
    bdd: Bdd
    order: list[Variable]
    literals: dict[int, int]  # of the roots


def built(
    part: Part,
    orders: Iterator[list[Variable]],
    reader: Callable[[list[Variable]], Reader],
    budget: Budget,
) -> Built:
    counts = [part.formula.counts[gate] for gate in part.gates if gate in part.formula.counts]
    if (counting := sum(counting_steps(*count) for count in counts)) > COUNTING_STEPS:
        raise TooLarge("`atleast` counts too many conditions")
    steps = _FIRST_ROUND + 3 * STEPS_PER_CALL * (part.size + counting)
    attempts = (_Attempt(part, order, reader(order)) for order in orders)
    return with_stack(part.bits, partial(_race, attempts, steps, budget))


def _race(attempts: Iterator["_Attempt"], steps: float, budget: Budget) -> Built:
    while True:
        unfinished: list[_Attempt] = []
        for attempt in attempts:
            before = attempt.bdd.steps
            affordable = before + budget.steps * _STEPS_PER_BUDGET_STEP + 1
            lead = _LEAD if steps > _RACED and not unfinished else 1
            attempt.bdd.allowed = int(min(steps * lead, affordable))
            try:
                return Built(attempt.bdd, attempt.order, attempt.finish())
            except OutOfSteps:
                unfinished.append(attempt)
            finally:
                budget.spend((attempt.bdd.steps - before) / _STEPS_PER_BUDGET_STEP)
        # An order can lead for long and then fail, so the one that most often suits always stays.
        if steps >= _RACED and len(unfinished) > 2:
            unfinished.remove(min(unfinished[1:], key=lambda attempt: attempt.progress))
        attempts, steps = iter(unfinished), steps * _GROWTH


class _Attempt:
    """A diagram in one order, which can be put aside and taken up again."""

    def __init__(self, part: Part, order: list[Variable], read: Reader) -> None:
        self.bdd, self.order, self.progress = Bdd(), order, 0
        self._part, self._read = part, read
        self._made: dict[int, int] = {}
        self._pending = [*part.leaves, *part.gates][::-1]
        self._factors: list[int] = []  # of the conjunction in hand

    def finish(self) -> dict[int, int]:
        part, made = self._part, self._made
        while self._pending:
            node = self._pending[-1]
            if node not in part.gates:
                made[node] = self._read(self.bdd, node)
            else:
                operands = [made[x] if x > 0 else -made[-x] for x in part.gates[node]]
                count = part.formula.counts.get(node)
                made[node] = self._count(operands, *count) if count else self._all_of(operands)
            self._pending.pop()
        return {root: made[root] for root in part.roots}

    def _all_of(self, operands: list[int]) -> int:
        """From the bottom up, since an operand above the rest joins it in a step or two."""
        factors = self._factors = self._factors or sorted(operands, key=self.bdd.level)
        while len(factors) > 1:
            factors[-2:] = [self.bdd.choose(factors[-2], factors[-1], FALSE)]
            self.progress += 1
        return factors.pop()

    def _count(self, operands: list[int], quorum: int, weights: Sequence[int]) -> int:
        pairs = sorted(zip(operands, weights, strict=True), key=lambda x: -self.bdd.level(x[0]))
        operands, weights = [operand for operand, _ in pairs], [weight for _, weight in pairs]
        choose = self.bdd.choose
        return at_least(quorum, operands, weights, lambda x, a, b, *_: choose(x, a, b), TRUE, FALSE)
