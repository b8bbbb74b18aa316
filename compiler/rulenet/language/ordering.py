"""Orders branches and conclusions so that each comes after what it reads."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

Step = TypeVar("Step", bound=Hashable)


class Cycle(Exception):
    def __init__(self, steps: list[Hashable]) -> None:
        self.steps = steps


def in_order(steps: list[Step], needs: Callable[[Step], Iterable[Step]]) -> Iterator[Step]:
    import networkx as nx

    graph: nx.DiGraph[Step] = nx.DiGraph()
    graph.add_nodes_from(steps)
    graph.add_edges_from((need, step) for step in steps for need in needs(step))
    try:
        return iter(list(nx.topological_sort(graph)))
    except nx.NetworkXUnfeasible:
        # Searching one tangle only keeps this linear.
        tangle = next(part for part in nx.strongly_connected_components(graph) if len(part) > 1)
        start = next(step for step in steps if step in tangle)
        edges = nx.find_cycle(graph.subgraph(tangle), start)
        raise Cycle([edge[0] for edge in edges]) from None
