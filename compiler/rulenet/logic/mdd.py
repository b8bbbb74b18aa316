"""Small decision diagrams, built in this process within a budget of steps.

A node asks for the state of one input. Negation is on the edges, as in a `Formula`.
"""

from collections.abc import Sequence
from itertools import groupby

from rulenet.logic.counting import at_least, counting_steps
from rulenet.logic.formula import FALSE, TRUE, Branches, Budget, Formula, TooLarge

# What each thing costs, in steps of about half a microsecond. A branch goes on to be neurons.
_STEPS_PER_CHOICE, STEPS_PER_BRANCH = 6, 24
_DEEPEST = 400  # calls within each other

Edges = tuple[tuple[int, int], ...]  # a bit mask of states, and the literal that they lead to
_BOTTOM = 2**62


def branches(formula: Formula, roots: Sequence[int], order: list[int], budget: Budget) -> Branches:
    """The branches of some nodes, and of the new nodes that those lead to.

    `order` has the nodes below the roots, operands first. Their inputs are asked for in it.
    """
    inputs = list(dict.fromkeys(formula.tests[n].input for n in order if n in formula.tests))
    mdd = _Mdd([formula.all_states[input] for input in inputs], budget)
    levels = {input: level for level, input in enumerate(inputs)}
    made: dict[int, int] = {}
    for node in formula.cone(roots):
        if test := formula.tests.get(node):
            made[node] = mdd.test(levels[test.input], test.states)
        else:
            parts = [made[x] if x > 0 else -made[-x] for x in formula.gates[node]]
            count = formula.counts.get(node)
            made[node] = mdd.count(parts, *count) if count else mdd.all_of(parts)

    kept = mdd.behind([made[root] for root in roots])
    budget.spend(STEPS_PER_BRANCH * sum(len(mdd.edges[node]) for node in kept))
    numbers = {TRUE: TRUE} | {node: i for i, node in enumerate(kept, formula.reserve(len(kept)))}
    numbers |= {-node: -number for node, number in numbers.items()}
    found: Branches = {root: [(TRUE, numbers[made[root]])] for root in roots}
    for node in kept:
        input = inputs[mdd.levels[node]]
        found[numbers[node]] = [(formula.test(input, s), numbers[x]) for s, x in mdd.edges[node]]
    return found


class _Mdd:
    def __init__(self, all_states: list[int], budget: Budget) -> None:
        self._all_states, self._budget = all_states, budget
        self.levels = [_BOTTOM, _BOTTOM]
        self.edges: list[Edges] = [(), ()]
        self._nodes: dict[tuple[int, Edges], int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}

    def test(self, level: int, states: int) -> int:
        return self._node(level, {TRUE: states, FALSE: self._all_states[level] ^ states})

    def all_of(self, parts: list[int]) -> int:
        """From the bottom up, since a part above the rest joins it in a step or two."""
        whole = TRUE
        for _, alike in groupby(sorted(parts, key=self._level, reverse=True), self._level):
            joined = TRUE
            for part in alike:
                joined = self._choose(part, joined, FALSE, 0)
            whole = self._choose(joined, whole, FALSE, 0)
        return whole

    def count(self, parts: list[int], quorum: int, weights: Sequence[int]) -> int:
        self._budget.spend(counting_steps(quorum, weights))
        pairs = sorted(zip(parts, weights, strict=True), key=lambda pair: -self._level(pair[0]))
        parts, weights = [part for part, _ in pairs], [weight for _, weight in pairs]
        return at_least(
            quorum, parts, weights, lambda x, a, b, *_: self._choose(x, a, b, 0), TRUE, FALSE
        )

    def behind(self, literals: list[int]) -> list[int]:
        found, pending = {TRUE}, list(map(abs, literals))
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += [abs(literal) for _, literal in self.edges[node]]
        return sorted(found - {TRUE})

    def _level(self, literal: int) -> int:
        return self.levels[abs(literal)]

    def _choose(self, test: int, then: int, otherwise: int, depth: int) -> int:
        if test == TRUE or then == otherwise:
            return then
        if test == FALSE:
            return otherwise
        if otherwise == FALSE:
            if then in (TRUE, test, -test):
                return FALSE if then == -test else test
            if then < test:
                test, then = then, test
        if (known := self._choices.get(key := (test, then, otherwise))) is not None:
            return known
        if depth > _DEEPEST:
            raise TooLarge("they overlap in too many ways")
        levels = self.levels
        level = min(levels[abs(test)], levels[abs(then)], levels[abs(otherwise)])
        thens, otherwises = self._cases(then, level), self._cases(otherwise, level)
        outcomes: dict[int, int] = {}
        for first, x in (tests := self._cases(test, level)):
            for second, a in thens:
                if both := first & second:
                    for third, b in otherwises:
                        if states := both & third:
                            outcome = self._choose(x, a, b, depth + 1)
                            outcomes[outcome] = outcomes.get(outcome, 0) | states
        self._budget.spend(len(tests) * len(thens) * len(otherwises) + _STEPS_PER_CHOICE)
        self._choices[key] = literal = self._node(level, outcomes)
        return literal

    def _cases(self, literal: int, level: int) -> Sequence[tuple[int, int]]:
        if self.levels[abs(literal)] != level:
            return ((self._all_states[level], literal),)
        return self.edges[literal] if literal > 0 else [(s, -x) for s, x in self.edges[-literal]]

    def _node(self, level: int, outcomes: dict[int, int]) -> int:
        """Its first edge is never negated, so that each function has one literal."""
        if len(outcomes) == 1:
            return next(iter(outcomes))
        edges = sorted(zip(outcomes.values(), outcomes, strict=True))
        sign = 1 if edges[0][1] > 0 else -1
        key = level, tuple(edges if sign > 0 else [(states, -x) for states, x in edges])
        if (node := self._nodes.get(key)) is None:
            node = self._nodes[key] = len(self.levels)
            self.levels.append(level)
            self.edges.append(key[1])
        return sign * node
