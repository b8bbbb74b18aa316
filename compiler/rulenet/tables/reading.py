"""Tables in files, read a batch at a time."""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from rulenet.errors import RulenetError
from rulenet.files import STDIN
from rulenet.schema import Schema

_ROWS_PER_READ = 2**18


@dataclass(frozen=True)
class Table:
    name: str
    scan: pl.LazyFrame

    @property
    def headers(self) -> list[str]:
        with _reading(self.name):
            return self.scan.collect_schema().names()

    def count_rows(self) -> int:
        with _reading(self.name):
            return int(self.scan.select(pl.len()).collect().item())

    def collect(self) -> pl.DataFrame:
        with _reading(self.name):
            return self.scan.collect()

    def batches(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """At least one batch, so that a table with no rows still gives a result with headers."""
        selected = self.scan.select(pl.selectors.by_name(columns or self.headers[:1]))
        with _reading(self.name):
            batches = iter(selected.collect_batches(chunk_size=_ROWS_PER_READ))
            yield next(batches, pl.DataFrame(schema=selected.collect_schema()))
            yield from batches


@contextmanager
def open_table(
    name: str, schema: Schema | None = None, encoding: str | None = None
) -> Iterator[Table]:
    """A CSV, TSV, Parquet or JSON Lines file by its suffix, or CSV on standard input for `-`."""
    with ExitStack() as stack:
        path = Path(name)
        with _reading(name):
            if name == STDIN or not path.is_file():
                # Polars maps files into memory, which a pipe does not allow.
                stream = sys.stdin.buffer if name == STDIN else stack.enter_context(path.open("rb"))
                path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / path.name
                with path.open("wb") as spool:
                    shutil.copyfileobj(stream, spool)
            table = Table("<stdin>" if name == STDIN else name, _scan(path.absolute()))
        yield table


def _scan(path: Path) -> pl.LazyFrame:
    match path.suffix.lower():
        case ".parquet" | ".pq":
            return pl.scan_parquet(path, glob=False)
        case ".jsonl" | ".ndjson":
            return pl.scan_ndjson(path, infer_schema_length=None)
        case suffix:
            separator = "\t" if suffix in (".tsv", ".tab") else ","
            return pl.scan_csv(path, separator=separator, infer_schema=False, glob=False)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise RulenetError(f"cannot read {name}: {error.strerror or error}") from None
    except pl.exceptions.PolarsError as error:
        raise RulenetError(f"cannot read {name}: {str(error).splitlines()[0]}") from None
