"""Tables to files, written a batch at a time."""

import io
import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from rulenet.errors import RulenetError
from rulenet.files import STDIN, PathLike, replacing

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t", ".tab": "\t"}
_JSON_LINES = (".jsonl", ".ndjson")
_PARQUET = (".parquet", ".pq")
_SPELLED = pl.Series(["0.0", "1.0"])
_GROUP_ROWS = 2**17
_GROUP_CELLS = 2**25

# A spreadsheet computes a cell that starts with a sign, unless it is only numbers or only signs.
_SIGNED = r"^\s*[-+=@]"
_HARMLESS = r"^\s*([-+=@]+|(([-+]?([0-9.,]+([eE][-+]?[0-9]+)?%?|inf))(\||\s*$))+)\s*$"


def may_be_formula(text: str) -> bool:
    return bool(re.match(_SIGNED, text))


def write_table(
    batches: Iterable[pl.DataFrame],
    path: PathLike | None,
    suffix: str = "",
    texts: Collection[str] | None = None,
) -> None:
    """In the format that the file's suffix names, or else `suffix`, or else CSV. None is stdout.

    In CSV, a `'` goes before what a spreadsheet would take for a formula. That holds for the
    headers and for the columns `texts`, which by default are all.
    """
    suffix = Path(path or "").suffix.lower() or suffix
    if suffix not in (*_SEPARATORS, *_JSON_LINES, *_PARQUET):
        raise RulenetError(f"cannot write {suffix} files", "use .csv, .tsv, .parquet or .jsonl")
    try:
        if path is None or path == STDIN:
            _write_text(batches, sys.stdout.buffer, suffix, texts)
            return
        with replacing(path) as scratch:
            if suffix in _PARQUET:
                _write_parquet(batches, scratch)
            else:
                with scratch.open("wb") as file:
                    _write_text(batches, file, suffix, texts)
    except pl.exceptions.PolarsError as error:
        name = "the results" if path is None else os.fspath(path)
        raise RulenetError(f"cannot write {name}: {str(error).splitlines()[0]}") from None


def _write_text(
    batches: Iterable[pl.DataFrame], file: BinaryIO, suffix: str, texts: Collection[str] | None
) -> None:
    """Another thread spells each batch while the next is made."""

    def write(spellings: Iterable[Future[memoryview]]) -> None:
        for unwritten in map(Future.result, spellings):
            while unwritten:  # an unbuffered stream may take only a part
                unwritten = unwritten[file.write(unwritten) :]

    pending: list[Future[memoryview]] = []
    with ThreadPoolExecutor(1) as speller:
        try:
            for index, batch in enumerate(batches):
                pending.append(speller.submit(_spelled, batch, index == 0, suffix, texts))
                write(pending[:-1])
                del pending[:-1]
        except RulenetError:  # the batches before a bad row are written too
            write(pending)
            raise
        write(pending)
    file.flush()


def _spelled(
    batch: pl.DataFrame, is_first: bool, suffix: str, texts: Collection[str] | None
) -> memoryview:
    # Polars gives an OSError no number, so a closed pipe would pass for a fault if it wrote.
    text = io.BytesIO()
    if suffix in _JSON_LINES:
        batch.write_ndjson(text)
        return text.getbuffer()
    if is_first:
        headers = _as_text(pl.Series(batch.columns)).to_frame().transpose()
        headers.write_csv(text, separator=_SEPARATORS[suffix], include_header=False)
    batch = with_lists_joined(batch)
    changed = [
        _as_text(batch[name].cast(pl.String))
        for name in batch.columns
        if (texts is None or name in texts)
        and batch[name].dtype in (pl.String, pl.Enum, pl.Categorical)
    ]
    changed += [_SPELLED[x.cast(pl.UInt32)].alias(x.name) for x in batch if _all_0_or_1(x)]
    batch = batch.with_columns(changed) if changed else batch
    batch.write_csv(text, separator=_SEPARATORS[suffix], include_header=False)
    return text.getbuffer()


def with_lists_joined(frame: pl.DataFrame) -> pl.DataFrame:
    """By `|`, with nothing for a null."""
    lists = [frame[name] for name, dtype in frame.schema.items() if dtype == pl.List]
    texts = pl.element().cast(pl.String).fill_null("")
    joined = (x.alias("").list.eval(texts).list.join("|").alias(x.name) for x in lists)
    return frame.with_columns(joined) if lists else frame


def _all_0_or_1(column: pl.Series) -> bool:
    """As the scores of certain rows are. Spelling floats takes longer than all else in a row."""
    if column.dtype != pl.Float32:
        return False
    bits = column.alias("").drop_nulls().to_numpy().view(np.uint32)
    return bool(((bits == 0) | (bits == np.float32(1).view(np.uint32))).all())


def _as_text(column: pl.Series) -> pl.Series:
    cells = column.alias("")
    formulas = cells.str.contains(_SIGNED) & ~cells.str.contains(_HARMLESS)
    return ("'" + cells).zip_with(formulas, cells).alias(column.name)


def _write_parquet(batches: Iterable[pl.DataFrame], path: Path) -> None:
    # Polars cannot append to a Parquet file, but it can stream many parts into one.
    with tempfile.TemporaryDirectory(prefix=".rulenet-", dir=path.parent) as folder:
        parts = []
        for index, batch in enumerate(batches):
            parts.append(Path(folder) / f"{index}.parquet")
            batch.write_parquet(parts[-1], compression="lz4")
        # It holds one group's cells, and some kilobytes for each column of every group before.
        group = min(_GROUP_ROWS, _GROUP_CELLS // batch.width + 1)
        pl.scan_parquet(parts, glob=False).sink_parquet(path, row_group_size=group)
