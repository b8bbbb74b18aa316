"""Excel workbooks. Every cell is read as text, as it would be from a CSV file."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

import fastexcel
import polars as pl

from rulenet import limits
from rulenet.errors import RulenetError, listing
from rulenet.tables.table import Batch, HeaderFinder, Table
from rulenet.words import by_name, fold

_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')
_ERROR_CELL = re.compile(rb"""( t=["'])e(["'][^<>]*>)""")
_CSV_HELP = "save the table as CSV, which may be of any size"

File = TypeVar("File", Path, IO[bytes])


class _Header(NamedTuple):
    sheet: str
    row: int
    cells: list[str]


class WorkbookTable(Table):
    """The sheet that is asked for, or else the one visible sheet that names the inputs."""

    def __init__(
        self, name: str, path: Path, finder: HeaderFinder, sheet: str | None, scratch: Path
    ) -> None:
        self.name = name
        try:
            check_size(name, path)
            book = fastexcel.read_excel(with_errors_as_text(path, scratch / "book.xlsx"))
            header = _header(name, book, sheet, finder)
            cells = _cells(book, header.sheet).slice(header.row)
        except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            detail = str(error).splitlines()[0]
            raise RulenetError(f"{name} is damaged or not an xlsx workbook: {detail}") from None
        filled = cells.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
        filled |= cells.width == 1  # there, as in CSV, an empty cell is a case
        self._sheet, self._rows = header.sheet, filled.arg_true() + header.row + 1
        self._cells = cells.filter(filled)
        self._cells.columns = self.headers = finder.headers(header.cells)

    def place(self, row: int) -> str:
        return f"row {self._rows[row - 1]} of the sheet `{self._sheet}` in {self.name}"

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        yield Batch(self._cells[columns], self._cells[columns])


def check_size(name: str, path: Path | IO[bytes]) -> None:
    """A sheet is unpacked to a full grid, so one far-off cell could exhaust the memory."""
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.WORKBOOK_BYTES:
            message = f"{name} unpacks to more than {limits.WORKBOOK_BYTES >> 20:,} MiB"
            raise RulenetError(message, _CSV_HELP)
        for member in archive.namelist():
            with archive.open(member) as content:
                corner = _DIMENSION.search(content.read(4096))
            if corner:
                columns = sum((c - 64) * 26**i for i, c in enumerate(reversed(corner[1])))
                if columns * int(corner[2]) > limits.SHEET_CELLS:
                    cell = b"".join(corner.groups()).decode()
                    fault = f"reaches to {cell}, which is more than {limits.SHEET_CELLS:,} cells"
                    raise RulenetError(f"a sheet of {name} {fault}", _CSV_HELP)


def with_errors_as_text(path: File, copy: File) -> File:
    """fastexcel reads a cell such as #DIV/0! as an empty one, unless it is marked as text."""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as marked:
        for member in archive.namelist():
            content = archive.read(member)
            is_sheet = "worksheets/" in member
            marked.writestr(member, _ERROR_CELL.sub(rb"\1str\2", content) if is_sheet else content)
    return copy


def _header(
    name: str, book: fastexcel.ExcelReader, asked: str | None, finder: HeaderFinder
) -> _Header:
    sheets = book.sheet_names
    if asked is not None:
        if (found := by_name(sheets, fold).get(asked)) is None:
            raise RulenetError(f"{name} has no sheet `{asked}`", f"it has {listing(sheets)}")
        sheets = [found]
    rows = []
    for title in sheets:
        sheet = book.load_sheet(
            title, header_row=None, skip_rows=0, n_rows=limits.HEADER_ROW, dtypes="string"
        )
        if sheet.visible == "visible" or asked is not None:
            for row, cells in enumerate(sheet.to_polars().iter_rows(), 1):
                rows.append(_Header(title, row, [cell or "" for cell in cells]))
    header = finder.choose(rows, lambda row: row.cells)
    alike = (row.sheet for row in rows if row.cells == header.cells or finder.names_all(row.cells))
    if len(rivals := list(dict.fromkeys(alike))) > 1:
        message = f"{name} has the table on several sheets: {listing(rivals)}"
        raise RulenetError(message, f'choose one, as in --sheet "{rivals[0]}"')
    return header


def _cells(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """fastexcel rounds a number to nine decimals as text, which could cross a threshold."""
    texts = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
    numbers = book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = []
    for text, number in zip(texts, numbers, strict=True):
        rounded = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
        exact = number.cast(pl.String).zip_with(rounded, text)
        columns.append(exact.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
    return pl.DataFrame(columns)
