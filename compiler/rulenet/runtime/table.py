"""Evaluates a table, in slices that fit the cache and share the cores."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from rulenet.engine import core_count, in_parallel
from rulenet.errors import RulenetError, listing, suggestion
from rulenet.evidence.batch import Evidence, rows_per_batch
from rulenet.evidence.frame import FrameReader
from rulenet.evidence.names import layout_of
from rulenet.network import Array
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.memo import Memo, Results
from rulenet.runtime.results import Answers, Options, Status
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
    def of(cls, schema: Schema, results: Results) -> "Tally":
        frame, statuses, estimated, situations = results
        rows = None if situations is None else np.bincount(situations, None, statuses.shape[1])
        counts = [np.bincount(own, rows, len(Status)) for own in statuses]
        return cls(schema, len(frame), np.array(counts, int), estimated=estimated.astype(int))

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
        self._memo, self._tallied = _memo(evaluator, options), tallied
        self._evaluator, self._options, self._summary = evaluator, options, summary
        self._reader = _frame_reader(evaluator, tuple(headers))
        for name in keep:
            if name not in headers:
                help = suggestion(name, headers, f"it has {listing(headers)}")
                raise RulenetError(f"the table has no column `{name}` to keep", help)
        if options.mark and any(output.name == "error" for output in evaluator.schema.outputs):
            raise RulenetError("the column `error` cannot be an output too", "rename the output")
        self.keep, self._threads = list(dict.fromkeys(keep)), core_count(threads)
        self.read = self._reader.names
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
        size, before = (
            rows_per_batch(self._evaluator.schema),
            self.tally.rows if before is None else before,
        )
        parts = in_parallel(
            lambda start: self._slice(
                frame.slice(start, size) if len(frame) > size else frame, before + start + 1
            ),
            range(0, max(len(frame), 1), size),
            self._threads,
        )
        if self._tallied:
            for _, tally in parts:
                self.tally.add(tally)
        frames = [result for result, _ in parts]
        return pl.concat(frames, rechunk=False) if frames[1:] else frames[0]

    def _slice(self, frame: pl.DataFrame, first_row: int) -> tuple[pl.DataFrame, Tally]:
        evaluator, rows = self._evaluator, self._reader.read(frame, first_row, self._options.mark)
        schema = evaluator.schema
        if not self._summary:
            results = self._memo.results(rows)
            return results.frame, Tally.of(schema, results) if self._tallied else Tally(schema)
        answers = evaluator.answers_to(rows, self._options)
        results = Results.of(answers, self._options)
        tally = Tally.of(schema, results)
        tally.count_wins(answers)
        if not evaluator.target.training:
            valid = slice(None) if rows.errors is None else ~rows.errors.astype(bool)
            tally.rules = evaluator.why.fired(evaluator.evidence(rows).take(valid))
        return results.frame, tally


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


def _memo(evaluator: Evaluator, options: Options) -> Memo:
    return evaluator.kept(options, lambda: Memo(evaluator, options))


def _frame_reader(evaluator: Evaluator, headers: tuple[str, ...]) -> FrameReader:
    schema = evaluator.schema
    return evaluator.kept(headers, lambda: FrameReader(schema, layout_of(schema, headers)))
