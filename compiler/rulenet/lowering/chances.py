"""Products and sums that give the exact chance of conditions.

Each condition is taken apart in the first of three ways that suits it: into parts that share no
input, into disjoint blocks, or into the branches of decision diagrams.
"""

from collections.abc import Iterable, Sequence
from functools import partial, reduce

import numpy as np

from rulenet.collector import collector_paused
from rulenet.errors import RulenetError
from rulenet.logic.counting import counting_steps
from rulenet.logic.formula import FALSE, TRUE, Budget, Formula, TooLarge
from rulenet.logic.mdd import Diagram
from rulenet.logic.modules import gates_among, modules, simplified
from rulenet.logic.orders import Part
from rulenet.logic.partition import Cutter, Partition
from rulenet.lowering.circuit import ALWAYS, NEVER, Circuit, Sums
from rulenet.lowering.wiring import Chances
from rulenet.network import Network, NetworkBuilder
from rulenet.rulebase import RuleBase
from rulenet.target import Target

# The quick budget. A step takes about half a microsecond.
SPARE_STEPS, STEPS_PER_OPERAND = 700_000, 40
# So that a long scorecard is exact. Several tests of one sum share most of their nodes.
_STEPS_PER_COUNTING_STEP, _PAID_COUNTING_STEPS, _COUNTING_STEPS = 80, 60_000, 200_000
_STEPS_TO_SIMPLIFY = 20  # for each operand
_STEPS_PER_DIAGRAM, STEPS_PER_DIAGRAM_NODE = 1_000, 40  # a node goes on to be neurons
_SHARE = 0.6  # of the steps left, for each try but the last

# What is added where chances must be exact
EXACT_STEPS, _SPARE_FOR_BLOCKS = 24_000_000, 1_000_000
DIAGRAM_NODES = 1_000_000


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
    nodes = *rulebase.decisions, *rulebase.undecided
    neurons = [
        builder.circuit.scored(neuron, str(name), rulebase.lines[node])
        for node, name, neuron in zip(nodes, names, builder.neurons(nodes, exact), strict=True)
    ]
    network = builder.circuit.network(neurons[: -len(groups)], neurons[-len(groups) :])
    return Chances(network, ~np.array(exact))


@collector_paused()
def of_conditions(
    rulebase: RuleBase, target: Target, wanted: Sequence[int], is_entangled: bool
) -> Chances:
    """Those of the nodes `wanted`, each exact if it can be.

    Where every output `is_entangled`, the nodes near them would only use up any budget.
    """
    try:
        builder = _ChanceBuilder(rulebase, target.chances == "exact", 0.3 if is_entangled else 3)
    except TooLarge:
        return _all_estimated(rulebase, len(wanted), 0)
    exact = [not is_entangled and builder.solve([wanted])[0]] * len(wanted)
    if not all(exact):
        builder.exact = False
        exact = builder.solve([[node] for node in wanted])
    neurons = [
        builder.circuit.scored(neuron, str(place), ())
        for place, neuron in enumerate(builder.neurons(wanted, exact))
    ]
    return Chances(builder.circuit.network(neurons, ()), ~np.array(exact, bool))


@collector_paused()
def exactly(rulebase: RuleBase, wanted: Sequence[int]) -> Network:
    """A network whose decisions are the chances of the nodes `wanted`. It raises `TooLarge`."""
    builder = _ChanceBuilder(rulebase, exact=True)
    solved = builder.solve([wanted], or_refuse=True) * len(wanted)
    neurons = enumerate(builder.neurons(wanted, solved))
    return builder.circuit.network([builder.circuit.scored(n, str(i), ()) for i, n in neurons], ())


def _all_estimated(rulebase: RuleBase, decisions: int, outputs: int) -> Chances:
    builder = NetworkBuilder(rulebase.labels[: len(rulebase.schema.receptors)])
    nothing = builder.add("estimated")
    network = builder.build([nothing] * decisions, [nothing] * outputs)
    return Chances(network, np.ones(decisions + outputs, bool))


