"""Runs the logic on one bit a row, and looks each output up by the decisions that hold.

A blank is filled in several ways. An output is settled where bounds or all fillings say so, and
waits where two fillings differ. The other rows are *odd*, and left to the evaluator.
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from rulenet.engine import Engine
from rulenet.engine.bounds import bounding
from rulenet.engine.packing import digit_weights, weighted_bits
from rulenet.evidence.batch import Rows, receptor_bits
from rulenet.evidence.states import BLANK_STATE
from rulenet.network import Array
from rulenet.runtime.amounts import Amounts
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.memo import MOST_ODD, Columns, Memo, Odd, Picker
from rulenet.runtime.results import Options
from rulenet.runtime.series import column_owners, null_of, series_of
from rulenet.schema import Policy

WorkOut = Callable[[Rows], Columns]

_FILLINGS = 8
_ROWS_PER_BLANK = 2**7  # with fewer blanks, the evaluator is quicker than filling all rows
_BITS_PER_BATCH = 2**28
_SCALE_WEIGHT = np.uint64(0x9E3779B97F4A7C15)


class _Doubts(NamedTuple):
    """Words with a bit for each row. The first two have a column for each kept neuron."""

    loose: Array  # its bounds differ
    varied: Array  # two fillings differ
    lone: Array  # one input is blank
    exhausted: Array  # and each of its states has been tried


class _Found(NamedTuple):
    """The logic of some rows."""

    rows: Rows
    words: Array
    gaps: Array | None  # for `why`, a key for each row's blank fields
    odd: Odd | None


class Bitwise:
    """Safe to share between threads."""

    def __init__(self, evaluator: Evaluator, options: Options, work_out: WorkOut) -> None:
        self._schema = schema = evaluator.schema
        self._options, self._work_out = options, work_out
        (network, neurons), rules = evaluator.compiled.logic, evaluator.compiled.rulebase.rules
        self._outputs, kept = list[_Output](), list[int]()
        for index, values in enumerate(schema.output_slices):
            own = [*network.decisions[values], network.undecided[index]]
            if options.why:
                own += [neurons[rules[rule].node] for rule in evaluator.why.rules_behind(values)]
            if index == 0 and schema.has_payoffs:
                own += network.scored
            bits = slice(len(kept), len(kept) + len(own))
            self._outputs.append(_Output(evaluator, index, bits, options, work_out))
            kept += own
        self._engine, self._names = Engine(network, kept, np.uint64), list[str]()
        self.rows_per_batch = max(2**12, _BITS_PER_BATCH // (4 * len(schema.receptors) + len(kept)))

    @cached_property
    def _bounds(self) -> Engine:
        kept = 2 * np.array(self._engine.keep)[:, None] + [0, 1]
        return Engine(bounding(self._engine.network), kept.ravel(), np.uint64)

    @property
    def is_full(self) -> bool:
        return any(output.memo.is_full for output in self._outputs)

    def results(self, rows: Rows) -> Columns | None:
        """None if the rows are too varied or too odd."""
        states = {index: rows.readings[index] for index in self._schema.read}
        receptors = receptor_bits(self._schema, states.items(), rows.height)
        words, (is_odd, blanks) = self._engine.run(receptors, threads=1), self._blanks(rows)
        waiting: list[Array | None] = [None] * len(self._outputs)
        doubts = self._doubts(receptors, words, blanks) if blanks else None
        for place, output in enumerate(self._outputs):
            is_odd |= output.turns_on_values(words, rows)
            if doubts:
                waiting[place], in_doubt = output.unsettled(doubts, rows.height)
                is_odd |= in_doubt
        if len(places := np.flatnonzero(is_odd)) > MOST_ODD * rows.height:
            return None
        odd = Odd(places, self._work_out(rows.take(places))) if len(places) else None
        gaps = self._gaps(rows, blanks) if blanks and self._options.why else None
        found, columns = _Found(rows, words, gaps, odd), dict[str, pl.Series]()
        for output, mask in zip(self._outputs, waiting, strict=True):
            if (picked := output.results(found, mask)) is None:
                return None
            columns |= {column.name: column for column in picked}
        self._names = self._names or [x.name for x in self._work_out(rows.take(slice(1)))]
        return [columns[name] for name in self._names]

    def _blanks(self, rows: Rows) -> tuple[Array, dict[int, Array]]:
        """A mask of the rows that a blank makes odd, and the words of each input's other blanks."""
        is_odd, masks = np.zeros(rows.height, bool), {}
        for index in () if rows.is_whole else self._schema.read:
            if (states := rows.readings[index]).min() < 0:
                masks[index] = states == BLANK_STATE
        is_few = sum(map(np.count_nonzero, masks.values())) < rows.height // _ROWS_PER_BLANK
        shows_spread = self._options.scores or self._options.guess
        for index in list(masks):
            if is_few or shows_spread or self._schema.inputs[index].chances:
                is_odd |= masks.pop(index)
        return is_odd, {index: _packed(mask) for index, mask in masks.items()}

    def _doubts(self, receptors: Array, words: Array, blanks: dict[int, Array]) -> _Doubts:
        """`receptors` has each blank in its first state, and `words` are its results."""
        inputs, slices = self._schema.inputs, self._schema.input_slices
        bounds = np.repeat(receptors.T, 2, axis=0)
        some, several, unlisted = np.zeros((3, len(words)), np.uint64)
        for index, blank in blanks.items():
            bounds[2 * slices[index].start] &= ~blank
            bounds[2 * slices[index].start + 1 : 2 * slices[index].stop : 2] |= blank
            several |= some & blank
            some |= blank
            unlisted |= blank * (inputs[index].states > _FILLINGS)
        found, varied = self._bounds.run(bounds.T, threads=1), np.zeros_like(words)
        count = min(_FILLINGS, max(inputs[index].states for index in blanks))
        for filling in range(1, count):
            filled = bounds[0::2].copy()
            for index, blank in blanks.items():
                state = filling * (inputs[index].states - 1) // (count - 1)
                filled[slices[index]][state : state + 1] |= blank  # a "no" has no receptor
            varied |= self._engine.run(filled.T, threads=1) ^ words
        lone = some & ~several
        return _Doubts(found[:, 0::2] ^ found[:, 1::2], varied, lone, lone & ~unlisted)

    def _gaps(self, rows: Rows, blanks: dict[int, Array]) -> Array:
        """Which fields are blank, and which are computed, says what a lone blank input needs."""
        blanks = blanks | {x: _packed(rows.values.is_blank(x)) for x in rows.values.columns}
        weights = np.random.PCG64(1).random_raw(len(self._schema.fields))
        keys = weighted_bits(np.array(list(blanks.values())).T, weights[list(blanks)])
        salted: Array = keys ^ weights[list(rows.values.computed)].sum().byteswap()
        return salted


