"""Backpropagation through a network of sigmoid neurons. The engine is the forward pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rulenet.engine import Engine
from rulenet.network import Array, Network


class _Level(NamedTuple):
    """The synapses from hidden neurons into those of one level, as cells of a dense block."""

    synapses: Array
    targets: Array
    sources: Array
    cells: tuple[Array, Array]


class Backpropagation:
    """`parameters` are the weights, then the biases.

    `y` is (rows, decisions): what each should score, or NaN where that is not known.
    """

    def __init__(self, network: Network, dtype: DTypeLike = np.float32) -> None:
        first = self._first = network.receptor_count
        self._engine = Engine(network, range(first, len(network)), dtype)
        self._decisions, self._synapse_count = network.decisions - first, len(network.weights)
        targets, sources = network.targets - first, network.sources
        self._direct = np.flatnonzero(sources < first)
        self._direct_cells = (targets * first + sources)[self._direct]
        hidden = np.flatnonzero(sources >= first)
        levels = network.levels[network.targets[hidden]]
        self._levels = []
        for level in np.unique(levels)[::-1]:
            synapses = hidden[levels == level]
            into, rows = np.unique(targets[synapses], return_inverse=True)
            out_of, columns = np.unique(sources[synapses] - first, return_inverse=True)
            self._levels.append(_Level(synapses, into, out_of, (rows, columns)))

    def errors(self, parameters: Array, x: Array, y: Array) -> Array:
        """(decisions, rows): by how much each score is too high."""
        return self._forward(parameters, x, y)[1]

    def gradient(self, parameters: Array, x: Array, y: Array) -> tuple[Array, Array]:
        """That of the cross-entropy summed over rows and decisions, and the errors."""
        activities, errors = self._forward(parameters, x, y)
        # The derivative by each neuron's sum. It is complete once the levels above are done.
        deltas = np.zeros_like(activities)
        deltas[self._decisions] = errors
        slopes = activities * (1 - activities)
        gradient = np.zeros_like(parameters)
        for synapses, targets, sources, cells in self._levels:
            above = deltas[targets]
            gradient[synapses] = (above @ activities[sources].T)[cells]
            block = np.zeros((len(targets), len(sources)), deltas.dtype)
            block[cells] = parameters[synapses]
            deltas[sources] += np.dot(block.T, above) * slopes[sources]
        gradient[self._direct] = (deltas @ x).take(self._direct_cells)
        gradient[self._synapse_count + self._first :] = deltas.sum(axis=1)
        return gradient, errors

    def _forward(self, parameters: Array, x: Array, y: Array) -> tuple[Array, Array]:
        self._engine.reweight(parameters[: self._synapse_count], parameters[self._synapse_count :])
        activities = self._engine.run(x, threads=1).T
        errors = activities[self._decisions] - y.T
        errors[np.isnan(errors)] = 0
        return activities, errors
