"""Static and dynamic excitation paths."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from rulenet.analysis.anatomy import Anatomy, Names
from rulenet.analysis.chains import Chains, Inputs, chains
from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence
from rulenet.network import Array

CHAINS_LISTED = 20


class ExcitationPath:
    """All chains from some neurons (by default the receptors) to others (the decisions).

    With evidence it is the dynamic path: the part that lies on fully excited chains.
    `starts`, `ends`, `static`, `members` and `lit` hold indices of neurons; the rest holds names.
    """

    def __init__(
        self,
        anatomy: Anatomy,
        to: Names | None = None,
        sources: Names | None = None,
        evidence: Evidence | None = None,
    ) -> None:
        self.anatomy, self.network, self.evidence = anatomy, anatomy.network, evidence
        self.from_receptors, self.to_decisions = not sources, not to
        network = self.network
        self.starts = anatomy.find(sources) if sources else list(range(network.receptor_count))
        self.ends = anatomy.find(to) if to else network.decisions.tolist()
        self.static = self._between(self.starts, np.ones(len(network), bool))
        self.excitation = None if evidence is None else anatomy.excitation(evidence)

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
        return self.anatomy.excited(self.excitation)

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
