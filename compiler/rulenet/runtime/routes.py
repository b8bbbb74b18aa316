"""The one place that chooses how the rows of a table are evaluated.

Rows are looked up by the states of their inputs. Where those vary too much, they are looked up by
their leaf if the rules are a tree, or else the logic runs on one bit a row and each output is
looked up by the decisions that hold. What is left, and one row for each new situation, goes to the
evaluator, which alone says what the results are.

Where the columns allow it, the first two routes are one pass from their buffers to the situations.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import polars as pl

from rulenet.engine.loops import address, run
from rulenet.engine.packing import digit_weights, keying, spoiling
from rulenet.engine.walker import BLOCK, Walker
from rulenet.evidence.batch import Rows, rows_per_batch
from rulenet.evidence.scanner import Scan
from rulenet.evidence.states import BLANK_STATE
from rulenet.logic.formula import Budget, Formula, TooLarge
from rulenet.logic.partition import Cutter
from rulenet.runtime.bitwise import Bitwise
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.memo import MOST_ODD, Columns, Memo, Odd, Picker, joined
from rulenet.runtime.results import Options
from rulenet.runtime.series import result_series

FEW_ROWS = 2**7  # which the evaluator is as quick for
ROWS_WORTH_BITS = 2**12  # so far
ROWS_WORTH_TREE = 2**20  # so far, since finding the tree takes about as long as their bits do
NODES_WORTH_TREE = 2**8
_MOST_ENTRIES, _DEEPEST = 2**22, 64
_ROWS_PER_TILE = 2 * BLOCK
_ROWS_FIRST = 2**13  # that teach an empty memo the common situations


class Routes:
    """Gives the columns of `result_series`. Safe to share between threads."""

    def __init__(self, evaluator: Evaluator, options: Options, tallied: bool) -> None:
        self._evaluator, self._options, self._tallied = evaluator, options, tallied
        self._schema = schema = evaluator.schema
        # Which of these are blank says what a row that waits for a computed field needs.
        self._operands = sorted(schema.computed_with) if options.why else []
        radices = [schema.inputs[i].states + 1 for i in schema.read] + [3] * len(self._operands)
        self._weights, self._by_states = digit_weights(radices), Memo(self._by_logic)
        self._by_leaves, self._rows_seen, self._is_tree_due = Memo(self._worked_out), 0, False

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
        odd = np.flatnonzero(situations == len(known.index))
        if len(odd) > rows // 4 or len(known.index) > rows:
            return None
        memo.credit(rows)
        return known.picked(situations, Odd(odd, self.results(read(frame[odd]))))

    def results(self, rows: Rows) -> Columns:
        if (states := rows.states(self._schema)) is None or not rows.height:
            return self._worked_out(rows)
        if rows.errors is not None:  # a bad cell has been read as a blank
            bad, places = np.flatnonzero(rows.errors), np.arange(rows.height, dtype=np.uint32)
            parts = self.results(rows._replace(errors=None)), self._worked_out(rows.take(bad))
            places[bad] = np.arange(len(bad)) + rows.height
            return Picker(joined(parts)).picked(places)
        if self._by_states.is_full or self._schema.reported:
            return self._by_logic(rows)
        for field in self._operands:
            given = field in rows.values.columns
            blanks = rows.values.is_blank(field) if given else np.full(rows.height, -1)
            states.append(blanks.astype(np.int8))
        stacked = np.array(states, None if states else np.int8)
        keys = np.empty(rows.height, self._weights.dtype)
        run(keying(stacked, self._weights, keys), rows.height)
        return self._by_states.results(rows, keys) or self._by_logic(rows)

    def _walker_for(self, rows: int) -> Walker | None:
        self._is_tree_due |= self._rows_seen + rows >= ROWS_WORTH_TREE
        return self._walker if self._is_tree_due and not self._by_leaves.is_full else None

    def _by_logic(self, rows: Rows) -> Columns:
        walker, self._rows_seen = self._walker_for(rows.height), self._rows_seen + rows.height
        if rows.height < FEW_ROWS or not walker:
            return self._by_bits(rows)
        readings = [rows.readings[index] for index in self._schema.read]
        leaves = np.empty(-(-rows.height // BLOCK) * BLOCK, np.uint32)
        dtype = np.result_type(*{reading.dtype for reading in readings})
        states = np.zeros((1 + len(readings), len(leaves)), dtype)
        np.stack(readings, out=states[1:, : rows.height])
        run(walker.walking(states, leaves), rows.height)
        gapped = np.flatnonzero(states[:, : rows.height].min(axis=0) < 0)
        if len(gapped) > MOST_ODD * rows.height:
            return self._by_bits(rows)
        odd = Odd(gapped, self._by_bits(rows.take(gapped))) if len(gapped) else None
        return self._by_leaves.results(rows, leaves[: rows.height], odd) or self._by_bits(rows)

    def _by_bits(self, rows: Rows) -> Columns:
        is_worth = rows.height >= FEW_ROWS and self._rows_seen >= ROWS_WORTH_BITS
        if not (is_worth and (bitwise := self._bitwise)) or bitwise.is_full:
            return self._worked_out(rows)

        parts = rows.batches(bitwise.rows_per_batch)
        return joined([bitwise.results(x) or self._worked_out(x) for x in parts], rechunk=False)

    def _worked_out(self, rows: Rows) -> Columns:
        evaluator, options = self._evaluator, self._options
        parts = [
            result_series(evaluator.answers_to(part, options), options, self._tallied)
            for part in rows.batches(rows_per_batch(self._schema))
        ]
        return joined(parts, rechunk=False)

    @cached_property
    def _bitwise(self) -> Bitwise | None:
        """Unless some output lists the values of fields, or picks among them."""
        outputs = (output for output in self._schema.outputs if output.gathers and not output.adds)
        amounts = (amount for output in outputs for amount in output.amounts)
        fits = self._evaluator.target.crisp and all(amount.is_constant for amount in amounts)
        return Bitwise(self._evaluator, self._options, self._worked_out) if fits else None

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
            cuts = Cutter(formula, Budget.linear(rulebase)).tree(
                [formula.literals[node] for node in nodes]
            )
        except TooLarge:
            return None
        if sum(widths[cut[0]] for cut in cuts if cut) > _MOST_ENTRIES:
            return None
        columns = {input: column for column, input in enumerate(self._schema.read)}
        if not all(cut[0] in columns for cut in cuts if cut):
            return None
        walker = Walker(
            [cut and (columns[cut[0]], cut[1]) for cut in cuts],
            [widths[i] for i in self._schema.read],
        )
        return walker if walker.depth <= _DEEPEST else None
