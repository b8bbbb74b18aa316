"""Labelled rows as arrays, with inputs made of the columns that the rules ignore."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from rulenet.errors import RulenetError, listing, suggestion
from rulenet.evidence.batch import Evidence
from rulenet.evidence.cells import BadCell, FieldReader, confidence, text_of
from rulenet.evidence.frame import FrameReader
from rulenet.evidence.names import Key, Keys, layout_of
from rulenet.files import ReadOptions
from rulenet.language.unparse import equality, input_line, output_lines, spell
from rulenet.network import Array
from rulenet.rulebase import RuleBase
from rulenet.schema import Input, Kind, Output, Policy, Range, Schema, number_in
from rulenet.tables.frames import headers_of, to_polars
from rulenet.tables.reading import Fetched, fetch, open_table
from rulenet.words import by_name, fold, natural_order, plain_numbers

RANGES = 8  # that a number is cut into, if the rules never compare it
# Without rules to say where the cuts lie there are more, as far as the rows and the width allow.
_MOST_RANGES, _RANGES_IN_ALL = 32, 800
VALUES = 200  # in a column that is not declared
CLASSES = 50  # in a column of labels that no rules declare
_SELDOM = 0.05
_SAMPLED = 1000  # distinct cells, to tell a number from a category


@dataclass(frozen=True)
class Data:
    """A table to learn from: a file's name, or a polars, pandas or Arrow table."""

    table: Any
    use: Sequence[str] = ()  # columns to read beyond the declared inputs
    options: ReadOptions | None = None
    ranges: int = RANGES

    @contextmanager
    def fetched(self) -> Iterator["Data"]:
        """The same, for reading more than once."""
        is_named = isinstance(self.table, str | os.PathLike)
        with fetch(os.fspath(self.table)) if is_named else nullcontext(self.table) as table:
            yield replace(self, table=table)

    @contextmanager
    def frame(self, schema: Schema | None = None) -> Iterator[pl.DataFrame]:
        """The columns that matter. An error raised in the block is told its line in the file."""
        with self.fetched() as data:
            if not isinstance(data.table, Fetched):
                yield to_polars(data.table, self._columns(schema, headers_of(data.table)))
                return
            read = schema and _expected(schema, self.use)
            with open_table(data.table, read, self.options) as table:
                yield pl.concat(table.batches(self._columns(schema, table.headers)))

    def _columns(self, schema: Schema | None, headers: list[str]) -> list[str]:
        if schema is None:
            return headers
        layout_of(schema, headers)
        keys = Keys(schema)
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
            return cls.of(schema, frame, data, widen)[0]

    @classmethod
    def of(
        cls, schema: Schema, frame: pl.DataFrame, data: Data, widen: bool = True
    ) -> tuple["Examples", pl.DataFrame]:
        """And the rows that they are made of."""
        y = _labels(schema, frame)
        schema = _widened(schema, frame, data) if widen else schema
        x = receptors(schema, frame)
        if not schema.read:
            raise RulenetError("there is no input to learn from", "name a column to `use`")
        labelled = np.flatnonzero(~np.isnan(y).all(axis=1))
        if not len(labelled):
            raise RulenetError("no row of the table has a label")
        return cls(schema, x[labelled], y[labelled], len(y) - len(labelled)), frame[labelled]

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
    readings = FrameReader(schema, layout_of(schema, frame.columns)).read(frame).readings
    return Evidence.of(schema, readings, len(frame), np.float32)


def _labels(schema: Schema, frame: pl.DataFrame) -> Array:
    y = np.full((len(frame), len(schema.decisions)), np.nan, np.float32)
    found = False
    for output, values in zip(schema.outputs, schema.output_slices, strict=True):
        if output.amounts:
            continue
        alone = Schema((label_input(output),), ())
        keys = Keys(alone)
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


def _widened(schema: Schema, frame: pl.DataFrame, data: Data) -> Schema:
    """The schema, reading each declared input that has a column, then the columns in `use`."""
    keys, inputs = Keys(schema), list(schema.inputs)
    found = Counter(key.field for header in frame.columns if (key := keys.get(header)))
    for header in frame.columns:
        if (key := keys.get(header)) is None or key.field >= len(inputs) or inputs[key.field].read:
            continue
        input = inputs[key.field]
        if key.event is None and _is_uncut(input):
            inputs[key.field] = _number(input.name, frame[header], data.ranges)
        elif key.event is None or found[key.field] >= len(input.values):
            inputs[key.field] = replace(input, read=True)

    for name in data.use:
        column = _header(frame, name, "to use")
        if fold(name) in (fold(output.name) for output in schema.outputs):
            raise RulenetError(f"`{name}` holds labels, so it cannot be an input too")
        if name in schema.positions and schema.positions[name] >= len(schema.inputs):
            raise RulenetError(
                f"only expressions read `{name}`", "compare it in a rule to learn from it"
            )
        if fold(name) not in (fold(input.name) for input in inputs):
            inputs.append(_inferred(frame[column]))
    wider = replace(schema, inputs=tuple(inputs))
    if clash := wider.clash():
        raise RulenetError(clash)
    return wider


def _header(frame: pl.DataFrame, name: str, purpose: str) -> str:
    if (header := by_name(frame.columns, fold).get(name)) is None:
        help = suggestion(name, frame.columns, f"it has {listing(frame.columns)}")
        raise RulenetError(f"the table has no column `{name}` {purpose}", help)
    return header


