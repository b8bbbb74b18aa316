"""Simplifies a formula before its decision diagrams are built, and finds its modules.

A module is a node that shares no input with the rest, and so can stand as one variable.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from rulenet.logic.formula import Formula, depth_first

_FACTORED_DEPTH = 8


def simplified(formula: Formula, literals: Sequence[int]) -> list[int]:
    """An equal of each literal."""
    equals = list(literals)
    for rewritten in (_flattened, _factored, _flattened, _bundled):
        found = rewritten(formula, gates_among(formula, equals))
        equals = [found.get(literal, literal) for literal in equals]
    return equals


def gates_among(formula: Formula, literals: Iterable[int]) -> list[int]:
    return [node for node in dict.fromkeys(map(abs, literals)) if node in formula.gates]


def modules(formula: Formula, roots: Sequence[int]) -> set[int]:
    """After Dutuit and Rauzy: all below a module is visited between its entry and its exit."""
    gates, tests = formula.gates, formula.tests
    entries: dict[int, int] = {}
    arrivals: dict[int, tuple[int, int]] = {}  # the first and the last
    exits: dict[int, int] = {}
    readers = defaultdict(list)
    for time, (node, leaving) in enumerate(depth_first(roots, lambda n: iter(gates.get(n, ())))):
        if leaving:
            exits[node] = time
            if node in tests:
                readers[tests[node].input].append(node)
        else:
            arrivals[node] = entries.setdefault(node, time), time
    found = set()
    spans: dict[int, tuple[int, int]] = {}  # of the arrivals at a node and at all below it
    for node, exit in exits.items():
        if node in tests:
            alike = readers[tests[node].input]
            below = [(entries[alike[0]], exits[alike[-1]])]
        else:
            below = [spans[abs(operand)] for operand in gates[node]]
        first, last = min(span[0] for span in below), max(span[1] for span in below)
        if entries[node] <= first and last <= exit:
            found.add(node)
        spans[node] = min(first, entries[node]), max(last, arrivals[node][1])
    return found


def _flattened(formula: Formula, roots: Sequence[int]) -> dict[int, int]:
    """An equal of each literal, in which a conjunction that only one other reads has joined it."""
    gates, cone = formula.gates, formula.cone(roots)
    uses = Counter([*roots, *(operand for node in cone for operand in gates.get(node, ()))])
    counts = [node for node in cone if node in formula.counts]
    inner = {n for n in cone if n in gates and uses[n] == 1 and not uses[-n]}
    inner = inner.difference(roots, counts, *(gates[count] for count in counts))
    equals: dict[int, int] = {}
    for node in cone:
        if node not in inner:
            operands, pending = [], list(reversed(gates.get(node, [node])))
            while pending:
                if (operand := pending.pop()) in inner:
                    pending += reversed(gates[operand])
                else:
                    operands.append(equals.get(operand, operand))
            equals[node] = formula.rewired(node, operands)
            equals[-node] = -equals[node]
    return equals


def _bundled(formula: Formula, roots: Sequence[int]) -> dict[int, int]:
    """An equal of each literal, in which the modules that always come together are one module."""
    gates, cone, separate = formula.gates, formula.cone(roots), modules(formula, roots)
    readers = defaultdict(list)
    for node in cone:
        for operand in gates.get(node, ()):
            readers[operand].append(node)
    counted = (operand for node in cone if node in formula.counts for operand in gates[node])
    separate -= set(map(abs, chain(roots, counted)))
    companies = {
        literal: tuple(nodes)
        for literal, nodes in readers.items()
        if abs(literal) in separate and -literal not in readers
    }
    names: dict[tuple[int, ...], int] = {}
    bundles = {literal: names.setdefault(nodes, literal) for literal, nodes in companies.items()}
    equals: dict[int, int] = {}
    for node in cone:
        together = defaultdict(list)
        for place, operand in enumerate(gates.get(node, [node])):
            bundle = bundles.get(operand, (place,))
            together[bundle].append(equals.get(operand, operand))
        parts = [sorted(part, key=lambda x: formula.supports[abs(x)]) for part in together.values()]
        equals[node] = formula.rewired(node, list(map(formula.all_of, parts)))
        equals[-node] = -equals[node]
    return equals


def _factored(formula: Formula, roots: Sequence[int]) -> dict[int, int]:
    """An equal of each literal, in which `a & b | a & c` has become `a & (b | c)`."""
    gates, counts, cone = formula.gates, formula.counts, formula.cone(roots)
    readers = Counter(abs(operand) for node in cone for operand in gates.get(node, ()))
    shared: set[int] = set()  # taking these apart would leave them standing too

    def all_of(operands: list[int], depth: int) -> int:
        terms = [
            x
            for x in dict.fromkeys(operands)
            if -x in gates and -x not in counts and x not in shared
        ]
        uses = Counter(factor for term in terms for factor in gates[-term])
        if depth == _FACTORED_DEPTH or len(uses) == uses.total():
            return formula.all_of(operands)
        sharing, equals = defaultdict(list), dict[int, int]()
        for term in terms:
            sharing[max(gates[-term], key=lambda factor: (uses[factor], factor))].append(term)
        for group in (group for group in sharing.values() if group[1:]):
            common = set(gates[-group[0]]).intersection(*(gates[-term] for term in group))
            rests = [-formula.all_of(x for x in gates[-term] if x not in common) for term in group]
            joined = formula.all_of([*sorted(common), -all_of(rests, depth + 1)])
            equals |= dict.fromkeys(group, -joined)
        return formula.all_of(equals.get(operand, operand) for operand in operands)

    equals: dict[int, int] = {}
    for node in cone:
        operands = [equals.get(operand, operand) for operand in gates.get(node, [node])]
        equals[node] = formula.rewired(node, operands) if node in counts else all_of(operands, 0)
        equals[-node] = -equals[node]
        if readers[node] > 1:
            shared.update((equals[node], equals[-node]))
    return equals
