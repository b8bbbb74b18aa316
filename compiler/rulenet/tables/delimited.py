"""CSV and its kin.

`_records` says what the rows of a file are. Polars reads a plain file to the same rows many
times faster, and where it stops, `_records` goes on or says what is wrong.
"""

import csv
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import polars as pl

from rulenet import limits
from rulenet.schema import Schema
from rulenet.tables.decimals import DecimalMarks
from rulenet.tables.headers import HeaderFinder
from rulenet.tables.table import Table, rows_per_read
from rulenet.tables.text import TextFile

_SEPARATORS = "\t;,|"  # those least likely within a header first
_CHARACTERS_SNIFFED = 2000
_ROWS_SAMPLED = 1000
_ROWS_TRACED = 2**20  # past here, finding a row's line would keep its error waiting
_SPACES = " \t"

csv.field_size_limit(limits.LINE_CHARACTERS)


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    last_line: int
    padded: bool  # a space follows each separator
    ends_in_newline: bool


class DelimitedTable(Table):
    def __init__(self, file: TextFile, schema: Schema | None) -> None:
        self.name, self._file = file.name, file
        finder = HeaderFinder(file.name, schema)
        head = list(islice(file.lines(), limits.HEADER_ROW))
        self._header = header = finder.choose(_possible_headers(head), lambda row: row.cells)
        sample = [cells for _, cells in islice(self._rows(), _ROWS_SAMPLED) if not _blank(cells)]
        # Some programs end every row but the header with a separator.
        trailing = {tuple(cells[len(header.cells) :]) for cells in sample} == {("",)}
        self.headers = finder.headers(header.cells + [""] * trailing)
        self._only_inputs = all(finder.input(cell) for cell in header.cells if cell.strip())
        numeric = {i: name for i, name in enumerate(self.headers) if finder.holds_numbers(name)}
        self._numeric = set(numeric.values())
        numbers = [cells[i] for cells in sample for i in numeric if i < len(cells)]
        self._marks = DecimalMarks.of(numbers, header.separator)

    def place(self, row: int) -> str:
        if row > _ROWS_TRACED:
            return super().place(row)
        line, _ = next(islice(self._records(), row - 1, None))
        return f"line {line} of {self.name}"

    def _frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        done, header = 0, self._header
        if self._file.is_utf8 and header.ends_in_newline and not header.padded:
            with suppress(pl.exceptions.PolarsError, OSError, _Unclear):
                for frame in filter(len, map(self._without_gaps, self._scanned())):
                    yield frame[columns]
                    done += len(frame)
                return
        records = islice(self._records(), done, None)
        size = rows_per_read(len(self.headers)) // 8 + 1
        while rows := [cells for _, cells in islice(records, size)]:
            cells = dict(zip(self.headers, zip(*rows, strict=True), strict=True))
            frame = pl.DataFrame({name: cells[name] for name in columns})
            yield frame.select(pl.all().replace("", None))

    def _plain(self, frame: pl.DataFrame, first_row: int) -> pl.DataFrame:
        if not self._marks.comma:
            return frame
        numeric = (column for column in frame if column.name in self._numeric)
        return frame.with_columns(self._marks.plain(column, first_row) for column in numeric)

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        """The first line and the cells of each row below the header."""
        header = self._header
        lines = islice(self._file.lines(), header.last_line, None)
        reader = csv.reader(
            lines, delimiter=header.separator, skipinitialspace=header.padded, strict=True
        )
        line = header.last_line + 1
        try:
            for cells in reader:
                yield line, cells
                line = header.last_line + reader.line_num + 1
        except csv.Error:
            help = 'a cell that starts with " ends with one, and any " within it is doubled'
            raise self._file.error(line, "a quoted cell does not end properly", help) from None

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        """The rows that are cases, each as wide as the header.

        A blank row is a gap, unless it is the only way to write a case with every input blank.
        """
        width = len(self.headers)
        for line, cells in self._rows():
            if _blank(cells):
                if self._only_inputs and (len(cells) > 1 or width == 1):
                    yield line, (cells + [""] * width)[:width]
            elif len(cells) <= width:
                yield line, cells + [""] * (width - len(cells))
            else:
                fault = f"{len(cells)} cells, but the header has {width}"
                help = f"put quotes around any cell that holds a {self._header.separator!r}"
                raise self._file.error(line, fault, help)

    def _scanned(self) -> Iterator[pl.DataFrame]:
        """Every column, since polars overlooks extra cells and stray quotes when given fewer."""
        scan = pl.scan_csv(
            self._file.path,
            has_header=False,
            skip_lines=self._header.last_line,
            separator=self._header.separator,
            schema=dict.fromkeys(self.headers, pl.String),
            missing_columns="insert",
            glob=False,
        )
        return iter(scan.collect_batches(chunk_size=rows_per_read(len(self.headers))))

    def _without_gaps(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not all(column.has_nulls() or (column.alias("") < "!").any() for column in frame):
            return frame
        if self._only_inputs and (frame.width == 1 or True not in self._kinds_of_blank_line):
            return frame
        if self._only_inputs and False in self._kinds_of_blank_line:
            raise _Unclear
        return frame.filter(pl.any_horizontal(pl.all().str.strip_chars(_SPACES) != ""))

    @cached_property
    def _kinds_of_blank_line(self) -> set[bool]:
        """True if some have no separator, and False if some have. Polars reads both alike."""
        separator, line = self._header.separator, pl.col("line")
        lines = pl.scan_lines(self._file.path, glob=False).slice(self._header.last_line)
        blank = lines.filter(line.str.strip_chars(f'{_SPACES}{separator}"') == "")
        return set(
            blank.select(~line.str.contains(separator, literal=True)).unique().collect()["line"]
        )


class _Unclear(Exception):
    """Polars has lost what tells a gap from a case."""


def _blank(cells: list[str]) -> bool:
    return not "".join(cells).strip(_SPACES)


def _possible_headers(lines: list[str]) -> Iterator[_Header]:
    for start, line in enumerate(lines):
        for separator in dict.fromkeys([_sniffed(line), ","]):
            reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                cells, end = next(reader), start + reader.line_num
                padded = line.count(f"{separator} ") == line.count(separator) > 0
                yield _Header(cells, separator, end, padded, lines[end - 1].endswith("\n"))


def _sniffed(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(line[:_CHARACTERS_SNIFFED], _SEPARATORS).delimiter
    except csv.Error:  # a single column
        return ","
