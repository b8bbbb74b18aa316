"""Opens a table in a file."""

import bz2
import gzip
import lzma
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from rulenet.errors import CellError, RulenetError, listing
from rulenet.evidence.names import empty_texts
from rulenet.files import PACKED, STDIN, ReadOptions, is_bookkeeping
from rulenet.schema import Field, Schema
from rulenet.tables import parquet
from rulenet.tables.delimited import DelimitedTable
from rulenet.tables.frames import require_threads
from rulenet.tables.json_rows import JsonTable
from rulenet.tables.table import HeaderFinder, Table, reading
from rulenet.tables.text import TextFile

__all__ = ["Fetched", "Table", "fetch", "open_table"]

_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_WORKBOOKS = (".xlsx", ".xlsm")
_SIGNATURES = {
    ".gz": rb"\x1f\x8b",
    ".bz2": rb"BZh\d1AY&SY",
    ".xz": rb"\xfd7zXZ",
    ".zip": rb"PK\x03\x04",
    ".parquet": rb"PAR1\x15",
    ".tar": rb"(?s).{257}ustar(\0|  \0)",
}
_JSON = rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"'


class Fetched(NamedTuple):
    """A file that can be opened more than once, even if it came through a pipe."""

    name: str  # in messages
    path: Path
    suffix: str  # of its format
    scratch: Path


@contextmanager
def fetch(name: str) -> Iterator[Fetched]:
    shown = "<stdin>" if name == STDIN else name
    with tempfile.TemporaryDirectory(prefix="rulenet-", ignore_cleanup_errors=True) as scratch:
        with reading(shown):
            fetched = Fetched(shown, *_unpacked(name, Path(scratch)), Path(scratch))
        yield fetched


@contextmanager
def open_table(
    name: str | Fetched,
    schema: Schema | None = None,
    options: ReadOptions | None = None,
    also: Iterable[Field] = (),
) -> Iterator[Table]:
    """A file, a folder of Parquet files, or standard input for `-`.

    `schema` finds the header below a title. `also` are further fields that are read.
    An error in a cell is told its place in the file.
    """
    require_threads()
    with nullcontext(name) if isinstance(name, Fetched) else fetch(name) as file:
        shown, options = file.name, options or ReadOptions()
        with reading(shown):
            table = _table(file, HeaderFinder(shown, schema, also), options)
        if options.decimal and not isinstance(table, DelimitedTable):
            raise RulenetError(f"--decimal is for CSV and its kin, which {shown} is not")
        if schema and (isinstance(table, DelimitedTable) or shown.lower().endswith(_WORKBOOKS)):
            table.empties = empty_texts(schema, table.headers)
        try:
            yield table
        except CellError as error:
            raise error.at(table.place(error.row)) from None


def _table(fetched: Fetched, finder: HeaderFinder, options: ReadOptions) -> Table:
    name, path, suffix, scratch = fetched
    if path.is_dir():
        return parquet.ParquetTable(name, parquet.scan_folder(name, path))
    if suffix in parquet.SUFFIXES:
        return parquet.ParquetTable(name, pl.scan_parquet(path, glob=False))
    if suffix in (".tar", *PACKED):
        raise RulenetError(f"{name} holds a {suffix} archive", "unpack it first")
    if suffix in _WORKBOOKS:
        from rulenet.tables.workbook import WorkbookTable

        return WorkbookTable(name, path, finder, options.sheet, scratch)
    file = TextFile.of(name, path, options.encoding, scratch)
    if suffix in (".jsonl", ".ndjson", ".json"):
        return JsonTable(file, scratch)
    return DelimitedTable(file, finder, options.decimal)


def _unpacked(name: str, scratch: Path) -> tuple[Path, str]:
    """A path that can be read more than once, and the suffix of its format."""
    path = Path(name).absolute()
    if name != STDIN and path.is_dir():
        return path, ""
    if name == STDIN or not path.is_file():
        with (scratch / "piped").open("wb") as copy:
            if name == STDIN:
                shutil.copyfileobj(sys.stdin.buffer, copy)
            else:
                with path.open("rb") as pipe:
                    shutil.copyfileobj(pipe, copy)
        path = scratch / "piped"
    if (suffix := _format(path, name)) not in PACKED:
        return path, suffix
    try:
        if suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                if "xl/workbook.xml" in archive.namelist():
                    return path, ".xlsx"
                packed = archive.open(inner := _only_member(name, archive))
        else:
            packed, inner = _UNPACKERS[suffix](path), Path(name).stem
        with packed, (scratch / "unpacked").open("wb") as copy:
            shutil.copyfileobj(packed, copy)
    except (EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise OSError(str(error)) from None
    return scratch / "unpacked", _format(scratch / "unpacked", inner)


def _format(path: Path, name: str) -> str:
    """The suffix of the format that the first bytes show, or else the name's own."""
    with path.open("rb") as file:
        first = file.read(512)
    suffix = Path(name).suffix.lower() or (".json" if re.match(_JSON, first) else "")
    shown = (suffix for suffix, signature in _SIGNATURES.items() if re.match(signature, first))
    return suffix if suffix in _WORKBOOKS else next(shown, suffix)


def _only_member(name: str, archive: zipfile.ZipFile) -> str:
    files = (member.filename for member in archive.infolist() if not member.is_dir())
    members = [file for file in files if not any(map(is_bookkeeping, file.split("/")))]
    if len(members) != 1:
        message = f"{name} holds {listing(members) or 'nothing'}, rather than one table"
        raise RulenetError(message, "unpack it, and name one file or a quoted pattern")
    return members[0]
