"""Which rule decided a row, or which blanks it is waiting for."""

from collections.abc import Iterator
from functools import cached_property
from heapq import heappop, heappush

import numpy as np

from rulenet.engine import Engine
from rulenet.engine.bounds import bounding
from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence, rows_per_batch
from rulenet.network import Array, Network, reachable
from rulenet.runtime.compiled import Compiled
from rulenet.runtime.verdicts import Status, Verdicts

_FIRES = reachable(0.5)


class Reasons:
    """A target that keeps no neuron for each rule is read through the rules' own logic."""

    def __init__(self, compiled: Compiled) -> None:
        if compiled.trained:
            raise RulenetError("no one rule decides in a trained network", "use `rulenet explain`")
        self._schema, self._rulebase = compiled.schema, compiled.rulebase
        self._network = compiled.network if len(compiled.network.rules) else compiled.logic
        support = self._rulebase.support
        self._support = [np.array(support.get(node, ()), int) for node in self._rulebase.decisions]
        self._input_names = np.array([input.name for input in self._schema.inputs], object)
        self._lines = np.array([f"line {rule.line}" for rule in self._rulebase.rules], object)

    def why(self, evidence: Evidence, verdicts: Verdicts) -> list[Array]:
        """For each output and row: `line 12`, `needs score, age` or None."""
        reasons = [np.full(len(evidence), None, object) for _ in self._schema.outputs]
        winners = [verdicts.winners(output) for output in range(len(reasons))]
        for rows, scores in self._rule_scores(evidence):
            for output, values in enumerate(self._schema.output_slices):
                wins, texts = winners[output][rows], reasons[output][rows]
                for value in np.flatnonzero(wins.any(axis=0)):
                    rules, won = self._support[values.start + value], wins[:, value].nonzero()[0]
                    if not len(rules):
                        raise RulenetError("the network does not fit its rules")
                    lines = self._lines[rules[scores[:, rules][won].argmax(axis=1)]]
                    tied = texts[won].astype(bool)
                    lines[tied] = texts[won[tied]] + "|" + lines[tied]
                    texts[won] = lines
        self._add_needs(reasons, evidence, np.array(verdicts.statuses) == Status.INCOMPLETE.value)
        return reasons

    def _add_needs(self, reasons: list[Array], evidence: Evidence, incomplete: Array) -> None:
        waiting = np.flatnonzero(incomplete.any(axis=0))
        for part in self._batches(len(waiting), 2 * len(self._network)):
            rows, blanks = waiting[part], evidence.take(waiting[part])
            loose = self._loose(blanks)
            for output in np.flatnonzero(incomplete[:, rows].any(axis=1)).tolist():
                texts = [f"needs {', '.join(n)}" for n in self._needed(blanks, loose, output)]
                wanted = incomplete[output, rows]
                reasons[output][rows[wanted]] = np.array(texts, object)[wanted]

    def fired(self, evidence: Evidence) -> Array:
        """On how many rows each rule fires, however any blanks are filled in."""
        counts = np.zeros(len(self._rulebase.rules), np.int64)
        for _, scores in self._rule_scores(evidence):
            counts += (scores >= _FIRES).sum(axis=0)
        return counts

    def needed(self, evidence: Evidence, output: int) -> list[list[str]]:
        """For each row, the blank inputs that reach the output through undetermined neurons."""
        return self._needed(evidence, self._loose(evidence), output)

    def _loose(self, evidence: Evidence) -> list[int]:
        """For each neuron, a bit for each row on which the blanks leave it undetermined."""
        bounds = self._all_bounds.run(evidence.bounds(self._schema), threads=1).T
        return [int.from_bytes(row) for row in np.packbits(bounds[0::2] < bounds[1::2], axis=1)]

    def _needed(self, evidence: Evidence, loose: list[int], output: int) -> list[list[str]]:
        schema, network = self._schema, self._network
        wanted = {n: loose[n] for n in network.decisions[schema.output_slices[output]].tolist()}
        latest_first = sorted(-neuron for neuron in wanted)
        needed = np.zeros_like(evidence.blank)
        while latest_first:
            rows = wanted[neuron := -heappop(latest_first)]
            if neuron < network.receptor_count:
                packed = np.frombuffer(rows.to_bytes(-(-len(evidence) // 8)), np.uint8)
                where = np.unpackbits(packed, count=len(evidence)).view(bool)
                needed[where, schema.receptor_inputs[neuron]] = True
            for source in network.inputs[neuron]:
                if rows & loose[source]:
                    if source not in wanted:
                        heappush(latest_first, -source)
                    wanted[source] = wanted.get(source, 0) | rows & loose[source]
        needed |= evidence.blank & ~needed.any(axis=1, keepdims=True)
        return [self._input_names[row].tolist() for row in needed]

    @cached_property
    def _bounded(self) -> Network:
        return bounding(self._network)

    @cached_property
    def _all_bounds(self) -> Engine:
        return Engine(self._bounded, range(len(self._bounded)))

    @cached_property
    def _rules(self) -> Engine:
        return Engine(self._network, self._network.rules)

    @cached_property
    def _rules_at_least(self) -> Engine:
        return Engine(self._bounded, self._bounded.rules[0::2])

    def _batches(self, rows: int, columns: int) -> list[slice]:
        size = rows_per_batch(self._schema, columns)
        return [slice(start, start + size) for start in range(0, rows, size)]

    def _rule_scores(self, evidence: Evidence) -> Iterator[tuple[slice, Array]]:
        """On a row with blanks, a rule scores the least that it could."""
        for rows in self._batches(len(evidence), len(self._rulebase.rules)):
            part = evidence.take(rows)
            scores = self._rules.run(part.receptors, threads=1)
            if len(blank := np.flatnonzero(part.blank.any(axis=1))):
                bounds = part.take(blank).bounds(self._schema)
                # The small share of the spread score picks among rules that only hold together.
                scores[blank] = self._rules_at_least.run(bounds, threads=1) + 1e-7 * scores[blank]
            yield rows, scores
