"""Labelled rows as arrays."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from rulenet.errors import RulenetError, listing
from rulenet.evidence.batch import Evidence
from rulenet.evidence.keys import Key, keys_of
from rulenet.files import ReadOptions
from rulenet.learning.widening import expected, widened
from rulenet.network import Array
from rulenet.schema import Input, Kind, Output, Schema
from rulenet.tables.columns import ColumnReader
from rulenet.tables.frames import headers_of, to_polars
from rulenet.tables.layout import layout_of
from rulenet.tables.reading import open_table
from rulenet.words import fold


@dataclass(frozen=True)
class Data:
    """A table to learn from: a file's name, or a polars, pandas or Arrow table."""

    table: Any
    use: Sequence[str] = ()  # columns to read beyond the declared inputs
    options: ReadOptions | None = None

    @contextmanager
    def frame(self, schema: Schema) -> Iterator[pl.DataFrame]:
        """The columns that matter. An error raised in the block is told its line in the file."""
        if isinstance(self.table, str | os.PathLike):
            name = os.fspath(self.table)
            with open_table(name, expected(schema, self.use), self.options) as table:
                yield pl.concat(table.batches(self._columns(schema, table.headers)))
        else:
            yield to_polars(self.table, self._columns(schema, headers_of(self.table)))

    def _columns(self, schema: Schema, headers: list[str]) -> list[str]:
        layout_of(schema, headers)
        keys = keys_of(schema)
        names = {fold(name) for name in (*self.use, *(output.name for output in schema.outputs))}
        wanted = [header for header in headers if keys.all(header) or fold(header) in names]
        # A name that is not found may be a slip, and the message should offer the other headers.
        return wanted if names <= set(map(fold, wanted)) else list(dict.fromkeys(headers))


@dataclass(frozen=True)
class Examples:
    schema: Schema
    x: Array  # (rows, receptors)
    y: Array  # (rows, decisions): what each should score, or NaN where its output has no label
    unlabelled: int = 0  # rows that were left out

    @classmethod
    def read(cls, schema: Schema, data: Data, widen: bool = True) -> "Examples":
        """With `widen`, the schema comes to read every input that the table has a column for."""
        with data.frame(schema) as frame:
            y = _labels(schema, frame)
            schema = widened(schema, frame, data.use) if widen else schema
            x = receptors(schema, frame)
        if not any(input.read for input in schema.inputs):
            raise RulenetError("there is no input to learn from", "name a column to `use`")
        labelled = np.flatnonzero(~np.isnan(y).all(axis=1))
        if not len(labelled):
            raise RulenetError("no row of the table has a label")
        return cls(schema, x[labelled], y[labelled], len(y) - len(labelled))

    def __len__(self) -> int:
        return len(self.x)

    def require_all_outputs(self) -> None:
        """For a method that starts from nothing."""
        for output, values in zip(self.schema.outputs, self.schema.output_slices, strict=True):
            if np.isnan(self.y[:, values]).all():
                help = "give it a column; or use `refine`, which leaves it to its rules"
                raise RulenetError(f"no row has a label for `{output.name}`", help)

    def take(self, rows: Array | slice) -> "Examples":
        x, y = np.asfortranarray(self.x[rows]), np.asfortranarray(self.y[rows])
        return Examples(self.schema, x, y)


def receptors(schema: Schema, frame: pl.DataFrame) -> Array:
    return _evidence(schema, frame).receptors


def label_input(output: Output) -> Input:
    """A label is spelled like evidence, so an output's column is read as if it were an input's."""
    return Input(output.name) if output.yes_no else Input(output.name, Kind.GROUP, output.values)


def _evidence(schema: Schema, frame: pl.DataFrame) -> Evidence:
    readings = ColumnReader(schema, layout_of(schema, frame.columns)).read(frame)
    return Evidence.of(schema, readings, len(frame), np.float32)


def _labels(schema: Schema, frame: pl.DataFrame) -> Array:
    y = np.full((len(frame), len(schema.decisions)), np.nan, np.float32)
    found = False
    for output, values in zip(schema.outputs, schema.output_slices, strict=True):
        alone = Schema((label_input(output),), ())
        keys = keys_of(alone)
        if not (columns := [header for header in frame.columns if keys.get(header) == Key(0)]):
            continue
        if not output.yes_no and len(output.values) == 1:
            raise RulenetError(
                f"`{output.name}` has only the value `{output.values[0]}`, so no label can differ",
                "give it another with `otherwise`, or declare a yes/no output",
            )
        labels, found = _evidence(alone, frame[columns]), True
        y[:, values] = np.where(labels.blank, np.nan, labels.receptors)
    if not found:
        names = listing([f"`{output.name}`" for output in schema.outputs])
        help = f"a column of labels bears its output's name; the table has {listing(frame.columns)}"
        raise RulenetError(f"the table has no column for {names}", help)
    return y
