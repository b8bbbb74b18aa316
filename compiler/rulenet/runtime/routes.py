"""The one place that chooses how the rows of a table are evaluated.

Rows are looked up by the states of their inputs. Where those vary too much, they are looked up by
their leaf if the rules are a tree, or else the logic runs on one bit a row and each output is
looked up by the decisions that hold. What is left, and one row for each new situation, goes to the
evaluator, which alone says what the results are.

Where the columns allow it, the first two routes are one pass from their buffers to the situations.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from operator import mul

import numpy as np
import polars as pl

from rulenet.engine import Engine
from rulenet.engine.loops import address, run
from rulenet.engine.packing import keying, spoiling, weighted_bits
from rulenet.engine.walker import BLOCK, Walker
from rulenet.evidence.batch import Rows, receptor_bits, rows_per_batch
from rulenet.evidence.scanner import Scan
from rulenet.evidence.states import BLANK_STATE
from rulenet.logic.formula import Budget, Formula, TooLarge
from rulenet.logic.partition import Cutter
from rulenet.network import Array
from rulenet.runtime.amounts import Amounts
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.memo import Columns, Memo, joined
from rulenet.runtime.results import Options
from rulenet.runtime.series import column_owners, result_series, series_of
from rulenet.schema import Schema

ROWS_WORTH_BITS = 2**12
ROWS_WORTH_TREE = 2**20  # so far, since finding the tree takes about as long as their bits do
NODES_WORTH_TREE = 2**8
_STEPS_PER_OPERAND, _MOST_ENTRIES, _DEEPEST = 50, 2**22, 64
_ROWS_PER_TILE = 2 * BLOCK
_ROWS_FIRST = 2**13  # that teach an empty memo the common situations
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
        self._weights, self._by_states = _weights(radices), Memo(self._by_logic)
        self._names: list[str] = []  # of the columns, once there have been any
        self._by_leaves, self._rows_seen, self._is_tree_due = Memo(self._worked_out), 0, False
        self._on_bits = not any(
            output.gathers and not all(amount.is_constant for amount in output.amounts)
            for output in schema.outputs
        )

    def may_pass(self, rows: int) -> bool:
        return not self._by_states.is_full or self._walker_for(rows) is not None

    def in_one_pass(self, scan: Scan, read: Callable[[pl.DataFrame], Rows]) -> Columns | None:
        """From the buffers straight to known situations. None unless nearly all rows are in one.

        The other rows are `read`, and take the usual routes.
        """
        frame, rows = scan.frame, scan.frame.height
        walker = self._walker_for(rows) if self._by_states.is_full else None
        memo = self._by_leaves if walker else self._by_states
        if not (memo.is_full or len(memo.known.index)) and rows > 4 * _ROWS_FIRST:
            self.results(read(frame.head(_ROWS_FIRST)))
        if memo.is_full or not len((known := memo.known).index):
            return None
        tile = np.zeros((1 + len(scan.scanners), _ROWS_PER_TILE), scan.scanners[0].dtype)
        states = tile[1:]  # after the walker's column of zeros
        keys = np.empty(_ROWS_PER_TILE, np.uint32 if walker else self._weights.dtype)
        steps = [
            walker.walking(tile, keys) if walker else keying(states, self._weights, keys),
            spoiling(states, 0 if walker else BLANK_STATE, keys),
        ]
        situations = np.empty(rows, np.uint32)
        out = address(situations)
        scan.through(states, lambda first: [*steps, known.index.finding(keys, out + 4 * first)])
        if known.has_all(situations):
            return known.picked(situations)
        if len(odd := np.flatnonzero(situations == len(known.index))) > rows // 4:
            return None
        return known.picked_but_for(situations, odd, self.results(read(frame[odd])))

    def results(self, rows: Rows) -> Columns:
        readings = [rows.readings.get(index) for index in self._read]
        states = [reading for reading in readings if reading is not None and reading.ndim == 1]
        if len(states) < len(readings) or rows.errors is not None or not rows.height:
            return self._worked_out(rows)
        if self._by_states.is_full or self._schema.reported:
            return self._by_logic(rows)
        for field in self._operands:
            given = field in rows.values.columns
            marks = rows.values.is_blank(field) if given else np.full(rows.height, -1)
            states.append(marks.astype(np.int8))
        stacked = np.array(states, None if states else np.int8)
        keys = np.empty(rows.height, self._weights.dtype)
        run(keying(stacked, self._weights, keys), rows.height)
        return self._by_states.results(rows, keys) or self._by_logic(rows)

    def _walker_for(self, rows: int) -> Walker | None:
        self._is_tree_due |= self._rows_seen + rows >= ROWS_WORTH_TREE
        return self._walker if self._is_tree_due and not self._by_leaves.is_full else None

    def _by_logic(self, rows: Rows) -> Columns:
        if rows.height < ROWS_WORTH_BITS or not self._evaluator.target.crisp:
            return self._worked_out(rows)
        walker, self._rows_seen = self._walker_for(rows.height), self._rows_seen + rows.height
        if walker:
            return self._by_tree(walker, rows) or self._worked_out(rows)
        if not self._on_bits:
            return self._worked_out(rows)
        size = max(ROWS_WORTH_BITS, _BITS_PER_BATCH // (len(self._schema.receptors) + 1))
        parts = [self._by_bits(part) or self._worked_out(part) for part in rows.batches(size)]
        return joined(parts, rechunk=False) if parts[1:] else parts[0]

    def _by_tree(self, walker: Walker, rows: Rows) -> Columns | None:
        readings = [rows.readings[index] for index in self._read]
        leaves = np.empty(-(-rows.height // BLOCK) * BLOCK, np.uint32)
        states = np.zeros(
            (1 + len(readings), len(leaves)), np.result_type(*{x.dtype for x in readings})
        )
        np.stack(readings, out=states[1:, : rows.height])
        run(walker.walking(states, leaves), rows.height)
        return self._but_for(
            self._with_blanks(rows), rows, lambda own, at: self._by_leaves.results(own, leaves[at])
        )

    def _by_bits(self, rows: Rows) -> Columns | None:
        (engine, outputs), odd = self._logic, self._with_blanks(rows)
        if any(output.memo.is_full for output in outputs):
            return None
        states = ((index, rows.readings[index]) for index in self._read)
        words = engine.run(receptor_bits(self._schema, states, rows.height), threads=1)
        for output in outputs:
            output.mark_odd(words, rows, odd)

        def look_up(own: Rows, places: Array | slice) -> Columns | None:
            found: dict[str, pl.Series] = {}
            for output in outputs:
                if (columns := output.results(words, own, places)) is None:
                    return None
                found |= {column.name: column for column in columns}
            return [found[name] for name in self._names]

        return self._but_for(odd, rows, look_up)

    def _with_blanks(self, rows: Rows) -> Array:
        mask = np.zeros(rows.height, bool)
        for index in () if rows.is_whole else self._read:
            if (states := rows.readings[index]).min() < 0:
                mask |= states == BLANK_STATE
        return mask

    def _but_for(
        self, odd: Array, rows: Rows, look_up: Callable[[Rows, Array | slice], Columns | None]
    ) -> Columns | None:
        """Works out the `odd` rows, and has the others looked up, given their places."""
        if not odd.any():
            return look_up(rows, slice(0, rows.height))
        plain, others = np.flatnonzero(~odd), np.flatnonzero(odd)
        if len(plain) < len(others) / 4 or not (columns := look_up(rows.take(plain), plain)):
            return None
        places = np.empty(rows.height, np.uint32)
        places[np.append(plain, others)] = np.arange(rows.height)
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
    def _walker(self) -> Walker | None:
        """If the rules are a decision tree, in each leaf of which each rule holds or fails."""
        if self._schema.reported or not self._evaluator.target.crisp:
            return None
        if len((rulebase := self._evaluator.compiled.rulebase).nodes) < NODES_WORTH_TREE:
            return None
        nodes = [*rulebase.decisions, *rulebase.undecided, *(rule.node for rule in rulebase.rules)]
        widths = [input.states for input in self._schema.inputs]
        try:
            formula = Formula(rulebase)
            budget = Budget(_STEPS_PER_OPERAND * sum(len(x.operands) + 1 for x in rulebase.nodes))
            cuts = Cutter(formula, budget).tree([formula.literals[node] for node in nodes])
        except TooLarge:
            return None
        if sum(widths[cut[0]] for cut in cuts if cut) > _MOST_ENTRIES:
            return None
        columns = {input: column for column, input in enumerate(self._read)}
        if not all(cut[0] in columns for cut in cuts if cut):
            return None
        walker = Walker(
            [cut and (columns[cut[0]], cut[1]) for cut in cuts], [widths[i] for i in self._read]
        )
        return walker if walker.depth <= _DEEPEST else None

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
        self._count = len(output.values)
        self._values = slice(bits.start, bits.start + self._count)
        self._weights = _weights([2] * (bits.stop - bits.start))
        self._amounts = Amounts(schema, output)
        # The rules that make up a total matter only to the columns that tell them apart.
        is_total = output.adds and all(amount.value is not None for amount in output.amounts)
        self._by_total = is_total and not (options.why or options.scores or schema.has_payoffs)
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
            terms = self._amounts.constants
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

    def _choices(self, words: Array) -> Array:
        """Of n values, n + i where value i alone holds, and at least 2n where several do."""
        weights = np.arange(self._count, 2 * self._count, dtype=np.uint32)
        return weighted_bits(words[:, self._values], weights)


def _weights(radices: Sequence[int]) -> Array:
    """Those of the digits of a key. If 64 bits cannot hold it, they are random and it is a hash."""
    if len(radices) <= 64:
        *places, count = 1, *accumulate(radices, mul)
        if count < 2**64:  # no key has every bit set
            return np.array(places, np.min_scalar_type(max(count, 2**15)))
    weights: Array = np.random.PCG64(0).random_raw(len(radices))
    return weights
