"""Decides one case at a time, with as little Python as possible between the case and the kernel."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

import numpy as np

from rulenet.engine import Stepper
from rulenet.engine.winners import VALUES_PER_WORD
from rulenet.evidence.batch import Evidence
from rulenet.evidence.case import Given
from rulenet.evidence.cells import InputReader
from rulenet.runtime.decider import Decider
from rulenet.runtime.verdicts import STATUS_NAMES, Status, status_of
from rulenet.schema import NO, YES, Kind

Row = dict[str, Any]

_CONFLICT, _INCOMPLETE = STATUS_NAMES[Status.CONFLICT], STATUS_NAMES[Status.INCOMPLETE]


class Clerk:
    def __init__(self, decider: Decider) -> None:
        self._decider, schema = decider, decider.schema
        self._idle: list[_Desk] = []  # one is made for each thread that decides at the same time
        self._receptors = {
            reader.input.name: _receptors_by_value(reader, events.start)
            for reader, events in zip(decider.cases.readers, schema.input_slices, strict=True)
        }
        optional = set(decider.cases.optional)
        self._required = {
            x.name for i, x in enumerate(schema.inputs) if x.read and i not in optional
        }
        self._payoff = decider.referee.payoff
        self._outputs: list[tuple[Any, ...]] = [
            (output.name, f"{output.name}.score", f"{output.name}.status", *columns, {}, output)
            for output, columns in zip(schema.outputs, decider.referee.columns, strict=True)
        ]

    def decide(self, given: Given, scores: bool = False, guess: bool = False) -> Row:
        try:
            desk = self._idle.pop()
        except IndexError:
            desk = _Desk(self._decider)
        try:
            row, receptors, certain = desk.row, self._receptors, True
            row[:] = desk.zeros
            try:
                # The commonest case is known values for all inputs. Any other is read in full.
                for name, value in given.items():
                    row[receptors[name][value]] = 1.0
                if len(given) < len(receptors) and not given.keys() >= self._required:
                    raise KeyError
            except (KeyError, TypeError, AttributeError):
                evidence, blank, _ = self._decider.cases.read(given)
                if blank:
                    return self.decide_evidence(evidence, scores, guess)
                desk.scorer.source[:], certain = evidence.receptors[0], bool(evidence.firm[0])
            desk.score()
            desk.judge()
            result = self._row(desk.findings.tolist(), certain)
            if scores:
                self._add_scores(result, desk.scorer.result)
            return result
        finally:
            self._idle.append(desk)

    def decide_evidence(self, evidence: Evidence, scores: bool, guess: bool) -> Row:
        verdicts = self._decider.decide(evidence, guess)
        result = self._row(verdicts.findings[0].tolist(), certain=True)
        for (name, score, status, *_), statuses in zip(
            self._outputs, verdicts.statuses, strict=True
        ):
            result[status] = STATUS_NAMES[statuses[0]]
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
        for name, score_name, status_name, at, score_at, words, known, output in self._outputs:
            choice, values = findings[at], output.values
            if (outcome := known.get(choice)) is None:
                statuses = [STATUS_NAMES[status_of(choice, len(values), c)] for c in (False, True)]
                single = (
                    None if not choice or _CONFLICT in statuses else int(choice) - len(values) - 1
                )
                cell = bool(choice) if output.yes_no else None if single is None else values[single]
                outcome = known[choice] = cell, statuses
            cell, status = outcome[0], outcome[1][certain]
            result[name] = _tied(values, findings[words]) if status is _CONFLICT else cell
            result[score_name] = findings[score_at] if choice else None
            result[status_name] = status
        if (payoff := self._payoff) is not None:
            result["payoff"] = findings[payoff] if findings[payoff + 1] > 0 else None
        return result


def _tied(values: Sequence[str], words: Sequence[float]) -> str:
    tied = []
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


def _receptors_by_value(reader: InputReader, start: int) -> Any:
    """Maps the plainest spellings of an input's values to their receptors, or raises KeyError."""
    input = reader.input
    if input.kind is Kind.GROUP:
        return {value: start + position for position, value in enumerate(input.values)}
    if input.kind is Kind.FLAG:
        no = start + 1 if input.exclusive else -1
        return {True: start, YES: start, False: no, NO: no}
    return {} if input.smooth else _ReceptorsByNumber(reader, start)


class _ReceptorsByNumber:
    def __init__(self, reader: InputReader, start: int) -> None:
        self._firsts, self._lasts = reader.ends
        self._receptors = [start + position for position in reader.input.ascending]

    def __getitem__(self, number: float) -> int:
        if type(number) is float or (type(number) is int and abs(number) < 2**53):
            rank = bisect_right(self._firsts, number) - 1
            if rank >= 0 and number <= self._lasts[rank]:
                return self._receptors[rank]
        raise KeyError(number)