class _Output:
    """The columns of one output. The first also has those of none."""

    def __init__(
        self, evaluator: Evaluator, index: int, bits: slice, options: Options, work_out: WorkOut
    ) -> None:
        schema = evaluator.schema
        self._output = output = schema.outputs[index]
        self._bits, self._why = bits, options.why
        self._count = len(output.values)
        self._values = slice(bits.start, bits.start + self._count)
        self._weights = digit_weights([2] * (bits.stop - bits.start))
        self._amounts = evaluator.amounts.get(index) or Amounts(schema, output)
        # The rules that make up a total matter only to the columns that tell them apart.
        is_total = output.adds and all(amount.value is not None for amount in output.amounts)
        self._by_total = is_total and not (options.why or options.scores or schema.has_payoffs)
        # Otherwise the rows that wait are not all alike, or need not wait.
        self._may_wait = not (
            options.possible or schema.has_payoffs or output.policy in (Policy.MIN, Policy.MAX)
        )
        self._index, self._owners = index, column_owners(schema)
        self.memo = Memo(lambda rows: self._own(work_out(rows)))

    def _own(self, columns: Columns) -> Columns:
        return [x for x in columns if self._owners.get(x.name, 0) == self._index]

    def unsettled(self, doubts: _Doubts, rows: int) -> tuple[Array | None, Array]:
        """Masks of the rows on which it depends on a blank, if any, and of those in doubt."""
        loose, varied = (np.bitwise_or.reduce(x[:, self._bits], axis=1) for x in doubts[:2])
        waiting = np.bitwise_or.reduce(doubts.varied[:, self._values], axis=1) * self._may_wait
        if self._why:  # it cites the rules that bounds prove
            waiting &= doubts.lone
        else:
            loose &= varied | ~doubts.exhausted
        in_doubt = _unpacked(loose & ~waiting, rows)
        return _unpacked(waiting, rows) if waiting.any() else None, in_doubt

    def turns_on_values(self, words: Array, rows: Rows) -> Array | bool:
        """A mask of the rows whose status depends on the values of fields."""
        mask: Array | bool = False
        if self._amounts.fields and not self._output.adds:
            mask = self._choices(words)[: rows.height] >= 2 * self._count
        for position, field in self._amounts.fields.items():
            if (blank := rows.values.is_blank(field)).any():
                mask |= blank & _unpacked(words[:, self._values.start + position], rows.height)
        return mask

    def results(self, found: _Found, waiting: Array | None) -> Columns | None:
        (rows, words, gaps, odd), count = found, found.rows.height
        keys, odd = self._keys(words)[:count], odd and odd._replace(columns=self._own(odd.columns))
        if waiting is not None:
            keys = np.where(waiting, ~keys.dtype.type(0) if gaps is None else gaps[:count], keys)
        columns = self.memo.results(rows, keys, odd)
        if columns and self._amounts.fields:
            cells = self._cells(words, rows)
            if odd or waiting is not None:  # their cells are right as they are
                kept = np.zeros(count, bool) if waiting is None else waiting.copy()
                kept[odd.places if odd else []] = True
                cells = columns[0].zip_with(pl.Series(kept), cells)
            columns[0] = cells.alias(columns[0].name)
        return columns

    def _cells(self, words: Array, rows: Rows) -> pl.Series:
        """Of an output that has the values of fields for amounts."""
        amounts, values = self._amounts, rows.values
        if self._output.adds:
            held = np.array([_unpacked(column, rows.height) for column in words.T[self._values]])
            return series_of(amounts.plain(amounts.total(held.T, values)))
        positions = self._choices(words)[: rows.height].clip(self._count - 1, 2 * self._count)
        [cells] = self._constants.picked(positions - np.uint32(self._count - 1))
        for position, field in amounts.fields.items():
            own = values.columns[field]
            own = own if isinstance(own, pl.Series) else series_of(amounts.plain(own))
            cells = own.zip_with(pl.Series(positions == self._count + position), cells)
        return cells

    @cached_property
    def _constants(self) -> Picker:
        """Between two nulls, for no winner and for several."""
        constants = series_of(self._amounts.plain(self._amounts.constants))
        null = null_of(constants.dtype)
        return Picker([pl.concat([null, constants, null], rechunk=True)])

    def _keys(self, words: Array) -> Array:
        if not self._by_total:
            return weighted_bits(words[:, self._bits], self._weights)
        if self._amounts.fields:  # its other columns never vary
            return np.zeros(64 * len(words), np.uint16)
        terms = self._amounts.constants
        keys = weighted_bits(words[:, self._values], terms).view(np.uint64)
        if (terms != np.floor(terms)).any():  # how it is tidied depends on their size too
            sizes = weighted_bits(words[:, self._values], np.abs(terms)).view(np.uint64)
            keys ^= sizes.byteswap() * _SCALE_WEIGHT
        return keys

    def _choices(self, words: Array) -> Array:
        """Of n values, n + i where value i alone holds, and at least 2n where several do."""
        weights = np.arange(self._count, 2 * self._count, dtype=np.uint32)
        return weighted_bits(words[:, self._values], weights)


def _packed(mask: Array) -> Array:
    words = np.zeros(-(-len(mask) // 64), np.uint64)
    words.view(np.uint8)[: -(-len(mask) // 8)] = np.packbits(mask, bitorder="little")
    return words


def _unpacked(words: Array, rows: int) -> Array:
    return np.unpackbits(
        np.ascontiguousarray(words).view(np.uint8), count=rows, bitorder="little"
    ).view(bool)
