"""Which rules decided a row, or which blanks it is waiting for."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise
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
        self._name_numbers = np.unique(self._names, return_inverse=True)[1]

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
                self._cite(reasons[output][rows], output, wins[rows], scores)
        for output, needs in self.needs(evidence, answers).items():
            reasons[output][needs.rows] = "needs " + _joined(needs.needed, needs.names, ", ")
        return reasons

    def of_case(self, output: int, won: list[int], scores: dict[int, float]) -> str | None:
        """The same for one case without blanks. `scores` are those of the rules, where above 0."""
        if not won or self._schema.outputs[output].policy is Policy.REPORT:
            return None
        first, cited = self._schema.output_slices[output].start, list[str]()
        scoring: dict[int, list[int]] = {first + position: [] for position in won}
        for rule in scores:
            for decision in self._supported[rule]:
                if decision in scoring:
                    scoring[decision].append(rule)
        for decision, rules in scoring.items():
            if len(rules) > 1:
                least = max(map(scores.__getitem__, rules)) * (1 - TIE)
                rules = [rule for rule in rules if scores[rule] >= least]
            names = map(self._names.__getitem__, rules or self._support[decision][:1])
            cited += [name for name, _ in groupby(names)]
        return "|".join(cited)

    @cached_property
    def _supported(self) -> list[list[int]]:
        """For each rule, the decisions that it can make win."""
        decisions: list[list[int]] = [[] for _ in self._names]
        for decision, rules in enumerate(self._support):
            for rule in rules:
                decisions[rule].append(decision)
        return decisions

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

    def _cite(self, texts: Array, output: int, wins: Array, scores: Array) -> None:
        """Writes the deciding rules of each value that wins, where any does."""
        first, masks, names, labels = self._schema.output_slices[output].start, [], [], []
        for value in np.flatnonzero(wins.any(axis=0)).tolist():
            rules = self._support[first + value]
            masks.append(_deciding(scores.T[rules], wins[:, value]))
            names += [self._names[rule] for rule in rules]
            labels.append(self._name_numbers[rules] + value * len(self._names))
        if masks:
            chosen = np.vstack(masks).T
            texts[wins.any(axis=1)] = _joined(chosen, names, "|", np.concatenate(labels))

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


def _deciding(scores: Array, won: Array) -> Array:
    """Of (rules, rows), those that score highest where `won`. If certain, that is all that fire."""
    if not len(scores):
        raise RulenetError("the network does not fit its rules")
    best = scores.max(axis=0)
    leading: Array = scores >= np.where(won & (best > 0), best * (1 - TIE), np.nan)
    silent = np.flatnonzero(won & ~(best > 0))
    leading[scores[:, silent].argmax(axis=0), silent] = True
    return leading


def _joined(
    chosen: Array, names: Sequence[str], separator: str, labels: Array | None = None
) -> Array:
    """The names that each row of a mask picks, if it picks any. A run of one label counts once."""
    rows, picks = np.divmod(np.flatnonzero(chosen), len(names))
    firsts = np.diff(rows, prepend=-1) > 0
    fresh = firsts | (np.diff(picks if labels is None else labels[picks], prepend=-1) != 0)
    pieces = [*(separator + name for name in names), *names]
    picks = (picks + firsts * len(names))[fresh]
    text = "".join(np.array(pieces, object)[picks].tolist())
    ends = np.cumsum(np.append(0, np.array(list(map(len, pieces)))[picks]))
    bounds = [*ends[:-1][firsts[fresh]].tolist(), len(text)]
    return np.array([text[start:end] for start, end in pairwise(bounds)], object)
