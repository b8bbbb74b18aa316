"""From the buffers of a column straight to an input's states, for the cells that are plain.

Its tables are what `evidence.cells` and `evidence.states` make of sample cells.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rulenet.engine import columns
from rulenet.engine.columns import MISSED
from rulenet.engine.loops import Step, address, interleave, run
from rulenet.errors import RulenetError
from rulenet.evidence.arrow import VIEWS, Chunk, chunks
from rulenet.evidence.cells import BadCell, FieldReader
from rulenet.evidence.spellings import Spellings
from rulenet.evidence.states import States
from rulenet.expression import LARGEST_WHOLE, Type
from rulenet.network import Array

_CELLS_WORTH_LESSON, _CELLS_PER_LESSON, _MOST_LESSONS = 2**6, 2**12, 8
_BITS = b"b"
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


class Scan(NamedTuple):
    """The columns of a frame that scanners read."""

    scanners: list["Scanner"]
    frame: pl.DataFrame  # with a column for each

    def states(self) -> Array:
        """(columns, rows)"""
        states = np.empty((len(self.scanners), self.frame.height), self.scanners[0].dtype)
        for _, rows, steps in self._runs(states, advancing=True):
            interleave(steps, rows, rows)
        return states

    def through(self, tile: Array, then: Callable[[int], list[Step]]) -> None:
        """Fills a (columns, rows) tile with states again and again, and runs further steps on it.

        `then` gives those for the rows from a first one on.
        """
        for first, rows, steps in self._runs(tile, advancing=False):
            interleave(steps + then(first), rows, tile.shape[1])

    def _runs(self, states: Array, advancing: bool) -> Iterator[tuple[int, int, list[Step]]]:
        first, stride = 0, states.strides[0]
        for own in chunks(self.frame):
            steps: list[Step] = []
            out = address(states) + first * states.itemsize * advancing
            for place, (scanner, chunk) in enumerate(zip(self.scanners, own, strict=True)):
                steps += scanner.steps(chunk, out + place * stride)
            yield first, own[0].rows, steps
            first += own[0].rows


class _Edges(NamedTuple):
    """The arguments of `columns.ranges`."""

    search: int
    arguments: tuple[int, ...]
    memory: object


class Scanner:
    """For an input whose plain values are certain. Any other cell is `MISSED`."""

    def __init__(self, reader: FieldReader, states: States, dtype: np.dtype[Any]) -> None:
        self._reader, self._states, self.dtype = reader, states, dtype
        self._edges: dict[int, _Edges] = {}
        self._met, self._lessons, kind = frozenset[str](), 0, reader.field.type
        ends = np.array([span[:2] for span in states.input.ranges])
        numeric = _FLOAT_TYPES if reader.may_be_rounded(ends).any() else _NUMBER_TYPES
        self._whole = kind in (Type.INTEGER, Type.FLAG, Type.GROUP)
        self._types: frozenset[Any] = {
            Type.GROUP: _TEXT_TYPES | _NUMBER_TYPES - {pl.Float32},
            Type.TEXT: _TEXT_TYPES,
            Type.FLAG: _TEXT_TYPES | _NUMBER_TYPES | {pl.Boolean},
            Type.DATE: frozenset({pl.Date}),
        }.get(kind, numeric)

    def reads(self, dtype: pl.DataType) -> bool:
        return type(dtype) in self._types

    def learn(self, cells: pl.Series, states: Array) -> bool:
        """Whether it has taken up some spellings, having missed many of these cells."""
        if type(cells.dtype) not in _TEXT_TYPES or self._lessons >= _MOST_LESSONS:
            return False
        if len(missed := np.flatnonzero(states == MISSED)) < _CELLS_WORTH_LESSON:
            return False
        self._lessons += 1
        self._met |= {*cells[missed[:_CELLS_PER_LESSON]].to_list()}
        self._spellings = Spellings(self._reader, self._states, self.dtype, self._met)
        return True

    def of_numbers(self, numbers: Array) -> Array:
        numbers, states = np.ascontiguousarray(numbers), np.empty(len(numbers), self.dtype)
        run(self._ranges(numbers.dtype, address(numbers), address(states)), len(numbers))
        return states

    def values(self, states: Array) -> Array:
        """Those of a group or a yes/no input, with NaN for what is blank or missed."""
        values = np.append(np.arange(self._states.input.states), [np.nan] * -MISSED)
        values[self._states.blank] = np.nan
        return (1 - values if self._reader.field.type is Type.FLAG else values).take(states)

    def steps(self, chunk: Chunk, out: int) -> list[Step]:
        """They write the chunk's states to `out`."""
        format, _, first, cells, validity, _, dictionary = chunk
        if dictionary is not None:
            table = np.full(dictionary.rows + 1, MISSED, self.dtype)
            for step in self.steps(dictionary, place := address(table)):
                run(step, dictionary.rows)
            source, is_few = _NUMBERS[format], dictionary.rows <= columns.FEW_ENTRIES
            arguments = cells + first * source.itemsize, out, place, dictionary.rows
            step = Step(columns.translated(source, self.dtype, is_few), arguments, table)
        elif format == VIEWS:
            step = self._spellings.reading(chunk, out)
        elif format == _BITS:
            step = Step(columns.unset(self.dtype, True), (cells, out, first, 1))
        elif format in _NUMBERS:
            step = self._ranges(_NUMBERS[format], cells + first * _NUMBERS[format].itemsize, out)
        else:
            raise RulenetError(f"polars handed over a column in the unknown format {format!r}")
        if not validity:
            return [step]
        nulls = validity, out, first, self._states.blank
        return [step, Step(columns.unset(self.dtype, False), nulls)]

    def _ranges(self, source: np.dtype[Any], cells: int, out: int) -> Step:
        size = 4 if source.char == "f" else 8
        edges = self._edges.get(size) or self._edges.setdefault(size, self._edges_of(size))
        loop = columns.ranges(source, self.dtype, self._whole, edges.search)
        return Step(loop, (cells, out, *edges.arguments), edges)

    def _edges_of(self, size: int) -> _Edges:
        """Where the state can change, as floats of that many bytes."""
        is_group = self._reader.field.type is Type.GROUP
        edges, states = self._codes() if is_group else self._states.edges(np.dtype(f"f{size}"))
        states = states.astype(f"i{size}")
        search = (len(edges) - 1).bit_length() if len(edges) > columns.few_edges(size) else 0
        if search:
            edges = np.pad(edges, (0, 2**search - len(edges)), constant_values=np.nan)
        arguments = address(edges), address(states), len(states), self._states.blank
        return _Edges(search, arguments, (edges, states))

    @cached_property
    def _spellings(self) -> Spellings:
        return Spellings(self._reader, self._states, self.dtype, ())

    def _codes(self) -> tuple[Array, Array]:
        """As `States.edges`, for a group whose column holds whole numbers."""
        other = MISSED if (others := self._states.input.others) is None else others
        states = {-math.inf: MISSED, 1 - LARGEST_WHOLE: other}
        for number in self._reader.telling_numbers():
            states[number], states[number + 1] = MISSED, other
            with suppress(BadCell):
                states[number] = int(self._reader.value(number))
        states[LARGEST_WHOLE] = MISSED
        return np.array(list(states), float), np.array(list(states.values()))
