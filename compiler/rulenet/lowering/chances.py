"""Products and sums that give the exact chance of conditions.

Each condition is taken apart in the first of four ways that suits it: into parts that share no
input, into disjoint blocks, or into the branches of a small or a large decision diagram.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial, reduce
from itertools import islice

import numpy as np

from rulenet.collector import collector_paused
from rulenet.errors import RulenetError
from rulenet.logic import mdd
from rulenet.logic.counting import counting_steps
from rulenet.logic.formula import FALSE, TRUE, Branches, Budget, Formula, TooLarge
from rulenet.logic.modules import orders
from rulenet.logic.partition import Cutter, Partition
from rulenet.lowering.circuit import ALWAYS, NEVER, Circuit, Sums
from rulenet.lowering.wiring import Chances
from rulenet.network import NetworkBuilder
from rulenet.rulebase import RuleBase
from rulenet.target import Target

# The quick budget. A step takes about half a microsecond.
SPARE_STEPS, STEPS_PER_OPERAND = 700_000, 40
_STEPS_PER_COUNTING_STEP, _COUNTING_STEPS = 80, 60_000  # so that a long scorecard is exact
_STEPS_PER_NODE = 10  # to find a group's cone, or an order of it
_ORDERS = 3
_SHARE = 0.6  # of the steps left, for each try but the last
_SPARE_FOR_BLOCKS = 1_000_000  # where the alternative is a large diagram


@collector_paused()
def of_decisions(rulebase: RuleBase, target: Target) -> Chances:
    """Those of the decisions, then of each output's "no decision". An output is exact or not."""
    groups = [
        [*rulebase.decisions[values], neither]
        for values, neither in zip(rulebase.schema.output_slices, rulebase.undecided, strict=True)
    ]
    try:
        builder = _ChanceBuilder(rulebase, exact=target.chances == "exact")
        solved = builder.solve(groups, or_refuse=target.chances == "exact")
    except TooLarge as excess:
        if target.chances != "exact":
            return _all_estimated(rulebase, len(rulebase.decisions), len(groups))
        raise RulenetError(
            f"these rules are too large for `probability`: {excess}",
            "`auto` estimates the chances of any rule base, and `gates` ranks its decisions; for "
            "exact chances, write rules that exclude each other, or fewer rules for each output",
        ) from None
    exact = [*np.repeat(solved, [len(group) - 1 for group in groups]), *solved]
    names = [*map(rulebase.names.get, rulebase.decisions), *["no decision"] * len(groups)]
    neurons = [
        builder.circuit.scored(builder.neuron(node) if known else NEVER, name, rulebase.lines[node])
        for node, name, known in zip(
            (*rulebase.decisions, *rulebase.undecided), map(str, names), exact, strict=True
        )
    ]
    network = builder.circuit.network(neurons[: -len(groups)], neurons[-len(groups) :])
    return Chances(network, ~np.array(exact))


@collector_paused()
def of_conditions(rulebase: RuleBase, target: Target, wanted: Sequence[int]) -> Chances:
    """Those of the nodes `wanted`, each exact if it can be."""
    try:
        builder = _ChanceBuilder(rulebase, exact=target.chances == "exact", effort=3)
    except TooLarge:
        return _all_estimated(rulebase, len(wanted), 0)
    exact = builder.solve([wanted]) * len(wanted)
    if not all(exact):
        builder.exact = False
        exact = builder.solve([[node] for node in wanted])
    neurons = [
        builder.circuit.scored(builder.neuron(node) if known else NEVER, str(place), ())
        for place, (node, known) in enumerate(zip(wanted, exact, strict=True))
    ]
    return Chances(builder.circuit.network(neurons, ()), ~np.array(exact, bool))


def _all_estimated(rulebase: RuleBase, decisions: int, outputs: int) -> Chances:
    builder = NetworkBuilder(rulebase.labels[: len(rulebase.schema.receptors)])
    nothing = builder.add("estimated")
    network = builder.build([nothing] * decisions, [nothing] * outputs)
    return Chances(network, np.ones(decisions + outputs, bool))


