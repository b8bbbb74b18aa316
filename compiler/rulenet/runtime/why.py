"""Which rules decided a row, or which blanks it is waiting for."""

from collections.abc import Iterator, Sequence

import numpy as np

from rulenet.engine.judge import TIE
from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence, rows_per_batch
from rulenet.network import Array, reachable
from rulenet.runtime.blanks import Blanks
from rulenet.runtime.engines import Engines
from rulenet.runtime.results import Answers

_FIRES = reachable(0.5)


class Why:
    def __init__(self, engines: Engines, blanks: Blanks) -> None:
        if engines.target.training:
            raise RulenetError("no one rule decides in a trained network", "use `rulenet explain`")
        self._engines, self._blanks, self._schema = engines, blanks, engines.schema
        self._rulebase = rulebase = engines.compiled.rulebase
        self._support: list[list[int]] = []  # for each decision, the rules that can make it win
        for output, values in zip(self._schema.outputs, self._schema.output_slices, strict=True):
            for position, node in enumerate(rulebase.decisions[values]):
                higher = self._support[-1] if 0 < position < len(output.levels) else []
                self._support.append(sorted({*higher, *rulebase.support.get(node, ())}))
        self._names = [f"line {rule.line}" for rule in rulebase.rules]

    def reasons(self, evidence: Evidence, answers: Answers) -> list[Array]:
        """For each output and row: `line 12`, `needs score, age` or None."""
        reasons = [np.full(len(evidence), None, object) for _ in self._schema.outputs]
        winners = [answers.winners(output) for output in range(len(reasons))]
        for rows, scores in self._rule_scores(evidence):
            for output, values in enumerate(self._schema.output_slices):
                wins, texts = winners[output][rows], reasons[output][rows]
                for value in np.flatnonzero(wins.any(axis=0)):
                    won = wins[:, value].nonzero()[0]
                    names = self._deciding(self._support[values.start + value], scores, won)
                    tied = texts[won].astype(bool)
                    names[tied] = texts[won[tied]] + "|" + names[tied]
                    texts[won] = names

        incomplete = ~np.array([answers.complete(output) for output in range(len(reasons))])
        waiting, outputs = (
            np.flatnonzero(incomplete.any(axis=0)),
            np.flatnonzero(incomplete.any(axis=1)),
        )
        inputs = [input.name for input in self._schema.inputs]
        for output, needs in self._blanks.needed(evidence.take(waiting), outputs.tolist()).items():
            wanted = incomplete[output, waiting]
            reasons[output][waiting[wanted]] = "needs " + _joined(needs[wanted], inputs, ", ")
        return reasons

    def needs(self, evidence: Evidence, output: int) -> list[str]:
        """The blanks that one case waits for."""
        needed = self._blanks.needed(evidence, [output])[output][0]
        return [self._schema.inputs[input].name for input in np.flatnonzero(needed)]

    def _deciding(self, rules: list[int], scores: Array, rows: Array) -> Array:
        """Of some rules, those that score highest. On a certain row, that is all that fire."""
        if not rules:
            raise RulenetError("the network does not fit its rules")
        own = scores[:, rules][rows]
        best = own.max(axis=1, keepdims=True)
        leading = (own >= best * (1 - TIE)) & (best > 0)
        leading[np.arange(len(own)), own.argmax(axis=1)] = True
        return _joined(leading, [self._names[rule] for rule in rules], "|")

    def fired(self, evidence: Evidence) -> Array:
        """On how many rows each rule fires, however any blanks are filled in."""
        counts = np.zeros(len(self._rulebase.rules), np.int64)
        for _, scores in self._rule_scores(evidence):
            counts += (scores >= _FIRES).sum(axis=0)
        return counts

    def _rule_scores(self, evidence: Evidence) -> Iterator[tuple[slice, Array]]:
        """On a row with blanks, a rule scores the least that it could, unless it has a chance."""
        engines, size = self._engines, rows_per_batch(self._schema, len(self._rulebase.rules))
        for start in range(0, len(evidence), size):
            part = evidence.take(rows := slice(start, start + size))
            scores = engines.rules.run(part.receptors, threads=1)
            if len(blank := np.flatnonzero(part.blank.any(axis=1))):
                least = engines.rules_at_least.run(part.take(blank).bounds(), threads=1)
                # The small share of the spread score picks among rules that only hold together.
                scores[blank] = least + 1e-7 * scores[blank]
            if engines.target.chances and len(hedged := np.flatnonzero(~part.definite)):
                scores[hedged] = engines.rule_chances.run(part.receptors[hedged], threads=1)
            yield rows, scores


def _joined(chosen: Array, names: Sequence[str], separator: str) -> Array:
    """For each row of a mask, the names that it picks, of which there is at least one."""
    rows, picks = np.nonzero(np.ascontiguousarray(chosen))
    firsts = np.diff(rows, prepend=-1) > 0
    alike = np.unique(names, return_inverse=True)[1][picks]
    fresh = firsts | (np.diff(alike, prepend=-1) != 0)
    pieces = np.array([*(separator + name for name in names), *names], object)
    texts: Array = np.add.reduceat(
        pieces[(picks + firsts * len(names))[fresh]], np.flatnonzero(firsts[fresh])
    )
    return texts
