"""The cells of a spreadsheet file, as text."""

import csv
import io
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.files import decode
from rulenet.tables.workbook import check_size, with_errors_as_text

Merge = tuple[tuple[int, int], tuple[int, int]]  # its first and last cells, as (row, column)

_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_UNCOMPUTED = re.compile(
    rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)


class Grid(NamedTuple):
    name: str
    rows: list[list[str]]
    merges: Sequence[Merge] = ()


def read_grids(content: bytes, filename: str) -> list[Grid]:
    suffix = Path(filename).suffix.lower()
    if not content:
        raise RulenetError("it is empty, or damaged")
    try:
        if suffix in (".csv", ".tsv"):
            return [Grid(Path(filename).stem, _delimited(decode(content, "the file")))]
        return list({".xls": _xls, ".ods": _ods}.get(suffix, _xlsx)(content))
    except (
        zipfile.BadZipFile,
        zlib.error,
        ParseError,
        csv.Error,
        struct.error,
        LookupError,
        ValueError,
    ) as error:
        raise RulenetError(f"this is damaged, or no {suffix[1:]} file: {error}") from None


def _delimited(text: str) -> list[list[str]]:
    """Cells hold commas of their own, so a rarer separator wins if it splits most lines."""
    lines = [line for line in text.splitlines()[: limits.HEADER_ROW] if line.strip()]
    bare = [re.sub(r'"[^"]*"', "", line) for line in lines]
    separator = next((x for x in "\t;" if sum(x in line for line in bare) * 2 > len(bare)), ",")
    return list(
        csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    )


def _xlsx(content: bytes) -> Iterator[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook

    check_size("it", io.BytesIO(content))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for sheet in (name for name in archive.namelist() if "worksheets/" in name):
            if b"</f>" in (xml := archive.read(sheet)) and (cell := _UNCOMPUTED.search(xml)):
                message = f"the formula in {cell[1].decode()} has never been computed"
                raise RulenetError(message, "open the workbook, and save it")
    marked = with_errors_as_text(io.BytesIO(content), io.BytesIO())
    marked.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(marked)
        for name in book.sheet_names:
            cells = book.get_sheet_by_name(name, load_merged_cells=True)
            rows = [list(map(_text, row)) for row in cells.to_python(skip_empty_area=False)]
            yield Grid(name, rows, cells.merged_cell_ranges or ())
    except CalamineError as error:
        raise ValueError(error) from None


def _xls(content: bytes) -> Iterator[Grid]:
    import xlrd

    def value(cell: xlrd.sheet.Cell) -> object:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code[cell.value]
        return bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value

    try:
        book = xlrd.open_workbook(
            file_contents=content, formatting_info=True, logfile=io.StringIO()
        )
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError) as error:
        raise ValueError(error) from None
    for sheet in book.sheets():
        merges = [
            ((top, left), (end - 1, right - 1)) for top, end, left, right in sheet.merged_cells
        ]
        yield Grid(sheet.name, [[_text(value(x)) for x in row] for row in sheet.get_rows()], merges)


def _ods(content: bytes) -> Iterator[Grid]:
    """No library gives its merged cells and keeps its empty rows folded."""

    def count(part: Element, what: str) -> int:
        return int(part.get(f"{_TABLE}number-{what}", 1))

    def text(cell: Element) -> str:
        shown = "\n".join("".join(_words(line)) for line in cell.iterfind("{*}p"))
        own = (cell.get(f"{_OFFICE}{kind}value") for kind in ("", "date-", "boolean-"))
        value = next(filter(None, own), shown).removesuffix("T00:00:00")
        return shown if shown.startswith(("#", "Err:")) else value

    check_size("it", io.BytesIO(content))
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        root = fromstring(archive.read("content.xml"))
    for sheet in root.iter(f"{_TABLE}table"):
        rows: list[list[str]] = []
        merges, top, size = [], 0, 0
        for row in sheet.iter(f"{_TABLE}table-row"):
            cells: list[str] = []
            left, height = 0, count(row, "rows-repeated")
            for cell in row:
                width, words = count(cell, "columns-repeated"), text(cell)
                if words:
                    if (
                        size := size + (left + width - len(cells)) * height
                    ) + top > limits.SHEET_CELLS:
                        raise RulenetError(f"a sheet has more than {limits.SHEET_CELLS:,} cells")
                    cells += [""] * (left - len(cells)) + [words] * width
                    last = (
                        top + count(cell, "rows-spanned") - 1,
                        left + count(cell, "columns-spanned") - 1,
                    )
                    merges += [((top, left), last)] * (last != (top, left))
                left += width
            if cells:
                rows += [[]] * (top - len(rows)) + [cells] * height
            top += height
        yield Grid(sheet.get(f"{_TABLE}name", ""), rows, merges)


def _words(part: Element) -> Iterator[str]:
    yield " " if part.tag.endswith(("}s", "}tab", "}line-break")) else part.text or ""
    for inner in part:
        yield from (*_words(inner), inner.tail or "")


def _text(cell: object) -> str:
    """A number has the 15 digits that a spreadsheet shows."""
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    if isinstance(cell, datetime) and cell.time() == time():
        return cell.date().isoformat()
    return str(cell)
