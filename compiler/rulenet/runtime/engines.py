"""Every engine of one compiled network, each built when it is first needed."""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import attrgetter

import numpy as np
from numpy.typing import ArrayLike

from rulenet.compiled import Compiled
from rulenet.engine import Engine, core_count, in_parallel
from rulenet.engine.bounds import bounding
from rulenet.engine.judge import Judge
from rulenet.engine.sampler import SITUATIONS, Sampler
from rulenet.evidence.batch import Evidence
from rulenet.lowering import Chances, fuzzy
from rulenet.network import TINY, Array, Network
from rulenet.rulebase import Node, Op
from rulenet.schema import Schema

_SAMPLED_CELLS = 2**19  # rows × receptors at a time, which stay in the cache
_UNPROVEN = 1e-3  # what the estimates of all values that no situation gave add up to, at most


class Engines:
    """Safe to share between threads."""

    def __init__(self, compiled: Compiled) -> None:
        self.compiled, self.schema, self.target = compiled, compiled.schema, compiled.target

    @cached_property
    def judge(self) -> Judge:
        return Judge(self.schema, self.target)

    @cached_property
    def network(self) -> Engine:
        """The decisions, then each output's "no decision", by the network that people see."""
        return Engine(self.compiled.network, self.compiled.network.scored)

    @cached_property
    def decisions(self) -> Engine:
        return Engine(self.compiled.network)

    @cached_property
    def bits(self) -> Engine:
        """The same as `network` on certain rows, one bit each."""
        logic = self.compiled.logic.network
        return Engine(logic, logic.scored, np.uint64)

    @cached_property
    def chances(self) -> "ChanceEngine":
        """The same as `network` where scores are chances."""
        return ChanceEngine(self.schema, self.compiled.chances, self._scored_logic)

    @cached_property
    def decision_chances(self) -> "ChanceEngine":
        return ChanceEngine(
            self.schema, self.compiled.chances, self._scored_logic, len(self.schema.decisions)
        )

    def _scored_logic(self) -> tuple[Network, Sequence[int]]:
        return self.compiled.logic.network, self.compiled.logic.network.scored

    @cached_property
    def bounds(self) -> Engine:
        """Those of the network's scores, for `Evidence.bounds`."""
        bounded = bounding(self.compiled.network)
        return Engine(bounded, bounded.scored)

    @cached_property
    def condition_bounds(self) -> Engine:
        """The same, but as tight as three-valued logic on the rules."""
        if self.compiled.conditions is self.compiled.lowered:
            return self.bounds
        return Engine(self._bounded, self._bounded.scored)

    @cached_property
    def neuron_bounds(self) -> Engine:
        """Those of every neuron of `Compiled.conditions`."""
        return Engine(self._bounded, range(len(self._bounded)))

    @cached_property
    def _bounded(self) -> Network:
        return bounding(self.compiled.conditions.network)

    @cached_property
    def rules(self) -> Engine:
        return Engine(self.compiled.conditions.network, self._rule_neurons)

    @cached_property
    def rules_at_least(self) -> Engine:
        return Engine(self._bounded, 2 * self._rule_neurons)

    @cached_property
    def rule_chances(self) -> "ChanceEngine":
        return self._condition_chances([rule.node for rule in self.compiled.rulebase.rules])

    @property
    def _rule_neurons(self) -> Array:
        return self.compiled.conditions.neurons[
            [rule.node for rule in self.compiled.rulebase.rules]
        ]

    @cached_property
    def neurons(self) -> Engine:
        """Every neuron of the network that people see."""
        return Engine(self.compiled.network, range(len(self.compiled.network)))

    @cached_property
    def nodes(self) -> Engine:
        return Engine(*self.compiled.conditions)

    @cached_property
    def neuron_chances(self) -> "ChanceEngine":
        """The chance of each neuron's condition. One that is no node is a link of a conjunction."""
        (network, neurons), count = self.compiled.lowered, len(self.compiled.rulebase.nodes)
        nodes, links = dict(zip(neurons.tolist(), range(count), strict=True)), list[Node]()
        for neuron in range(len(network)):
            if neuron not in nodes:
                nodes[neuron] = count + len(links)
                links.append(
                    Node(Op.AND, tuple(nodes[source] for source in network.inputs[neuron]))
                )
        return self._condition_chances([nodes[neuron] for neuron in range(len(network))], links)

    def _condition_chances(self, nodes: list[int], links: Sequence[Node] = ()) -> "ChanceEngine":
        from rulenet.lowering.chances import of_conditions

        rulebase = self.compiled.rulebase.extended(links) if links else self.compiled.rulebase

        def logic() -> tuple[Network, Sequence[int]]:
            network, neurons = fuzzy.logic(rulebase) if links else self.compiled.logic
            return network, neurons[nodes].tolist()

        is_entangled = len(self.compiled.estimated) == len(self.schema.outputs)
        return ChanceEngine(
            self.schema, of_conditions(rulebase, self.target, nodes, is_entangled), logic
        )

    def by_chance(self, evidence: Evidence) -> Array:
        """A mask of the rows whose scores are chances other than 0 and 1."""
        uncertain: Array = ~evidence.definite | evidence.blank.any(axis=1)
        return uncertain & bool(self.target.chances)

    def excitation(self, evidence: Evidence) -> Array:
        """What each neuron puts out for one case or, where scores are chances, its chance."""
        engine = self.neuron_chances if self.by_chance(evidence)[0] else self.neurons
        row: Array = engine.run(evidence.receptors, threads=1, dtype=np.float64)[0]
        return row


