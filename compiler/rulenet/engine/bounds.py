"""Interval arithmetic as a transformation of the network."""

from dataclasses import replace
from typing import Any

import numpy as np

from rulenet.network import PER_NEURON, Array, Combine, Network, Transfer


def bounding(network: Network) -> Network:
    """A network whose neurons 2i and 2i + 1 bound neuron i from below and above.

    It holds for networks that multiply no negative numbers.
    """
    owners = network.targets
    falling = network.transfers[owners] == Transfer.RECIPROCAL
    crossed = falling ^ ((network.combines[owners] == Combine.SUM) & (network.weights < 0))
    order = np.argsort(np.concatenate([2 * owners, 2 * owners + 1]), kind="stable")
    sources = np.concatenate([2 * network.sources + crossed, 2 * network.sources + ~crossed])

    def both(neurons: Array) -> Array:
        return np.stack([2 * neurons, 2 * neurons + 1], axis=1).ravel()

    doubled: dict[str, Any] = {name: np.repeat(getattr(network, name), 2) for name in PER_NEURON}
    return replace(
        network,
        receptor_count=2 * network.receptor_count,
        offsets=np.cumsum([0, *np.repeat(np.diff(network.offsets), 2)]),
        sources=sources[order],
        weights=np.tile(network.weights, 2)[order],
        decisions=both(network.decisions),
        undecided=both(network.undecided),
        names=[f"{name} {side}" for name in network.names for side in ("low", "high")],
        lines=[()] * (2 * len(network)),
        **doubled,
    )
