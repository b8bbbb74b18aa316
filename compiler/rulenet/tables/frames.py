"""pandas and Arrow tables to polars and back."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import polars as pl

from rulenet.errors import RulenetError, needing
from rulenet.evidence.cells import BadCell, text_of
from rulenet.evidence.names import receptor_columns
from rulenet.schema import Schema

# What pandas calls the Python objects that Arrow converts without changing any
_UNMIXED = ("string", "boolean", "integer", "decimal", "empty")
_FORKED = 0x40  # among Linux's flags of a process: it has not started a program since its fork


def headers_of(frame: Any) -> list[str]:
    require_threads()
    return _headers(frame)


def _headers(frame: Any) -> list[str]:
    match _library(frame):
        case "polars":
            return list(frame.collect_schema())
        case "pandas":
            return [str(name) for name in frame.columns]
    return list(frame.schema.names)


def to_polars(frame: Any, columns: Sequence[str]) -> pl.DataFrame:
    """The named columns alone, since the others may be large or of types that polars lacks."""
    match _library(frame), bool(columns):
        case "polars", True:
            selected: pl.DataFrame = frame.lazy().select(pl.selectors.by_name(columns)).collect()
            return selected
        case "polars", False:
            return pl.DataFrame(height=frame.lazy().select(pl.len()).collect().item())
        case _, False:
            return pl.DataFrame(height=len(frame))
        case "pandas", True:
            positions = {header: position for position, header in enumerate(headers_of(frame))}
            return pl.DataFrame({name: _series(frame.iloc[:, positions[name]]) for name in columns})
    try:
        return pl.DataFrame(frame.select(list(columns)))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RulenetError(f"a column is of a type that cannot be read: {error}") from None


def in_order(frame: Any, schema: Schema) -> Any:
    """Its columns of confidences as the receptors stand. One that names none goes by position."""
    headers = _headers(frame)
    if not (names := receptor_columns(schema, tuple(headers))):
        return frame
    if _library(frame) == "pandas":
        return frame.iloc[:, [headers.index(name) for name in names]]
    return frame.select(names) if _library(frame) == "pyarrow" else collected(frame, names)[names]


def collected(frame: Any, columns: Sequence[str]) -> Any:
    """A lazy frame is run only once, since its rows need not come in the same order twice."""
    return to_polars(frame, columns) if isinstance(frame, pl.LazyFrame) else frame


def like(frame: Any, result: pl.DataFrame, kept: Mapping[str, str]) -> Any:
    """`result` as a table of the same kind as `frame`, after the `kept` columns of that.

    Those never leave their library, so they keep their types. They are given by their new names.
    """
    positions = {header: position for position, header in enumerate(headers_of(frame))}
    match _library(frame):
        case "polars":
            front = [frame.to_series(positions[old]).alias(new) for new, old in kept.items()]
            return pl.DataFrame([*front, *result]) if kept else result
        case "pandas":
            with needing("pandas"):
                import pyarrow as pa
            import pandas as pd

            converted = result.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
            converted.index = frame.index
            for place, (new, old) in enumerate(kept.items()):
                converted.insert(place, new, frame.iloc[:, positions[old]])
            return converted
    table = result.to_arrow()
    for place, (new, old) in enumerate(kept.items()):
        table = table.add_column(
            place, frame.field(positions[old]).with_name(new), frame[positions[old]]
        )
    return table


def require_threads() -> None:
    """Polars' threads do not survive a fork, and a child that needs them would wait for ever."""
    if not _has_threads(os.getpid()):
        raise RulenetError(
            "tables cannot be read in a process that was forked after polars had run",
            'start workers with multiprocessing.get_context("spawn"), or use `decide` or `scores`',
        )


@cache
def _has_threads(process: int) -> bool:
    """Asking for their number starts them, unless polars believes that they run already."""
    folder = Path(f"/proc/{process}")
    if (
        not folder.is_dir()
        or not int((folder / "stat").read_text().rpartition(")")[2].split()[6]) & _FORKED
    ):
        return True
    before = set(folder.glob("task/*/comm"))
    if any(name.read_text().startswith("polars-0") for name in before):
        return True
    pl.thread_pool_size()
    return bool(set(folder.glob("task/*/comm")) - before)


def _library(frame: Any) -> str:
    for kind in type(frame).__mro__:
        library = kind.__module__.partition(".")[0]
        tabular = kind.__name__ in ("DataFrame", "LazyFrame", "Table", "RecordBatch")
        if tabular and library in ("polars", "pandas", "pyarrow"):
            return library
    raise RulenetError(
        f"expected a polars, pandas or Arrow table, not {type(frame).__name__}",
        "`decide` takes one case, and `scores` takes an array",
    )


def _series(column: Any) -> pl.Series:
    with needing("pandas"):
        import pyarrow as pa
    from pandas.api.types import infer_dtype

    if column.dtype != object or infer_dtype(column) in _UNMIXED:
        with suppress(pa.ArrowException, OverflowError):
            return pl.Series(pa.array(column, from_pandas=True))
    try:
        return pl.Series([text_of(cell) for cell in column.astype(object)], dtype=pl.String)
    except BadCell as bad:
        raise bad.at(f"column `{column.name}`") from None
