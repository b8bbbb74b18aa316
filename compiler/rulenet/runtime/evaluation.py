"""Evaluates a table, in slices that fit the cache and share the cores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import polars as pl

from rulenet.engine import core_count, in_parallel
from rulenet.errors import RulenetError, listing, suggestion
from rulenet.evidence.batch import rows_per_batch
from rulenet.runtime.decider import Decider
from rulenet.runtime.reasons import Reasons
from rulenet.runtime.results import result_columns
from rulenet.runtime.tally import Tally
from rulenet.schema import Schema
from rulenet.tables.columns import ColumnReader
from rulenet.tables.layout import layout_of


@dataclass(frozen=True)
class Options:
    scores: bool = False
    why: bool = False
    guess: bool = False
    keep: Sequence[str] = ()
    summary: bool = False  # tally the decisions and rules, not just the statuses
    threads: int | None = None


class Evaluation:
    """One pass over one table. `tally` counts what it has seen so far."""

    def __init__(self, decider: Decider, headers: Sequence[str], options: Options) -> None:
        self._decider, self._options = decider, options
        self._reader = _column_reader(decider.schema, tuple(headers))
        for name in options.keep:
            if name not in headers:
                help = suggestion(name, headers, f"it has {listing(headers)}")
                raise RulenetError(f"the table has no column `{name}` to keep", help)
        self.columns = list(dict.fromkeys([*options.keep, *self._reader.names]))
        self._counts_rules = options.summary and not decider.compiled.trained
        self._reasons = Reasons(decider.compiled) if options.why or self._counts_rules else None
        self.tally = Tally(decider.schema)

    def run(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The results of the table's next rows."""
        _keep_freed_memory()
        size, before = rows_per_batch(self._decider.schema), self.tally.rows
        parts = in_parallel(
            lambda start: self._slice(frame.slice(start, size), before + start + 1),
            range(0, max(len(frame), 1), size),
            core_count(self._options.threads),
        )
        for _, tally in parts:
            self.tally.add(tally)
        return pl.concat([result for result, _ in parts], rechunk=False)

    def _slice(self, frame: pl.DataFrame, first_row: int) -> tuple[pl.DataFrame, Tally]:
        decider, options, reasons = self._decider, self._options, self._reasons
        readings = self._reader.read(frame, first_row)
        verdicts = decider.decide_readings(readings, len(frame), options.guess)
        tally, why = Tally.of(verdicts, options.summary), None
        if reasons is not None:
            evidence = decider.evidence(readings, len(frame))
            why = reasons.why(evidence, verdicts) if options.why else None
            tally.rules = reasons.fired(evidence) if self._counts_rules else 0
        results = result_columns(verdicts, options.scores, why)
        # A kept column named like a result, such as the known answer, is told apart.
        kept = {
            f"{name}.given" if name in results else name: frame.get_column(name)
            for name in options.keep
        }
        if len(kept) < len(set(options.keep)):
            raise RulenetError("two kept columns would have the same name", "rename one of them")
        return pl.DataFrame(kept | results), tally


@lru_cache(maxsize=16)
def _column_reader(schema: Schema, headers: tuple[str, ...]) -> ColumnReader:
    return ColumnReader(schema, layout_of(schema, headers))


@cache
def _keep_freed_memory() -> None:
    """glibc hands freed memory back to the system above twice the largest block yet freed.

    Each slice would then fault its scratch arrays in anew, which doubles its time.
    """
    np.empty(2**25 - 2**13, np.uint8)
