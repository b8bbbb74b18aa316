"""Counts chains without listing them, and lists the first few."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence
from rulenet.explain.view import Names, NetworkView
from rulenet.network import Array

MOST_COUNTED = 10**300  # exact counts past this would take time quadratic in the depth

# The neurons, in topological order, with those that each may follow in a chain.
Inputs = Mapping[int, Sequence[int]]

CHAINS_LISTED = 20


class Chains(NamedTuple):
    total: int  # up to MOST_COUNTED
    longest: int  # in neurons
    listed: list[list[str]]


def chains(
    inputs: Inputs,
    starts: Collection[int],
    ends: Sequence[int],
    names: Sequence[str],
    limit: int,
    critical: bool = False,
) -> Chains:
    """The chains from `starts` to `ends`, or the longest alone. A start reaches every neuron."""
    lengths: dict[int, int] = {}
    for neuron, sources in inputs.items():
        lengths[neuron] = 1 + max([lengths[source] for source in sources], default=0)
    longest = max([lengths[end] for end in ends], default=0)
    if critical:
        inputs = {n: [s for s in inputs[n] if lengths[s] == lengths[n] - 1] for n in inputs}
        starts = {start for start in starts if lengths.get(start) == 1}
        ends = [end for end in ends if lengths[end] == longest]
    counts: dict[int, int] = {}
    for neuron, sources in inputs.items():
        counts[neuron] = min((neuron in starts) + sum([counts[s] for s in sources]), MOST_COUNTED)
    listed = [[names[n] for n in chain] for chain in islice(_walk(inputs, starts, ends), limit)]
    return Chains(min(sum(counts[end] for end in ends), MOST_COUNTED), longest, listed)


def _walk(inputs: Inputs, starts: Collection[int], ends: Sequence[int]) -> Iterator[list[int]]:
    """Backwards from the ends, so that no step is wasted."""
    chain: list[int] = []
    pending = [(0, end) for end in reversed(ends)]
    while pending:
        depth, neuron = pending.pop()
        chain[depth:] = [neuron]
        if neuron in starts:
            yield chain[::-1]
        pending += [(depth + 1, source) for source in reversed(inputs[neuron])]


class ExcitationPath:
    """All chains from some neurons (by default the receptors) to others (the decisions).

    With evidence it is the dynamic path: the part that lies on fully excited chains.
    `starts`, `ends`, `static`, `members` and `lit` hold indices of neurons; the rest holds names.
    """

    def __init__(
        self,
        view: NetworkView,
        to: Names | None = None,
        sources: Names | None = None,
        evidence: Evidence | None = None,
    ) -> None:
        self.view, self.network, self.evidence = view, view.network, evidence
        self.from_receptors, self.to_decisions = not sources, not to
        network = self.network
        self.starts = view.find(sources) if sources else list(range(network.receptor_count))
        self.ends = view.find(to) if to else network.decisions.tolist()
        self.static = self._between(self.starts, np.ones(len(network), bool))
        self.excitation = None if evidence is None else view.excitation(evidence)
        if evidence is not None and self.excitation is not None:
            neurons = np.concatenate([network.decisions, network.undecided])
            for column, score in view.settled_scores(evidence).items():
                self.excitation[neurons[column : column + 1]] = score  # the DAG lacks the last

    @cached_property
    def members(self) -> Inputs:
        """The neurons of the path, each with its inputs on the path."""
        return self.static if self.excitation is None else self._between(self.starts, self._excited)

    @cached_property
    def lit(self) -> Inputs:
        """The dynamic path, with the chains that start where a neuron fires on silent inputs."""
        excited, inputs = self._excited, self.network.inputs
        unprompted = [n for n in self.static if excited[n] and not excited[inputs[n]].any()]
        return self._between([*self.starts, *unprompted], excited)

    @property
    def neurons(self) -> list[str]:
        return self._named(self.members)

    @property
    def synapses(self) -> list[tuple[str, str]]:
        names = self.network.names
        return [(names[s], names[n]) for n, sources in self.members.items() for s in sources]

    @property
    def negations(self) -> list[str]:
        """The neurons that excite an end though no excited chain leads to them."""
        return self._named(neuron for neuron in self.lit if neuron not in self.members)

    def chains(self, limit: int = CHAINS_LISTED, critical: bool = False) -> Chains:
        """Counts the path's chains, or only its longest, and lists up to `limit` of them."""
        ends = [end for end in self.ends if end in self.members]
        return self._chains(self.members, ends, limit, critical)

    def degenerate(self, limit: int = CHAINS_LISTED) -> Chains:
        """The chains that are excited up to their last neuron, where the signal died."""
        excited = self._excited
        reached = self._downstream(self.starts, excited, self.static)
        entered = {n: [s for s in self.static[n] if s in reached] for n in self.static}
        dead = {n: sources for n, sources in entered.items() if sources and not excited[n]}
        starts = {start for start in self.starts if excited[start]}
        return self._chains(reached | dead, list(dead), limit, starts=starts)

    def as_dict(self, limit: int = CHAINS_LISTED, critical: bool = False) -> dict[str, Any]:
        names, found = self.network.names, self.chains(limit, critical)
        document = {
            "from": self._named(self.starts),
            "to": self._named(self.ends),
            "neurons": self.neurons,
            "synapses": self.synapses,
            "lines": {names[n]: list(self.network.lines[n]) for n in self.members},
            "chain_count": found.total,
            "longest": found.longest,
            "chains": found.listed,
        }
        if self.excitation is None:
            return document
        degenerate = self.degenerate(limit)
        return document | {
            "static": self._named(self.static),
            "excitation": {names[n]: float(self.excitation[n]) for n in self.static},
            "negations": self.negations,
            "degenerate_count": degenerate.total,
            "degenerate": degenerate.listed,
        }

    @cached_property
    def _excited(self) -> Array:
        if self.excitation is None:
            raise RulenetError("only a path with evidence has excited neurons")
        return self.view.excited(self.excitation)

    def _named(self, neurons: Iterable[int]) -> list[str]:
        return [self.network.names[neuron] for neuron in neurons]

    def _chains(
        self,
        inputs: Inputs,
        ends: list[int],
        limit: int,
        critical: bool = False,
        starts: set[int] | None = None,
    ) -> Chains:
        if not isinstance(limit, int) or limit < 0:
            raise RulenetError(f"`limit` must be a whole number from 0 up, not {limit!r}")
        starts = set(self.starts) if starts is None else starts
        return chains(inputs, starts, ends, self.network.names, limit, critical)

    def _between(self, starts: list[int], allowed: Array) -> Inputs:
        reached = self._downstream(starts, allowed, range(len(self.network)))
        wanted = set(self.ends)
        for neuron in reversed(reached):
            if neuron in wanted:
                wanted.update(reached[neuron])
        return {neuron: sources for neuron, sources in reached.items() if neuron in wanted}

    def _downstream(
        self, starts: list[int], allowed: Array, among: Iterable[int]
    ) -> dict[int, list[int]]:
        inputs, first, passes = self.network.inputs, set(starts), allowed.tolist()
        reached: dict[int, list[int]] = {}
        for neuron in among:
            if passes[neuron]:
                sources = [source for source in dict.fromkeys(inputs[neuron]) if source in reached]
                if sources or neuron in first:
                    reached[neuron] = sources
        return reached
