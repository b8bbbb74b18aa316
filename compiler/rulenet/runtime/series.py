"""The result columns as a polars frame."""

from functools import lru_cache

import numpy as np
import polars as pl

from rulenet.runtime.results import Answers, Coded, Column, Listed, Options, Plain, result_columns


def result_frame(answers: Answers, options: Options) -> pl.DataFrame:
    named = (name for x in answers.schema.outputs for name in (x.name, f"{x.name}.status"))
    enums = set(named) if options.enums else ()
    return pl.DataFrame(
        {
            name: _enum(column) if name in enums and isinstance(column, Coded) else _series(column)
            for name, column in result_columns(answers, options.scores).items()
        }
    )


def _enum(column: Coded) -> pl.Series:
    """It has no label for several values, which are null."""
    labels, codes, _ = column
    return _members(labels).gather(codes.astype(np.uint32, copy=False))


@lru_cache(maxsize=256)
def _members(labels: tuple[str, ...]) -> pl.Series:
    return pl.Series([None, *labels, None], dtype=pl.Enum(labels))


def _series(column: Column) -> pl.Series:
    if isinstance(column, Listed):
        entries, lengths, known = column
        rows = pl.Series(np.repeat(np.arange(len(lengths)), lengths)).set_sorted()
        flat = pl.DataFrame({"row": rows, "entry": _series(entries)})
        filled = flat.group_by("row", maintain_order=True).agg("entry")["entry"]
        lists = pl.concat([filled.clear(1), flat["entry"].clear().implode(), filled], rechunk=True)
        return lists.gather((np.cumsum(lengths > 0) * (lengths > 0) + 1) * known)
    if isinstance(column, Plain):
        cells, mask = column
        series = (
            pl.Series(cells.tolist(), dtype=pl.String)
            if cells.dtype == object
            else pl.Series(cells)
        )
        return (
            series
            if mask is None or mask.all()
            else series.zip_with(pl.Series(mask), series.clear(1))
        )
    labels, codes, sets = column
    if sets is None or not len(sets):
        if len(codes) and codes.min() == codes.max():
            return _repeated((None, *labels)[codes[0]], len(codes))
        return _labels(labels).gather(codes.astype(np.uint32, copy=False))
    parts = [
        _subsets(labels[8 * position : 8 * position + 8]).gather(byte.astype(np.uint32))
        for position, byte in enumerate(sets.T)
        if byte.any()
    ]
    joined = pl.select(pl.concat_str(parts, separator="|", ignore_nulls=True)).to_series()
    codes = codes.astype(np.uint32)
    codes[codes > len(labels)] = np.arange(len(sets)) + len(labels) + 1
    return pl.concat([_labels(labels), joined], rechunk=True).gather(codes)


@lru_cache(maxsize=8)
def _repeated(label: str | None, rows: int) -> pl.Series:
    """Slices that are alike share one column, which spares writing to fresh memory."""
    return pl.Series([label], dtype=pl.String).gather(np.zeros(rows, np.uint32))


@lru_cache(maxsize=256)
def _labels(labels: tuple[str, ...]) -> pl.Series:
    return pl.Series([None, *labels], dtype=pl.String)


@lru_cache(maxsize=4096)
def _subsets(values: tuple[str, ...]) -> pl.Series:
    """Each subset of up to eight values as text, at the position that its bits spell."""
    subsets: list[str | None] = [None]
    for value in values:
        subsets += [value if earlier is None else f"{earlier}|{value}" for earlier in subsets]
    return pl.Series(subsets)
