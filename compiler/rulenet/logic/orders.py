"""What one decision diagram is built from, and the orders in which it may ask for its variables."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import cached_property, reduce
from heapq import nlargest
from operator import or_
from typing import NamedTuple

from rulenet.logic.formula import Budget, Formula, depth_first

_RANKED_AGAIN_UP_TO = 100  # operands; ranking them after each one takes quadratic time
_STEPS_PER_OPERAND = 6  # of a walk
_WEIGHED = 200_000  # operands, in all the passes that find the heaviest variables
_HOLDS = 0b01  # among a module's states


class Variable(NamedTuple):
    """Either a module or an input."""

    module: int = 0
    input: int = 0


class Part:
    """The gates from some roots down to the leaves, which are tests or else `modules`."""

    def __init__(self, formula: Formula, roots: Sequence[int], modules: Container[int] = ()):
        self.formula, self.roots = formula, roots
        self.gates: dict[int, tuple[int, ...]] = {}  # operands first
        self.leaves: dict[int, tuple[Variable, int]] = {}  # with a bit mask of the states that pass
        tops = set(roots)

        def operands(node: int) -> tuple[int, ...]:
            return formula.gates.get(node, ()) if node in tops or node not in modules else ()

        for node, leaving in depth_first(roots, lambda node: iter(operands(node))):
            if leaving and operands(node):
                self.gates[node] = formula.gates[node]
            elif leaving and node in modules:
                self.leaves[node] = Variable(module=node), _HOLDS
            elif leaving:
                input, states, _ = formula.tests[node]
                self.leaves[node] = Variable(input=input), states
        # The literals whose chances the diagram may need beside those of tests
        self.modules = [x for leaf in self.leaves if leaf in formula.gates for x in (leaf, -leaf)]
        self.size = len(self.leaves) + sum(map(len, self.gates.values()))

    def states(self, variable: Variable) -> int:
        return 2 if variable.module else self.formula.all_states[variable.input].bit_length()

    def condition(self, variable: Variable, states: int) -> int:
        if variable.module:
            return variable.module if states == _HOLDS else -variable.module
        return self.formula.test(variable.input, states)

    @property
    def bits(self) -> int:
        """No fewer than a diagram of it has levels."""
        return 2 * sum(map(self.states, self._variables))

    def orders(self, budget: Budget) -> Iterator[list[Variable]]:
        """Each follows another idea, and the one that most often suits comes first."""
        for order in (self._least_new, self._heaviest, self._deepest_last, self._heavy_first):
            budget.spend(_STEPS_PER_OPERAND * self.size)
            yield order(budget)

    def _least_new(self, _: Budget) -> list[Variable]:
        """What shares the most with the variables so far is finished before anything is begun."""
        supports = self._supports

        def novelty(node: int, unread: int) -> tuple[float, ...]:
            width = supports[node].bit_count()
            return (supports[node] & unread).bit_count() / width, width

        return self._walk(novelty)

    def _heaviest(self, budget: Budget) -> list[Variable]:
        """After Minato: the variable with the most weight, again and again without those taken."""
        passes = max(1, min(len(self._variables), _WEIGHED // self.size))
        budget.spend(passes * self.size / 2)
        left, unread, order = dict(self._variables), -1, []
        while left:
            weights, totals = self._weights(unread), dict.fromkeys(left, 0.0)
            for leaf, (variable, _) in self.leaves.items():
                if variable in totals:
                    totals[variable] += weights[leaf]
            for variable in nlargest(-(-len(left) // passes), left, totals.__getitem__):
                unread &= ~left.pop(variable)
                order.append(variable)
            passes -= 1
        return order

    def _heavy_first(self, _: Budget) -> list[Variable]:
        weights = self._weights(-1)
        return self._walk(lambda node, _: (-weights[node],))

    def _deepest_last(self, _: Budget) -> list[Variable]:
        """A chain grows cheaply if the inputs of each link stand above those of earlier links."""
        depths = dict.fromkeys(self.leaves, 0)
        for gate, operands in self.gates.items():
            depths[gate] = 1 + max(depths[abs(operand)] for operand in operands)
        return self._walk(lambda node, _: (-depths[node],), backwards=True)

    @cached_property
    def _variables(self) -> dict[Variable, int]:
        """Each has a bit."""
        variables = dict.fromkeys(variable for variable, _ in self.leaves.values())
        return {variable: 1 << place for place, variable in enumerate(variables)}

    @cached_property
    def _supports(self) -> dict[int, int]:
        supports = {leaf: self._variables[variable] for leaf, (variable, _) in self.leaves.items()}
        for gate, operands in self.gates.items():
            supports[gate] = reduce(or_, [supports[abs(operand)] for operand in operands])
        return supports

    def _weights(self, unread: int) -> dict[int, float]:
        """Each gate shares its weight out among the operands that read an unread variable."""
        supports = self._supports
        weights = dict.fromkeys(supports, 0.0) | Counter(self.roots)
        for gate, operands in reversed(self.gates.items()):
            if weight := weights[gate]:
                heirs = [node for node in map(abs, operands) if supports[node] & unread]
                for heir in heirs:
                    weights[heir] += weight / len(heirs)
        return weights

    def _walk(
        self, rank: Callable[[int, int], tuple[float, ...]], backwards: bool = False
    ) -> list[Variable]:
        """Depth first, into the operand of the lowest rank, given a mask of what is yet unread."""
        unread, order = -1, []

        def ranked(literals: Sequence[int]) -> Iterator[int]:
            nodes = list(map(abs, reversed(literals)))
            while nodes:
                if len(nodes) == len(literals) or len(nodes) <= _RANKED_AGAIN_UP_TO:
                    nodes.sort(key=lambda node: rank(node, unread), reverse=True)
                yield nodes.pop()

        for node, leaving in depth_first(
            ranked(self.roots), lambda n: ranked(self.gates.get(n, ()))
        ):
            if leaving and node in self.leaves:
                unread &= ~self._supports[node]
                order.append(self.leaves[node][0])
        return list(dict.fromkeys(reversed(order) if backwards else order))
