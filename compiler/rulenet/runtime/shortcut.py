"""Decides a plainly spelled case with hardly any Python around the kernel.

It remembers what the evaluator makes of each of the judge's choices, and leaves odd cases to it.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from rulenet.collector import collector_paused
from rulenet.engine.judge import winning_positions
from rulenet.evidence.case import Given
from rulenet.evidence.plain import ByField, Facts, Levels, PlainReader
from rulenet.expression import is_blank
from rulenet.network import Array
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import STATUS_NAMES, Row, Status
from rulenet.schema import Policy

if TYPE_CHECKING:
    from rulenet.logic.terms import Terms

SYNAPSES_WORTH_TERMS, CASES_WORTH_TERMS = 2**11, 2**6
_MOST_FILLINGS, _SYNAPSES_FOR_FILLINGS = 2**8, 2**20  # beyond which the evaluator is quicker
_MOST_SIGNALS = 2**16

Choices = tuple[bool, bool, bool, bool, bool]  # scores, why, guess, possible and rest_absent
Findings = list[Any]


class _Outcome(NamedTuple):
    """What one choice of the judge comes to."""

    cell: Any
    status: str
    scored: bool
    is_final: bool  # neither the winners nor the fields have more to say


_WAITING = _Outcome(None, STATUS_NAMES[Status.INCOMPLETE], False, True)


class Shortcut:
    def __init__(self, evaluator: Evaluator, reader: PlainReader) -> None:
        self._evaluator, self._reader = evaluator, reader
        self._schema, self._judge = schema, judge = evaluator.schema, evaluator.engines.judge
        self._optional = evaluator.cases.optional
        self._idle: list[_Scratch] = []  # one for each thread that decides at the same time
        self._outputs: list[tuple[Any, ...]] = [
            (
                index,
                out.name,
                out.competes and f"{out.name}.score",
                f"{out.name}.status",
                *place,
                ({}, {}),
            )
            for index, (out, place) in enumerate(zip(schema.outputs, judge.places, strict=True))
        ]
        self._leveled = [f"{output.name}.score" for output in schema.outputs if output.levels]
        synapses = len(evaluator.compiled.network.sources)
        self._most_fillings = min(_MOST_FILLINGS, _SYNAPSES_FOR_FILLINGS // (synapses + 1))
        is_large = synapses >= SYNAPSES_WORTH_TERMS and evaluator.target.crisp
        self._wait = CASES_WORTH_TERMS if is_large and not schema.has_payoffs else -1
        self._terms: Terms | None = None
        self._by_signals: list[dict[object, Findings]] = [{} for _ in schema.outputs]

    def decide(
        self, given: Given, facts: Facts, levels: Levels, values: ByField, choices: Choices
    ) -> Row | None:
        scores, why, guess, possible, rest_absent = choices
        if possible or (why and self._evaluator.target.training):
            return None
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = _Scratch(self._evaluator, self._reader.fact_count)
        try:
            waiting: Any = ()
            if facts and max(facts) >= self._reader.first_blank:
                if levels or scores or why or guess or not (filled := self._filled(scratch, facts)):
                    return None
                findings, waiting = filled
            elif levels or scores or why:
                findings = scratch.findings(facts, levels)
            else:
                findings = self._findings(scratch, facts)

            row: Row = {}
            certain = not levels
            rule_scores = scratch.rule_scores(certain) if why else {}
            for index, name, score, status, choice_at, score_at, words, outcomes in self._outputs:
                if (outcome := outcomes[certain].get(findings[choice_at])) is None:
                    outcome = outcomes[certain][findings[choice_at]] = self._learned(
                        findings, index, certain
                    )
                if index in waiting:
                    outcome = _WAITING
                elif not outcome.is_final:
                    won = winning_positions(findings[words])
                    if not rest_absent and self._rests_on_absence(index, won, given):
                        return None
                    outcome = self._completed(outcome, index, won, values, certain)
                    if outcome is None or (outcome is _WAITING and (why or self._judge.payoff)):
                        return None
                row[name] = outcome.cell
                if score:
                    row[score] = findings[score_at] if outcome.scored else None
                row[status] = outcome.status
                if why:
                    won = winning_positions(findings[words])
                    row[f"{name}.why"] = self._evaluator.why.of_case(index, won, rule_scores)
            for name in self._leveled:  # the judge adds up in float64
                row[name] = row[name] and float(np.float32(row[name]))
            if (payoff := self._judge.payoff) is not None:
                row["payoff"] = findings[payoff] if findings[payoff + 1] > 0 else None
            if scores:
                row.update(zip(self._schema.decisions, scratch.scores.tolist(), strict=False))
            return row
        finally:
            self._idle.append(scratch)

    def _findings(self, scratch: "_Scratch", facts: Facts) -> Findings:
        """Of a certain case. A large rule base has them looked up by their signals."""
        if self._terms is None:
            self._wait -= 1
            if self._wait == 0:
                self._find_terms()
            return scratch.findings(facts)
        is_whole = len(facts) == len(self._schema.inputs) or (facts and not self._optional)
        if not (is_whole and (signals := self._terms.signals(facts))):
            return scratch.findings(facts)
        findings = []
        try:
            for known, own in zip(self._by_signals, signals, strict=False):
                findings += known[own]
        except KeyError:
            findings = scratch.findings(facts)
            for known, own, place in zip(
                self._by_signals, signals, self._judge.places, strict=True
            ):
                if len(known) * len(signals) < _MOST_SIGNALS:
                    known[own] = findings[place.choice : place.words.stop]
        return findings

    def _find_terms(self) -> None:
        from rulenet.logic.formula import TooLarge
        from rulenet.logic.terms import Terms

        with suppress(TooLarge), collector_paused():
            self._terms = Terms(self._evaluator.compiled.rulebase, self._reader.facts)

    def _filled(self, scratch: "_Scratch", facts: Facts) -> tuple[Findings, set[int]] | None:
        """The findings of the blanks' first filling, and the outputs on which others differ."""
        schema, first_blank, states = self._schema, self._reader.first_blank, self._reader.facts
        known = [fact for fact in facts if fact < first_blank]
        blanks = [fact - first_blank for fact in facts if 0 <= fact - first_blank < len(states)]
        fillings = [states[i] if schema.inputs[i].read else states[i][:1] for i in blanks]
        if (
            not self._evaluator.target.crisp
            or schema.has_payoffs
            or any(schema.inputs[i].chances for i in blanks)
            or (self._optional and len(known) + len(blanks) < len(states))
            or prod(map(len, fillings)) > self._most_fillings
        ):
            return None
        tried = (self._findings(scratch, [*known, *filling]) for filling in product(*fillings))
        first = next(tried)
        standing = {i: place.words for i, place in enumerate(self._judge.places)}
        for findings in tried:
            if findings != first:
                standing = {
                    i: words for i, words in standing.items() if findings[words] == first[words]
                }
                if not standing:
                    break
        waiting = set(range(len(schema.outputs))).difference(standing)
        # Winners that cannot pass a sure one do not matter to these.
        if any(schema.outputs[i].policy in (Policy.MIN, Policy.MAX) for i in waiting):
            return None
        return first, waiting

    def _learned(self, findings: Findings, index: int, certain: bool) -> _Outcome:
        evaluator = self._evaluator
        answer = evaluator.answer(np.array([findings]), index, np.array([certain]))
        output, value = answer.output, int(answer.value[0])
        cell = value > 0 if output.yes_no else (None, *output.values, None)[value]
        is_final = not output.amounts and value <= len(output.values)
        is_final = is_final and not self._rests_on_absence(index, [value - 1] * (value > 0), {})
        return _Outcome(cell, STATUS_NAMES[answer.status[0]], bool(answer.scored[0]), is_final)

    def _rests_on_absence(self, index: int, won: list[int], given: Given) -> bool:
        """A winner might, on that of an event which the case leaves out."""
        if not self._optional:
            return False
        first, inputs = self._schema.output_slices[index].start, self._schema.inputs
        return any(
            inputs[i].name not in given for x in won for i in self._evaluator.negated(first + x)
        )

    def _completed(
        self, outcome: _Outcome, index: int, won: list[int], values: ByField, certain: bool
    ) -> _Outcome | None:
        """With its cell, where that is a tie or an amount."""
        output, (cell, status, scored, _) = self._schema.outputs[index], outcome
        is_tie = len(won) > 1 and not output.gathers
        if is_tie and (output.amounts or (self._evaluator.target.chances and not certain)):
            return None
        if is_tie:
            cell = "|".join([output.values[position] for position in won])
        elif output.amounts:
            amounts = self._evaluator.amounts[index]
            if output.adds and not certain:
                return None
            if amounts.fields and any(
                is_blank(values[amounts.fields[x]]) for x in won if x in amounts.fields
            ):
                return _WAITING
            cell = amounts.of_case(won, values)
        return _Outcome(cell, status, scored, True)


