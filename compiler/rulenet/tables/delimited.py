"""CSV and its kin.

The file is cut into blocks of whole rows, each starting at the byte where the last one ended, and
polars parses every block. It misreads stray quotes and lone CRs, sometimes in silence, so a block
that has any is first rewritten without them.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import polars as pl

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.tables.decimals import DecimalMarks
from rulenet.tables.table import Batch, HeaderFinder, Table, read_ahead, rows_per_read
from rulenet.tables.text import TextFile

_SEPARATORS = "\t;,|"  # those least likely within a header first
_CHARACTERS_SNIFFED = 2000
_ROWS_SAMPLED = 1000
_BLOCK_BYTES = 30 * 2**20  # allocators reuse blocks of up to 32 MiB, rather than map them anew
_FIRST_SHARE = 8  # a short first block shows how numbers are written, and sets all threads going
_SPACES = " \t"
_QUOTE, _CR, _LF = b'"\r\n'


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    lines: list[str]  # from the top of the file to the header's end
    padded: bool  # a space follows each separator


class _Block(NamedTuple):
    content: bytes  # as in the file
    line: int
    rows: pl.DataFrame
    cases: pl.Series | None  # which rows are not gaps, if some are


class DelimitedTable(Table):
    def __init__(self, file: TextFile, finder: HeaderFinder, decimal: str | None) -> None:
        self.name, self._file = file.name, file
        head = list(islice(file.lines(), limits.HEADER_ROW))
        self._header = header = finder.choose(_possible_headers(head), lambda row: row.cells)
        self._start = file.start + len("".join(header.lines).encode())
        self._syntax = _Syntax(header)
        sample = list(islice(self._syntax.rows(file.block(self._start, 2**20)), _ROWS_SAMPLED))
        # Some programs end every row but the header with a separator.
        extras = {tuple(cells[len(header.cells) :]) for cells, _ in sample if not _blank(cells)}
        self.headers = finder.headers(header.cells + [""] * (extras == {(b"",)}))
        row_bytes = sample[-1][1] // len(sample) if sample else _BLOCK_BYTES
        self._block_bytes = min(_BLOCK_BYTES, row_bytes * rows_per_read(len(self.headers)))
        self._only_inputs = all(finder.field(cell) for cell in header.cells if cell.strip())
        self._marks = DecimalMarks(self.headers, finder, header.separator, decimal, self._frames)

    def place(self, row: int) -> str:
        for content, line, rows, cases in self._blocks():
            positions = np.arange(len(rows)) if cases is None else cases.arg_true().to_numpy()
            if row <= len(positions):
                ends = [0, *(end for _, end in self._syntax.rows(content))]
                return f"line {line + _lines(content[: ends[positions[row - 1]]])} of {self.name}"
            row -= len(positions)
        return super().place(row)

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        return read_ahead(self._marks.settled(self._frames(columns)))

    def _frames(self, columns: list[str]) -> Iterator[pl.DataFrame]:
        for _, _, rows, cases in self._blocks():
            yield rows[columns] if cases is None else rows[columns].filter(cases)

    def _blocks(self) -> Iterator[_Block]:
        """A faulty row ends its block, and is reported only when it starts the next."""
        start, line, size = (
            self._start,
            len(self._header.lines) + 1,
            self._block_bytes // _FIRST_SHARE + 1,
        )
        while content := self._file.block(start, size):
            plain, rows = content[: self._syntax.plain_bytes(content)], None
            if whole := plain:
                with suppress(pl.exceptions.PolarsError):  # too many cells, or not UTF-8
                    rows = self._parsed(plain)
            if rows is None:
                plain, end = self._rewritten(content, line)
                whole, rows = content[:end], self._parsed(plain)
            if whole:
                yield _Block(whole, line, rows, self._cases(rows, plain))
                line += len(rows) if whole is plain and b'"' not in whole else _lines(whole)
                start, size = start + len(whole), self._block_bytes
            elif size < limits.LINE_BYTES:
                size = min(8 * size, limits.LINE_BYTES)
            elif b'"' in content:
                help = 'a cell that starts with " ends with one, and any " within it is doubled'
                raise self._file.error(line, "a quoted cell does not end properly", help)
            else:
                raise self._file.too_long(line)

    def _parsed(self, plain: bytes) -> pl.DataFrame:
        """Every column, since polars overlooks extra cells when given fewer."""
        # It would take a first cell such as x^2 for the start of a packed file.
        guard = b"" if plain[:2].isascii() and plain[:2] not in (b"", b"x^", b"x\x01") else b"\n"
        return pl.read_csv(
            guard + plain,
            has_header=False,
            separator=self._header.separator,
            schema=dict.fromkeys(self.headers, pl.String),
            missing_columns="insert",
        ).slice(len(guard))

    def _rewritten(self, content: bytes, line: int) -> tuple[bytes, int]:
        """The first rows as plain CSV, as far as they are whole and sound, and where they end."""
        width, separator = len(self.headers), self._header.separator
        lines, start = [], 0
        for cells, end in self._syntax.rows(content):
            try:
                self._file.require_text(content[start:end], line)
                if len(cells) > width and not _blank(cells):
                    fault = f"{len(cells)} cells, but the header has {width}"
                    help = f"put quotes around any cell that holds a {separator!r}"
                    raise self._file.error(line, fault, help)
            except RulenetError:
                if start:
                    break
                raise
            lines.append(self._syntax.joined(cells[:width]))
            start = end
        return b"".join(lines), start

    def _cases(self, rows: pl.DataFrame, plain: bytes) -> pl.Series | None:
        """A blank row is a gap, unless it is the only way to write a case of blank inputs."""
        if self._only_inputs and rows.width == 1:
            return None
        if not all(column.has_nulls() or (column.alias("") < "!").any() for column in rows):
            return None
        filled = pl.any_horizontal(pl.all().str.strip_chars(_SPACES) != "").fill_null(False)
        cases = rows.select(filled).to_series()
        if self._only_inputs and not cases.all():
            lines = pl.Series([plain.decode()]).str.extract_all(r'(?:"[^"]*"|[^"\n])*\n')[0]
            cases |= lines.str.contains(self._header.separator, literal=True)
        return cases


class _Syntax:
    """What a row is. A quote is text unless it starts its cell."""

    def __init__(self, header: _Header) -> None:
        self._separator, self._padded = header.separator.encode(), header.padded
        self._width = len(header.cells) if header.lines[-1].endswith("\n") else 0
        mark, padding = re.escape(self._separator), b" *+" * header.padded
        quoted, bare = rb'[^"]*+(?:""[^"]*+)*', rb'(?!")[^%b\r\n]*+' % mark
        cell = rb'%b(?:"%b"|%b)' % (padding, quoted, bare)
        last = rb'%b(?:"%b"|(?P<bare>%b))' % (padding, quoted, bare)
        self._cell = re.compile(rb'%b(?:"(%b)"|(%b))%b' % (padding, quoted, bare, mark))
        self._row = re.compile(rb"((?:%b%b)*%b)(?:\r?\r?\n|\r(?=..))" % (cell, mark, last), re.S)
        self._special = re.compile(rb'["\r\n]')
        self._beside_quotes = np.isin(np.arange(256), [*self._separator, _QUOTE, _CR, _LF])

    def plain_bytes(self, content: bytes) -> int:
        """Where the last whole row ends, or 0 unless all is as in RFC 4180."""
        end = 0 if self._padded else content.rfind(b"\n") + 1
        codes = np.frombuffer(content, np.uint8, end)
        if _lone_crs(content):
            return 0
        if b'"' not in content:
            return end
        quotes = np.flatnonzero(codes == _QUOTE)
        # A first quote looks back at the last byte, which is a line end as well.
        before, after = codes.take(quotes[::2] - 1), codes.take(quotes[1::2] + 1)
        if not (self._beside_quotes.take(before).all() and self._beside_quotes.take(after).all()):
            return 0
        if len(quotes) % 2:
            ends = np.flatnonzero(codes == _LF)
            return int(ends[np.searchsorted(quotes, ends) % 2 == 0].max(initial=-1)) + 1
        return end

    def rows(self, content: bytes) -> Iterator[tuple[list[bytes], int]]:
        """Each row's cells and its end, up to one that is unfinished or badly quoted.

        Where lines end in LF, a lone CR is text if the cells on both sides of it fit in one row.
        """
        row = self._row.match(content)
        while row:
            cells, following = self._cells(row[1]), self._row.match(content, row.end())
            while self._width > 1 and row[0].endswith(b"\r") and row["bare"] is not None:
                if not following:
                    return
                if len(cells) + len(more := self._cells(following[1])) - 1 > self._width:
                    break
                cells[-1:] = [cells[-1] + b"\r" + more[0], *more[1:]]
                row, following = following, self._row.match(content, following.end())
            yield cells, row.end()
            row = following

    def joined(self, cells: list[bytes]) -> bytes:
        text = b"".join(cells)
        if self._separator in text or self._special.search(text):
            cells = [cell and b'"%b"' % cell.replace(b'"', b'""') for cell in cells]
        return self._separator.join(cells) + b"\n"

    def _cells(self, row: bytes) -> list[bytes]:
        if b'"' not in row and not self._padded:
            return row.split(self._separator)
        found = self._cell.findall(row + self._separator)
        return [bare or quoted.replace(b'""', b'"') for quoted, bare in found]


def _blank(cells: list[bytes]) -> bool:
    return not b"".join(cells).strip(_SPACES.encode())


def _lines(content: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == _LF)) + _lone_crs(content)


def _lone_crs(content: bytes) -> int:
    if b"\r" not in content:
        return 0
    codes = np.frombuffer(content, np.uint8)
    return int(np.count_nonzero(codes.take(np.flatnonzero(codes == _CR) + 1, mode="clip") != _LF))


def _possible_headers(lines: list[str]) -> Iterator[_Header]:
    for start, line in enumerate(lines):
        for separator in dict.fromkeys([_sniffed(line), ","]):
            reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):
                cells, end = next(reader), start + reader.line_num
                padded = line.count(f"{separator} ") == line.count(separator) > 0
                yield _Header(cells, separator, lines[:end], padded)


def _sniffed(line: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff(line[:_CHARACTERS_SNIFFED], _SEPARATORS).delimiter
    except csv.Error:  # a single column
        return ","
