"""Settles what `1,500` and `1.500` mean in a text table, from how it writes other numbers."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import cast

import polars as pl

from rulenet.errors import CellError, RulenetError
from rulenet.expression import LARGEST_WHOLE
from rulenet.tables.table import Batch, HeaderFinder

_OTHER = {",": ".", ".": ","}
_HELP = "name the decimal mark, with --decimal point or --decimal comma"


def _number(digits: str) -> str:
    """With any sign, currency, brackets or % around it."""
    return rf"^[^\w.,]*(?:{digits})[^\w.,]*$"


def _written_with(mark: str) -> str:
    group = f"[{_OTHER[mark]}]"
    whole = rf"[0-9]*|[1-9][0-9]?[0-9]?(?:(?:{group}|[\s'’])[0-9]{{3}})+"
    fraction = rf"[{mark}][0-9]+(?:[eE][-+]?[0-9]+)?"
    return _number(rf"(?:{whole}){fraction}|[1-9][0-9]?[0-9]?(?:{group}[0-9]{{3}})+")


_AMBIGUOUS = _number("[1-9][0-9]?[0-9]?[.,][0-9]{3}")
_WRITTEN_WITH = {mark: _written_with(mark) for mark in _OTHER}
# In a column known to have this mark, what could be more than a number written plainly with it
_UNUSUAL = {".": r"[,\p{Sc}]|\..*\.", ",": "[^-0-9,]|,.*,", None: "[.,]"}


@dataclass
class _Survey:
    """What a column holds, as far as it has been read."""

    marks: set[str] = field(default_factory=set)  # shown by numbers that have one meaning
    # For each kind of cell with two meanings, the first row that has one and that cell
    doubts: dict[str, tuple[int, str]] = field(default_factory=dict)

    @property
    def mark(self) -> str | None:
        return min(self.marks) if len(self.marks) == 1 else None

    def add(self, column: pl.Series, first_row: int) -> None:
        cells = column.alias("")
        ambiguous = cells.str.contains(_AMBIGUOUS)
        clear = cells.filter(~ambiguous)
        self.marks |= {m for m in _OTHER if clear.str.contains(_WRITTEN_WITH[m]).any()}
        if ambiguous.any():
            for kind, sign in ((",", ","), (".", r"\."), ("money", r"\p{Sc}")):
                for row in (ambiguous & cells.str.contains(sign)).arg_true().head(1):
                    self.doubts.setdefault(kind, (first_row + row, cells[row]))


class DecimalMarks:
    """The file is read twice only if the rows so far leave a number in doubt."""

    def __init__(
        self,
        headers: list[str],
        finder: HeaderFinder,
        separator: str,
        given: str | None,
        read: Callable[[list[str]], Iterator[pl.DataFrame]],
    ) -> None:
        self._numbers = list(filter(finder.holds_numbers, headers))
        self._confidences = list(filter(finder.holds_confidences, headers))
        self._separator, self._given, self._read = separator, given, read

    def settled(self, frames: Iterator[pl.DataFrame]) -> Iterator[Batch]:
        """Stops before the first number that stays ambiguous, and then reports it."""
        so_far, row = {name: _Survey() for name in self._numbers}, 1
        for frame in frames:
            known = {name: self._given or so_far[name].mark for name in so_far if name in frame}
            parsed = _parsed(frame, known)
            known = {name: mark for name, mark in known.items() if name not in parsed}
            unusual = frame.select(
                _column(frame, n).str.contains(_UNUSUAL[known[n]]).any() for n in known
            )
            # No confidence is in the thousands, so there a comma is always the decimal mark.
            commas = [n for n in self._confidences if n in frame and self._separator != ","]
            plain, doubts = [], []
            for name, mark in known.items():
                if not unusual[name][0]:
                    commas += [name] * (mark == ",")
                    continue
                if self._given is None:
                    so_far[name].add(frame[name], row)
                    mark, unsettled = self._mark(name, so_far[name])
                    doubts += [(at, name, cell) for at, cell in unsettled if at < row + len(frame)]
                plain.append(_rewritten(frame, name, mark or "."))
            plain += [_column(frame, name).str.replace(",", ".", literal=True) for name in commas]
            batch = Batch(frame, frame.with_columns(plain) if plain else frame, [*parsed.values()])
            if doubts:
                at, name, cell = min(doubts)
                yield batch.slice(0, max(at - row, 0))
                raise CellError.of(at, f"column `{name}`: `{cell}` is ambiguous", _HELP)
            yield batch
            row += len(frame)

    def _mark(self, name: str, column: _Survey) -> tuple[str, list[tuple[int, str]]]:
        """The mark to read a column by, and the first cells that it leaves in doubt."""
        if len(column.marks) > 1 or (column.doubts and not column.marks):
            column = self._whole_file[name]
        if column.mark or not column.doubts:
            return column.mark or ".", []
        # The other columns can only show that a mark is no thousands separator.
        marks = set().union(*(survey.marks for survey in self._whole_file.values()))
        if len(marks) > 1:
            return ".", list(column.doubts.values())
        # Spreadsheets separate by semicolons just where the comma is taken for decimals.
        mark = min(marks, default="," if self._separator == ";" else ".")
        unsettled = ["."] if mark == "," else [",", "money"]
        return mark, [column.doubts[kind] for kind in unsettled if kind in column.doubts]

    @cached_property
    def _whole_file(self) -> dict[str, _Survey]:
        surveys, row = {name: _Survey() for name in self._numbers + self._confidences}, 1
        with suppress(RulenetError):  # a malformed line is reported in its turn
            for frame in self._read(list(surveys)):
                for cells in frame:
                    surveys[cells.name].add(cells, row)
                row += len(frame)
        return surveys


def _parsed(frame: pl.DataFrame, marks: dict[str, str | None]) -> dict[str, pl.Series]:
    """The columns in which every cell is a plain number that says nothing new about the mark."""
    casts = (
        _column(frame, name).cast(pl.Float64 if mark else pl.Int64, strict=False)
        for name, mark in marks.items()
        if mark != ","
    )
    parsed = {}
    for numbers in frame.select(casts):
        ends = cast(list[float], [numbers.min() or 0, numbers.alias("").nan_max() or 0])
        is_whole = numbers.null_count() == frame.get_column(numbers.name).null_count()
        if is_whole and all(abs(end) < LARGEST_WHOLE for end in ends):
            parsed[numbers.name] = numbers
    return parsed


def _rewritten(frame: pl.DataFrame, name: str, mark: str) -> pl.Expr:
    """Each number that is written with `mark`, with a point and no grouping or currency."""
    cells = _column(frame, name)
    bare = cells.str.replace_all(rf"[{_OTHER[mark]}]|\s*\p{{Sc}}\s*", "")
    pointed = bare.str.replace(",", ".", literal=True)
    return pl.when(cells.str.contains(_WRITTEN_WITH[mark])).then(pointed).otherwise(cells)


def _column(frame: pl.DataFrame, name: str) -> pl.Expr:
    """By position, since polars would take a name such as ^a.*$ for a pattern."""
    return pl.nth(frame.get_column_index(name))
