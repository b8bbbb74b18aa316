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
_COPIED_PER_ROW = 64  # learning copies the memo, which a few rows do not repay
_ROWS_WORTH_MASKS = 2**14

Columns = list[pl.Series]


class Odd(NamedTuple):
    """Some rows whose results are not to be looked up. They are not all the rows."""

    places: Array
    columns: Columns


class Picker:
    """Rows to pick from. They never change, so threads share them."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns
        self._alike = [not x.dtype.is_nested() and x.eq_missing(x[:1]).all() for x in columns]
        self._repeated: dict[int, pl.Series] = {}

    @cached_property
    def _apart(self) -> list[tuple[pl.Series, pl.Series] | None]:
        """Polars picks cells and their mask several times as fast as cells with nulls."""
        return [
            (
                x.fill_null(strategy="forward").fill_null(strategy="backward"),
                x.is_not_null().cast(pl.UInt8),
            )
            if 0 < x.null_count() < len(x) and not x.dtype.is_nested()
            else None
            for x in self._columns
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
                found.append(filled.zip_with(known.cast(pl.Boolean), null_of(column.dtype)))
            else:
                found.append(column[picks])
            if self._alike[place]:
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
        self._work_out, self._learning = work_out, Lock()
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

    def _learn(self, rows: Rows, keys: Array, odd: Odd | None) -> bool:
        index, columns = self.known.index, self.known.columns
        unknown = index.positions(keys) == len(index)
        if odd:
            unknown[odd.places] = False
        if not len(new := np.flatnonzero(unknown)):
            return True
        if self.is_full or len(index) > _COPIED_PER_ROW * rows.height:
            return False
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
