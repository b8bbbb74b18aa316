"""Gradient descent with a pull back towards where it started."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from rulenet.learning.examples import Examples
from rulenet.learning.gradient import Backpropagation
from rulenet.network import Array, Network

RATE, NEW_SYNAPSE_RATE = 0.1, 0.05
MOMENTUM, SMOOTHING, EPSILON = 0.8, 0.98, 1e-3

# What a change costs, if a synapse from an event that the neuron's rules never mention costs 1.
MENTIONED, BIAS = 0.3, 0.2
# The L1 pull grows with the norm of the errors, as the noise in the gradient does. So it holds
# fast on noisy labels, and lets a few rows speak where the labels are clean.
L1, LEAST_NOISE = 0.6, 2.0


class Descent:
    """Adam, each step followed by a proximal one for an L1 and an L2 pull.

    So a parameter whose gradient does not outweigh the pull stays exactly as it was.
    """

    def __init__(self, network: Network, steps: int, pull: float) -> None:
        self.backpropagation, self.steps = Backpropagation(network), steps
        self.start = _parameters(network, network.weights, network.biases)
        self.rates = _parameters(network, np.where(network.weights, RATE, NEW_SYNAPSE_RATE), RATE)
        self.costs = float(pull) * _parameters(
            network, np.where(_mentioned(network), MENTIONED, 1), BIAS
        )

    def path(self, batches: Sequence[Examples]) -> Iterator[Array]:
        """The parameters at the start, and after each step."""
        change, mean, square = np.zeros((3, len(self.start)), np.float32)
        yield (parameters := self.start)
        for step, batch in zip(range(1, self.steps + 1), cycle(batches)):
            gradient, errors = self.backpropagation.gradient(parameters, batch.x, batch.y)
            mean += (1 - MOMENTUM) * (gradient - mean)
            square += (1 - SMOOTHING) * (gradient * gradient - square)
            rates = self.rates * pace(step, self.steps)
            rates /= np.sqrt(square / (1 - SMOOTHING**step)) + EPSILON
            change -= rates * mean
            shrinking = rates * self.costs
            held = shrinking * (L1 * (float(np.vdot(errors, errors)) + LEAST_NOISE**2) ** 0.5)
            change -= np.minimum(np.maximum(change, -held), held)
            change /= 1 + shrinking
            yield (parameters := self.start + change)


def pace(step: int, steps: int) -> float:
    """Full for the first half, then slowing to a tenth so that the weights settle."""
    return min(1, 1.9 - 1.8 * step / steps)


def _parameters(network: Network, by_synapse: Array, by_neuron: Array | float) -> Array:
    return np.concatenate([by_synapse, np.broadcast_to(by_neuron, len(network))], dtype=np.float32)


def _mentioned(network: Network) -> Array:
    """A mask of the synapses whose source already reaches their target through the rules."""
    reaching = np.eye(len(network), network.receptor_count, dtype=bool)
    ruled = network.weights != 0
    for target, source in zip(network.targets[ruled], network.sources[ruled], strict=True):
        reaching[target] |= reaching[source]
    mentioned: Array = ruled | (network.sources >= network.receptor_count)
    mentioned[~mentioned] = reaching[network.targets[~mentioned], network.sources[~mentioned]]
    return mentioned
