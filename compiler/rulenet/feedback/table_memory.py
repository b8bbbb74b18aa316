"""A Hopfield memory of a table's rows, which repairs the rows of other tables."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from rulenet.errors import RulenetError, listing, printable, suggestion
from rulenet.evidence.batch import Readings, rows_per_batch
from rulenet.evidence.cells import BadCell, confidence, text_of
from rulenet.evidence.frame import FrameReader
from rulenet.evidence.names import Key
from rulenet.evidence.states import BLANK_STATE
from rulenet.feedback.hopfield import Hopfield, check_size
from rulenet.network import Array
from rulenet.schema import Input, Kind, Schema
from rulenet.tables.reading import Table
from rulenet.words import by_name, fold

KEEP_HELP = "if the column is a label or a measurement, pass it through with --keep"


@dataclass(frozen=True)
class PatternColumn:
    """As neurons: one for a yes/no event, or one for each value of a category."""

    input: Input
    cells: pl.Series  # how the patterns write each of the input's states

    @classmethod
    def of(cls, column: pl.Series) -> "PatternColumn":
        name, spellings = column.name, list(dict.fromkeys(column))
        by_level = {_level(cell): cell for cell in reversed(spellings)}
        if any(math.isnan(level) for level in by_level):
            row = next(i for i, cell in enumerate(column, 1) if math.isnan(_level(cell)))
            message = f"pattern {row} is blank in column `{printable(name)}`"
            raise RulenetError(message, f"fill it in or, {KEEP_HELP}")
        dtype = pl.String if column.dtype in (pl.Enum, pl.Categorical) else column.dtype
        if by_level.keys() <= {0, 1}:
            yes, no = pl.Series([1, 0]).cast(dtype)
            return cls(
                Input(name), pl.Series([by_level.get(1, yes), by_level.get(0, no)], dtype=dtype)
            )
        by_value = {fold(text_of(cell)): cell for cell in reversed(spellings)}
        values = [cell.strip() if isinstance(cell, str) else cell for cell in by_value.values()]
        input = Input(name, Kind.GROUP, tuple(map(text_of, values)), open=True)
        return cls(input, pl.Series(values, dtype=dtype))

    @property
    def width(self) -> int:
        return len(self.input.values)

    def encode(self, reading: Array) -> Array:
        """(width, rows) confidences. A value that no pattern has excites no neuron."""
        if reading.ndim == 2:
            return reading
        fires = reading == np.arange(self.width)[:, None]
        return np.where(reading == BLANK_STATE, np.float32(np.nan), fires)

    def decode(self, neurons: Array) -> pl.Series:
        """From (width, rows) states."""
        flag = self.input.kind is Kind.FLAG
        states = 1 - neurons[0] if flag else np.arange(self.width) @ neurons
        return self.cells.gather(pl.Series(states, nan_to_null=True).cast(pl.UInt32))


def _level(cell: object) -> float:
    """A cell's confidence, NaN if it is blank, or −1 if it is neither."""
    try:
        return confidence(cell)
    except BadCell:
        return -1


class TableMemory:
    """Remembers every column of `patterns` but `id` and those in `keep`, which are labels."""

    def __init__(self, patterns: pl.DataFrame, rule: str, keep: Sequence[str] = ()) -> None:
        empty = [column.name for column in patterns if len(column) and not column.count()]
        patterns = patterns.drop(pl.selectors.by_name(empty))
        kept = {"id", *map(fold, keep)}
        labels = [name for name in patterns.columns if fold(name) in kept]
        names = [name for name in patterns.columns if name not in labels]
        check_size(len(patterns), len(names))
        if nested := [name for name in names if patterns[name].dtype.is_nested()]:
            raise RulenetError(f"column `{printable(nested[0])}` holds lists", KEEP_HELP)
        self.labels = patterns[labels[0]] if labels else pl.Series(range(1, len(patterns) + 1))
        self.columns = [PatternColumn.of(patterns[name]) for name in names]
        self.schema = Schema(tuple(column.input for column in self.columns), ())
        widths = [column.width for column in self.columns]
        check_size(len(patterns), sum(widths))
        reader = FrameReader(self.schema, {name: Key(i) for i, name in enumerate(names)})
        readings = reader.read(patterns).readings
        self.memory = Hopfield(self._encoded(readings), rule, widths)
        self.statuses: Counter[str] = Counter()  # of the probes so far
        self._bounds = np.cumsum(widths[:-1], dtype=int)

    def recall(self, probes: Table) -> Iterator[pl.DataFrame]:
        """The probes repaired, with their other columns as they were, and a report on each."""
        headers = self._headers_in(probes)
        reader = FrameReader(self.schema, {name: Key(i) for i, name in enumerate(headers)})
        size = rows_per_batch(self.schema, 4 * len(self.labels))
        for batch in probes.batches(probes.headers):
            for start in range(0, max(len(batch), 1), size):
                frame, done = batch.slice(start, size), self.statuses.total()
                readings = reader.read(frame, done + 1).readings
                if not done:
                    self._refuse_labels(readings)
                yield frame.with_columns(self._repaired(readings, headers))

    def _repaired(self, readings: Readings, headers: list[str]) -> list[pl.Series]:
        recall = self.memory.recall(self._encoded(readings))
        blocks = zip(self.columns, np.split(recall.states.T, self._bounds), headers, strict=True)
        status = pl.Series("recall.status", recall.status, pl.String)
        self.statuses.update(dict(status.value_counts().rows()))
        return [
            *(column.decode(block).alias(header) for column, block, header in blocks),
            pl.Series("recall.distance", recall.distance),
            status,
            self.labels.gather(pl.Series(recall.pattern).replace(-1, None)).alias("recall.pattern"),
        ]

    def _encoded(self, readings: Readings) -> Array:
        return np.vstack([column.encode(readings[i]) for i, column in enumerate(self.columns)]).T

    def _headers_in(self, probes: Table) -> list[str]:
        names, headers = [input.name for input in self.schema.inputs], probes.headers
        lookup = by_name(headers, fold)
        found = {lookup.get(name): name for name in names}
        if missing := [name for name in names if found.get(lookup.get(name) or "") != name]:
            quoted = listing([f"`{printable(name)}`" for name in missing])
            help = suggestion(
                missing[0], set(headers) - set(found), f"add it empty or, {KEEP_HELP}"
            )
            raise RulenetError(f"{probes.name} has no column for {quoted}", help)
        return list(filter(None, found))

    def _refuse_labels(self, readings: Readings) -> None:
        """A stray value is noise, but a column of them is data that recall would overwrite."""
        for index, column in enumerate(self.columns):
            if column.input.kind is Kind.GROUP:
                strays = (readings[index] == column.width).sum()
                tolerated = 0 if column.width == len(self.labels) else 1
                if strays > max(tolerated, (readings[index] >= 0).sum() / 2):
                    name, known = column.input.name, listing(column.input.values)
                    message = (
                        f"most values of `{name}` are in no pattern; the patterns have {known}"
                    )
                    raise RulenetError(printable(message), KEEP_HELP)
