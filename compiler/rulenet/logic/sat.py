"""A rule base as clauses for a SAT solver. A satisfying assignment is a certain row."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from time import thread_time

import pycard
import pysolvers
from pysat.card import EncType
from pysat.solvers import Cadical195

from rulenet.logic.counting import binary_total, reaches
from rulenet.logic.formula import FALSE, TRUE
from rulenet.rulebase import Op, RuleBase

_CONFLICT_BUDGET = 100_000
_GLANCE = 2_000  # conflicts between two looks at the clock
# On the main thread, pysat takes Ctrl-C by jumping out of its C++, and leaves that handler in place
# to crash on the next one. Its C functions can be told not to, but its Python classes cannot.
_HANDLE_SIGINT = 0


class Solver:
    """Gates over literals, of which equal ones share a variable. `deadline` is a `thread_time`."""

    def __init__(self, deadline: float = math.inf) -> None:
        self._deadline = deadline
        self._solver = Cadical195([[TRUE]])
        self._variable_count = 1
        self._gates: dict[object, int] = {}
        self._ladders: list[list[int]] = []
        self._runs: dict[int, tuple[int, int, int]] = {}  # by literal: a ladder, start and stop

    def variable(self) -> int:
        self._variable_count += 1
        # The solver's models leave out variables that no clause has mentioned.
        self.require_any([self._variable_count, TRUE])
        return self._variable_count

    def require_any(self, literals: Iterable[int]) -> None:
        self._solver.add_clause(list(literals))

    def choice(self, count: int) -> list[int]:
        """New literals, of which exactly one holds.

        They stand on a ladder, whose rung i says that one of the first i holds. Any run of them
        is then two rungs, and comparisons of a number imply each other without a search.
        """
        ladder = [FALSE, *(self.variable() for _ in range(count - 1)), TRUE]
        self._solver.append_formula([[-lower, upper] for lower, upper in pairwise(ladder)])
        self._ladders.append(ladder)
        return [self._run(len(self._ladders) - 1, i, i + 1) for i in range(count)]

    def _run(self, ladder: int, start: int, stop: int) -> int:
        rungs = self._ladders[ladder]
        literal = self.all_of([-rungs[start], rungs[stop]])
        self._runs[literal] = ladder, start, stop
        return literal

    def any_of(self, literals: Iterable[int]) -> int:
        operands = frozenset(literals) - {FALSE}
        if len(operands) < 2 or TRUE in operands:
            return TRUE if TRUE in operands else min(operands, default=FALSE)
        if all(operand in self._runs for operand in operands):
            runs = sorted(self._runs[operand] for operand in operands)
            if all((a[0], a[2]) == b[:2] for a, b in pairwise(runs)):
                return self._run(*runs[0][:2], runs[-1][2])
        if operands not in self._gates:
            gate = self._gates[operands] = self.variable()
            clauses = [[-gate, *operands], *([gate, -literal] for literal in operands)]
            self._solver.append_formula(clauses)
        return self._gates[operands]

    def all_of(self, literals: Iterable[int]) -> int:
        return -self.any_of([-literal for literal in literals])

    def two_of(self, literals: Sequence[int]) -> int:
        earlier = accumulate(literals, lambda some, literal: self.any_of([some, literal]))
        return self.any_of(map(self.all_of, zip(earlier, literals[1:], strict=False)))

    def unequal(self, a: int, b: int) -> int:
        return FALSE if a == b else self.any_of([self.all_of([a, -b]), self.all_of([-a, b])])

    def at_least(self, quorum: int, literals: Sequence[int], weights: Sequence[int]) -> int:
        if max(weights) > 1:  # the tests of one sum share its adders, as all equal gates do
            return reaches(self, binary_total(self, literals, weights), quorum)
        key = quorum, *sorted(literals)
        if key not in self._gates:
            gate = self._gates[key] = self.variable()
            self._at_most(len(literals) - quorum, [-literal for literal in literals], unless=-gate)
            self._at_most(quorum - 1, literals, unless=gate)
        return self._gates[key]

    def _at_most(self, bound: int, literals: Sequence[int], unless: int) -> None:
        encoding = EncType.seqcounter if bound < 2 else EncType.totalizer
        top = self._variable_count
        if counter := pycard.encode_atmost(list(literals), bound, top, encoding, _HANDLE_SIGINT):
            self._variable_count = max(top, counter[1])
            self._solver.append_formula([[unless, *clause] for clause in counter[0]])

    @property
    def expired(self) -> bool:
        return thread_time() > self._deadline

    def attempt(self, literals: Sequence[int], conflicts: int = _GLANCE) -> bool | None:
        """Whether the literals can all hold. None if a short search does not tell."""
        for spent in range(0, conflicts, _GLANCE):  # Python takes a Ctrl-C between two searches
            if self.expired:
                break
            if (
                answer := self._search(list(literals), min(_GLANCE, conflicts - spent))
            ) is not None:
                return answer
        return None

    def _search(self, literals: list[int], conflicts: int) -> bool | None:
        """pysat's `solve_limited`, without its handler."""
        solver = self._solver
        solver.conf_budget(conflicts)
        sign = pysolvers.cadical195_solve_lim(solver.cadical, literals, _HANDLE_SIGINT)
        answer = sign > 0 if sign else None
        solver.status, solver.prev_assumps = answer, literals  # for `get_model` and `get_core`
        return answer

    def solve(self, literals: Sequence[int]) -> bool | None:
        """As `attempt`, but it searches until the deadline."""
        while (answer := self.attempt(literals)) is None and not self.expired:
            pass
        return answer

    def witness(self) -> Callable[[int], bool]:
        """The truth of each literal, after the answer True."""
        model = self._solver.get_model()
        return lambda literal: model[abs(literal) - 1] == literal

    def core(self, literals: Sequence[int]) -> list[int]:
        """Those of the literals that the answer False rests on."""
        core = set(self._solver.get_core() or ())
        return [literal for literal in literals if literal in core]

    def shrink(self, given: Sequence[int], literals: Sequence[int]) -> list[int]:
        """As few of `literals` as short searches show to contradict `given`. All of them do."""
        kept = list(literals)
        if self.attempt([*given, *kept]) is False:
            kept = self.core(kept)
        for literal in kept[::-1]:
            fewer = [other for other in kept if other != literal]
            if len(fewer) < len(kept) and self.attempt([*given, *fewer]) is False:
                kept = self.core(fewer)
        return kept


