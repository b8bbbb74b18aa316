"""Evaluates a table, in slices that fit the cache and share the cores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from rulenet.engine import core_count, in_parallel
from rulenet.errors import RulenetError, listing, suggestion
from rulenet.evidence.batch import Evidence, rows_per_batch
from rulenet.evidence.frame import FrameReader
from rulenet.evidence.names import absent_fields, layout_of
from rulenet.network import Array
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import Answers, Column, Listed, Options, Plain, Status, result_columns
from rulenet.schema import Schema
from rulenet.tables.frames import headers_of, like, to_polars


@dataclass
class Tally:
    """Counts of what came up. Each starts as 0 and becomes an array when one is added to it."""

    schema: Schema = field(repr=False)
    rows: int = 0
    statuses: Any = 0  # (outputs, statuses)
    decisions: Any = 0  # rows won alone
    rules: Any = 0  # rows fired on
    payoff_total: float = 0.0
    payoff_rows: int = 0
    estimated: Any = 0  # for each output, above 0 if some score is an estimate

    @classmethod
    def of(cls, answers: Answers, in_full: bool) -> "Tally":
        counts = [[np.count_nonzero(a.status == s.value) for s in Status] for a in answers.outputs]
        tally = cls(answers.schema, len(answers), np.array(counts))
        tally.estimated = np.array([answer.estimated for answer in answers.outputs], int)
        if in_full:
            tally.decisions = np.concatenate(
                [_wins(answers, i) for i in range(len(answers.outputs))]
            )
        if in_full and answers.schema.has_payoffs:
            payoffs = answers.payoffs()
            tally.payoff_total = float(np.nansum(payoffs))
            tally.payoff_rows = int(np.count_nonzero(~np.isnan(payoffs)))
        return tally

    def add(self, other: "Tally") -> None:
        for name in vars(self).keys() - {"schema"}:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @property
    def mean_payoff(self) -> float | None:
        return self.payoff_total / self.payoff_rows if self.payoff_rows else None


class Evaluation:
    """One pass over one table. `tally` counts its statuses so far, and for a `summary` all else."""

    def __init__(
        self,
        evaluator: Evaluator,
        headers: Sequence[str],
        options: Options,
        keep: Sequence[str] = (),
        summary: bool = False,
        threads: int | None = None,
    ) -> None:
        self._evaluator, self._options, self._summary = evaluator, options, summary
        self._absent = absent_fields(evaluator.schema, headers)
        self._reader = _frame_reader(evaluator.schema, (*headers, *self._absent))
        for name in keep:
            if name not in headers:
                help = suggestion(name, headers, f"it has {listing(headers)}")
                raise RulenetError(f"the table has no column `{name}` to keep", help)
        if options.mark and any(output.name == "error" for output in evaluator.schema.outputs):
            raise RulenetError("the column `error` cannot be an output too", "rename the output")
        self.keep, self._threads = list(dict.fromkeys(keep)), core_count(threads)
        self.read = [name for name in self._reader.names if name not in self._absent]
        self.columns = list(dict.fromkeys([*keep, *self.read]))
        self.tally = Tally(evaluator.schema)

    def kept(self, results: pl.DataFrame) -> dict[str, str]:
        """The columns to keep, by their new names. One named like a result is told apart."""
        kept = {f"{name}.given" if name in results else name: name for name in self.keep}
        if len(kept) < len(self.keep):
            raise RulenetError("two kept columns would have the same name", "rename one of them")
        return kept

    def lazily(self, frame: pl.LazyFrame) -> pl.LazyFrame:
        """The result table, which is worked out a batch at a time when it is collected."""
        index = "#" * (1 + max(map(len, frame.collect_schema()), default=0))

        def results(batch: pl.DataFrame) -> pl.DataFrame:
            found = self.run(to_polars(batch, self.read), batch[index].first() or 0)  # type: ignore[arg-type]
            joined: pl.DataFrame = like(batch, found, self.kept(found))
            return joined

        owners = [
            n
            for n in frame.collect_schema()
            if any(f"{c}.".startswith(f"{n}.") for c in self.columns)
        ]
        numbered = frame.with_row_index(index).select(pl.selectors.by_name([index, *owners]))
        schema = results(numbered.clear().collect()).schema
        return numbered.map_batches(
            results,
            schema=schema,
            streamable=True,
            predicate_pushdown=False,
            projection_pushdown=False,
        )

    def run(self, frame: pl.DataFrame, before: int | None = None) -> pl.DataFrame:
        """The results of the table's next rows, or of those after so many."""
        if self._absent:
            frame = frame.hstack(
                [pl.Series(name, [None] * len(frame), pl.String) for name in self._absent]
            )
        size, before = (
            rows_per_batch(self._evaluator.schema),
            self.tally.rows if before is None else before,
        )
        parts = in_parallel(
            lambda start: self._slice(frame.slice(start, size), before + start + 1),
            range(0, max(len(frame), 1), size),
            self._threads,
        )
        for _, tally in parts:
            self.tally.add(tally)
        return pl.concat([result for result, _ in parts], rechunk=False)

    def _slice(self, frame: pl.DataFrame, first_row: int) -> tuple[pl.DataFrame, Tally]:
        evaluator, rows = self._evaluator, self._reader.read(frame, first_row, self._options.mark)
        answers = evaluator.answers_to(rows, self._options)
        tally = Tally.of(answers, self._summary)
        if self._summary and not evaluator.target.training:
            valid = slice(None) if rows.errors is None else ~rows.errors.astype(bool)
            tally.rules = evaluator.why.fired(evaluator.evidence(rows).take(valid))
        columns = result_columns(answers, self._options.scores)
        return pl.DataFrame({name: _series(column) for name, column in columns.items()}), tally


def _wins(answers: Answers, index: int) -> Array:
    """On how many rows each value won alone, or was gathered."""
    answer = answers.outputs[index]
    if answer.output.gathers:
        return np.asarray(np.count_nonzero(answers.winners(index), axis=0))
    return np.bincount(
        answer.value[answers.complete(index)], minlength=len(answer.output.values) + 2
    )[1:-1]


def row_evidence(evaluator: Evaluator, frame: Any, row: int = 1) -> Evidence:
    """A table of one row as a case. `row` is the number by which an error calls it."""
    reader = _frame_reader(evaluator.schema, tuple(headers_of(frame)))
    cells = to_polars(frame, reader.names)
    if len(cells) != 1:
        raise RulenetError(f"a case is a table of one row, not {len(cells):,}")
    return evaluator.evidence(reader.read(cells, row))


@lru_cache(maxsize=16)
def _frame_reader(schema: Schema, headers: tuple[str, ...]) -> FrameReader:
    return FrameReader(schema, layout_of(schema, headers))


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
