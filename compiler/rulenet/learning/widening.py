"""Makes inputs of the columns that the rules ignore."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from rulenet.errors import RulenetError, listing, suggestion
from rulenet.evidence.cells import BadCell, InputReader, confidence, text_of
from rulenet.evidence.keys import keys_of
from rulenet.schema import Input, Kind, Range, Schema
from rulenet.words import Lookup, fold, natural_order, plain_numbers

RANGES = 8  # that a number is cut into, if the rules never compare it
VALUES = 200  # in a column that is not declared
_SAMPLED = 1000  # distinct cells, to tell a number from a category


def widened(schema: Schema, frame: pl.DataFrame, use: Sequence[str]) -> Schema:
    """The schema, reading each declared input that has a column, then the columns in `use`."""
    keys, inputs = keys_of(schema), list(schema.inputs)
    found = Counter(key.input for header in frame.columns if (key := keys.get(header)))
    for header in frame.columns:
        if (key := keys.get(header)) is None or inputs[key.input].read:
            continue
        input = inputs[key.input]
        if key.event is None and _is_uncut(input):
            inputs[key.input] = _number(input.name, frame[header])
        elif key.event is None or found[key.input] >= len(input.values):
            inputs[key.input] = replace(input, read=True)

    headers = Lookup(((header, header) for header in frame.columns), fold)
    for name in use:
        if (column := headers.get(name)) is None:
            help = suggestion(name, frame.columns, f"it has {listing(frame.columns)}")
            raise RulenetError(f"the table has no column `{name}` to use", help)
        if fold(name) in (fold(output.name) for output in schema.outputs):
            raise RulenetError(f"`{name}` holds labels, so it cannot be an input too")
        if fold(name) not in (fold(input.name) for input in inputs):
            inputs.append(_inferred(frame[column]))
    wider = Schema(tuple(inputs), schema.outputs)
    if clash := wider.clash():
        raise RulenetError(clash)
    return wider


def expected(schema: Schema, use: Sequence[str]) -> Schema:
    """What widening may come to read, so that a text table settles those columns' decimal marks."""
    keys = keys_of(schema)
    added = [Input(name, Kind.NUMBER, ()) for name in use if not keys.all(name)]
    inputs = (replace(input, read=input.read or _is_uncut(input)) for input in schema.inputs)
    return Schema((*inputs, *added), schema.outputs)


def _is_uncut(input: Input) -> bool:
    return input.kind is Kind.NUMBER and input.values == ("(-inf, inf)",)


def _spellings(column: pl.Series) -> list[str]:
    """Its distinct cells, but for blanks."""
    anything = InputReader(Input(column.name, Kind.GROUP, (), open=True))
    try:
        texts = {text_of(cell).strip() for cell in column.unique()}
    except BadCell as bad:
        raise bad.at(f"column `{column.name}`") from None
    return natural_order(text for text in texts if not math.isnan(anything.level(text)))


def _inferred(column: pl.Series) -> Input:
    # A stray word among many numbers is a bad cell, which reading them will name.
    sample = _spellings(column.unique(maintain_order=True).head(_SAMPLED))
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


def _number(name: str, column: pl.Series) -> Input:
    """Cut at each of a few values, or else into ranges that hold about equally many rows."""
    texts, counts = column.alias("text").cast(pl.String).drop_nulls().value_counts()
    numbers = np.repeat([float((plain_numbers(text) or ["nan"])[0]) for text in texts], counts)
    numbers = numbers[np.isfinite(numbers)]
    starts = np.unique(numbers)
    if len(starts) > RANGES:
        starts = np.unique(np.quantile(numbers, np.arange(RANGES) / RANGES, method="higher"))
    ends = [-math.inf, *starts[1:].tolist(), math.inf]
    ranges = tuple(Range(low, high, math.isfinite(low), False) for low, high in pairwise(ends))
    return Input(name, Kind.NUMBER, tuple(map(str, ranges)), ranges)
