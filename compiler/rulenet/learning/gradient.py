"""Backpropagation through a network of sigmoid neurons. The engine is the forward pass."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rulenet.engine import Engine
from rulenet.network import Array, Network


class _Level(NamedTuple):
    """Neurons of one depth, and their outgoing synapses as cells of a dense block."""

    neurons: slice
    readers: slice
    synapses: Array
    cells: Array
    decisions: Array  # those that are among its neurons


class Backpropagation:
    """`parameters` are the weights, then the biases.

    `y` is (rows, decisions): what each should score, or NaN where that is not known.
    """

    def __init__(self, network: Network, dtype: DTypeLike = np.float32) -> None:
        first, self._synapse_count = network.receptor_count, len(network.weights)
        # The engine puts out the neurons level by level, so that each level is a slice.
        hidden = np.flatnonzero(network.visible)[first:]
        order = hidden[np.argsort(network.levels[hidden], kind="stable")]
        places = np.full(len(network), -1)
        places[order] = np.arange(len(order))
        self._engine, self._biases = Engine(network, order, dtype), self._synapse_count + order
        self._decisions = places[network.decisions]

        targets, sources = places[network.targets], places[network.sources]
        self._direct_cells = np.where(sources < 0, targets * first + network.sources, 0)
        self._levels: list[_Level] = []
        _, starts = np.unique(network.levels[order], return_index=True)
        for start, stop in pairwise([*starts, len(order)]):
            synapses = np.flatnonzero((sources >= start) & (sources < stop))
            readers = slice(stop, targets[synapses].max(initial=stop - 1) + 1)
            cells = (targets[synapses] - stop) * (stop - start) + sources[synapses] - start
            decisions = np.flatnonzero((self._decisions >= start) & (self._decisions < stop))
            self._levels.insert(0, _Level(slice(start, stop), readers, synapses, cells, decisions))

    def errors(self, parameters: Array, x: Array, y: Array) -> Array:
        """(decisions, rows): by how much each score is too high."""
        return self._forward(parameters, x, y)[1]

    def gradient(self, parameters: Array, x: Array, y: Array) -> tuple[Array, Array]:
        """That of the cross-entropy summed over rows and decisions, and the errors."""
        # From the top down, each neuron's activity gives way to the derivative by its sum.
        table, errors = self._forward(parameters, x, y)
        by_level = []
        for neurons, readers, synapses, cells, decisions in self._levels:
            own, above = table[neurons], table[readers]
            by_level.append((above @ own.T).take(cells))
            block = np.zeros((len(above), len(own)), table.dtype)
            block.put(cells, parameters[synapses])
            passed = np.dot(block.T, above)
            passed *= own
            np.subtract(1, own, out=own)
            own *= passed
            if len(decisions):
                table[self._decisions[decisions]] += errors[decisions]
        gradient = np.zeros_like(parameters)
        gradient[: self._synapse_count] = (table @ x).take(self._direct_cells)
        for level, found in zip(self._levels, by_level, strict=True):
            gradient[level.synapses] = found
        gradient[self._biases] = table @ np.ones(len(x), table.dtype)
        return gradient, errors

    def _forward(self, parameters: Array, x: Array, y: Array) -> tuple[Array, Array]:
        self._engine.reweight(parameters[: self._synapse_count], parameters[self._synapse_count :])
        activities = self._engine.run(x).T
        errors = activities[self._decisions] - y.T
        errors[np.isnan(errors)] = 0
        return activities, errors
