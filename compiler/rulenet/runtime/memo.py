"""Works out each distinct situation of a table once, and looks up the rows that repeat it.

What it holds comes from the evaluator, which alone says what a situation's results are.
"""

from collections.abc import Callable
from itertools import accumulate
from operator import mul
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl

from rulenet.engine import Engine, columns
from rulenet.engine.index import Index
from rulenet.evidence.batch import Rows, receptor_bits
from rulenet.evidence.states import BLANK_STATE
from rulenet.network import Array
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import Answers, Options
from rulenet.runtime.series import result_frame

MOST_CELLS = 2**22  # of results that one memo keeps
MOST_SITUATIONS = 2**16
ROWS_WORTH_BITS = 2**12
_COPIED_PER_ROW = 64  # learning copies the memo, which a few rows do not repay
_NO_ROWS = np.zeros(0, np.intp)


class Results(NamedTuple):
    frame: pl.DataFrame
    statuses: Array  # (outputs, situations)
    estimated: Array  # a mask of the outputs with a new score that is an estimate
    situations: Array | None = None  # that of each row, unless each is its own

    @classmethod
    def of(cls, answers: Answers, options: Options) -> "Results":
        statuses = np.array([answer.status for answer in answers.outputs])
        estimated = np.array([answer.estimated for answer in answers.outputs])
        return cls(result_frame(answers, options), statuses, estimated)


class _Known:
    """The results of some situations, by their keys. It never changes, so threads can share it."""

    def __init__(self, keys: Array, results: Results | None = None) -> None:
        self.index, self.results = Index(keys), results
        self._columns = [] if results is None else results.frame.get_columns()
        self._alike = [not x.dtype.is_nested() and x.n_unique() == 1 for x in self._columns]
        self._repeated: dict[int, pl.Series] = {}

    def frame(self, situations: Array) -> pl.DataFrame:
        """Slices share a column that never varies, which spares writing to fresh memory."""
        picks, found = pl.Series(situations), []
        for place, column in enumerate(self._columns):
            repeated = self._repeated.get(place)
            if repeated is not None and len(repeated) >= len(picks):
                found.append(repeated if len(repeated) == len(picks) else repeated[: len(picks)])
                continue
            found.append(column.gather(picks))
            if self._alike[place]:
                self._repeated[place] = found[-1]
        return pl.DataFrame(found)


def _joined(first: Results | None, then: Results) -> Results:
    if first is None:
        return then._replace(frame=then.frame.rechunk())
    frame = pl.concat([first.frame, then.frame], rechunk=True)
    return Results(frame, np.hstack([first.statuses, then.statuses]), then.estimated)


class _Table:
    """Situations that are told apart in one way. `keys` also gives the rows that have none."""

    def __init__(
        self, keys: Callable[[Rows], tuple[Array, Array]], work_out: Callable[[Rows], Results]
    ) -> None:
        self._keys, self._work_out, self._learning = keys, work_out, Lock()
        self._known, self.is_full = _Known(np.zeros(0, np.uint64)), False

    def results(self, rows: Rows) -> Results | None:
        (keys, keyless), known = self._keys(rows), self._known
        if 2 * len(keyless) > rows.height:
            return None
        if len(keyless):
            keyed = np.ones(rows.height, bool)
            keyed[keyless] = False
            keys[keyless] = keys[keyed.argmax()]
        situations, estimated = known.index.positions(keys), None
        if situations.max() == len(known.index):
            with self._learning:
                before = self._known
                if not self._learn(rows, keys, keyless):
                    return None
                known = self._known
            assert known.results is not None
            situations = known.index.positions(keys)
            estimated = None if known is before else known.results.estimated
        results = known.results
        assert results is not None
        if estimated is None:
            estimated = np.zeros_like(results.estimated)
        if not len(keyless):
            return Results(known.frame(situations), results.statuses, estimated, situations)
        results = _joined(results, self._work_out(rows.take(keyless)))
        situations[keyless] = np.arange(len(keyless)) + len(known.index)
        frame = results.frame[situations]
        return Results(frame, results.statuses, results.estimated | estimated, situations)

    def _learn(self, rows: Rows, keys: Array, keyless: Array) -> bool:
        known = self._known
        is_new = known.index.positions(keys) == len(known.index)
        is_new[keyless] = False
        if not len(new := np.flatnonzero(is_new)):
            return True
        if self.is_full or len(known.index) > _COPIED_PER_ROW * rows.height:
            return False
        fresh, firsts = np.unique(keys[new], return_index=True)
        if (count := len(known.index) + len(fresh)) > MOST_SITUATIONS:
            self.is_full = True
            return False
        results = _joined(known.results, self._work_out(rows.take(new[firsts])))
        self._known = _Known(np.append(known.index.keys, fresh), results)
        self.is_full = count * results.frame.width > MOST_CELLS
        return True


