"""Finds known spellings in a column of text."""

from functools import lru_cache

import numpy as np
import polars as pl

from rulenet.network import Array

_SEEDS = range(4)


class Matcher:
    """It compares 64-bit hashes, which is three times as fast as casting text to an Enum."""

    def __init__(self, spellings: tuple[str, ...]) -> None:
        self.count, self._enum = len(spellings), pl.Enum(spellings)
        self._mask = min(1 << 2 * self.count.bit_length() + 2, 2**18) - 1
        # A spelling that loses its place in the table to another is merely not found.
        by_seed = [pl.Series(spellings, dtype=pl.String).hash(seed).to_numpy() for seed in _SEEDS]
        self._seed = max(_SEEDS, key=lambda seed: len(np.unique(by_seed[seed] & self._mask)))
        hashes = by_seed[self._seed]
        self._table = np.full(self._mask + 1, 2**63, np.uint64)
        self._table[hashes & self._mask] = hashes ^ np.arange(self.count, dtype=np.uint64)

    def conversion(self, cells: pl.Expr, dtype: pl.DataType) -> pl.Expr | None:
        """The step that polars takes, or None if the column is not text."""
        if dtype == pl.String:
            return cells.hash(self._seed)
        if dtype in (pl.Enum, pl.Categorical):
            return cells.cast(self._enum, strict=False).to_physical()
        return None

    def positions(self, converted: pl.Series) -> Array:
        """Each cell's position among the spellings, or a greater number if it is not found."""
        if converted.dtype != pl.UInt64:
            filled = converted.fill_null(self.count) if converted.has_nulls() else converted
            return filled.to_numpy()
        hashes = converted.to_numpy()
        positions: Array = self._table.take(hashes.view(np.int64) & self._mask, mode="wrap")
        positions ^= hashes
        return positions


matcher = lru_cache(maxsize=256)(Matcher)
