"""Moves the numbers in the rules' text, its cuts and points, to where the labels want them."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

import numpy as np
import polars as pl

from rulenet.compiled import Compiled
from rulenet.errors import RulenetError
from rulenet.evidence.frame import FrameReader
from rulenet.evidence.names import layout_of
from rulenet.expression import FIELD, Expression
from rulenet.language.places import Numeral, edited, numerals
from rulenet.learning.examples import Examples, receptors
from rulenet.learning.training import rightly, winners
from rulenet.network import Array
from rulenet.schema import Output, Policy, Range, Schema, format_number, number_in
from rulenet.sources import compile_text

_SURENESS = 1.7  # standard deviations by which the rows that a move mends must outnumber the rest
_MOST_MOVES = 20
_ROWS = 20_000
_CHARACTERS = 2**20  # of the texts that one round of moves may have to compile


class Move(NamedTuple):
    line: int
    subject: str
    before: float
    after: float

    def __str__(self) -> str:
        numbers = " → ".join(map(format_number, self[2:]))
        return f"line {self.line}, {self.subject}: {numbers}"


class Tuner:
    """Equal cuts of one field move together, so that rules that met there still meet."""

    def __init__(self, source: Compiled, frame: pl.DataFrame, examples: Examples) -> None:
        self._text, self._frame, self._examples = source.text, frame[:_ROWS], examples
        groups: dict[object, list[Numeral]] = defaultdict(list)
        for x in numerals(source.text):
            is_field = x.subject in source.schema.positions
            groups[(x.subject, x.value, x.closed) if is_field else x.span].append(x)
        # A constant may be named by several tests.
        alone = {group[0].span: group for group in groups.values() if math.isfinite(group[0].value)}
        self._groups = list(alone.values()) * (4 * len(alone) * len(source.text) <= _CHARACTERS)
        self._columns = _numbers(source.rulebase.schema, self._frame) if self._groups else {}
        self._right: dict[tuple[float, ...], Array | None] = {}

    def tuned(self, rows: Array) -> tuple[str, tuple[Move, ...]]:
        """The text, after the best move has been made for as long as one is sure to help."""
        rows, values = rows[rows < _ROWS], tuple(group[0].value for group in self._groups)
        for _ in range(_MOST_MOVES):
            offers = (x for at in range(len(values)) for x in self._offers(values, at, rows))
            gain, best = max(offers, default=(0, values), key=lambda offer: offer[0])
            if not gain:
                break
            values = best
        firsts = zip((group[0] for group in self._groups), values, strict=True)
        moves = (Move(x.line, x.subject, x.value, new) for x, new in firsts if new != x.value)
        return self._written(values), tuple(moves)

    def _offers(
        self, values: tuple[float, ...], at: int, rows: Array
    ) -> Iterator[tuple[int, tuple[float, ...]]]:
        first, now = self._groups[at][0], self._rightly(values)
        assert now is not None
        if first.closed is not None and first.subject in self._columns:
            candidates = self._best_cut(values, at, rows)
        else:
            unit = Decimal(1).scaleb(
                min(0, int(Decimal(format_number(first.value)).as_tuple().exponent))
            )
            candidates = (float(Decimal(repr(values[at])) + unit * n) for n in (1, -1, 2, -2))
        for moved in ((*values[:at], value, *values[at + 1 :]) for value in candidates):
            if (right := self._rightly(moved)) is not None:
                changes = (right - now)[rows]
                if changes.sum() > _SURENESS * math.sqrt(np.count_nonzero(changes)):
                    yield int(changes.sum()), moved

    def _best_cut(self, values: tuple[float, ...], at: int, rows: Array) -> Iterator[float]:
        """Each row is on one side of it, so the two extremes tell how good every place is."""
        first = self._groups[at][0]
        column = self._columns[first.subject][rows]
        cuts = [
            x
            for x, group in zip(values, self._groups, strict=True)
            if group[0].subject == first.subject
        ]
        low = max((cut for cut in cuts if cut < values[at]), default=-math.inf)
        high = min((cut for cut in cuts if cut > values[at]), default=math.inf)
        between = (column > low) & (column < high)
        numbers, places = np.unique(column[between], return_inverse=True)
        if not len(numbers):
            return
        ends = [low, *numbers.tolist(), high]

        def cut(gap: int) -> float:
            """Above so many of the numbers."""
            closed = bool(first.closed)
            closes = not closed and gap > 0, closed and gap < len(numbers)
            return number_in(Range(ends[gap], ends[gap + 1], *closes), roundest=True)

        above, below = (
            self._rightly((*values[:at], cut(gap), *values[at + 1 :])) for gap in (0, len(numbers))
        )
        if above is not None and below is not None:
            gains = np.cumsum([0, *np.bincount(places, (below - above)[rows][between])])
            best = np.flatnonzero(gains == gains.max())
            yield cut(int(best[len(best) // 2]))

    def _rightly(self, values: tuple[float, ...]) -> Array | None:
        """For each row, how many outputs it gets right. None if such rules are refused."""
        if values not in self._right:
            self._right[values] = None
            with suppress(RulenetError):
                rules = compile_text(self._written(values), "gates")
                won = winners(rules.schema, rules.network, receptors(rules.schema, self._frame))
                self._right[values] = rightly(self._examples.take(slice(_ROWS)), won).sum(axis=0)
        return self._right[values]

    def _written(self, values: tuple[float, ...]) -> str:
        moved = zip(self._groups, values, strict=True)
        edits = {
            x.span: format_number(new) for group, new in moved for x in group if new != x.value
        }
        return edited(self._text, edits.items())


def _numbers(schema: Schema, frame: pl.DataFrame) -> dict[str, Array]:
    """The values of the numbers that rules cut, computed ones too. A doubtful one is NaN."""
    cut = [x.field for x in schema.inputs if x.read and x.is_cut and x.field.type.is_number]
    amounts = (Expression(FIELD, field.type, value=field.name) for field in cut)
    outputs = tuple(Output("", ("value",), Policy.REPORT, amounts=(x,)) for x in amounts)
    reader = FrameReader(replace(schema, outputs=outputs), layout_of(schema, frame.columns))
    columns = reader.read(frame, mark=True).values.columns
    return {x.name: columns[at] for x in cut if (at := schema.positions[x.name]) in columns}
