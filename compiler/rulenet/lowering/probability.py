"""`probability`: products and sums that give each decision's exact chance.

Each condition is taken apart in the first of three ways that suits it: into parts that share no
input, into disjoint cells, or into the branches of a decision diagram.
"""

from collections.abc import Sequence
from functools import partial, reduce

from rulenet.errors import RulenetError
from rulenet.logic.cells import Cutter, Partition
from rulenet.logic.formula import FALSE, TRUE, Branches, Formula, TooLarge
from rulenet.lowering.circuit import ALWAYS, NEVER, Circuit, Sums
from rulenet.lowering.target import Target
from rulenet.network import Network
from rulenet.rulebase import RuleBase


def lower(rulebase: RuleBase, target: Target) -> Network:
    try:
        return _Chances(rulebase).network()
    except TooLarge as excess:
        raise RulenetError(
            f"these rules are too large for `probability`: {excess}",
            "`gates` and `fuzzy` rank the decisions of any rule base; for exact chances, "
            "write rules that exclude each other, or fewer rules for each output",
        ) from None


class _Chances:
    def __init__(self, rulebase: RuleBase) -> None:
        self.rulebase, self.formula = rulebase, Formula(rulebase)
        self.circuit, self.cutter = Circuit(rulebase), Cutter(self.formula)
        self.neurons = {TRUE: ALWAYS, FALSE: NEVER}  # by literal
        self.branches: Branches = {}
        self.cells: dict[int, tuple[Sums, int]] = {}  # by literal: those in which it holds
        self.factored: set[int] = set()
        # The node of the rule base that best names each literal
        nodes = [*rulebase.names, *range(len(rulebase.nodes))]
        self.origins = {self.formula.literals[node]: node for node in reversed(nodes)}

    def network(self) -> Network:
        rulebase, literals, circuit = self.rulebase, self.formula.literals, self.circuit
        entangled = []
        for values, neither in zip(rulebase.schema.output_slices, rulebase.undecided, strict=True):
            roots = [literals[node] for node in (*rulebase.decisions[values], neither)]
            for nodes in self.formula.independent(self._factor(roots)):
                if partition := self.cutter.partition(nodes):
                    self._adopt(partition)
                else:
                    entangled += nodes
        if entangled:
            from rulenet.logic.diagrams import branches

            self.branches |= branches(self.formula, entangled)

        def scored(node: int, name: str) -> int:
            return circuit.scored(self._neuron(literals[node]), name, rulebase.lines[node])

        decisions = [scored(node, rulebase.names[node]) for node in rulebase.decisions]
        undecided = [scored(node, "no decision") for node in rulebase.undecided]
        return circuit.network(decisions, undecided)

    def _factor(self, roots: Sequence[int]) -> list[int]:
        """Splits gates into independent parts, and returns the nodes that will not split."""
        formula, pending, entangled = self.formula, list(roots), []
        while pending:
            node = abs(pending.pop())
            if node in self.factored or node not in formula.gates:
                continue
            self.factored.add(node)
            groups = formula.independent(formula.gates[node])
            if len(groups) == 1:
                entangled.append(node)
                continue
            chain, *parts = [formula.all_of(group) for group in groups]
            pending += [chain, *parts]
            for place, part in enumerate(parts, 1):
                link = node if place == len(parts) else formula.all_of([chain, part])
                self.branches[link] = (chain, part), (-chain, FALSE)
                self.factored.add(chain := link)
        return entangled

    def _adopt(self, partition: Partition) -> None:
        sums = Sums(self.circuit, partial(self._cell, partition))
        everywhere = (1 << len(partition.cells)) - 1
        for node, mask in partition.masks.items():
            self.cells[node], self.cells[-node] = (sums, mask), (sums, mask ^ everywhere)

    def _cell(self, partition: Partition, place: int) -> int:
        tests = [self.formula.test(*test) for test in partition.cells[place].tests.items()]
        neuron = reduce(self.circuit.product, map(self._neuron, tests), ALWAYS)
        if place in partition.terms:
            self._record(partition.terms[place], neuron)
        return neuron

    def _neuron(self, root: int) -> int:
        """That of a literal's chance, built after all that it needs."""
        neurons, circuit, pending = self.neurons, self.circuit, [root]
        while root not in neurons:
            literal = pending.pop()
            if literal in neurons:
                continue
            if literal in self.cells:
                sums, mask = self.cells[literal]
                self._record(literal, sums.of(mask))
            elif test := self.formula.tests.get(literal):
                self._record(literal, circuit.states[test.input].of(test.states))
            else:
                sign = 1 if literal > 0 else -1
                terms = [(c, sign * x) for c, x in self.branches[abs(literal)] if sign * x != FALSE]
                if missing := [x for term in terms for x in term if x not in neurons]:
                    pending += [literal, *missing]
                else:
                    products = [circuit.product(neurons[c], neurons[x]) for c, x in terms]
                    self._record(literal, circuit.sum(products))
        return neurons[root]

    def _record(self, literal: int, neuron: int) -> None:
        self.neurons[literal] = neuron
        if (node := self.origins.get(literal)) is not None:
            rulebase = self.rulebase
            name, label = rulebase.labels[node], rulebase.operand_label(node)
            self.circuit.describe(neuron, name, label, rulebase.lines[node])
