"""Evaluates a table, in slices that fit the cache and share the cores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from rulenet.engine import core_count, in_parallel
from rulenet.errors import CellError, RulenetError, listing, suggestion
from rulenet.evidence.batch import Evidence, Rows, rows_per_batch
from rulenet.evidence.frame import FrameReader
from rulenet.evidence.names import absent_fields, layout_of
from rulenet.evidence.scanner import Scan
from rulenet.network import Array
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import Answers, Options, Status
from rulenet.runtime.routes import Routes
from rulenet.runtime.series import ESTIMATED, result_series
from rulenet.schema import Schema
from rulenet.tables.frames import headers_of, like, to_polars

_ROWS_PER_SLICE, _CELLS_PER_SLICE = 2**18, 2**23  # where each column is read as one value a row
_ROWS_WORTH_THREAD, _ROWS_PER_PASS = 2**16, 2**20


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
    def of(cls, schema: Schema, marked: Sequence[pl.Series]) -> "Tally":
        """From the statuses that `result_series` gives as numbers."""
        numbers = [column.to_numpy() for column in marked]
        statuses = [own & ESTIMATED - 1 for own in numbers]
        counts = np.array([[np.count_nonzero(own == s.value) for s in Status] for own in statuses])
        estimated = np.array([own.max(initial=0) >= ESTIMATED for own in numbers], int)
        return cls(schema, len(marked[0]), counts, estimated=estimated)

    def count_wins(self, answers: Answers) -> None:
        self.decisions = np.concatenate([_wins(answers, i) for i in range(len(answers.outputs))])
        if answers.schema.has_payoffs:
            payoffs = answers.payoffs()
            self.payoff_total = float(np.nansum(payoffs))
            self.payoff_rows = int(np.count_nonzero(~np.isnan(payoffs)))

    def add(self, other: "Tally") -> None:
        for name in vars(self).keys() - {"schema"}:
            setattr(self, name, getattr(self, name) + getattr(other, name))

    @property
    def mean_payoff(self) -> float | None:
        return self.payoff_total / self.payoff_rows if self.payoff_rows else None


_Part = tuple[pl.DataFrame, Tally | None]


class Evaluation:
    """One pass over one table. If it is `tallied`, `tally` counts its statuses so far.

    For a `summary` it counts all else.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        headers: Sequence[str],
        options: Options,
        keep: Sequence[str] = (),
        summary: bool = False,
        threads: int | None = None,
        tallied: bool = True,
    ) -> None:
        self._tallied = tallied = tallied or summary
        self._routes = evaluator.kept(
            (options, tallied), lambda: Routes(evaluator, options, tallied)
        )
        self._evaluator, self._options, self._summary = evaluator, options, summary
        self._absent = absent_fields(evaluator.schema, headers)
        self._reader = _frame_reader(evaluator, (*headers, *self._absent))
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
        rows, first_row = frame.height, 1 + (self.tally.rows if before is None else before)
        may_pass = rows and not self._summary and self._routes.may_pass(rows)
        if scan := may_pass and self._reader.whole_scan(frame):
            schema = self._evaluator.schema
            width = 4 * len(schema.outputs) + self._options.scores * len(schema.decisions)
            size = self._share(
                rows, _ROWS_WORTH_THREAD, min(_ROWS_PER_PASS, _CELLS_PER_SLICE // width)
            )
            passes = in_parallel(
                lambda start: self._pass(
                    scan._replace(frame=_rows(scan.frame, start, size)), first_row + start
                ),
                range(0, rows, size),
                self._threads,
            )
            parts = list(chain(*passes))
        else:
            parts = self._slices(frame, first_row, self._threads)
        for _, tally in parts:
            if tally is not None:
                self.tally.add(tally)
        frames = [result for result, _ in parts]
        return pl.concat(frames, rechunk=False) if frames[1:] else frames[0]

    def _pass(self, scan: Scan, first_row: int) -> list[_Part]:
        try:
            columns = self._routes.in_one_pass(scan, self._read)
        except CellError:  # the slices will give it its row
            columns = None
        return [self._part(columns)] if columns else self._slices(scan.frame, first_row, threads=1)

    def _slices(self, frame: pl.DataFrame, first_row: int, threads: int) -> list[_Part]:
        rows, size = frame.height, rows_per_batch(self._evaluator.schema)
        if rows > size and not self._summary and self._reader.is_narrow(frame):
            size = self._share(
                rows, size, min(_ROWS_PER_SLICE, _CELLS_PER_SLICE // (frame.width + 1))
            )
        return in_parallel(
            lambda start: self._slice(_rows(frame, start, size), first_row + start),
            range(0, max(rows, 1), size),
            threads,
        )

    def _share(self, rows: int, least: int, most: int) -> int:
        """The size of parts that keep all threads equally busy."""
        parts = -(-rows // (max(least, most) * self._threads)) * self._threads
        return max(least, -(-rows // parts))

    def _read(self, frame: pl.DataFrame, first_row: int = 1) -> Rows:
        return self._reader.read(frame, first_row, self._options.mark)

    def _slice(self, frame: pl.DataFrame, first_row: int) -> _Part:
        evaluator, rows = self._evaluator, self._read(frame, first_row)
        if not self._summary:
            return self._part(self._routes.results(rows))
        answers = evaluator.answers_to(rows, self._options)
        results, tally = self._part(result_series(answers, self._options, tallied=True))
        assert tally is not None
        tally.count_wins(answers)
        if not evaluator.target.training:
            valid = slice(None) if rows.errors is None else ~rows.errors.astype(bool)
            tally.rules = evaluator.why.fired(evaluator.evidence(rows).take(valid))
        return results, tally

    def _part(self, columns: list[pl.Series]) -> _Part:
        if not self._tallied:
            return columns[0].to_frame().hstack(columns[1:]), None  # quicker than the constructor
        outputs = len(self._evaluator.schema.outputs)
        return pl.DataFrame(columns[:-outputs]), Tally.of(
            self._evaluator.schema, columns[-outputs:]
        )


def _rows(frame: pl.DataFrame, start: int, count: int) -> pl.DataFrame:
    return frame.slice(start, count) if frame.height > count else frame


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
    reader = _frame_reader(evaluator, tuple(headers_of(frame)))
    cells = to_polars(frame, reader.names)
    if len(cells) != 1:
        raise RulenetError(f"a case is a table of one row, not {len(cells):,}")
    return evaluator.evidence(reader.read(cells, row))


def _frame_reader(evaluator: Evaluator, headers: tuple[str, ...]) -> FrameReader:
    schema = evaluator.schema
    return evaluator.kept(headers, lambda: FrameReader(schema, layout_of(schema, headers)))
