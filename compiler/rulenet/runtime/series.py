"""The result columns as polars series."""

from functools import lru_cache

import numpy as np
import polars as pl

from rulenet.network import Array
from rulenet.runtime.results import Answers, Coded, Column, Listed, Options, Plain, result_columns
from rulenet.schema import Schema

ESTIMATED = 8


def result_series(answers: Answers, options: Options, tallied: bool) -> list[pl.Series]:
    """If they are `tallied`, each output's statuses follow as numbers, marked if `ESTIMATED`."""
    named = (name for x in answers.schema.outputs for name in (x.name, f"{x.name}.status"))
    enums, found = set(named) if options.enums else (), []
    for name, column in result_columns(answers, options.scores).items():
        series = _enum(column) if name in enums and isinstance(column, Coded) else series_of(column)
        found.append(series.alias(name))
    for index, answer in enumerate(answers.outputs if tallied else ()):
        marked = answer.status.astype(np.uint8) | np.uint8(ESTIMATED * answer.estimated)
        found.append(pl.Series(_tally_name(answers.schema, index), marked))
    return found


def column_owners(schema: Schema) -> dict[str, int]:
    """The output that each column is about, if it is about one."""
    return {
        name: index
        for index, output in enumerate(schema.outputs)
        for name in (*output.columns, *output.decisions, _tally_name(schema, index))
    }


def _tally_name(schema: Schema, output: int) -> str:
    """No result has it, since no name holds a line break."""
    return f"{schema.outputs[output].name}.status=\n"


def _picked(column: pl.Series, positions: Array) -> pl.Series:
    """Several times as fast as `gather`, which plans a query."""
    return column[pl.Series(positions.astype(np.uint32, copy=False))]


@lru_cache(maxsize=256)
def null_of(dtype: pl.DataType) -> pl.Series:
    """Making one plans a query."""
    return pl.Series([None], dtype=dtype)


@lru_cache(maxsize=8)
def _null_and_empty(dtype: pl.DataType) -> pl.Series:
    return pl.Series([None, []], dtype=dtype)


def _enum(column: Coded) -> pl.Series:
    """It has no label for several values, which are null."""
    labels, codes, _ = column
    return _picked(_members(labels), codes)


@lru_cache(maxsize=256)
def _members(labels: tuple[str, ...]) -> pl.Series:
    return pl.Series([None, *labels, None], dtype=pl.Enum(labels))


def series_of(column: Column) -> pl.Series:
    if isinstance(column, Listed):
        entries, lengths, known = column
        rows = pl.Series(np.repeat(np.arange(len(lengths)), lengths)).set_sorted()
        flat = pl.DataFrame({"row": rows, "entry": series_of(entries)})
        filled = flat.group_by("row", maintain_order=True).agg("entry")["entry"]
        lists = pl.concat([_null_and_empty(filled.dtype), filled], rechunk=True)
        return _picked(lists, (np.cumsum(lengths > 0) * (lengths > 0) + 1) * known)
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
            else series.zip_with(pl.Series(mask), null_of(series.dtype))
        )
    labels, codes, sets = column
    if sets is None or not len(sets):
        if len(codes) and codes.min() == codes.max():
            return _repeated((None, *labels)[codes[0]], len(codes))
        return _picked(_labels(labels), codes)
    parts = [
        _picked(_subsets(labels[8 * position : 8 * position + 8]), byte)
        for position, byte in enumerate(sets.T)
        if byte.any()
    ]
    joined = pl.select(pl.concat_str(parts, separator="|", ignore_nulls=True)).to_series()
    codes = codes.astype(np.uint32)
    codes[codes > len(labels)] = np.arange(len(sets)) + len(labels) + 1
    return _picked(pl.concat([_labels(labels), joined], rechunk=True), codes)


@lru_cache(maxsize=8)
def _repeated(label: str | None, rows: int) -> pl.Series:
    """Slices that are alike share one column, which spares writing to fresh memory."""
    return _picked(pl.Series([label], dtype=pl.String), np.zeros(rows))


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
