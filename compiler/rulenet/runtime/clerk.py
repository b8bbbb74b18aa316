"""Decides one case at a time, with as little Python as possible between the case and the kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rulenet.engine import Stepper
from rulenet.engine.winners import VALUES_PER_WORD
from rulenet.evidence.batch import Evidence
from rulenet.evidence.case import Given
from rulenet.evidence.plain import PlainReader
from rulenet.runtime.decider import Decider
from rulenet.runtime.verdicts import STATUS_NAMES, Status, status_of
from rulenet.schema import Output

Row = dict[str, Any]

_CONFLICT, _INCOMPLETE = STATUS_NAMES[Status.CONFLICT], STATUS_NAMES[Status.INCOMPLETE]


class Clerk:
    def __init__(self, decider: Decider) -> None:
        self._decider, schema = decider, decider.schema
        self._idle: list[_Desk] = []  # one is made for each thread that decides at the same time
        self._read_plainly = PlainReader(decider.cases).read
        self._payoff = decider.referee.payoff
        outputs = zip(schema.outputs, decider.referee.columns, strict=True)
        self._outputs = [
            (out.name, f"{out.name}.score", f"{out.name}.status", *columns, _Outcomes(out))
            for out, columns in outputs
        ]

    def decide(self, given: Given, scores: bool = False, guess: bool = False) -> Row:
        try:
            desk = self._idle.pop()
        except IndexError:
            desk = _Desk(self._decider)
        try:
            desk.row[:] = desk.zeros
            if (certain := self._read_plainly(given, desk.row)) is None:
                evidence, blank, _ = self._decider.cases.read(given)
                if blank:
                    return self._decide_with_blanks(evidence, scores, guess)
                desk.scorer.source[:], certain = evidence.receptors[0], bool(evidence.firm[0])
            desk.score()
            desk.judge()
            result = self._row(desk.findings.tolist(), certain)
            if scores:
                self._add_scores(result, desk.scorer.result)
            return result
        finally:
            self._idle.append(desk)

    def _decide_with_blanks(self, evidence: Evidence, scores: bool, guess: bool) -> Row:
        verdicts = self._decider.decide(evidence, guess)
        result = self._row(verdicts.findings[0].tolist(), certain=True)
        for index, (name, score, status, *_) in enumerate(self._outputs):
            result[status] = STATUS_NAMES[verdicts.statuses[index][0]]
            if result[status] == _INCOMPLETE:
                result[name] = result[score] = None
        if self._payoff is not None and np.isnan(verdicts.payoffs()[0]):
            result["payoff"] = None
        if scores:
            self._add_scores(result, verdicts.scores[0])
        return result

    def _add_scores(self, result: Row, scores: Any) -> None:
        result.update(zip(self._decider.schema.decisions, scores.tolist(), strict=False))

    def _row(self, findings: Sequence[Any], certain: bool) -> Row:
        result: Row = {}
        for name, score, status, choice_at, score_at, words, outcomes in self._outputs:
            cell, statuses = outcomes[choice := findings[choice_at]]
            result[name] = outcomes.tied(findings[words]) if statuses[0] is _CONFLICT else cell
            result[score] = findings[score_at] if choice else None
            result[status] = statuses[certain]
        if (payoff := self._payoff) is not None:
            result["payoff"] = findings[payoff] if findings[payoff + 1] > 0 else None
        return result


class _Outcomes(dict[float, tuple[str | bool | None, list[str]]]):
    """For each choice of the judge: the cell, and the status of an uncertain and a certain row."""

    def __init__(self, output: Output) -> None:
        self._output = output

    def __missing__(self, choice: float) -> tuple[str | bool | None, list[str]]:
        values = self._output.values
        statuses = [STATUS_NAMES[status_of(choice, len(values), c)] for c in (False, True)]
        position = int(choice) - len(values) - 1
        alone = values[position] if 0 <= position < len(values) else None
        self[choice] = bool(choice) if self._output.yes_no else alone, statuses
        return self[choice]

    def tied(self, words: Sequence[float]) -> str:
        values, tied = self._output.values, []
        for index, word in enumerate(words):
            bits, before = int(word), index * VALUES_PER_WORD - 1
            while bits:
                tied.append(values[before + (bits & -bits).bit_length()])
                bits &= bits - 1
        return "|".join(tied)


class _Desk:
    """The memory for one case: receptors, then scores, then the judge's findings."""

    def __init__(self, decider: Decider) -> None:
        # The cell after the last receptor takes the 1 of a "no", which sets no receptor.
        cells = np.zeros(len(decider.schema.receptors) + 1, decider.dtype)
        self.row: Any = cells.data
        self.zeros = cells.copy().data
        self.scorer = Stepper(decider.engine, cells[:-1], np.float32)
        judge = Stepper(decider.referee.engine, self.scorer.result)
        self.score, self.judge, self.findings = self.scorer.step, judge.step, judge.result.data
