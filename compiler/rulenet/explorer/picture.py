"""The diagram that the page lights up: a whole network, or the part behind one neuron."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from rulenet.explain.paths import ExcitationPath
from rulenet.explain.view import NetworkView
from rulenet.network import Array, Network
from rulenet.render.diagram import SYNAPSES, diagram
from rulenet.render.display import Diagram

WHOLE = 150  # the most neurons that are all drawn
EXCERPT = 36  # drawn of more than that
EXCERPT_DEPTH = 8

# The page has its own legend and background, and writes excitations between the neurons.
_SETTINGS = 'graph [label="" bgcolor=transparent nodesep={gap} ranksep={step:.2f} pad=0.15]'
_ALL_STEPS = 1.8  # inches between the layers, so that a deep network still fits across


def fits_whole(network: Network) -> bool:
    visible = network.visible
    return bool(visible.sum() <= WHOLE and visible[network.targets].sum() <= SYNAPSES)


def whole(view: NetworkView) -> dict[str, Any]:
    neurons = np.flatnonzero(view.network.visible).tolist()
    return _picture(ExcitationPath(view), neurons, len(neurons))


def part(view: NetworkView, end: int, excitation: Array) -> dict[str, Any]:
    """All that leads to `end` or, of too much, the chains that are most excited."""
    network = view.network
    total = int(network.upstream([end]).sum())
    count, depth = (total, total) if total <= WHOLE else (EXCERPT, EXCERPT_DEPTH)
    drawn = list(islice(_strongest_first(network, end, excitation, depth), count))
    while np.isin(network.sources[np.isin(network.targets, drawn)], drawn).sum() > SYNAPSES:
        del drawn[len(drawn) * 3 // 4 :]
    path = ExcitationPath(view, to=network.names[end])
    path.from_receptors = False
    path.static = {n: [s for s in network.inputs[n] if s in drawn] for n in sorted(drawn)}
    return _picture(path, drawn, total)


def strongest(network: Network, ends: Iterable[int], excitation: Array) -> int:
    """The source that `part` draws first. An excerpt without it is out of date."""
    return list(_strongest_first(network, min(ends), excitation, depth=2))[:2][-1]


def _strongest_first(network: Network, end: int, excitation: Array, depth: int) -> Iterator[int]:
    """Depth first, so that a rule is drawn down to its receptors before the next one starts."""
    pending, seen = [(end, depth)], set()
    while pending:
        neuron, left = pending.pop()
        if left and neuron not in seen:
            seen.add(neuron)
            yield neuron
            sources = sorted(network.inputs[neuron], key=excitation.__getitem__)
            pending += [(source, left - 1) for source in sources]


def _picture(path: ExcitationPath, neurons: list[int], total: int) -> dict[str, Any]:
    network = path.network
    gap = 0.06 if path.view.learned else 0.2  # written weights make room already
    depth = max(1, int(network.levels[neurons].max()))
    step = min(max(_ALL_STEPS / depth, 0.2), 0.6)
    dot = diagram(path).rstrip().removesuffix("}") + _SETTINGS.format(gap=gap, step=step) + "}"
    return {
        "svg": Diagram(dot).svg,
        "names": {neuron: network.names[neuron] for neuron in neurons},
        "total": total,
        "ticks": depth,
    }
