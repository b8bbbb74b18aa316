"""The one place that chooses how a case is decided.

A case with the same facts as an earlier one gets its row. Others take the shortcut if they can, and
else go to the evaluator.
"""

from collections.abc import Hashable
from copy import copy

from rulenet.evidence.case import Given
from rulenet.evidence.plain import PlainReader
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import Options, Row, result_row
from rulenet.runtime.shortcut import Choices, Shortcut
from rulenet.schema import Policy

_MOST_CELLS = 2**18  # in the rows that are kept, and their keys
_BYTES_PER_CELL = 16


class Precedents:
    """Safe to share between threads."""

    def __init__(self, evaluator: Evaluator) -> None:
        reader, schema = PlainReader(evaluator.cases), evaluator.schema
        self._evaluator, self._read = evaluator, reader.read
        self._shortcut = Shortcut(evaluator, reader).decide
        self._lists = [output.name for output in schema.outputs if output.policy is Policy.LIST]
        self._reported = schema.reported
        self._known: dict[Hashable, Row] = {}
        self._room = _MOST_CELLS

    def decide(self, given: Given, choices: Choices) -> Row:
        if (case := self._read(given)) is None:
            return self._worked_out(given, choices)
        facts, levels, values = case
        is_unique = levels or self._reported  # such a case seldom comes again
        if is_unique and (row := self._shortcut(given, facts, levels, values, choices)):
            return row
        if levels:
            return self._worked_out(given, choices)
        amounts = repr([values[field] for field in self._reported]) if is_unique else ""
        if (row := self._known.get(key := (choices, amounts, *facts))) is None:
            row = None if is_unique else self._shortcut(given, facts, levels, values, choices)
            row = row or self._worked_out(given, choices)
            self._room -= len(key) + len(row) + len(amounts) // _BYTES_PER_CELL
            if self._room < 0:
                self._known, self._room = {}, _MOST_CELLS
            self._known[key] = row
        row = row.copy()
        for name in self._lists:
            row[name] = copy(row[name])
        return row

    def _worked_out(self, given: Given, choices: Choices) -> Row:
        evaluator, (scores, why, guess, possible, rest_absent) = self._evaluator, choices
        evidence = evaluator.read(given, rest_absent).evidence
        return result_row(
            evaluator.answers(evidence, Options(scores, why, guess, possible)), scores
        )
