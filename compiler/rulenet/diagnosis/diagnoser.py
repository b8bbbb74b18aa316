"""Reads the cases for a model's diagnoses, and keeps the networks of its latest effects."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from rulenet.diagnosis.causes import Causes
from rulenet.diagnosis.effect import ConclusionNames, Conclusions, Effect, Importances
from rulenet.diagnosis.questions import Interview, Question
from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence
from rulenet.evidence.case import CaseReader, Given
from rulenet.evidence.cells import no_confidence
from rulenet.runtime.evaluator import Evaluator

_EFFECTS_KEPT = 8


class Diagnoser:
    def __init__(self, evaluator: Evaluator) -> None:
        compiled = evaluator.compiled
        if compiled.target.training:
            raise RulenetError("a trained network has left its rules behind", "export it as rules")
        # A rare event's chance needs float64, whatever the model's own target computes in.
        self._evaluator, self._cases = evaluator, CaseReader(compiled.schema, np.float64)
        self._names = ConclusionNames(compiled.rulebase)
        self._effect = lru_cache(_EFFECTS_KEPT)(partial(Effect, compiled.rulebase))

    def causes(self, given: Conclusions, case: Any, cut_sets: int, rest_absent: bool) -> Causes:
        effect, cases = self._effect(self._names.claims(given)), self._cases
        if hasattr(case, "columns"):
            if len(evidence := self._table(case)) != 1:
                message = f"a case is a table of one row, not {len(evidence):,}"
                raise RulenetError(message, "`importances` takes a table of many")
        else:
            left_open = () if rest_absent else cases.optional
            evidence = cases.read({} if case is None else case, left_open).evidence
        return Causes.of(effect, evidence, cut_sets)

    def importances(self, given: Conclusions, cases: Any, threads: int | None) -> Importances:
        evidence = self._table(cases) if hasattr(cases, "columns") else self._array(cases)
        return self._effect(self._names.claims(given)).importances(evidence.receptors, threads)

    def next_question(self, case: Given | None) -> Question | None:
        return Interview(self._evaluator, {} if case is None else case).question()

    def _table(self, frame: Any) -> Evidence:
        from rulenet.evidence.frame import FrameReader
        from rulenet.evidence.names import layout_of
        from rulenet.tables.frames import headers_of, to_polars

        schema = self._evaluator.schema
        reader = FrameReader(schema, layout_of(schema, headers_of(frame)))
        rows = reader.read(to_polars(frame, reader.names))
        return Evidence.of(schema, rows.readings, rows.height, np.float64, rows.values)

    def _array(self, x: Any) -> Evidence:
        given = np.array(self._evaluator.engines.decisions.readable(x).T, np.float64, order="C")
        if len(wrong := given[(given < 0) | (given > 1)]):
            raise no_confidence(wrong[0]).at("the cases")
        return Evidence.weigh(self._evaluator.schema, given)
