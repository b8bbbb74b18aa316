"""Works out each distinct situation of a table once, and looks up the rows that repeat it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl

from rulenet.engine.index import Index
from rulenet.evidence.batch import Rows
from rulenet.network import Array
from rulenet.runtime.series import null_of

MOST_SITUATIONS = 2**16
MOST_ODD = 0.8  # the share of the rows up to which the others are worth looking up
_MOST_CELLS = 2**22
# Learning copies the memo, so it waits until the evaluator has had about as much to do.
_COPIED_PER_ROW, _COPIED_PER_CALL = 8, 2**11
_ROWS_WORTH_MASKS, _ROWS_WORTH_SHARING = 2**14, 2**12

Columns = list[pl.Series]


class Odd(NamedTuple):
    """Some rows whose results are not to be looked up. They are not all the rows."""

    places: Array
    columns: Columns


class Picker:
    """Rows to pick from. They never change, so threads share them."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._repeated: dict[int, pl.Series] = {}

    @cached_property
    def _flat(self) -> list[pl.Series | None]:
        """Unnamed, since polars would take a name such as ^a.*$ for a pattern."""
        return [None if x.dtype.is_nested() else x.alias("") for x in self._columns]

    @cached_property
    def _alike(self) -> list[bool]:
        return [x is not None and x.eq_missing(x[:1]).all() for x in self._flat]

    @cached_property
    def _apart(self) -> list[tuple[pl.Series, pl.Series] | None]:
        """Polars picks cells and their mask several times as fast as cells with nulls."""
        return [
            (x.zip_with(x.is_not_null(), x.drop_nulls()[:1]), x.is_not_null().cast(pl.UInt8))
            if x is not None and 0 < x.null_count() < len(x)
            else None
            for x in self._flat
        ]

    def picked(self, situations: Array) -> Columns:
        """Slices share a column that never varies, which spares writing to fresh memory."""
        picks, rows, found = pl.Series(situations), len(situations), []
        for place, column in enumerate(self._columns):
            repeated = self._repeated.get(place)
            if repeated is not None and (length := repeated.len()) >= rows:
                found.append(repeated if length == rows else repeated.slice(0, rows))
                continue
            if rows >= _ROWS_WORTH_MASKS and (parts := self._apart[place]):
                filled, known = (part[picks] for part in parts)
                cells = filled.zip_with(known.cast(pl.Boolean), null_of(column.dtype))
                found.append(cells.alias(column.name))
            else:
                found.append(column[picks])
            if rows >= _ROWS_WORTH_SHARING and self._alike[place]:
                self._repeated[place] = found[-1]
        return found


class Known:
    """The results of some situations, by their keys."""

    def __init__(self, keys: Array, columns: Columns) -> None:
        self.index, self.columns, self._results = Index(keys), columns, Picker(columns)

    def has_all(self, situations: Array) -> bool:
        return bool(situations[situations.argmax()] < len(self.index))

    def picked(self, situations: Array, odd: Odd | None = None) -> Columns:
        if odd is None:
            return self._results.picked(situations)
        situations[odd.places] = np.arange(len(odd.places)) + len(self.index)
        return Picker(joined([self.columns, odd.columns])).picked(situations)


class Memo:
    """Rows with the same key have the same results, which `work_out` gives. Threads share it."""

    def __init__(self, work_out: Callable[[Rows], Columns]) -> None:
        self._work_out, self._learning, self._credit = work_out, Lock(), 0
        self.known, self.is_full = Known(np.zeros(0, np.uint64), []), False

    def results(self, rows: Rows, keys: Array, odd: Odd | None = None) -> Columns | None:
        """None if the rows are too varied to be remembered. The keys of `odd` rows say nothing."""
        known = self.known
        if not known.has_all(situations := _situations(known, keys, odd)):
            with self._learning:
                if not self._learn(rows, keys, odd):
                    return None
                known = self.known
            situations = _situations(known, keys, odd)
        return known.picked(situations, odd)

    def credit(self, rows: int) -> None:
        """So many rows were the slower for a situation that it lacks."""
        self._credit += _COPIED_PER_ROW * rows + _COPIED_PER_CALL

    def _learn(self, rows: Rows, keys: Array, odd: Odd | None) -> bool:
        index, columns = self.known.index, self.known.columns
        unknown = index.positions(keys) == len(index)
        if odd:
            unknown[odd.places] = False
        if not len(new := np.flatnonzero(unknown)):
            return True
        self.credit(rows.height)
        if self.is_full or len(index) > self._credit:
            return False
        self._credit = 0
        firsts = new[pl.Series(keys[new]).arg_unique().to_numpy()]
        count = len(index) + len(firsts)
        if count > MOST_SITUATIONS or count * len(columns) > _MOST_CELLS:
            self.is_full = True
            return False
        found = self._work_out(rows.take(firsts))
        self.known = Known(
            np.append(index.keys, keys[firsts]), joined([columns, found] if columns else [found])
        )
        return True


def _situations(known: Known, keys: Array, odd: Odd | None) -> Array:
    situations = known.index.positions(keys)
    if odd:
        situations[odd.places] = 0
    return situations


def joined(parts: Sequence[Columns], rechunk: bool = True) -> Columns:
    """The rows of one part after another."""
    if len(parts) == 1 and not rechunk:
        return parts[0]
    return [pl.concat(alike, rechunk=rechunk) for alike in zip(*parts, strict=True)]
