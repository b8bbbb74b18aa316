"""Verdicts as the columns of the result table."""

from functools import lru_cache

import numpy as np
import polars as pl

from rulenet.network import Array
from rulenet.runtime.verdicts import STATUS_NAMES, Status, Verdicts
from rulenet.schema import Output

_STATUSES = pl.Series(STATUS_NAMES)


def result_columns(
    verdicts: Verdicts, scores: bool, reasons: list[Array] | None
) -> dict[str, pl.Series]:
    schema, columns = verdicts.referee.schema, {}
    for index, output in enumerate(schema.outputs):
        statuses = verdicts.statuses[index]
        score = verdicts.findings[:, verdicts.referee.columns[index].score].astype(np.float32)
        columns[output.name] = _cells(verdicts, index)
        columns[f"{output.name}.score"] = _known(pl.Series(score), statuses < Status.NONE.value)
        columns[f"{output.name}.status"] = _status_names(statuses)
        if reasons is not None:
            columns[f"{output.name}.why"] = pl.Series(reasons[index].tolist(), dtype=pl.String)
    if schema.has_payoffs:
        columns["payoff"] = pl.Series(verdicts.payoffs(), nan_to_null=True)
    if scores:
        for name, column in zip(schema.decisions, verdicts.scores.T, strict=False):
            columns[name] = pl.Series(column.astype(np.float32, copy=False))
    return columns


def _status_names(statuses: Array) -> pl.Series:
    if len(statuses) and statuses.min() == statuses.max():
        return _repeated(STATUS_NAMES[statuses[0]], len(statuses))
    return _STATUSES.gather(statuses.astype(np.uint32))


@lru_cache(maxsize=8)
def _repeated(name: str, rows: int) -> pl.Series:
    """Slices that are alike share one column, which spares writing to fresh memory."""
    return pl.Series([name]).gather(np.zeros(rows, np.uint32))


def _known(column: pl.Series, known: Array) -> pl.Series:
    return column if known.all() else column.zip_with(pl.Series(known), column.clear(1))


def _cells(verdicts: Verdicts, index: int) -> pl.Series:
    output, statuses = verdicts.referee.schema.outputs[index], verdicts.statuses[index]
    if output.yes_no:
        holds = pl.Series(statuses != Status.NONE.value)
        return _known(holds, statuses != Status.INCOMPLETE.value)
    count = len(output.values)
    choice = verdicts.findings[:, verdicts.referee.columns[index].choice].astype(np.uint32)
    positions = (choice - np.uint32(count)) * (statuses < Status.CONFLICT.value)
    labels = _labels(output)
    if len(conflicts := np.flatnonzero(statuses == Status.CONFLICT.value)):
        tied = verdicts.referee.winner_bytes(verdicts.findings[conflicts], index).T
        parts = [
            _subsets(output.values[8 * position : 8 * position + 8]).gather(byte.astype(np.uint32))
            for position, byte in enumerate(tied)
            if byte.any()
        ]
        joined = pl.select(pl.concat_str(parts, separator="|", ignore_nulls=True)).to_series()
        labels = pl.concat([labels, joined], rechunk=True)
        positions[conflicts] = np.arange(count + 1, len(labels))
    return labels.gather(positions)


@lru_cache(maxsize=256)
def _labels(output: Output) -> pl.Series:
    return pl.Series([None, *output.values], dtype=pl.String)


@lru_cache(maxsize=4096)
def _subsets(values: tuple[str, ...]) -> pl.Series:
    """Each subset of up to eight values as text, at the position that its bits spell."""
    subsets: list[str | None] = [None]
    for value in values:
        subsets += [value if earlier is None else f"{earlier}|{value}" for earlier in subsets]
    return pl.Series(subsets)
