"""The one place that chooses how the rows of a table are evaluated.

Rows are looked up by the states of their inputs. Where those vary too much, the logic runs on one
bit a row, and each output is looked up by the decisions that hold. What is left, and one row for
each new situation, goes to the evaluator, which alone says what the results are.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from operator import mul

import numpy as np
import polars as pl

from rulenet.engine import Engine
from rulenet.engine.columns import weighted_bits, weighted_states
from rulenet.evidence.batch import Rows, receptor_bits, rows_per_batch
from rulenet.evidence.states import BLANK_STATE
from rulenet.network import Array
from rulenet.runtime.amounts import Amounts
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.memo import Columns, Memo, joined
from rulenet.runtime.results import Options
from rulenet.runtime.series import column_owners, result_series, series_of
from rulenet.schema import Schema

ROWS_WORTH_BITS = 2**12
_BITS_PER_BATCH = 2**26  # rows × receptors
_SCALE_WEIGHT = np.uint64(0x9E3779B97F4A7C15)


class Routes:
    """Gives the columns of `result_series`. Safe to share between threads."""

    def __init__(self, evaluator: Evaluator, options: Options, tallied: bool) -> None:
        self._evaluator, self._options, self._tallied = evaluator, options, tallied
        self._schema = schema = evaluator.schema
        self._read = [index for index, input in enumerate(schema.inputs) if input.read]
        # Which of these are blank says what a row that waits for a computed field needs.
        self._operands = sorted(schema.computed_with) if options.why else []
        radices = [schema.inputs[i].states + 1 for i in self._read] + [3] * len(self._operands)
        self._weights, self._by_states = _weights(radices), Memo(self._by_bits)
        self._names: list[str] = []  # of the columns, once there have been any
        self._on_bits = evaluator.target.crisp and not any(
            output.gathers and not all(amount.is_constant for amount in output.amounts)
            for output in schema.outputs
        )

    def results(self, rows: Rows) -> Columns:
        readings = [rows.readings.get(index) for index in self._read]
        states = [reading for reading in readings if reading is not None and reading.ndim == 1]
        if len(states) < len(readings) or rows.errors is not None or not rows.height:
            return self._worked_out(rows)
        if self._by_states.is_full or self._schema.reported:
            return self._by_bits(rows)
        for field in self._operands:
            given = field in rows.values.columns
            marks = rows.values.is_blank(field) if given else np.full(rows.height, -1)
            states.append(marks.astype(np.int8))
        keys = weighted_states(states, self._weights, rows.height)
        return self._by_states.results(rows, keys) or self._by_bits(rows)

    def _by_bits(self, rows: Rows) -> Columns:
        if rows.height < ROWS_WORTH_BITS or not self._on_bits:
            return self._worked_out(rows)
        size = max(ROWS_WORTH_BITS, _BITS_PER_BATCH // (len(self._schema.receptors) + 1))
        parts = [self._by_decisions(part) or self._worked_out(part) for part in rows.batches(size)]
        return joined(parts, rechunk=False) if parts[1:] else parts[0]

    def _by_decisions(self, rows: Rows) -> Columns | None:
        engine, outputs = self._logic
        readings = {index: rows.readings[index] for index in self._read}
        odd = np.zeros(rows.height, bool)
        for states in readings.values():
            if states.min() < 0:
                odd |= states == BLANK_STATE
        if 2 * np.count_nonzero(odd) > rows.height or any(x.memo.is_full for x in outputs):
            return None
        words = engine.run(receptor_bits(self._schema, readings.items(), rows.height), threads=1)
        for output in outputs:
            output.mark_odd(words, rows, odd)
        if odd.all():
            return None
        plain = np.flatnonzero(~odd) if odd.any() else slice(0, rows.height)
        own, found = rows.take(plain), {}
        for output in outputs:
            if (columns := output.results(words, own, plain)) is None:
                return None
            found |= {column.name: column for column in columns}
        columns = [found[name] for name in self._names]
        if own.height == rows.height:
            return columns
        places = np.empty(rows.height, np.uint32)
        places[np.append(plain, others := np.flatnonzero(odd))] = np.arange(rows.height)
        picks = pl.Series(places)
        return [x[picks] for x in joined([columns, self._worked_out(rows.take(others))])]

    def _worked_out(self, rows: Rows) -> Columns:
        evaluator, options = self._evaluator, self._options
        parts = [
            result_series(evaluator.answers_to(part, options), options, self._tallied)
            for part in rows.batches(rows_per_batch(self._schema))
        ]
        self._names = [column.name for column in parts[0]]
        return joined(parts, rechunk=False) if parts[1:] else parts[0]

    @cached_property
    def _logic(self) -> tuple[Engine, list["_Output"]]:
        """The bits of each output's decisions, then of what else its results depend on."""
        evaluator, schema = self._evaluator, self._schema
        (network, neurons), rules = evaluator.compiled.logic, evaluator.compiled.rulebase.rules
        kept, outputs = list[int](), []
        for index, values in enumerate(schema.output_slices):
            own = [*network.decisions[values], network.undecided[index]]
            if self._options.why:
                own += [neurons[rules[rule].node] for rule in evaluator.why.rules_behind(values)]
            if index == 0 and schema.has_payoffs:
                own += network.scored
            bits = slice(len(kept), len(kept) + len(own))
            outputs.append(_Output(schema, index, bits, self._options, self._worked_out))
            kept += own
        return Engine(network, kept, np.uint64), outputs


