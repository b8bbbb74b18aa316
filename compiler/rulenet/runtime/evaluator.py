"""From evidence to answers, for a case and a table alike."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from rulenet.compiled import Compiled
from rulenet.engine import OutOfRange
from rulenet.evidence.batch import Evidence, Rows, Values, receptor_bits, rows_per_batch
from rulenet.evidence.case import Case, CaseReader, Given
from rulenet.evidence.cells import no_confidence
from rulenet.evidence.states import BLANK_STATE
from rulenet.network import Array
from rulenet.runtime.amounts import Amounts
from rulenet.runtime.blanks import Blanks
from rulenet.runtime.engines import Engines
from rulenet.runtime.results import Answer, Answers, Options, Status
from rulenet.runtime.why import Why
from rulenet.schema import Policy

_ROWS_WORTH_BITS = 2**15  # fewer do not repay building the rules' logic for one bit a row
_ROWS_GLANCED = 16
_MOST_KEPT = 16
_PLAIN, _NO_ROWS = Options(), np.zeros(0, np.intp)

T = TypeVar("T")


class _Judged(NamedTuple):
    scores: Array
    findings: Array
    certain: Array  # a mask of the rows that are, but for any blanks
    values: Values


class Evaluator:
    """Safe to share between threads."""

    def __init__(self, compiled: Compiled) -> None:
        self.compiled, self.schema, self.target = compiled, compiled.schema, compiled.target
        self.engines = Engines(compiled)
        # A chance of 1 − 1e-9 needs float64.
        self.dtype = np.float64 if compiled.network.precise or self.target.chances else np.float32
        self.negated = lru_cache(maxsize=None)(self._negated)
        self._has_scored_chances = self.target.chances == "exact"
        self._kept: dict[Hashable, Any] = {}

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """What serves one kind of table from call to call. Only a few are kept."""
        if (found := self._kept.get(key)) is None:
            if len(self._kept) >= _MOST_KEPT:
                self._kept.clear()
            found = self._kept[key] = make()
        return cast(T, found)

    @cached_property
    def cases(self) -> CaseReader:
        return CaseReader(self.schema, self.dtype)

    @cached_property
    def blanks(self) -> Blanks:
        return Blanks(self.engines, lambda evidence: self._judged(evidence)[1])

    @cached_property
    def why(self) -> Why:
        return Why(self.engines, self.blanks)

    @cached_property
    def amounts(self) -> dict[int, Amounts]:
        return {
            i: Amounts(self.schema, out) for i, out in enumerate(self.schema.outputs) if out.amounts
        }

    @cached_property
    def _nothing(self) -> Evidence:
        return self.evidence(Rows({}, 0))

    def scores(self, x: ArrayLike, threads: int | None = None) -> Array:
        """The decisions' scores for (rows, receptors) confidences. A NaN is a blank."""
        engine = self.engines.decisions
        if self.target.chances and (self._has_scored_chances or not self._certain(x)):
            engine, self._has_scored_chances = self.engines.decision_chances, True  # type: ignore[assignment]
        try:
            return engine.run(x, threads, np.float32, confidences=True)
        except OutOfRange:
            given = np.array(x, np.float64, order="F").T
        if (wrong := (given < 0) | (given > 1)).any():
            row = int(wrong.any(axis=0).argmax())
            receptor = int(wrong[:, row].argmax())
            place = f"row {row + 1}, receptor `{self.schema.receptors[receptor]}`"
            raise no_confidence(given[receptor, row]).at(place)
        # Only an input with a NaN is spread. A group of zeros is taken as given.
        starts = [events.start for events in self.schema.input_slices]
        unknown = np.logical_or.reduceat(np.isnan(given), starts)[list(self.schema.receptor_inputs)]
        spread = Evidence.weigh(self.schema, given.copy()).receptors
        return engine.run(np.where(unknown.T, spread, given.T), threads, np.float32)

    def _certain(self, x: ArrayLike) -> bool:
        """Such rows need not wait for the chances to be worked out."""
        given = self.engines.decisions.readable(x)
        for rows in (given[:_ROWS_GLANCED], given):
            evidence = Evidence.weigh(self.schema, np.array(rows.T, self.dtype, order="C"))
            if self.engines.by_chance(evidence).any() or (evidence.receptors != rows).any():
                return False
        return True

    def read(self, given: Given, rest_absent: bool = False) -> Case:
        """An undeclared event that is left out is a blank if a winner would rest on its absence."""
        case = self.cases.read(given)
        if rest_absent or not case.absent or self.target.training:
            return case
        won = np.flatnonzero(self.answers(case.evidence, Options(guess=True)).all_winners()[0])
        blank: set[int] = set()
        for decision in won.tolist():
            if suspects := self.negated(decision).intersection(case.absent):
                doubted = self.cases.read(given, suspects).evidence
                if not doubted.definite[0] or self.blanks.outcomes(doubted, True)[1][0, decision]:
                    blank |= suspects
        return self.cases.read(given, blank) if blank else case

    def _negated(self, decision: int) -> frozenset[int]:
        """The inputs that a case may leave out, and whose absence can help a decision to win."""
        if not self.cases.optional or self.target.training:
            return frozenset()
        rulebase, schema = self.compiled.rulebase, self.schema
        outputs = zip(schema.outputs, schema.output_slices, strict=True)
        output, values = next(pair for pair in outputs if decision < pair[1].stop)
        # A level is reached with the help of the higher values.
        first = values.start if decision - values.start < len(output.levels) else decision
        inputs = map(rulebase.negated_inputs, rulebase.decisions[first : decision + 1])
        return frozenset(self.cases.optional).intersection(set().union(*inputs))

    def evidence(self, rows: Rows) -> Evidence:
        return Evidence.of(self.schema, rows.readings, rows.height, self.dtype, rows.values)

    def answers(self, evidence: Evidence, options: Options = _PLAIN) -> Answers:
        has_blank, certain, scored = evidence.blank.any(axis=1), evidence.definite, evidence
        if self.target.training:  # it always guesses
            has_blank, certain = np.zeros_like(has_blank), certain & ~has_blank
        if (has_blank & certain).any():  # such a row has the scores of a filling, not of the spread
            scored = evidence.filled(self.schema, np.where(certain[:, None], 0, -1))
        blank = np.flatnonzero(has_blank)
        judged = _Judged(*self._judged(scored), certain, evidence.values)
        answers = self._settled(judged, blank, evidence.take(blank), options)
        return self._with_why(answers, evidence) if options.why else answers

    def answers_to(self, rows: Rows, options: Options = _PLAIN) -> Answers:
        """The same, but certain rows go one bit each where that pays."""
        enough = rows.height >= min(_ROWS_WORTH_BITS, rows_per_batch(self.schema))
        if enough and self.target.crisp and rows.states(self.schema) is not None:
            answers = self._answers_on_bits(rows, options)
        else:
            answers = self.answers(self.evidence(rows), options)
        return _marked(answers, rows.errors) if options.mark else answers

    def _answers_on_bits(self, rows: Rows, options: Options) -> Answers:
        readings, height = {i: r for i, r in rows.readings.items() if r.ndim == 1}, rows.height
        gapped = {index: states for index, states in readings.items() if states.min() < 0}
        words = self.engines.bits.run(
            receptor_bits(self.schema, readings.items(), height), threads=1
        )
        packed = np.ascontiguousarray(words.T).view(np.uint8)
        scores = np.unpackbits(packed, axis=1, count=height, bitorder="little").T
        findings, certain = self.engines.judge.findings(scores), np.ones(height, bool)

        blank, waiting = _NO_ROWS, self._nothing
        if gapped:
            doubtful = np.flatnonzero(
                np.logical_or.reduce([s == BLANK_STATE for s in gapped.values()])
            )
            evidence = self.evidence(
                Rows({i: r[doubtful] for i, r in readings.items()}, len(doubtful))
            )
            if len(hedged := np.flatnonzero(~evidence.definite)):  # by declared chances
                scores, at = scores.astype(np.float32), doubtful[hedged]
                (scores[at], findings[at]), certain[at] = self._judged(evidence.take(hedged)), False
            left = np.flatnonzero(evidence.blank.any(axis=1))
            blank, waiting = doubtful[left], evidence.take(left)
        answers = self._settled(
            _Judged(scores, findings, certain, rows.values), blank, waiting, options
        )
        return self._with_why(answers, self.evidence(rows)) if options.why else answers

    def _judged(self, evidence: Evidence) -> tuple[Array, Array]:
        """The scores and the findings, with any blank spread evenly."""
        engines, x = self.engines, evidence.receptors
        rows = np.flatnonzero(engines.by_chance(evidence))
        if 0 < len(rows) == len(x):
            scores = engines.chances.run(x, threads=1)
        else:
            scores = engines.network.run(x, threads=1, dtype=np.float32)
            if len(rows):
                scores[rows] = engines.chances.run(x[rows], threads=1)
        findings = engines.judge.findings(scores)
        if len(rows):
            self._break_ties(findings, rows, x)
        return scores, findings

    def _break_ties(self, findings: Array, rows: Array, x: Array) -> None:
        """A tie in chance goes to the higher value, and one between estimates to the first."""
        judge, chances = self.engines.judge, self.engines.chances
        for index, values in enumerate(self.schema.output_slices):
            output = self.schema.outputs[index]
            if output.gathers or not (output.ranked or chances.estimated[values.start]):
                continue
            tied = rows[judge.lone_winners(findings, index)[rows] > len(output.values)]
            winners = judge.winners(findings[tied], index)
            if len(tied) and not output.ranked:
                columns = np.zeros((len(tied), len(chances.estimated)), bool)
                columns[:, values] = winners
                apart = ~chances.hold_together(x[tied], columns)
                tied, winners = tied[apart], winners[apart]
            judge.award(findings, tied, index, winners.argmax(axis=1))

    def _settled(
        self, judged: _Judged, blank: Array, waiting: Evidence, options: Options
    ) -> Answers:
        """`waiting` is the evidence of the rows `blank`."""
        scores, findings, certain, amounts = judged
        judge, schema = self.engines.judge, self.schema
        settled = np.ones((len(blank), len(schema.outputs)), bool)
        possible = judge.all_winners(findings) if options.possible else None
        definite, hedged = np.flatnonzero(waiting.definite), np.flatnonzero(~waiting.definite)
        if len(hedged):
            rows, found = blank[hedged], findings[blank[hedged]]
            settled[hedged], seen = self.blanks.settle_hedged(
                waiting.take(hedged), found, options.possible
            )
            findings[rows] = found
            if possible is not None:
                possible[rows] = seen
        if len(definite):
            rows, evidence = blank[definite], waiting.take(definite)
            settled[definite], seen = self.blanks.settle_definite(evidence, options.possible)
            if possible is not None:
                possible[rows] = seen
            if options.scores or options.guess:
                scores = scores.astype(np.float32, copy=False)
                scores[rows], spread = self._judged(evidence)
                findings[rows] = judge.merged(findings[rows], spread, settled[definite])

        spread_shown = len(blank) and (options.scores or options.guess)
        estimated = self.compiled.estimated if spread_shown or not certain.all() else ()
        outputs = []
        for index, values in enumerate(schema.output_slices):
            outputs.append(
                self.answer(findings, index, certain, blank[~settled[:, index]], options.guess)
            )
            outputs[-1].estimated = schema.outputs[index].name in estimated
            outputs[-1].possible = None if possible is None else possible[:, values]
            if index in self.amounts:
                winners = judge.winners(findings, index)
                sure = outputs[-1].status != Status.UNCERTAIN.value
                shares = (
                    winners if sure.all() else np.where(sure[:, None], winners, scores[:, values])
                )
                self.amounts[index].fill_in(outputs[-1], winners, shares, amounts)
        return Answers(schema, judge, scores, findings, outputs)

    def answer(
        self,
        findings: Array,
        index: int,
        certain: Array,
        open_rows: Array = _NO_ROWS,
        guess: bool = False,
    ) -> Answer:
        """One output's. On the `open_rows` it depends on a blank."""
        judge, output = self.engines.judge, self.schema.outputs[index]
        value = judge.lone_winners(findings, index)
        if len(open_rows):
            certain = certain.copy()
            certain[open_rows] = False
        if output.policy is Policy.REPORT:  # no confidence reaches it
            certain = np.ones_like(certain)
        none, tie = value == 0, value > len(output.values)
        if output.amounts:  # whether they conflict is for the amounts to say
            tie.fill(False)
        if output.adds or output.policy is Policy.LIST:
            none.fill(False)
        status = (
            ~(none | tie | certain) + tie * np.uint8(Status.CONFLICT) + none * np.uint8(Status.NONE)
        )
        # The chance of "no decision" tells a near miss from a plain one.
        scored = ~(none & certain) if self.target.chances else ~none
        if self.target.chances and output.yes_no:
            scored.fill(True)
        if not guess:
            value[open_rows], status[open_rows], scored[open_rows] = 0, Status.INCOMPLETE, False
        return Answer(
            output,
            value,
            findings[:, judge.places[index].score],
            status,
            scored,
            _NO_ROWS if guess else open_rows,
        )

    def _with_why(self, answers: Answers, evidence: Evidence) -> Answers:
        for answer, reasons in zip(
            answers.outputs, self.why.reasons(evidence, answers), strict=True
        ):
            answer.why = reasons
        return answers


def _marked(answers: Answers, errors: Array | None) -> Answers:
    if errors is None:
        return replace(answers, errors=np.full(len(answers), None, object))
    bad = np.flatnonzero(errors)
    for answer in answers.outputs:
        answer.value[bad], answer.status[bad], answer.scored[bad] = 0, Status.INVALID, False
        if answer.why is not None:
            answer.why[bad] = None
    return replace(answers, errors=errors)