class Memo:
    """The one place that chooses how rows are evaluated. Safe to share between threads.

    A situation is the states of all inputs. Where those are too many, it is the decisions that
    hold, which the logic finds on one bit a row. Where those are too, each row is worked out.
    """

    def __init__(self, evaluator: Evaluator, options: Options) -> None:
        self._evaluator, self._options, schema = evaluator, options, evaluator.schema
        self._read = [index for index, input in enumerate(schema.inputs) if input.read]
        # Which of them are blank says what a row that waits for a computed field needs.
        self._operands = sorted(schema.computed_with) if options.why else []
        radices = [schema.inputs[i].states + 1 for i in self._read] + [3] * len(self._operands)
        self._weights = _weights(radices).view(np.int64).tolist()
        self._by_states = _Table(self._state_keys, self._worked_out)
        self._by_decisions = _Table(self._decision_keys, self._worked_out)
        self._logic: tuple[Engine, Array] | None = None

    def results(self, rows: Rows) -> Results:
        readings = map(rows.readings.get, self._read)
        states_only = all(reading is not None and reading.ndim == 1 for reading in readings)
        results, plain = None, rows.errors is None and not self._evaluator.schema.reported
        if states_only and plain and rows.height:
            if not self._by_states.is_full:
                results = self._by_states.results(rows)
            on_bits = self._evaluator.target.crisp and rows.height >= ROWS_WORTH_BITS
            if results is None and on_bits and not self._by_decisions.is_full:
                results = self._by_decisions.results(rows)
        return results or self._worked_out(rows)

    def _worked_out(self, rows: Rows) -> Results:
        return Results.of(self._evaluator.answers_to(rows, self._options), self._options)

    def _state_keys(self, rows: Rows) -> tuple[Array, Array]:
        keys, values = np.zeros(rows.height, np.uint64), rows.values
        address, digits = keys.ctypes.data, [rows.readings[index] for index in self._read]
        for field in self._operands:
            known = field in values.columns
            marks = values.is_blank(field) + 0 if known else np.full(rows.height, -1)
            digits.append(marks.astype(np.int8))
        for states, weight in zip(digits, self._weights, strict=True):
            states = np.ascontiguousarray(states)
            columns.add_states(states.dtype)(states.ctypes.data, rows.height, address, weight)
        return keys, _NO_ROWS

    def _decision_keys(self, rows: Rows) -> tuple[Array, Array]:
        """A row with a blank has none."""
        evaluator, readings = self._evaluator, {i: rows.readings[i] for i in self._read}
        if self._logic is None:
            (network, neurons), engine = evaluator.compiled.logic, evaluator.engines.bits
            if self._options.why:
                rules = neurons[[rule.node for rule in evaluator.compiled.rulebase.rules]]
                engine = Engine(network, [*network.scored, *rules], np.uint64)
            self._logic = engine, _weights([2] * len(engine.keep))
        engine, weights = self._logic
        words = engine.run(receptor_bits(evaluator.schema, readings.items(), rows.height), 1)
        gaps = [states == BLANK_STATE for states in readings.values() if states.min() < 0]
        keyless = np.flatnonzero(np.logical_or.reduce(gaps)) if gaps else _NO_ROWS
        return columns.weighted(words, weights)[: rows.height], keyless


def _weights(radices: list[int]) -> Array:
    """Those of the digits of a key. If 64 bits cannot hold it, they are random and it is a hash."""
    if len(radices) <= 64 and (places := [1, *accumulate(radices, mul)]).pop() <= 2**64:
        return np.array(places, np.uint64)
    weights: Array = np.random.PCG64(0).random_raw(len(radices))
    return weights
