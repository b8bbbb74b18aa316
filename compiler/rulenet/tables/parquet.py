"""Parquet: one file, or a folder of them with hive partitions."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from rulenet.errors import RulenetError
from rulenet.files import is_bookkeeping
from rulenet.tables.table import Batch, Table, fields_of, read_ahead, rows_per_read
from rulenet.words import natural_order

SUFFIXES = (".parquet", ".pq")


class ParquetTable(Table):
    def __init__(self, name: str, scan: pl.LazyFrame) -> None:
        self.name, self._scan = name, scan
        self._fields = fields_of(scan.collect_schema())
        self.headers = list(self._fields)

    def _batches(self, columns: list[str]) -> Iterator[Batch]:
        selected = self._scan.select(map(self._fields.get, columns))
        rows, size = self._scan.select(pl.len()).collect().item(), rows_per_read(len(columns))
        frames = (selected.slice(start, size).collect() for start in range(0, rows, size))
        return read_ahead(Batch(frame, frame) for frame in frames)

    def _empty(self, columns: list[str]) -> pl.DataFrame:
        return self._scan.clear().select(map(self._fields.get, columns)).collect()


def scan_folder(name: str, folder: Path) -> pl.LazyFrame:
    """A subfolder `zip=007` gives its files a column `zip`, as text so that no zero is lost."""
    below = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = natural_order(str(p) for p in below if not any(map(is_bookkeeping, p.parts)))
    others = [file for file in names if Path(file).suffix.lower() not in ("", *SUFFIXES)]
    if others or not names:
        fault = f"it holds {others[0]}" if others else "it is empty"
        help = f"for other files, give a quoted pattern such as '{Path(name, '*.csv')}'"
        raise RulenetError(f"{name} is not a folder of Parquet files: {fault}", help)
    files = [folder / file for file in names]
    stored = pl.scan_parquet(files[0], glob=False).collect_schema()
    keys = [part.partition("=")[0] for part in files[0].parent.parts if "=" in part]
    partitions = {key: stored.get(key, pl.String) for key in keys}
    return pl.scan_parquet(
        files, glob=False, hive_partitioning=bool(keys), hive_schema=partitions or None
    )
