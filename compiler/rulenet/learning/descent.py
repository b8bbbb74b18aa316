"""Gradient descent with a pull back towards where it started."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from rulenet.learning.examples import Examples
from rulenet.learning.gradient import Backpropagation
from rulenet.network import Array, Network

RATE = 0.07
MOMENTUM, SMOOTHING = 0.8, 0.98
EPSILON = 1e-3

# What a change costs, if that of a new synapse costs 1. Easing a rule is cheaper than writing one.
OWN_SYNAPSE, BIAS = 0.3, 0.2
# The L1 pull grows with the norm of the errors, as noise in the gradient does. So it holds fast
# on noisy labels, and lets a few rows speak where the labels are clean.
L1, LEAST_NOISE = 0.6, 2.0


def costs(network: Network) -> Array:
    synapses = np.where(network.weights == 0, 1, OWN_SYNAPSE)
    return np.concatenate([synapses, np.full(len(network), BIAS)], dtype=np.float32)


def descend(
    network: Network, backpropagation: Backpropagation, batches: Sequence[Examples], pull: float
) -> Iterator[Array]:
    """The parameters after each step of Adam, followed by a proximal step for the L1 and L2 pull.

    A parameter whose gradient does not outweigh the pull stays exactly as it was.
    """
    start = np.concatenate([network.weights, network.biases], dtype=np.float32)
    change, mean, square = np.zeros((3, len(start)), np.float32)
    parameters, cost = start, costs(network) * np.float32(pull)
    for step, batch in enumerate(cycle(batches), 1):
        gradient, errors = backpropagation.gradient(parameters, batch.x, batch.y)
        mean += (1 - MOMENTUM) * (gradient - mean)
        square += (1 - SMOOTHING) * (gradient * gradient - square)
        rate = RATE / (np.sqrt(square / (1 - SMOOTHING**step)) + EPSILON)
        change -= rate * mean
        shrinking = rate * cost
        held = shrinking * (L1 * (float(np.vdot(errors, errors)) + LEAST_NOISE**2) ** 0.5)
        change -= np.minimum(np.maximum(change, -held), held)
        change /= 1 + shrinking
        parameters = start + change
        yield parameters