class ChanceEngine:
    """Runs as an `Engine` does: exactly where it can, and by sampling for the other columns.

    `logic` gives a network to sample, and its neuron for each column.
    """

    def __init__(
        self,
        schema: Schema,
        chances: Chances,
        logic: Callable[[], tuple[Network, Sequence[int]]],
        columns: int | None = None,
    ) -> None:
        self._schema, self.estimated = schema, chances.estimated[:columns]
        self.exact = Engine(chances.network, chances.network.scored[:columns])
        if self.estimated.any():
            self._logic, neurons = logic()
            self._kept = np.compress(self.estimated, neurons[:columns])
            self._sampler = Sampler(self._logic, self._kept, schema.receptor_inputs)

    def run(
        self,
        x: ArrayLike,
        threads: int | None = None,
        dtype: type = np.float32,
        confidences: bool = False,
    ) -> Array:
        scores = self.exact.run(x, threads, dtype, confidences)
        if self.estimated.any():
            given, size = (
                np.asarray(x),
                max(16, _SAMPLED_CELLS // max(1, len(self._schema.receptors))),
            )

            def estimate(start: int) -> None:
                scores[start : start + size, self.estimated] = self._estimates(
                    given[start : start + size]
                )

            in_parallel(estimate, range(0, len(scores), size), core_count(threads))
        return scores

    def bound(self, source: Array, result: Array) -> Callable[[], object]:
        """As `Engine.bound`."""

        def estimate() -> None:
            result[:] = self.run(source[None], threads=1)[0]

        return estimate if self.estimated.any() else self.exact.bound(source, result)

    def hold_together(self, x: Array, columns: Array) -> Array:
        """For each row, whether two of the estimated `columns`, a mask, ever hold together."""
        words = self._sampler.situations(self._ends(x)) * columns[:, None, self.estimated]
        earlier = np.bitwise_or.accumulate(words[:, :, :-1], axis=2)
        together: Array = (earlier & words[:, :, 1:]).any(axis=(1, 2))
        return together

    def _estimates(self, x: Array) -> Array:
        """Never 0 or 1, unless three-valued logic proves it."""
        shares = self._sampler.counts(self._ends(x)) * np.float32(1 / SITUATIONS)
        usual = x.min(initial=1) > 0 and x.max(initial=0) < 1
        least, most = self._usual_limits if usual else self._limits(x)
        return np.minimum(np.maximum(shares, least, out=shares), most, out=shares)

    @cached_property
    def _usual_limits(self) -> tuple[Array, Array]:
        """Those of a row on which no event is impossible or sure."""
        return self._limits(np.full((1, len(self._schema.receptors)), 0.5))

    def _limits(self, x: Array) -> tuple[Array, Array]:
        bounds = np.empty((2 * x.shape[1], len(x)), np.uint8)
        sure, possible = bounds[0::2], bounds[1::2]
        possible[:], sure[:] = x.T > 0, x.T == 1
        for run in filter(attrgetter("exclusive"), self._schema.runs):
            held = possible[run.receptors].reshape(
                len(sure[run.receptors]) // run.width, run.width, -1
            )
            alone = held & (held.sum(axis=1, keepdims=True, dtype=np.int32) == 1)
            sure[run.receptors] = alone.reshape(sure[run.receptors].shape)
        proved = self._bounds.run(bounds.T, threads=1, dtype=np.float32)
        least = proved[:, 1::2] * np.float32(_UNPROVEN / max(10, len(self._kept)))
        return least, np.maximum(proved[:, 0::2], np.float32(1 - _UNPROVEN / 10))

    @cached_property
    def _bounds(self) -> Engine:
        return Engine(bounding(self._logic), (2 * self._kept[:, None] + [0, 1]).ravel())

    def _ends(self, x: Array) -> Array:
        """In float32 whatever they come as, so that a row is sampled alike in any table."""
        ends = np.array(x, np.float32, order="F")
        for run in self._schema.runs:
            block = ends.T[run.receptors].reshape(-1, run.width, len(x))
            for event in range(1, run.width):
                block[:, event] += block[:, event - 1]
            if run.exclusive:
                block /= np.maximum(block[:, -1:], TINY)
        ends *= SITUATIONS
        return np.rint(ends, out=ends)
