"""Tables to files, written a batch at a time."""

import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import polars as pl

from rulenet.errors import RulenetError
from rulenet.files import STDIN, PathLike, replacing


def write_table(batches: Iterable[pl.DataFrame], path: PathLike | None, suffix: str = "") -> None:
    """In the format that the file's suffix names, or else `suffix`, or else CSV. None is stdout."""
    if path is None or path == STDIN:
        _write_text(batches, sys.stdout.buffer, suffix)
        return
    suffix = Path(path).suffix.lower() or suffix
    with replacing(path) as scratch:
        if suffix in (".parquet", ".pq"):
            _write_parquet(batches, scratch)
        else:
            with scratch.open("wb") as file:
                _write_text(batches, file, suffix)


def _write_text(batches: Iterable[pl.DataFrame], file: BinaryIO, suffix: str) -> None:
    if suffix not in ("", ".csv", ".txt", ".tsv", ".tab", ".jsonl", ".ndjson"):
        raise RulenetError(f"cannot write {suffix} files", "use .csv, .tsv, .parquet or .jsonl")
    for index, batch in enumerate(batches):
        if suffix in (".jsonl", ".ndjson"):
            batch.write_ndjson(file)
        else:
            separator = "\t" if suffix in (".tsv", ".tab") else ","
            batch.write_csv(file, separator=separator, include_header=index == 0)


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path) -> None:
    # Polars cannot append to a Parquet file, but it can stream many parts into one.
    with tempfile.TemporaryDirectory(prefix=".rulenet-", dir=path.parent) as folder:
        parts = []
        for index, batch in enumerate(batches):
            parts.append(Path(folder) / f"{index}.parquet")
            batch.write_parquet(parts[-1], compression="lz4")
        pl.scan_parquet(parts, glob=False).sink_parquet(path)