def bare_rules(data: Data, label: str) -> tuple[str, list[str], int]:
    """Rule text that only declares a table's columns, those left out, and ranges for a number."""
    with data.frame() as frame:
        name = _header(frame, label, "of labels")
        output = _bare_output(frame[name])
    used = [_header(frame, x, "to use") for x in data.use] or frame.columns
    lines, skipped = [], []
    for column in (frame[header] for header in dict.fromkeys(used) if header != name):
        try:
            if data.use or _carries_over(column):
                lines.append(input_line(_bare_input(column)))
                continue
        except RulenetError:
            if data.use:
                raise
        skipped.append(column.name)
    ranges = min(1.5 * len(frame) ** 0.5, _RANGES_IN_ALL / len(used), _MOST_RANGES)
    return "\n".join([*lines, *output, ""]), skipped, max(RANGES, int(ranges))


def is_bare(rulebase: RuleBase) -> bool:
    return not rulebase.schema.read


def _bare_output(labels: pl.Series) -> list[str]:
    """Its declaration, with the rarest label first, and the one rule that a file must have."""
    name, values = labels.name, {fold(text): text for text in _spellings(labels)}
    if not 2 <= len(values) <= CLASSES:
        message = f"`{name}` has {len(values):,} different labels, and there must be 2 to {CLASSES}"
        raise RulenetError(message)
    if values.keys() == {"true", "false"}:
        return [*output_lines(Output(name, policy=Policy.YES_NO)), f"if 0 > 1 then {spell(name)}"]
    counts = Counter[str]()
    for cell, count in labels.alias("").value_counts(name="rows").iter_rows():
        counts[fold(text_of(cell))] += count
    ranked = tuple(values[x] for x in sorted(values, key=counts.__getitem__))
    default = f"otherwise {equality(name, ranked[-1])}"
    return [*output_lines(Output(name, ranked, Policy.RANKED)), "", default]


def _bare_input(column: pl.Series) -> Input:
    input, numbers = _inferred(column), _as_numbers(column)
    # A count that is seldom above 0 looks like yes or no, until another table has a 2.
    is_count = input.kind is Kind.FLAG and 0 < numbers.sum() < _SELDOM * numbers.count()
    return Input.number(input.name, ()) if input.ranges or is_count else input


def _carries_over(column: pl.Series) -> bool:
    """To other rows, as a constant, a name or a running number does not."""
    count = column.alias("").n_unique()
    if count == 1 or not column.name.strip():
        return False
    if count < max(len(column), 2 * RANGES):
        return True
    numbers = _as_numbers(column)
    counts_up = bool((numbers.diff().drop_nulls() == 1).all())
    return bool(_inferred(column).ranges) if numbers.has_nulls() else not counts_up


def _as_numbers(column: pl.Series) -> pl.Series:
    return column.alias("").cast(pl.String).cast(pl.Float64, strict=False)


def _expected(schema: Schema, use: Sequence[str]) -> Schema:
    """What widening may come to read, so that a text table settles those columns' decimal marks."""
    keys = Keys(schema)
    added = [Input.number(name, ()) for name in use if not keys.all(name)]
    inputs = (replace(input, read=input.read or _is_uncut(input)) for input in schema.inputs)
    return replace(schema, inputs=(*inputs, *added))


def _is_uncut(input: Input) -> bool:
    return input.kind is Kind.NUMBER and input.values == ("(-inf, inf)",) and not input.source


def _spellings(column: pl.Series) -> list[str]:
    """Its distinct cells, but for blanks."""
    anything = FieldReader.of(Input(column.name, Kind.GROUP, (), open=True))
    try:
        texts = {text_of(cell).strip() for cell in column.alias("").unique()}
    except BadCell as bad:
        raise bad.at(f"column `{column.name}`") from None
    return natural_order(text for text in texts if not math.isnan(anything.value(text)))


def _inferred(column: pl.Series) -> Input:
    # A stray word among many numbers is a bad cell, which reading them will name.
    sample = _spellings(
        column.alias("").unique(maintain_order=True).head(_SAMPLED).alias(column.name)
    )
    if sum(bool(plain_numbers(text)) for text in sample) > max(RANGES, len(sample) / 2):
        return _number(column.name, column)
    spellings = _spellings(column)
    if not spellings:
        raise RulenetError(f"the column `{column.name}` is blank in every row")
    if all(map(_is_yes_or_no, spellings)):
        return Input(column.name)
    if all(map(plain_numbers, spellings)):
        return _number(column.name, column)
    values = tuple({fold(text): " ".join(text.split()) for text in spellings}.values())
    if len(values) > VALUES:
        raise RulenetError(
            f"the column `{column.name}` has {len(values):,} values, and the limit is {VALUES}",
            f"declare those that matter, as in `input {column.name}: {values[0]}, ...`",
        )
    return Input(column.name, Kind.GROUP, values, open=True)


def _is_yes_or_no(text: str) -> bool:
    try:
        return confidence(text) in (0, 1)
    except BadCell:
        return False


def _number(name: str, column: pl.Series, ranges: int = RANGES) -> Input:
    """Cut at each of a few values, or else into ranges that hold about equally many rows."""
    texts, counts = column.alias("text").cast(pl.String).drop_nulls().value_counts()
    numbers = np.repeat([float((plain_numbers(text) or ["nan"])[0]) for text in texts], counts)
    numbers = numbers[np.isfinite(numbers)]
    starts = distinct = np.unique(numbers)
    if len(starts) > ranges:
        starts = np.unique(np.quantile(numbers, np.arange(ranges) / ranges, method="higher"))
        gaps = zip(
            distinct[np.searchsorted(distinct, starts[1:]) - 1].tolist(),
            starts[1:].tolist(),
            strict=True,
        )
        starts[1:] = [number_in(Range(*gap, False, True), roundest=True) for gap in gaps]
    return Input.number(
        name, (Range(start, math.inf, True, False) for start in starts[1:].tolist())
    )
