"""Which synapses a pattern reinforces. Each policy gives one mask for each layer."""

from itertools import pairwise
from typing import Any

import numpy as np

from rulenet.engine import Engine
from rulenet.errors import RulenetError
from rulenet.learning.layers import Layers
from rulenet.learning.patterns import Patterns
from rulenet.network import Array

CHAINS = 20_000  # each is compared with every pattern, so time grows as the square


def static_paths(layers: Layers, patterns: Patterns) -> list[Array]:
    """Every chain from a pattern's senses to its decisions."""
    taught = patterns.wanted.any(axis=1, keepdims=True)
    hidden = [taught.repeat(len(weights), axis=1) for weights in layers.weights[:-1]]
    return _between([patterns.active, *hidden, patterns.wanted])


def dynamic_paths(layers: Layers, patterns: Patterns) -> list[Array]:
    """Of those, the chains along which the signal already passes."""
    network = layers.network()
    excited = Engine(network, range(len(network))).run(layers.senses.receptors(patterns.active)) > 0
    on_path = [patterns.active, *(excited[:, neurons] for neurons in layers.neurons[1:])]
    on_path[-1] &= patterns.wanted
    for depth in reversed(range(1, len(layers.weights))):
        on_path[depth] &= on_path[depth + 1] @ layers.weights[depth] > 0
    masks = zip(_between(on_path), layers.weights, strict=True)
    return [mask & (weights > 0) for mask, weights in masks]


def reference_chains(layers: Layers, patterns: Patterns) -> list[Array]:
    """One neuron in each layer, avoiding those that lead to other decisions."""
    if len(layers.weights) == 1:
        return static_paths(layers, patterns)
    if (count := int(patterns.wanted.sum())) > CHAINS:
        raise RulenetError(f"there are {count:,} patterns to teach, and the limit is {CHAINS:,}")
    chains = _Chains(layers)
    for decision, rows in enumerate(patterns.wanted.T):
        rivals = patterns.active[patterns.unwanted[:, decision]].astype(np.float32)
        for active in patterns.active[rows]:
            chains.add(active, decision, rivals)
    return chains.masks


def _between(on_path: list[Array]) -> list[Array]:
    """From (patterns, neurons) masks, the synapses whose two ends share a pattern."""
    return [after.T.astype(np.float32) @ before > 0 for before, after in pairwise(on_path)]


class _Chains:
    def __init__(self, layers: Layers) -> None:
        self.masks = [np.zeros(weights.shape, bool) for weights in layers.weights]
        self._wired = [weights > 0 for weights in layers.weights]
        self._membership = layers.senses.membership

    def add(self, active: Array, decision: int, rivals: Array) -> None:
        """`rivals` are the patterns that must not excite this decision."""
        # Each neuron's decisions, as (decisions, neurons), from the last hidden layer down.
        leads = [self._wired[-1]]
        for wired in reversed(self._wired[1:-1]):
            leads.insert(0, leads[0] @ wired)
        chain = [self._detector(active, leads[0], decision, rivals)]
        for reached, wired in zip(leads[1:], self._wired[1:], strict=False):
            others = reached.sum(axis=0) - reached[decision]
            chain.append(int(np.lexsort([~wired[:, chain[-1]], ~reached[decision], others])[0]))
        stops: list[Any] = [active, *chain, decision]
        for depth, (before, after) in enumerate(pairwise(stops)):
            self.masks[depth][after, before] = self._wired[depth][after, before] = True

    def _detector(self, active: Array, leads: Array, decision: int, rivals: Array) -> int:
        """The neuron of the first layer that is to recognise the pattern.

        Best is one that does so already; then one of this decision that can take it in without
        matching a rival; then a free one; then whichever is nearest to it.
        """
        fields = self._wired[0]
        others = leads.sum(axis=0) - leads[decision]
        lacking = (active & ~fields).sum(axis=1)
        ranked = np.lexsort([lacking, others]).tolist()
        own = [neuron for neuron in ranked if leads[decision, neuron] and not others[neuron]]
        for neuron in own:
            if not lacking[neuron] or self._is_clear(fields[neuron] | active, rivals):
                return int(neuron)
        return int([*np.flatnonzero(~leads.any(axis=0)), *ranked][0])

    def _is_clear(self, field: Array, rivals: Array) -> bool:
        """Rules have no rivals to go by, and are not to be generalised."""
        matched = rivals @ (self._membership * field[:, None]) > 0
        return len(rivals) > 0 and not matched.all(axis=1).any()


POLICIES = {"reference": reference_chains, "static": static_paths, "dynamic": dynamic_paths}
