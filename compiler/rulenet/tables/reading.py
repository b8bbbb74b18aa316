"""Opens a table in a file."""

import gzip
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl

from rulenet.errors import CellError
from rulenet.files import STDIN
from rulenet.schema import Schema
from rulenet.tables.delimited import DelimitedTable
from rulenet.tables.json_lines import scan_json_lines
from rulenet.tables.table import Table, TypedTable, reading
from rulenet.tables.text import TextFile

__all__ = ["Table", "open_table"]


@contextmanager
def open_table(
    name: str, schema: Schema | None = None, encoding: str | None = None
) -> Iterator[Table]:
    """A file in the format that its suffix names, or CSV on standard input for `-`.

    `schema` finds the header below a title. An error in a cell is told its place in the file.
    """
    shown = "<stdin>" if name == STDIN else name
    with ExitStack() as stack:
        with reading(shown):
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="rulenet-")))
            table = _table(shown, _regular_file(name, scratch), schema, encoding, scratch)
        try:
            yield table
        except CellError as error:
            raise error.at(table.place(error.row)) from None


def _table(
    name: str, path: Path, schema: Schema | None, encoding: str | None, scratch: Path
) -> Table:
    match path.suffix.lower():
        case ".parquet" | ".pq":
            return TypedTable(name, pl.scan_parquet(path, glob=False))
        case ".jsonl" | ".ndjson" | ".json":
            file = TextFile.of(name, path, encoding)
            return TypedTable(name, scan_json_lines(file, scratch / "strict"))
        case ".xlsx" | ".xlsm":
            from rulenet.tables.workbook import WorkbookTable

            return WorkbookTable(name, path, schema)
    return DelimitedTable(TextFile.of(name, path, encoding), schema)


def _regular_file(name: str, scratch: Path) -> Path:
    """A table is read more than once, so a pipe or a gzip file is first copied out."""
    path = Path(name)
    packed = path.suffix.lower() == ".gz"
    if name != STDIN and path.is_file() and not packed:
        return path.absolute()
    copy = scratch / f"table{Path(path.stem if packed else name).suffix}"
    with ExitStack() as stack, copy.open("wb") as file:
        stream = sys.stdin.buffer if name == STDIN else stack.enter_context(path.open("rb"))
        try:
            shutil.copyfileobj(gzip.GzipFile(fileobj=stream) if packed else stream, file)
        except (EOFError, zlib.error) as error:
            raise OSError(str(error)) from None
    return copy