class _Output:
    """The columns of one output. The first also has those of none."""

    def __init__(
        self,
        schema: Schema,
        index: int,
        bits: slice,
        options: Options,
        work_out: Callable[[Rows], Columns],
    ) -> None:
        output, self._bits = schema.outputs[index], bits
        self._values = slice(bits.start, bits.start + len(output.values))
        self._weights = _weights([2] * (bits.stop - bits.start))
        self._amounts = Amounts(schema, output)
        # The rules that make up a total matter only to the columns that tell them apart.
        self._by_total = output.adds and not (options.why or options.scores or schema.has_payoffs)
        owners = column_owners(schema)
        self.memo = Memo(lambda rows: [x for x in work_out(rows) if owners.get(x.name, 0) == index])

    def mark_odd(self, words: Array, rows: Rows, odd: Array) -> None:
        """Marks the rows whose status depends on the values of fields."""
        if self._amounts.fields:
            choices = self._choices(words)[: rows.height]
            odd |= choices >= 2 * self._count
            for position, field in self._amounts.fields.items():
                odd |= (choices == self._count + position) & rows.values.is_blank(field)

    def results(self, words: Array, rows: Rows, places: Array | slice) -> Columns | None:
        """`places` are those of the rows among the bits."""
        if self._by_total:
            terms = np.nan_to_num(self._amounts.constants)
            keys = weighted_bits(words[:, self._values], terms).view(np.uint64)
            if (terms != np.floor(terms)).any():  # how it is tidied depends on their size too
                sizes = weighted_bits(words[:, self._values], np.abs(terms)).view(np.uint64)
                keys ^= sizes.byteswap() * _SCALE_WEIGHT
        else:
            keys = weighted_bits(words[:, self._bits], self._weights)
        columns = self.memo.results(rows, keys[places])
        if columns and self._amounts.fields:
            positions = self._choices(words)[places].astype(np.intp) - self._count
            cells = series_of(self._amounts.of_lone_winners(positions, rows.values))
            columns[0] = cells.alias(columns[0].name)
        return columns

    @property
    def _count(self) -> int:
        return self._values.stop - self._values.start

    def _choices(self, words: Array) -> Array:
        """Of n values, n + i where value i alone holds, and at least 2n where several do."""
        weights = np.arange(self._count, 2 * self._count, dtype=np.uint32)
        return weighted_bits(words[:, self._values], weights)


def _weights(radices: Sequence[int]) -> Array:
    """Those of the digits of a key. If 64 bits cannot hold it, they are random and it is a hash."""
    if len(radices) <= 64 and (places := [1, *accumulate(radices, mul)]).pop() <= 2**64:
        return np.array(places, np.uint64)
    weights: Array = np.random.PCG64(0).random_raw(len(radices))
    return weights
