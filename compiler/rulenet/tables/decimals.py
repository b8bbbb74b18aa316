"""Settles what `1,500` and `1.500` mean in a text table, from how it writes other numbers."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from rulenet.errors import CellError, RulenetError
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
_NOT_PLAIN = r"[,\p{Sc}]|\..*\."


@dataclass
class _Survey:
    """What a column holds, as far as it has been read."""

    marks: set[str] = field(default_factory=set)  # shown by numbers that have one meaning
    # For each kind of cell with two meanings, the first row that has one and that cell
    doubts: dict[str, tuple[int, str]] = field(default_factory=dict)

    def add(self, cells: pl.Series, first_row: int) -> None:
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
            plain, doubts = [], []
            for name in self._to_rewrite(frame, so_far):
                # Polars would take a name such as ^a.*$ for a pattern.
                cells, mark = frame[name].alias(""), self._given
                if name not in so_far:  # no confidence is in the thousands
                    mark = ","
                elif mark is None:
                    so_far[name].add(cells, row)
                    mark, unsettled = self._mark(name, so_far[name])
                    doubts += [(at, name, cell) for at, cell in unsettled if at < row + len(frame)]
                plain.append(_rewritten(cells, mark, grouped=name in so_far).alias(name))
            batch = Batch(frame, frame.with_columns(plain) if plain else frame)
            if doubts:
                at, name, cell = min(doubts)
                yield batch.slice(0, max(at - row, 0))
                raise CellError.of(at, f"column `{name}`: `{cell}` is ambiguous", _HELP)
            yield batch
            row += len(frame)

    def _to_rewrite(self, frame: pl.DataFrame, so_far: dict[str, _Survey]) -> list[str]:
        """The columns in which these rows could need rewriting, or show something new."""
        signs = dict.fromkeys(self._confidences if self._separator != "," else (), ",")
        for name, survey in so_far.items():
            pointed = self._given == "." or survey.marks == {"."}
            signs[name] = _NOT_PLAIN if pointed else "[.,]"
        names = [name for name in frame.columns if name in signs]
        tests = (pl.nth(frame.get_column_index(n)).str.contains(signs[n]).any() for n in names)
        return [found.name for found in frame.select(tests) if found[0]]

    def _mark(self, name: str, column: _Survey) -> tuple[str, list[tuple[int, str]]]:
        """The mark to read a column by, and the first cells that it leaves in doubt."""
        if len(column.marks) > 1 or (column.doubts and not column.marks):
            column = self._whole_file[name]
        if len(column.marks) == 1 or not column.doubts:
            return min(column.marks, default="."), []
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
                    surveys[cells.name].add(cells.alias(""), row)
                row += len(frame)
        return surveys


def _rewritten(cells: pl.Series, mark: str, grouped: bool) -> pl.Series:
    """Each number that is written with `mark`, with a point and no grouping or currency."""
    if not grouped:
        return cells.str.replace(r"^([0-9]*),([0-9]+)$", "${1}.${2}")
    plain = cells.str.replace_all(rf"[{_OTHER[mark]}]|\s*\p{{Sc}}\s*", "")
    plain = plain.str.replace(",", ".", literal=True)
    return plain.zip_with(cells.str.contains(_WRITTEN_WITH[mark]), cells)
