"""`paths`: teaches a ready-made network by reinforcing excitation paths."""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import Any

import numpy as np

from rulenet.compiled import Compiled
from rulenet.engine import Engine
from rulenet.errors import RulenetError
from rulenet.learning.examples import Data, Examples
from rulenet.learning.layers import SYNAPSES, Layers, Patterns, Senses
from rulenet.learning.revision import bits_of
from rulenet.learning.situations import decided_situations
from rulenet.learning.training import Training, require, require_trainable, scores, tracked, winners
from rulenet.network import Array

_FORGOTTEN = 0.01  # a synapse that decays below this is gone

CHAINS = 20_000  # each is compared with every pattern, so time grows as the square


def teach(
    source: Compiled,
    data: Data | None,
    hidden: Sequence[int],
    policy: str,
    step: float,
    decay: float,
    epochs: int,
    seed: int,
    progress: bool,
) -> Training:
    """Without `data` it teaches the rules. A `source` that was taught so goes on learning.

    In each epoch the synapses on some pattern's path rise by `step`, up to 1, and the others
    lose the share `decay` of their weight.
    """
    require_trainable(source)
    require("step", step, 0, 1)
    require("decay", decay, 0, 1)
    require("epochs", epochs, 1, 1_000_000, whole=True)
    require("seed", seed, 0, 2**32 - 1, whole=True)
    if policy not in POLICIES:
        raise RulenetError(f"unknown policy `{policy}`", f"choose one of {', '.join(POLICIES)}")
    hidden = hidden if isinstance(hidden, Iterable) else [hidden]
    continuing = source.target.training == "paths"
    if continuing and (hidden or (data and data.use)):
        raise RulenetError("a taught network keeps its inputs and layers", "start from its rules")
    if policy == "dynamic" and not continuing:
        help = "teach a little by another policy first, and continue from that network"
        raise RulenetError("no signal passes weights of 0, so there is no dynamic path yet", help)

    if data is None:
        examples = decided_situations(source.rulebase, source.schema, seed)
    else:
        examples = Examples.read(source.schema, data, widen=not continuing)
    senses = Senses(examples.schema)
    if continuing:
        layers = Layers.restored(source.rulebase, senses, source.network)
    else:
        for size in hidden:
            require("hidden", size, 1, SYNAPSES, whole=True)
        examples.require_all_outputs()
        layers = Layers.blank(source.rulebase, senses, hidden)
    patterns = (
        Patterns.of_rows(examples, senses) if data else Patterns.of_rules(source.rulebase, senses)
    )

    for epoch in tracked(range(epochs), progress):
        if epoch == 0 or policy == "dynamic":
            paths = POLICIES[policy](layers, patterns)
        for weights, used in zip(layers.weights, paths, strict=True):
            weights[:] = np.where(used, np.minimum(weights + step, 1), weights * (1 - decay))
            weights[~used & (weights < _FORGOTTEN)] = 0
    network = layers.network()
    compiled = source.trained("paths", examples.schema, network)
    after = winners(examples.schema, network, examples.x)
    return Training(compiled, scores(source, examples, after), examples.unlabelled)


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
    chains = _Chains(layers, patterns)
    for pattern, decision in np.argwhere(patterns.wanted).tolist():
        chains.add(patterns.active[pattern], decision)
    return chains.masks


def _between(on_path: list[Array]) -> list[Array]:
    """From (patterns, neurons) masks, the synapses whose two ends share a pattern."""
    return [after.T.astype(np.float32) @ before > 0 for before, after in pairwise(on_path)]


class _Chains:
    def __init__(self, layers: Layers, patterns: Patterns) -> None:
        self.masks = [np.zeros(weights.shape, bool) for weights in layers.weights]
        self._wired = [weights > 0 for weights in layers.weights]
        self._inputs = list(layers.senses.states.values())
        # One bit for each pattern: those with a sense active, and those that rule a decision out.
        self._having = [bits_of(column) for column in patterns.active.T]
        self._rivals = [bits_of(column) for column in patterns.unwanted.T]

    def add(self, active: Array, decision: int) -> None:
        # Each neuron's decisions, as (decisions, neurons), from the last hidden layer down.
        leads = [self._wired[-1]]
        for wired in reversed(self._wired[1:-1]):
            leads.insert(0, leads[0] @ wired)
        chain = [self._detector(active, leads[0], decision)]
        for reached, wired in zip(leads[1:], self._wired[1:], strict=False):
            others = reached.sum(axis=0) - reached[decision]
            chain.append(int(np.lexsort([~wired[:, chain[-1]], ~reached[decision], others])[0]))
        stops: list[Any] = [active, *chain, decision]
        for depth, (before, after) in enumerate(pairwise(stops)):
            self.masks[depth][after, before] = self._wired[depth][after, before] = True

    def _detector(self, active: Array, leads: Array, decision: int) -> int:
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
            if not lacking[neuron] or self._is_clear(fields[neuron] | active, decision):
                return int(neuron)
        return int([*np.flatnonzero(~leads.any(axis=0)), *ranked][0])

    def _is_clear(self, field: Array, decision: int) -> bool:
        """Rules have no rivals to go by, and are not to be generalised."""
        matched, wired = self._rivals[decision], field.tolist()
        for senses in self._inputs:
            matched &= reduce(or_, [self._having[sense] for sense in senses if wired[sense]])
        return bool(self._rivals[decision]) and not matched


POLICIES = {"reference": reference_chains, "static": static_paths, "dynamic": dynamic_paths}
