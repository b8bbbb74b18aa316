"""What is given, and how much each event has to do with it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rulenet.diagnosis.cut_sets import CutSets, cut_sets
from rulenet.engine import Engine
from rulenet.engine.gradient import differentiating
from rulenet.errors import RulenetError, listing, suggestion
from rulenet.evidence.cells import text_of
from rulenet.logic.formula import TooLarge
from rulenet.lowering.chances import exactly
from rulenet.network import Array, Network
from rulenet.rulebase import Node, Op, RuleBase
from rulenet.words import TRUTH, Lookup, fold

Conclusions = Mapping[str, Any] | Iterable[str] | str | None
Claim = tuple[int, bool]  # a node of the rules, and whether it holds

_ROUNDING = 1e-12  # of a difference, relative to what it is taken from


class Importances(NamedTuple):
    """Each but the first is (rows, receptors). A row on which the effect cannot happen has NaN."""

    chance: Array
    prior: Array
    posterior: Array
    birnbaum: Array
    criticality: Array
    raw: Array
    rrw: Array


class ConclusionNames:
    """Reads `rupture`, `rupture=no`, `battery` or `fault=battery`, or the same as a mapping."""

    def __init__(self, rulebase: RuleBase) -> None:
        self._rulebase, schema = rulebase, rulebase.schema
        nodes = {n: x for n, x in rulebase.names.items() if rulebase.nodes[n].op is Op.CONCLUSION}
        self._nodes = {name: node for node, name in nodes.items()}
        self._nodes |= zip(schema.decisions, rulebase.decisions, strict=True)
        self._lookup = Lookup(self._nodes.items(), fold)

    def claims(self, given: Conclusions) -> frozenset[Claim]:
        """Nothing need be given where the rules have only one decision."""
        if isinstance(given, Mapping):
            return self.claims([f"{name}={text_of(value)}" for name, value in given.items()])
        if given and not isinstance(given, Iterable):
            raise RulenetError("what is given is a mapping from conclusions to values")
        if given:
            return frozenset(map(self._claim, [given] if isinstance(given, str) else given))
        if len(decisions := self._rulebase.decisions) > 1:
            names = [self._rulebase.labels[node] for node in decisions]
            raise RulenetError("say which conclusion is given", f"such as {listing(names)}")
        return frozenset([(decisions[0], True)])

    def _claim(self, text: str) -> Claim:
        name, _, value = (text := str(text)).rpartition("=")
        if (node := self._lookup.get(text)) is not None:
            return node, True
        holds = (TRUTH | {"1": True, "0": False}).get(fold(value))
        if (node := self._lookup.get(name)) is not None and holds is not None:
            return node, holds
        if (name := name or text) in self._rulebase.schema.positions:
            raise RulenetError(f"`{name}` is an input, not a conclusion", "give it as evidence")
        help = suggestion(text, self._nodes, f"the conclusions are {listing(list(self._nodes))}")
        raise RulenetError(f"unknown conclusion `{text}`", help)


class Effect:
    """That some claims all hold. Its methods take receptors, and give exact figures or refuse."""

    def __init__(self, rulebase: RuleBase, claims: frozenset[Claim]) -> None:
        self.schema, count = rulebase.schema, len(rulebase.nodes)
        self.words = " & ".join("!" * (not x) + rulebase.labels[n] for n, x in sorted(claims))
        self.concluded = sorted(node for node, _ in claims)
        held, failed = ([n for n, holds in sorted(claims) if holds == x] for x in (True, False))
        none = Node(Op.NOT, tuple(failed)) if failed else Node(Op.AND)
        self.rulebase = rulebase.extended([none, Node(Op.AND, (*held, count))])
        self.node = count + 1

    @cached_property
    def _engine(self) -> Engine:
        """The chance, then its slope in each receptor."""
        network = self._network(self.rulebase, [self.node])
        return Engine(differentiating(network, network.decisions[0]), planned=False)

    def _network(self, rulebase: RuleBase, nodes: Sequence[int]) -> Network:
        with self._refusing():
            return exactly(rulebase, nodes)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except TooLarge as excess:
            message = f"the rules behind `{self.words}` are too large for exact causes: {excess}"
            raise RulenetError(message, "give a conclusion that rests on fewer rules") from None

    def priors(self, receptors: Array) -> Array:
        """With each group adding up to 1."""
        totals = np.where(self._exclusive, self._totals(receptors), 1)
        priors: Array = receptors / np.where(totals > 0, totals, 1)
        return priors

    def importances(self, receptors: Array, threads: int | None = None) -> Importances:
        prior = self.priors(np.asarray(receptors, np.float64))
        found = self._engine.run(prior, threads)
        chance, slope = found[:, :1], found[:, 1:]

        # The chance is linear in each input: a rest, plus a term for each of its events.
        term = prior * slope
        with np.errstate(divide="ignore", invalid="ignore"):
            rivals = self._rivals(prior, slope) if self._exclusive.any() else 0.0
            birnbaum = slope - rivals
            birnbaum[np.abs(birnbaum) < _ROUNDING * np.abs(slope)] = 0
            rest = chance - self._totals(term)
            rest[np.abs(rest) < _ROUNDING * chance] = 0
            with_it, without = rest + slope, rest + rivals
            with_it[with_it < _ROUNDING * rest] = 0
            possible = np.where(chance > 0, chance, np.nan)
            raw = with_it / possible
            figures = birnbaum, prior * birnbaum / possible, raw, possible / without
        return Importances(chance[:, 0], prior, np.minimum(prior * raw, 1), *figures)

    def _rivals(self, prior: Array, slope: Array) -> Array:
        """The mean slope of a group's other events. Beside a sure one they count alike."""
        rivals = np.zeros_like(slope)
        for input, events in zip(self.schema.inputs, self.schema.input_slices, strict=True):
            if input.exclusive and input.states > 1:
                shares, slopes = prior[:, events], slope[:, events]
                weighed, mass = _others(shares * slopes), _others(shares)
                alike = _others(slopes) / (input.states - 1)
                rivals[:, events] = np.where(mass > 0, weighed / mass, alike)
            elif input.exclusive:
                rivals[:, events] = slope[:, events]
        return rivals

    @cached_property
    def _exclusive(self) -> Array:
        return np.array([x.exclusive for x in self.schema.inputs for _ in x.events])

    def _totals(self, figures: Array) -> Array:
        """For each receptor, the sum over its input's."""
        if not self._exclusive.any():
            return figures
        starts = [events.start for events in self.schema.input_slices]
        return np.add.reduceat(figures, starts, axis=1)[:, self.schema.receptor_inputs]

    def cut_sets(self, receptors: Array, listed: int) -> CutSets:
        with self._refusing():
            return cut_sets(self.rulebase, self.node, self.priors(receptors)[0], listed)

    def posteriors(self, receptors: Array, conditions: Sequence[Sequence[int]]) -> Array:
        """For one case, those of some conjunctions of nodes."""
        joint = [Node(Op.AND, (*nodes, self.node)) for nodes in conditions]
        rulebase = self.rulebase.extended(joint)
        network = self._network(rulebase, range(self.node, len(rulebase.nodes)))
        chances = Engine(network, dtype=np.float64).run(self.priors(receptors))[0]
        return np.minimum(chances[1:] / chances[0], 1)  # type: ignore[no-any-return]


def _others(figures: Array) -> Array:
    """For each column, the sum of the others. Subtracting it from the total would lose digits."""
    others = np.zeros_like(figures)
    others[:, 1:] = np.cumsum(figures[:, :-1], axis=1)
    others[:, :-1] += np.cumsum(figures[:, :0:-1], axis=1)[:, ::-1]
    return others