class _Scratch:
    """The memory for one case: a cell for each fact, then scores, then the judge's findings."""

    def __init__(self, evaluator: Evaluator, fact_count: int) -> None:
        self._engines = engines = evaluator.engines
        cells = np.zeros(fact_count, evaluator.dtype)
        self._cells: Any = cells.data
        self._zeros, self._receptors = cells.copy().data, cells[: len(evaluator.schema.receptors)]
        self.scores = np.zeros(len(engines.network.keep), np.float32)
        self._score = engines.network.bound(self._receptors, self.scores)
        found = np.zeros(len(engines.judge.engine.keep))
        self._judge, self._found = engines.judge.engine.bound(self.scores, found), found.data
        self._rules: dict[bool, tuple[Callable[[], object], Array]] = {}

    def findings(self, facts: Facts, levels: Levels | None = None) -> Findings:
        cells = self._cells
        cells[:] = self._zeros
        for fact in facts:
            cells[fact] = 1.0
        if levels:
            for receptor, level in levels.items():
                cells[receptor] = level
            self._score_uncertain()
        else:
            self._score()
        self._judge()
        return self._found.tolist()

    def rule_scores(self, certain: bool) -> dict[int, float]:
        """Those above 0, in the case of the last findings."""
        by_chance = bool(self._engines.target.chances) and not certain
        if by_chance not in self._rules:
            engine = self._engines.rule_chances if by_chance else self._engines.rules
            scores = np.zeros(len(self._engines.compiled.rulebase.rules), np.float32)
            self._rules[by_chance] = engine.bound(self._receptors, scores), scores
        run, scores = self._rules[by_chance]
        run()
        rules = (scores > 0).nonzero()[0]
        return dict(zip(rules.tolist(), scores[rules].tolist(), strict=True))

    @cached_property
    def _score_uncertain(self) -> Callable[[], object]:
        by_chance = self._engines.target.chances
        return (
            self._engines.chances.bound(self._receptors, self.scores) if by_chance else self._score
        )
