"""Which rules decided a row, or which blanks it is waiting for."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from rulenet.engine.judge import TIE
from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence, Values, rows_per_batch
from rulenet.network import Array, reachable
from rulenet.runtime.blanks import Blanks
from rulenet.runtime.engines import Engines
from rulenet.runtime.results import Answers, Status
from rulenet.schema import Policy

_FIRES = reachable(0.5)


class Needs(NamedTuple):
    rows: Array
    needed: Array  # a mask of (those rows, names)
    names: list[str]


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
        self._names = [rule.citation for rule in rulebase.rules]

    def rules_behind(self, decisions: slice) -> list[int]:
        """Those that can make one of the decisions win."""
        return sorted(set().union(*self._support[decisions]))

    def reasons(self, evidence: Evidence, answers: Answers) -> list[Array]:
        """For each output and row: `line 12`, `needs score, age` or None."""
        outputs = self._schema.outputs
        reasons = [np.full(len(evidence), None, object) for _ in outputs]
        winners = {
            i: self._telling(answers, i)
            for i, out in enumerate(outputs)
            if out.policy is not Policy.REPORT
        }
        for rows, scores in self._rule_scores(evidence):
            for output, wins in winners.items():
                wins, texts = wins[rows], reasons[output][rows]
                for value in np.flatnonzero(wins.any(axis=0)):
                    won, decision = (
                        wins[:, value].nonzero()[0],
                        self._schema.output_slices[output].start + value,
                    )
                    names = self._deciding(self._support[decision], scores, won)
                    tied = texts[won].astype(bool)
                    names[tied] = texts[won[tied]] + "|" + names[tied]
                    texts[won] = names
        for output, needs in self.needs(evidence, answers).items():
            reasons[output][needs.rows] = "needs " + _joined(needs.needed, needs.names, ", ")
        return reasons

    def _telling(self, answers: Answers, output: int) -> Array:
        """The winners. An expected total without any is told by its likeliest entry."""
        winners = answers.winners(output)
        if self._schema.outputs[output].adds:
            scores = answers.scores[:, self._schema.output_slices[output]]
            uncertain = answers.outputs[output].status == Status.UNCERTAIN.value
            rows = np.flatnonzero(uncertain & scores.any(axis=1))
            winners[rows, scores[rows].argmax(axis=1)] = True
        return winners

    def needs(self, evidence: Evidence, answers: Answers) -> dict[int, Needs]:
        """For each output that has incomplete rows."""
        waiting = np.unique(np.concatenate([answer.waiting for answer in answers.outputs]))
        outputs = [index for index, answer in enumerate(answers.outputs) if len(answer.waiting)]
        reaching, needs = self._blanks.needed(evidence.take(waiting), outputs), {}
        for index, answer in enumerate(answers.outputs):
            if len(rows := np.flatnonzero(answer.status == Status.INCOMPLETE.value)):
                fields = np.zeros((len(rows), len(self._schema.fields)), bool)
                if index in reaching:
                    own = reaching[index][np.searchsorted(waiting, answer.waiting)]
                    fields[np.searchsorted(rows, answer.waiting), : own.shape[1]] = own
                for field, lacking in answer.lacks.items():
                    fields[:, field] |= lacking[rows]
                needs[index] = Needs(rows, *self._causes(fields, evidence.values.take(rows)))
        return needs

    def _causes(self, fields: Array, values: Values) -> tuple[Array, list[str]]:
        """Passes the need for a computed field on to the blanks that it reads, if it reads any."""
        names = [field.name for field in self._schema.fields]
        for index in reversed(values.computed):
            needed = fields[:, index].copy()
            for source in self._schema.sources[index]:
                fields[:, source] |= (blank := needed & values.is_blank(source))
                fields[:, index] &= ~blank
            expression = self._schema.fields[index].expression
            divides = expression and any(part.function == "/" for part in expression.parts())
            names[index] += " (it divides by zero)" if divides else " (it is out of range)"
        return fields, names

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