class Encoding:
    """Writes the nodes of a rule base into a solver as they are asked for."""

    def __init__(self, rulebase: RuleBase, solver: Solver) -> None:
        self.rulebase, self.solver = rulebase, solver
        self.states: dict[int, list[int]] = {}  # a literal for each state of the inputs so far
        self._literals: dict[int, int] = {}

    def literal(self, node: int) -> int:
        """What is true exactly where the node holds."""
        if node not in (literals := self._literals):
            for needed in sorted(self.rulebase.behind([node], stop=literals)):
                if needed not in literals:
                    literals[needed] = self._encode(needed)
        return literals[node]

    def _encode(self, node: int) -> int:
        op, operands, quorum, weights = self.rulebase.nodes[node]
        solver, literals = self.solver, [self._literals[operand] for operand in operands]
        match op:
            case Op.EVENT:
                return self._event(node)
            case Op.OR | Op.CONCLUSION:
                return solver.any_of(literals)
            case Op.NOT:
                return -solver.any_of(literals)
            case Op.AND:
                return solver.all_of(literals)
            case Op.ATLEAST:
                return solver.at_least(quorum, literals, weights)

    def _event(self, receptor: int) -> int:
        schema = self.rulebase.schema
        input = schema.receptor_inputs[receptor]
        event: int = receptor - schema.input_slices[input].start
        if input not in self.states:
            self.states[input] = self.solver.choice(schema.inputs[input].states)
        return self.states[input][event]


def can_hold(rulebase: RuleBase, nodes: Sequence[int]) -> Iterator[bool | None]:
    """For each node, whether it holds on some certain row. None if the budget ran out."""
    encoding = Encoding(rulebase, Solver())
    return (encoding.solver.attempt([encoding.literal(n)], _CONFLICT_BUDGET) for n in nodes)
