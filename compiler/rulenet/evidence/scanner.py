"""From the buffers of a column straight to an input's states, for the cells that are plain.

Its tables are what `evidence.cells` and `evidence.states` make of sample cells.
"""

from contextlib import suppress
from ctypes import memset
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rulenet.engine import columns
from rulenet.engine.columns import MISSED, address
from rulenet.engine.index import Index
from rulenet.evidence.arrow import Chunk, chunks
from rulenet.evidence.cells import BadCell, FieldReader
from rulenet.evidence.states import States
from rulenet.expression import Type
from rulenet.network import Array

_TRUTHS = ("yes", "no", "Yes", "No", "true", "false", "True", "False", "TRUE", "FALSE", *"10tf")
_VIEWS, _VIEW_BYTES, _BITS = b"vu", 16, b"b"
_NUMBERS: dict[bytes, np.dtype[Any]] = {  # by Arrow's format
    **{letter.encode(): np.dtype(f"i{2**i}") for i, letter in enumerate("csil")},
    **{letter.encode(): np.dtype(f"u{2**i}") for i, letter in enumerate("CSIL")},
    b"f": np.dtype(np.float32),
    b"g": np.dtype(np.float64),
    b"tdD": np.dtype(np.int32),
}
_TEXT_TYPES = frozenset({pl.String, pl.Enum, pl.Categorical})
_FLOAT_TYPES = frozenset({pl.Float32, pl.Float64})
_NUMBER_TYPES = _FLOAT_TYPES.union(
    {pl.Int8, pl.Int16, pl.Int32, pl.Int64, pl.UInt8, pl.UInt16, pl.UInt32, pl.UInt64}
)


def none_missed(states: Array) -> bool:
    return not len(states) or states[states.argmin()] > MISSED  # `min` takes longer to call


class _Edges(NamedTuple):
    """The arguments of `columns.ranges`."""

    steps: int
    arguments: tuple[int, ...]
    memory: object


class Scanner:
    """For an input whose plain values are certain. Any other cell is `MISSED`."""

    def __init__(self, reader: FieldReader, states: States) -> None:
        self._reader, self._states, self._dtype = reader, states, np.dtype(states.dtype)
        self._edges: dict[int, _Edges] = {}
        kind = reader.field.type
        ends = np.array([span[:2] for span in states.input.ranges])
        numeric = _FLOAT_TYPES if reader.may_be_rounded(ends).any() else _NUMBER_TYPES
        self._whole = kind in (Type.INTEGER, Type.FLAG)
        self._types: frozenset[Any] = {
            Type.GROUP: _TEXT_TYPES,
            Type.TEXT: _TEXT_TYPES,
            Type.FLAG: _TEXT_TYPES | _NUMBER_TYPES | {pl.Boolean},
            Type.DATE: frozenset({pl.Date}),
        }.get(kind, numeric)

    def states(self, cells: pl.Series, rows: int) -> Array | None:
        """None for a type of column that it does not read."""
        if type(cells.dtype) not in self._types:
            return None
        states = np.empty(rows, self._dtype)
        out = address(states)
        for chunk in chunks(cells, rows):
            if not self._scan(chunk, out):
                return None
            out += chunk.rows * states.itemsize
        return states

    def of_numbers(self, numbers: Array) -> Array:
        numbers, states = np.ascontiguousarray(numbers), np.empty(len(numbers), self._dtype)
        self._ranges(numbers.dtype, address(numbers), len(numbers), address(states))
        return states

    def values(self, states: Array) -> Array:
        """Those of a group or a yes/no input, with NaN for what is blank or missed."""
        values = np.append(np.arange(self._states.input.states), [np.nan] * -MISSED)
        values[self._states.blank] = np.nan
        return (1 - values if self._reader.field.type is Type.FLAG else values).take(states)

    def _scan(self, chunk: Chunk, out: int) -> bool:
        format, rows, first, cells, validity, texts, dictionary = chunk
        dtype = self._dtype
        if dictionary is not None:
            table = np.full(dictionary.rows + 1, MISSED, dtype)
            if dictionary.format != _VIEWS or not self._scan(dictionary, address(table)):
                return False
            source = _NUMBERS[format]
            columns.translated(source, dtype, dictionary.rows <= columns.FEW_ENTRIES)(
                cells + first * source.itemsize, rows, out, address(table), dictionary.rows
            )
        elif format == _VIEWS:
            index, states = self._spellings
            views = cells + first * _VIEW_BYTES
            columns.texts(dtype)(
                views, rows, out, texts, validity, first, index.address, address(states)
            )
        elif format == _BITS:
            memset(out, 0, rows * dtype.itemsize)
            columns.unset(dtype)(cells, first, rows, out, 1)
        elif format in _NUMBERS:
            self._ranges(_NUMBERS[format], cells + first * _NUMBERS[format].itemsize, rows, out)
        else:
            return False
        if validity:
            columns.unset(dtype)(validity, first, rows, out, self._states.blank)
        return True

    def _ranges(self, source: np.dtype[Any], cells: int, rows: int, out: int) -> None:
        size = 4 if source.char == "f" else 8
        edges = self._edges.get(size) or self._edges.setdefault(size, self._edges_of(size))
        columns.ranges(source, self._dtype, self._whole, edges.steps)(
            cells, rows, out, *edges.arguments
        )

    def _edges_of(self, size: int) -> _Edges:
        """Where the state can change, as floats of that many bytes."""
        edges, states = self._states.steps(np.dtype(f"f{size}"))
        states = states.astype(f"i{size}")
        steps = (len(edges) - 1).bit_length() if len(edges) > columns.few_edges(size) else 0
        if steps:
            edges = np.pad(edges, (0, 2**steps - len(edges)), constant_values=np.nan)
        arguments = address(edges), address(states), len(states), self._states.blank
        return _Edges(steps, arguments, (edges, states))

    @cached_property
    def _spellings(self) -> tuple[Index, Array]:
        """The 64-bit hashes of the known spellings, and their states with `MISSED` after them."""
        reader, values = self._reader, {}
        for spelling in (*(_TRUTHS if reader.field.type is Type.FLAG else reader.input.values), ""):
            with suppress(BadCell):
                values[spelling] = reader.value(spelling)
        hashes, done = np.empty(len(values), np.uint64), 0
        for chunk in chunks(pl.Series(list(values), dtype=pl.String), len(values)):
            views, out = chunk.cells + chunk.first * _VIEW_BYTES, address(hashes[done:])
            columns.texts(None)(views, chunk.rows, out, chunk.texts, 0, 0, 0, 0)
            done += chunk.rows
        states = self._states.reading(np.array(list(values.values()), float))
        return Index(hashes), np.append(states, MISSED).astype(self._dtype)
