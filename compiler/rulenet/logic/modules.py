"""What decides the size of a decision diagram: its modules, and the order of its inputs.

A module is a node that shares no input with the rest, and so can stand as one variable.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from rulenet.logic.formula import Formula, depth_first

_RANKED_AGAIN_UP_TO = 100  # operands; ranking them after each one takes quadratic time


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


def flattened(formula: Formula, roots: Sequence[int]) -> dict[int, int]:
    """An equal of each literal, of conjunctions alone. One that only one other reads joins it."""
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
            is_count = node in formula.counts
            equals[node] = (
                formula.spelled_out(node, operands) if is_count else formula.all_of(operands)
            )
            equals[-node] = -equals[node]
    return equals


def bundled(formula: Formula, roots: Sequence[int]) -> dict[int, int]:
    """An equal of each literal, in which the modules that always come together are one module."""
    gates, cone, separate = formula.gates, formula.cone(roots), modules(formula, roots)
    readers = defaultdict(list)
    for node in cone:
        for operand in gates.get(node, ()):
            readers[operand].append(node)
    separate -= set(map(abs, roots))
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
        for operand in gates.get(node, [node]):
            together[bundles.get(operand, operand)].append(equals.get(operand, operand))
        parts = [sorted(part, key=lambda x: formula.supports[abs(x)]) for part in together.values()]
        equals[node] = formula.all_of(map(formula.all_of, parts))
        equals[-node] = -equals[node]
    return equals


def orders(formula: Formula, roots: Sequence[int]) -> Iterator[list[int]]:
    """The nodes below the roots in several orders, the one that most often suits first."""
    gates, supports, cone = formula.gates, formula.supports, formula.cone(roots)
    depths: dict[int, int] = {}
    for node in cone:
        depths[node] = 1 + max((depths[abs(x)] for x in gates.get(node, ())), default=0)
    paths = Counter(map(abs, roots))
    for node in reversed(cone):
        for operand in gates.get(node, ()):
            paths[abs(operand)] = min(paths[abs(operand)] + paths[node], 2**60)

    def novelty(node: int, unread: int) -> tuple[float, ...]:
        width = supports[node].bit_count()
        return (supports[node] & unread).bit_count() / width, width

    yield _walk(formula, roots, novelty)
    yield _walk(formula, roots, lambda node, unread: ((supports[node] & unread).bit_count(),))
    yield _walk(formula, roots, lambda node, _: (-paths[node],))
    yield _walk(formula, roots, lambda node, _: ())
    # A chain grows cheaply if the inputs of each link stand above those of the links before it.
    yield _walk(formula, roots, lambda node, _: (-depths[node],))[::-1]


def _walk(
    formula: Formula, roots: Sequence[int], rank: Callable[[int, int], tuple[float, ...]]
) -> list[int]:
    """Depth first, into the operand of the lowest rank, given a mask of the inputs yet unread."""
    unread, order = -1, []

    def ranked(literals: Sequence[int]) -> Iterator[int]:
        nodes = list(map(abs, reversed(literals)))
        while nodes:
            if len(nodes) == len(literals) or len(nodes) <= _RANKED_AGAIN_UP_TO:
                nodes.sort(key=lambda node: rank(node, unread), reverse=True)
            yield nodes.pop()

    for node, leaving in depth_first(ranked(roots), lambda n: ranked(formula.gates.get(n, ()))):
        if leaving:
            unread &= ~formula.supports[node]
            order.append(node)
    return order
