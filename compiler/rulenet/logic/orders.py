"""Orders of the inputs. The order decides a diagram's size, and none suits every rule base."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from rulenet.logic.formula import Formula, depth_first

_RANKED_AGAIN_UP_TO = 100  # operands; ranking them after each one takes quadratic time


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