class _ChanceBuilder:
    """If it is to be `exact`, its diagrams get a far larger budget."""

    def __init__(self, rulebase: RuleBase, exact: bool, effort: float = 1) -> None:
        self.exact, self.circuit = exact, Circuit(rulebase)
        self._rulebase, self._formula = rulebase, (formula := Formula(rulebase))
        counting = sum(counting_steps(*count) for count in formula.counts.values())
        counting = min(counting, _PAID_COUNTING_STEPS) * (counting <= _COUNTING_STEPS)
        counting *= _STEPS_PER_COUNTING_STEP
        operands = sum(map(len, formula.gates.values()))
        self._steps = effort * (SPARE_STEPS + STEPS_PER_OPERAND * operands + counting)
        self._neurons = {TRUE: ALWAYS, FALSE: NEVER}  # by literal
        # By node, pairs of a condition and what decides where it holds. The conditions exclude
        # each other, cover every case, and read no input that their partners read.
        self._branches: dict[int, Sequence[tuple[int, int]]] = {}
        self._blocks: dict[int, tuple[Sums, int]] = {}  # by literal: those in which it holds
        self._diagrams: dict[int, Diagram] = {}  # by root
        self._wanted: dict[Diagram, list[int]] = {}
        self._diagram_nodes = 0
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
        solved, whole = [False] * len(groups), Budget(self._steps + EXACT_STEPS * self.exact)
        for tried, index in enumerate(sorted(range(len(groups)), key=widths.__getitem__), 1):
            with whole.share(1 if or_refuse or tried == len(groups) else _SHARE) as budget:
                try:
                    visited, entangled = self._factor(roots[index], budget)
                    for nodes in formula.independent(entangled):
                        self._take_apart(nodes, budget)
                except TooLarge:
                    if or_refuse:
                        raise
                else:
                    solved[index] = True
                    self._solved |= visited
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
            else:
                budget.spend(len(self._parts[node]))
            pending += self._parts[node]
            if not self._has_way(node):
                entangled.append(node)
        return visited, entangled

    def _has_way(self, node: int) -> bool:
        return node in self._branches or node in self._blocks or node in self._diagrams

    def _split(self, node: int) -> None:
        formula = self._formula
        groups = [] if node in formula.counts else formula.independent(formula.gates[node])
        self._parts[node] = [formula.all_of(group) for group in groups] if groups[1:] else []
        # Of the last part alone it may do to know the chance one way round, so that is the widest.
        chain, *parts = sorted(
            self._parts[node] or [node], key=lambda part: formula.supports[abs(part)].bit_count()
        )
        for place, part in enumerate(parts, 1):
            link = node if place == len(parts) else formula.all_of([chain, part])
            self._branches[link] = (chain, part), (-chain, FALSE)
            chain = link

    def _take_apart(self, nodes: list[int], budget: Budget) -> None:
        """Blocks get only a share of the budget, since they must leave some if they fail."""
        budget.spend(len(nodes))
        blocks = self._steps + _SPARE_FOR_BLOCKS
        with budget.share(min(_SHARE, blocks / (budget.steps + 1))) as share:
            partition = Cutter(self._formula, share).partition(nodes)
        if partition:
            self._adopt(partition)
        else:
            self._draw(nodes, budget)

    def _draw(self, nodes: list[int], budget: Budget) -> None:
        """A diagram for each module that will not split, and one for the other nodes together."""
        formula = self._formula
        operands = sum(len(formula.gates.get(node, ())) for node in formula.cone(nodes))
        budget.spend(_STEPS_TO_SIMPLIFY * operands)
        equals = simplified(formula, nodes)
        roots = gates_among(formula, equals)
        separate = modules(formula, roots)
        for node in gates_among(formula, formula.cone(roots)):
            if node not in separate or node in self._solved:
                continue
            operands_apart = all(abs(x) in separate for x in formula.gates[node])
            if operands_apart and node not in self._parts:
                self._split(node)
            if not (operands_apart and len(self._parts[node]) == len(formula.gates[node])):
                self._add_diagram([node], separate, budget)
            self._solved.add(node)
        if joint := [root for root in roots if root not in separate]:
            self._add_diagram(joint, separate, budget)
        for node, equal in zip(nodes, equals, strict=True):
            if not self._has_way(node):
                self._branches[node] = [(TRUE, equal)]

    def _add_diagram(self, roots: list[int], separate: set[int], budget: Budget) -> None:
        budget.spend(_STEPS_PER_DIAGRAM)
        diagram = Diagram(Part(self._formula, roots, separate), budget)
        if self._diagram_nodes + diagram.size > DIAGRAM_NODES:
            raise TooLarge("they overlap in too many ways")
        budget.spend(0 if self.exact else STEPS_PER_DIAGRAM_NODE * diagram.size)
        self._diagram_nodes += diagram.size
        for root in roots:
            if abs(constant := diagram.literal(root)) == TRUE:
                self._neurons |= {constant * root: ALWAYS, -constant * root: NEVER}
            self._diagrams[root] = diagram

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

    def neurons(self, nodes: Sequence[int], solved: Iterable[bool]) -> list[int]:
        """Those of the chances of the nodes that have been solved."""
        literals = self._formula.literals
        roots = [literals[x] if known else FALSE for x, known in zip(nodes, solved, strict=True)]
        self._wanted = self._wanted_of_diagrams(roots) if self._diagrams else {}
        return [self._neuron(root) for root in roots]

    def _wanted_of_diagrams(self, roots: list[int]) -> dict[Diagram, list[int]]:
        """A diagram becomes neurons all at once, so it must know for which literals."""
        wanted: dict[Diagram, list[int]] = {}
        seen, pending = set(self._neurons), list(roots)
        while pending:
            if (literal := pending.pop()) in seen or literal in self._blocks:
                continue
            seen.add(literal)
            if diagram := self._diagrams.get(abs(literal)):
                if diagram not in wanted:
                    pending += diagram.part.modules
                wanted.setdefault(diagram, []).append(literal)
            elif abs(literal) in self._branches:
                pending += [x for term in self._terms(literal) for x in term]
        return wanted

    def _terms(self, literal: int) -> list[tuple[int, int]]:
        sign = 1 if literal > 0 else -1
        return [(c, sign * x) for c, x in self._branches[abs(literal)] if sign * x != FALSE]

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
            elif diagram := self._diagrams.get(abs(literal)):
                if missing := [x for x in diagram.part.modules if x not in neurons]:
                    pending += [literal, *missing]
                else:
                    self._lower(diagram)
            else:
                terms = self._terms(literal)
                if missing := [x for term in terms for x in term if x not in neurons]:
                    pending += [literal, *missing]
                else:
                    products = [circuit.product(neurons[c], neurons[x]) for c, x in terms]
                    self._record(literal, circuit.sum(products))
        return neurons[root]

    def _lower(self, diagram: Diagram) -> None:
        forks = diagram.forks(wanted := self._wanted[diagram])
        conditions = [self._neuron(condition) for condition in forks.conditions]
        neurons = self.circuit.diagram(forks, conditions, len(diagram.order))
        for literal, neuron in zip(wanted, neurons, strict=True):
            self._record(literal, neuron)

    def _record(self, literal: int, neuron: int) -> None:
        self._neurons[literal] = neuron
        if (node := self._origins.get(literal)) is not None:
            rulebase = self._rulebase
            name, label = rulebase.labels[node], rulebase.operand_label(node)
            self.circuit.describe(neuron, name, label, rulebase.lines[node])
