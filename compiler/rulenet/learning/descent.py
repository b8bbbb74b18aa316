"""Gradient descent on a network of sigmoids, with a pull back towards the rules."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rulenet.engine import Engine
from rulenet.learning.examples import Examples
from rulenet.network import Array, Network
from rulenet.schema import Schema

BATCH_ROWS = 8192
RATE, NEW_SYNAPSE_RATE = 0.1, 0.05
MOMENTUM, SMOOTHING, EPSILON = 0.8, 0.98, 1e-3

# What a change costs, if a synapse from an event that the neuron's rules never mention costs 1.
MENTIONED, BIAS = 0.3, 0.2
# The L1 pull grows with the norm of the errors, as the noise in the gradient does. So it holds
# fast on noisy labels, and lets a few rows speak where the labels are clean.
L1, LEAST_NOISE = 0.6, 2.0
_STIR = 0.5  # the spread of a first random change to spare neurons, which sets them apart
_TREND = 2.0  # what a unit of trend adds to a number's highest range, and takes from its lowest


class Setting(NamedTuple):
    pull: float = 1.0
    spares: int = 1  # neurons for each conclusion
    sparse: bool = True  # there is an L1 pull
    roughness: float | None = None  # if a number acts by a trend: how far it may depart from that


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

    def gradient(self, parameters: Array, x: Array, y: Array) -> tuple[Array, Array]:
        """That of the cross-entropy summed over rows and decisions, and the errors."""
        # From the top down, each neuron's activity gives way to the derivative by its sum.
        table, errors = self.forward(parameters, x, y)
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

    def forward(self, parameters: Array, x: Array, y: Array) -> tuple[Array, Array]:
        """The activities, and as (decisions, rows) by how much each score is too high."""
        self._engine.reweight(parameters[: self._synapse_count], parameters[self._synapse_count :])
        activities = self._engine.run(x).T
        errors = activities[self._decisions] - y.T
        errors[np.isnan(errors)] = 0
        return activities, errors


class Descent:
    """Adam, each step followed by a proximal one for an L1 and an L2 pull.

    So a parameter whose gradient does not outweigh the pull stays exactly as it was.
    """

    def __init__(self, network: Network, schema: Schema, steps: int, setting: Setting) -> None:
        self._ladders = [(x, _shapes(len(x), setting.roughness)) for x in _ladders(network, schema)]
        self._l1, stir = L1 * setting.sparse, _STIR * (setting.spares > 1)
        ruled = np.bincount(network.targets, network.weights != 0, len(network))[network.targets]
        noise = np.random.default_rng(0).normal(0, stir, len(ruled)) * (ruled == 0)
        self._stirred = _parameters(network, noise, 0)
        self.backpropagation, self.steps = Backpropagation(network), steps
        self.start = _parameters(network, network.weights, network.biases)
        self.rates = _parameters(network, np.where(network.weights, RATE, NEW_SYNAPSE_RATE), RATE)
        costs = _parameters(network, np.where(_mentioned(network), MENTIONED, 1), BIAS)
        self.costs = float(setting.pull) * costs

    def errors(self, parameters: Array, examples: Examples) -> Array:
        """By how much each score that has a label is off."""
        _, errors = self.backpropagation.forward(parameters, examples.x, examples.y)
        return np.abs(errors.T[np.isfinite(examples.y)])

    def path(self, examples: Examples, rows: Array) -> Iterator[Array]:
        """The parameters at the start, and after each step on a batch of the rows."""
        parts = np.array_split(rows, math.ceil(len(rows) / BATCH_ROWS))
        batches = [examples.take(part) for part in parts[: self.steps]]
        change, mean, square = np.zeros((3, len(self.start)), np.float32)
        yield (parameters := self.start)
        change += self._stirred
        for step, batch in zip(range(1, self.steps + 1), cycle(batches)):
            gradient, errors = self.backpropagation.gradient(parameters, batch.x, batch.y)
            for rungs, shapes in self._ladders:
                gradient[rungs] = shapes.T @ gradient[rungs]
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - SMOOTHING) * (gradient * gradient - square)
            rates = self.rates * pace(step, self.steps)
            rates /= np.sqrt(square / (1 - SMOOTHING**step)) + EPSILON
            change -= rates * mean
            shrinking = rates * self.costs
            held = shrinking * (self._l1 * (float(np.vdot(errors, errors)) + LEAST_NOISE**2) ** 0.5)
            change -= np.minimum(np.maximum(change, -held), held)
            change /= 1 + shrinking
            parameters = self.start + change
            for rungs, shapes in self._ladders:
                parameters[rungs] = self.start[rungs] + shapes @ change[rungs]
            yield parameters


def pace(step: int, steps: int) -> float:
    """Full for the first half, then slowing to a tenth so that the weights settle."""
    return min(1, 1.9 - 1.8 * step / steps)


def _parameters(network: Network, by_synapse: Array, by_neuron: Array | float) -> Array:
    return np.concatenate([by_synapse, np.broadcast_to(by_neuron, len(network))], dtype=np.float32)


def _ladders(network: Network, schema: Schema) -> list[Array]:
    """For the numbers that have each count of ranges, their synapses as (ranges, all else)."""
    alike = defaultdict(list)
    for input, events in zip(schema.inputs, schema.input_slices, strict=True):
        if input.read and len(input.ranges) > 2:
            rungs = [np.flatnonzero(network.sources == events.start + at) for at in input.ascending]
            alike[len(rungs)].append(np.array(rungs))
    return [np.hstack(ladders) for ladders in alike.values()]


def _shapes(ranges: int, roughness: float | None) -> Array:
    """(ranges, shapes): a number's weights change by steps, so that neighbours learn together."""
    shapes = np.tri(ranges, dtype=np.float32)
    if roughness is not None:
        shapes = (shapes - shapes.mean(axis=0)) * (roughness / ranges**0.5)
        shapes[:, 0] = np.linspace(-_TREND, _TREND, ranges)
    return shapes


def _mentioned(network: Network) -> Array:
    """A mask of the synapses whose source already reaches their target through the rules."""
    reaching = np.eye(len(network), network.receptor_count, dtype=bool)
    ruled = network.weights != 0
    for target, source in zip(network.targets[ruled], network.sources[ruled], strict=True):
        reaching[target] |= reaching[source]
    mentioned: Array = ruled | (network.sources >= network.receptor_count)
    mentioned[~mentioned] = reaching[network.targets[~mentioned], network.sources[~mentioned]]
    return mentioned
