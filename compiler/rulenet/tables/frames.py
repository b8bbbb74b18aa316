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
Shape = dict[str, "Shape"]  # the fields of a nested column
_FORKED = 0x40  # among Linux's flags of a process: it has not started a program since its fork


def headers_of(frame: Any) -> list[str]:
    """With each nested field as `a.b`."""
    require_threads()
    headers = _headers(frame)
    if isinstance(frame, pl.DataFrame) and pl.Struct not in set(map(type, frame.dtypes)):
        return headers
    return list(dict.fromkeys([*headers, *_nested(frame, headers)]))


def _nested(frame: Any, headers: list[str]) -> dict[str, tuple[int, tuple[str, ...]]]:
    """For each nested field, its column and its path there."""
    match _library(frame):
        case "polars":
            shapes = [_polars_shape(dtype) for dtype in _dtypes(frame)]
        case "pyarrow":
            shapes = [_arrow_shape(kind) for kind in frame.schema.types]
        case _:
            objects = [
                i for i, dtype in enumerate(frame.dtypes) if dtype.kind in "OV" and dtype != "str"
            ]
            shapes = [{}] * len(headers)
            for index in objects:
                shapes[index] = _pandas_shape(frame.iloc[:, index])
    found = {}
    pending: list[tuple[int, tuple[str, ...], Shape]] = [
        (i, (), x) for i, x in enumerate(shapes) if x
    ]
    for index, path, shape in pending:
        for name, inner in shape.items():
            found[".".join([headers[index], *path, name])] = index, (*path, name)
            pending.append((index, (*path, name), inner))
    return found


def _dtypes(frame: pl.DataFrame | pl.LazyFrame) -> list[pl.DataType]:
    return frame.dtypes if isinstance(frame, pl.DataFrame) else frame.collect_schema().dtypes()


def _polars_shape(dtype: Any) -> Shape:
    return {part.name: _polars_shape(part.dtype) for part in getattr(dtype, "fields", ())}


def _arrow_shape(kind: Any) -> Shape:
    return {part.name: _arrow_shape(part.type) for part in getattr(kind, "fields", ())}


def _pandas_shape(cells: Any) -> Shape:
    """A column holds objects if its first cell does."""
    given = (cell for cell in cells if cell is not None and not isinstance(cell, float))
    if not isinstance(first := next(given, None), dict):
        return {}
    objects = [first, *(cell for cell in given if isinstance(cell, dict))]
    names = dict.fromkeys(name for cell in objects for name in cell if isinstance(name, str))
    return {name: _pandas_shape(cell.get(name) for cell in objects) for name in names}


def _headers(frame: Any) -> list[str]:
    match _library(frame):
        case "polars":
            return (
                frame.columns if isinstance(frame, pl.DataFrame) else list(frame.collect_schema())
            )
        case "pandas":
            return [str(name) for name in frame.columns]
    return list(frame.schema.names)


def to_polars(frame: Any, columns: Sequence[str]) -> pl.DataFrame:
    """The named columns alone, since the others may be large or of types that polars lacks."""
    frame = _eager(frame)
    if not columns:
        return pl.DataFrame(height=len(frame))
    headers = _headers(frame)
    if isinstance(frame, pl.DataFrame) and headers == list(columns):
        return frame
    places = {} if set(headers).issuperset(columns) else _nested(frame, headers)
    places |= {header: (index, ()) for index, header in enumerate(headers)}
    try:
        return pl.DataFrame({name: _column(frame, *places[name]) for name in columns})
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RulenetError(f"a column is of a type that cannot be read: {error}") from None


def _column(frame: Any, index: int, path: tuple[str, ...]) -> pl.Series:
    if _library(frame) == "pandas":
        cells = frame.iloc[:, index]
        for name in path:
            cells = cells.astype(object).map(
                lambda x, name=name: x.get(name) if isinstance(x, dict) else None
            )
        return _series(cells)
    column: pl.Series = (
        frame.to_series(index) if _library(frame) == "polars" else pl.Series(frame[index])
    )
    for name in path:
        column = column.struct.unnest()[name]
    return column


def _eager(frame: Any) -> Any:
    return frame.collect() if isinstance(frame, pl.LazyFrame) else frame


def in_order(frame: Any, schema: Schema) -> Any:
    """Its columns of confidences as the receptors stand. One that names none goes by position."""
    headers = _headers(frame)
    if not (names := receptor_columns(schema, tuple(headers))):
        return frame
    if _library(frame) == "pandas":
        return frame.iloc[:, [headers.index(name) for name in names]]
    return frame.select(names) if _library(frame) == "pyarrow" else _eager(frame)[names]


def like(frame: Any, result: pl.DataFrame, kept: Mapping[str, str]) -> Any:
    """`result` as a table of the same kind as `frame`, after the `kept` columns of that.

    Those never leave their library, so they keep their types. They are given by their new names.
    """
    if not kept and _library(frame) == "polars":
        return result
    positions = {header: position for position, header in enumerate(_headers(frame))}
    if _library(frame) == "polars" or not positions.keys() >= set(kept.values()):
        front = to_polars(frame, list(kept.values()))
        result = (
            pl.DataFrame([*(front[old].alias(new) for new, old in kept.items()), *result])
            if kept
            else result
        )
        kept = {}
    match _library(frame):
        case "polars":
            return result
        case "pandas":
            with needing("pandas"):
                import pyarrow as pa
            import pandas as pd

            converted = result.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
            for name in (name for name, dtype in result.schema.items() if dtype == pl.List):
                converted[name] = pd.Series(result[name].to_list(), dtype=object)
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