class _ChanceBuilder:
    """If it is to be `exact`, it turns to large diagrams where the quick budget runs out."""

    def __init__(self, rulebase: RuleBase, exact: bool, effort: int = 1) -> None:
        self.exact, self.circuit = exact, Circuit(rulebase)
        self._rulebase, self._formula = rulebase, (formula := Formula(rulebase))
        counting = sum(counting_steps(*count) for count in formula.counts.values())
        counting = _STEPS_PER_COUNTING_STEP * counting * (counting <= _COUNTING_STEPS)
        operands = sum(map(len, formula.gates.values()))
        self._steps = effort * (SPARE_STEPS + STEPS_PER_OPERAND * operands + counting)
        self._neurons = {TRUE: ALWAYS, FALSE: NEVER}  # by literal
        self._branches: Branches = {}
        self._blocks: dict[int, tuple[Sums, int]] = {}  # by literal: those in which it holds
        self._parts: dict[int, list[int]] = {}  # of each gate: those that share no input
        self._solved: set[int] = set()  # with all below them
        # The node of the rule base that best names each literal
        nodes = [*rulebase.names, *range(len(rulebase.nodes))]
        self._origins = {formula.literals[node]: node for node in reversed(nodes)}

    def solve(self, groups: Sequence[Sequence[int]], or_refuse: bool = False) -> list[bool]:
        """Whether each group of nodes could be taken apart.

        The narrowest goes first, and each may spend only a share of the steps left, so that a hard
        group does not starve an easy one.
        """
        formula = self._formula
        roots = [[formula.literals[node] for node in group] for group in groups]
        widths = [max((formula.supports[abs(x)].bit_count() for x in r), default=0) for r in roots]
        solved, whole = [False] * len(groups), Budget(self._steps)
        hard: dict[int, list[int]] = {}  # by group: what is left for a large diagram
        for tried, index in enumerate(sorted(range(len(groups)), key=widths.__getitem__), 1):
            with whole.share(_SHARE if tried < len(groups) else 1) as budget, suppress(TooLarge):
                visited, entangled = self._factor(roots[index], budget)
                sets = formula.independent(entangled)
                hard[index] = [
                    x for nodes in sets if not self._take_apart(nodes, budget) for x in nodes
                ]
                solved[index] = self.exact or not hard[index]
                self._solved |= set() if hard[index] else visited
        if self.exact and (entangled := [node for nodes in hard.values() for node in nodes]):
            from rulenet.logic.bdd import branches

            try:
                self._branches |= branches(formula, entangled)
            except TooLarge:
                if or_refuse:
                    raise
                return [known and not hard[index] for index, known in enumerate(solved)]
        return solved

    def _factor(self, roots: Sequence[int], budget: Budget) -> tuple[set[int], list[int]]:
        """Splits gates into independent parts. Returns all it met, and those that will not split.

        Splitting is linear, so only going over a gate a second time is charged for.
        """
        formula, pending, visited, entangled = self._formula, list(roots), set(), []
        while pending:
            node = abs(pending.pop())
            if node in visited or node in self._solved or node not in formula.gates:
                continue
            visited.add(node)
            if node not in self._parts:
                self._split(node)
            elif not self.exact:
                budget.spend(len(self._parts[node]))
            pending += self._parts[node]
            if not self._parts[node] and node not in self._blocks and node not in self._branches:
                entangled.append(node)
        return visited, entangled

    def _split(self, node: int) -> None:
        formula = self._formula
        groups = [] if node in formula.counts else formula.independent(formula.gates[node])
        self._parts[node] = [formula.all_of(group) for group in groups] if groups[1:] else []
        chain, *parts = self._parts[node] or [node]
        for place, part in enumerate(parts, 1):
            link = node if place == len(parts) else formula.all_of([chain, part])
            self._branches[link] = (chain, part), (-chain, FALSE)
            chain = link

    def _take_apart(self, nodes: list[int], budget: Budget) -> bool:
        """Each way gets a share of the budget, since what fails must leave some for the next."""
        formula = self._formula
        if budget.steps <= _STEPS_PER_NODE * len(nodes) and not self.exact:
            return False
        with budget.share(_SHARE) as share:
            share.steps += _SPARE_FOR_BLOCKS * self.exact
            if partition := Cutter(formula, share).partition(nodes):
                self._adopt(partition)
                return True
        with suppress(TooLarge):
            budget.spend(size := _STEPS_PER_NODE * len(formula.cone(nodes)))
            for tried, order in enumerate(islice(orders(formula, nodes), _ORDERS), 1):
                with budget.share(_SHARE if tried < _ORDERS else 1) as share, suppress(TooLarge):
                    self._branches |= mdd.branches(formula, nodes, order, share)
                    return True
                budget.spend(size)
        return False

    def _adopt(self, partition: Partition) -> None:
        sums = Sums(self.circuit, partial(self._block, partition))
        everywhere = (1 << len(partition.blocks)) - 1
        for node, mask in partition.masks.items():
            self._blocks[node], self._blocks[-node] = (sums, mask), (sums, mask ^ everywhere)

    def _block(self, partition: Partition, place: int) -> int:
        tests = [self._formula.test(*test) for test in partition.blocks[place].tests.items()]
        neuron = reduce(self.circuit.product, map(self._neuron, tests), ALWAYS)
        if place in partition.terms:
            self._record(partition.terms[place], neuron)
        return neuron

    def neuron(self, node: int) -> int:
        """That of the chance of a node that has been solved."""
        return self._neuron(self._formula.literals[node])

    def _neuron(self, root: int) -> int:
        """That of a literal's chance, built after all that it needs."""
        neurons, circuit, pending = self._neurons, self.circuit, [root]
        while root not in neurons:
            literal = pending.pop()
            if literal in neurons:
                continue
            if literal in self._blocks:
                sums, mask = self._blocks[literal]
                self._record(literal, sums.of(mask))
            elif test := self._formula.tests.get(literal):
                self._record(literal, circuit.states[test.input].of(test.states))
            else:
                sign = 1 if literal > 0 else -1
                terms = [
                    (c, sign * x) for c, x in self._branches[abs(literal)] if sign * x != FALSE
                ]
                if missing := [x for term in terms for x in term if x not in neurons]:
                    pending += [literal, *missing]
                else:
                    products = [circuit.product(neurons[c], neurons[x]) for c, x in terms]
                    self._record(literal, circuit.sum(products))
        return neurons[root]

    def _record(self, literal: int, neuron: int) -> None:
        self._neurons[literal] = neuron
        if (node := self._origins.get(literal)) is not None:
            rulebase = self._rulebase
            name, label = rulebase.labels[node], rulebase.operand_label(node)
            self.circuit.describe(neuron, name, label, rulebase.lines[node])
