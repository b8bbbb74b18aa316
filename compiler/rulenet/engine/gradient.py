"""The backward pass as a transformation of the network."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulenet.network import PER_NEURON, Combine, Network, Transfer


def differentiating(network: Network, root: int) -> Network:
    """A network whose decisions are the neuron `root`, and then its slope in each receptor.

    It holds for sums, and products of two, that stay below any cap. What lies behind another
    transfer function counts as a constant.
    """
    size, receptors, owners = len(network), network.receptor_count, network.targets
    linear = np.isin(network.transfers, (Transfer.LINEAR, Transfer.CAPPED))
    multiplied = (network.combines == Combine.PRODUCT)[owners]

    # A neuron's slope is the sum of a term for each synapse that leaves it. Last neurons first.
    synapses = np.flatnonzero(linear[owners])
    synapses = synapses[np.argsort(-network.sources[synapses], kind="stable")]
    back, scaled = size - 1 - network.sources[synapses], multiplied[synapses]
    terms = np.bincount(back, minlength=size)

    # A sum of one plain term needs no neuron, which spares those of most products.
    plain = ~scaled & (network.weights[synapses] == 1) & (terms[back] == 1)
    plain &= network.sources[synapses] != root
    summed = np.ones(size, bool)
    summed[back[plain]] = False
    slopes = size - 1 + np.cumsum(np.bincount(back[scaled], minlength=size) + summed)
    sums = slopes[summed] - size
    products = np.delete(np.arange(slopes[-1] + 1 - size), sums)
    readers, shared = size - 1 - owners[synapses], np.arange(size)
    shared[back[plain]] = readers[plain]
    while not summed[shared].all():
        shared = shared[shared]
    slopes = slopes[shared]

    count = len(sums) + len(products)
    widths, combines = np.full(count, 2), np.full(count, Combine.PRODUCT)
    widths[sums], combines[sums] = terms[summed], Combine.SUM
    ends, in_sum = np.cumsum(widths), np.repeat(combines == Combine.SUM, widths)
    sources, weights, addends = np.empty(ends[-1], np.int64), np.ones(ends[-1]), slopes[readers]
    factors = synapses[scaled]
    sources[ends[products] - 2] = addends[scaled]
    sources[ends[products] - 1] = network.sources[
        2 * network.offsets[owners[factors]] + 1 - factors
    ]
    addends[scaled] = size + products
    sources[in_sum], weights[in_sum] = addends[~plain], network.weights[synapses[~plain]]
    biases = np.zeros(count)
    biases[slopes[size - 1 - root] - size] = 1

    further = dict.fromkeys(PER_NEURON, np.zeros(count, np.int8)) | {
        "offsets": len(network.sources) + ends,
        "sources": sources,
        "weights": weights,
        "combines": combines,
        "biases": biases,
    }
    joined: dict[str, Any] = {x: np.append(getattr(network, x), further[x]) for x in further}
    return replace(
        network,
        decisions=np.append(root, slopes[::-1][:receptors]),
        undecided=np.zeros(0),
        names=_Numbered(size + count),
        lines=[()] * (size + count),
        precise=True,
        **joined,
    )


class _Numbered(Sequence[str]):
    """Names that take no room."""

    def __init__(self, count: int) -> None:
        self._numbers = range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, index: Any) -> Any:
        return str(self._numbers[index])
