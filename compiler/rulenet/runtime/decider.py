"""From evidence to verdicts."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from rulenet import limits
from rulenet.engine import Engine, OutOfRange
from rulenet.evidence.batch import Evidence, Readings, receptor_bits, rows_per_batch
from rulenet.evidence.case import CaseReader
from rulenet.evidence.cells import BLANK_STATE, BadCell, check_confidences
from rulenet.lowering.fuzzy import counting_steps
from rulenet.network import Array
from rulenet.runtime.blanks import BlankTest
from rulenet.runtime.compiled import Compiled
from rulenet.runtime.verdicts import Referee, Status, Verdicts, status_of

_ROWS_WORTH_BITS = 2**15  # fewer do not repay building the rules' logic for one bit a row


class Decider:
    """Builds each engine when it is first needed. Safe to share between threads."""

    def __init__(self, compiled: Compiled) -> None:
        self.compiled, self.schema = compiled, compiled.schema
        self.dtype = np.float64 if compiled.network.precise else np.float32

    @cached_property
    def engine(self) -> Engine:
        """Scores the decisions, then each output's "no decision"."""
        return Engine(self.compiled.network, self.compiled.network.scored)

    @cached_property
    def referee(self) -> Referee:
        return Referee(self.schema, self.compiled.target.undecided_pays)

    @cached_property
    def cases(self) -> CaseReader:
        return CaseReader(self.schema, self.dtype)

    @cached_property
    def _decisions_engine(self) -> Engine:
        return Engine(self.compiled.network)

    @cached_property
    def _suits_bits(self) -> bool:
        compiled = self.compiled
        if compiled.trained or not compiled.target.crisp:
            return False
        affordable = min(4 * len(compiled.network.sources), limits.COUNTING_STEPS)
        return counting_steps(compiled.rulebase) <= affordable

    @cached_property
    def _bit_engine(self) -> Engine:
        return Engine(self.compiled.logic, self.compiled.logic.scored, np.uint64)

    @cached_property
    def _blank_test(self) -> BlankTest:
        return BlankTest(self.compiled, self.engine, self.referee)

    def scores(self, x: ArrayLike, threads: int | None = None) -> Array:
        """The decisions' scores for (rows, receptors) confidences. A NaN is a blank."""
        try:
            return self._decisions_engine.run(x, threads, np.float32, confidences=True)
        except OutOfRange:
            given = np.array(x, np.float64, order="F").T
        for receptor, levels in zip(self.schema.receptors, given, strict=True):
            try:
                check_confidences(levels)
            except BadCell as bad:
                raise bad.at(f"row {bad.row + 1}, receptor `{receptor}`") from None
        # Only an input with a NaN is spread. A group of zeros is taken as given.
        starts = [events.start for events in self.schema.input_slices]
        unknown = np.logical_or.reduceat(np.isnan(given), starts)[list(self.schema.receptor_inputs)]
        spread = Evidence.weigh(self.schema, given.copy()).receptors
        return self._decisions_engine.run(np.where(unknown.T, spread, given.T), threads, np.float32)

    def evidence(self, readings: Readings, rows: int) -> Evidence:
        return Evidence.of(self.schema, readings, rows, self.dtype)

    def decide(self, evidence: Evidence, guess: bool = False) -> Verdicts:
        scores = self.engine.run(evidence.receptors, threads=1, dtype=np.float32)
        return self._verdicts(scores, slice(None), evidence, guess)

    def decide_readings(self, readings: Readings, rows: int, guess: bool = False) -> Verdicts:
        """As `decide`, but certain rows go one bit each where that pays."""
        states_only = all(reading.ndim == 1 for reading in readings.values())
        enough = rows >= min(_ROWS_WORTH_BITS, rows_per_batch(self.schema))
        if not (enough and states_only and self._suits_bits):
            return self.decide(self.evidence(readings, rows), guess)
        scores = self._bit_scores(readings, rows)
        blanks = [states == BLANK_STATE for states in readings.values() if states.min() < 0]
        doubtful = np.flatnonzero(np.logical_or.reduce(blanks))
        evidence = self.evidence({i: r[doubtful] for i, r in readings.items()}, len(doubtful))
        if len(doubtful):
            scores = scores.astype(np.float32)
            scores[doubtful] = self.engine.run(evidence.receptors, threads=1)
        return self._verdicts(scores, doubtful, evidence, guess)

    def _bit_scores(self, readings: Readings, rows: int) -> Array:
        words = self._bit_engine.run(receptor_bits(self.schema, readings.items(), rows), threads=1)
        packed = np.ascontiguousarray(words.T).view(np.uint8)
        return np.unpackbits(packed, axis=1, count=rows, bitorder="little").T

    def _verdicts(
        self, scores: Array, doubtful: Array | slice, evidence: Evidence, guess: bool
    ) -> Verdicts:
        """`evidence` is that of the rows `doubtful`. The other rows are certain."""
        referee, trained = self.referee, bool(self.compiled.trained)
        findings = referee.findings(scores)
        certain = np.ones(len(scores), bool)
        certain[doubtful] = evidence.firm

        with_blanks = np.flatnonzero(evidence.blank.any(axis=1))
        rows = with_blanks if isinstance(doubtful, slice) else doubtful[with_blanks]
        settled = np.zeros((len(rows), len(self.schema.outputs)), bool)
        if len(rows) and not trained:
            settled, findings[rows] = self._blank_test.settle(
                evidence.take(with_blanks), findings[rows]
            )

        statuses = []
        for index, output in enumerate(self.schema.outputs):
            choice, count = findings[:, referee.columns[index].choice], len(output.values)
            status, open_rows = status_of(choice, count, certain), rows[~settled[:, index]]
            guessed = status_of(choice[open_rows], count, certain=False)
            status[open_rows] = guessed if guess or trained else Status.INCOMPLETE
            statuses.append(status)
        return Verdicts(referee, scores, findings, statuses)
