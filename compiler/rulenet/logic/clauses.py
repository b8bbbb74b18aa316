"""A rule base as clauses for a SAT solver. A satisfying assignment is a certain row."""

from collections.abc import Iterator, Sequence

from pysat.card import CardEnc, EncType
from pysat.solvers import Solver

from rulenet.rulebase import Op, RuleBase

_CONFLICT_BUDGET = 100_000


class Clauses:
    """Variable `i + 1` is true exactly where node i holds. Later variables are auxiliary."""

    def __init__(self, rulebase: RuleBase) -> None:
        self.variable_count = len(rulebase.nodes)
        self.clauses: list[list[int]] = []
        schema = rulebase.schema
        for input, events in zip(schema.inputs, schema.input_slices, strict=True):
            if input.exclusive:
                literals = list(range(events.start + 1, events.stop + 1))
                self.clauses += [literals, *self._at_most(1, literals)]
        for variable, (op, operands, quorum) in enumerate(rulebase.nodes, 1):
            literals = [operand + 1 for operand in operands]
            negated = [-literal for literal in literals]
            match op:
                case Op.OR | Op.CONCLUSION:
                    self._define_or(variable, literals)
                case Op.NOT:
                    self._define_or(-variable, literals)
                case Op.AND:
                    self._define_or(-variable, negated)
                case Op.ATLEAST:
                    enough = self._at_most(len(literals) - quorum, negated)
                    self.clauses += [[-variable, *clause] for clause in enough]
                    self.clauses += [[variable, *c] for c in self._at_most(quorum - 1, literals)]

    def _define_or(self, defined: int, literals: list[int]) -> None:
        self.clauses.append([-defined, *literals])
        self.clauses += [[defined, -literal] for literal in literals]

    def _at_most(self, bound: int, literals: list[int]) -> list[list[int]]:
        encoding = EncType.seqcounter if bound < 2 else EncType.totalizer
        formula = CardEnc.atmost(literals, bound, self.variable_count, encoding=encoding)
        self.variable_count = max(self.variable_count, formula.nv)
        return list(formula.clauses)


def can_hold(rulebase: RuleBase, nodes: Sequence[int]) -> Iterator[bool | None]:
    """For each node, whether it holds on some certain row. None if the budget ran out."""
    with Solver("cadical195", Clauses(rulebase).clauses) as solver:
        for node in nodes:
            solver.conf_budget(_CONFLICT_BUDGET)
            yield solver.solve_limited([node + 1])
