"""pandas and Arrow tables to polars and back."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from rulenet.errors import RulenetError
from rulenet.evidence.cells import text_of
from rulenet.extras import needing


def headers_of(frame: Any) -> list[str]:
    match _library(frame):
        case "polars":
            return list(frame.collect_schema())
        case "pandas":
            return [str(name) for name in frame.columns]
    return list(frame.schema.names)


def to_polars(frame: Any, columns: Sequence[str]) -> pl.DataFrame:
    """The named columns alone, since the others may be large or of types that polars lacks."""
    if not columns:
        return pl.DataFrame(height=len(frame))
    match _library(frame):
        case "polars":
            selected: pl.DataFrame = frame.lazy().select(pl.selectors.by_name(columns)).collect()
            return selected
        case "pandas":
            positions = {header: position for position, header in enumerate(headers_of(frame))}
            return pl.DataFrame({name: _series(frame.iloc[:, positions[name]]) for name in columns})
    try:
        return pl.DataFrame(frame.select(list(columns)))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise RulenetError(f"a column is of a type that cannot be read: {error}") from None


def like(frame: Any, result: pl.DataFrame) -> Any:
    """`result` as a table of the same kind as `frame`."""
    match _library(frame):
        case "polars":
            return result
        case "pandas":
            with needing("pandas"):
                import pyarrow as pa
            import pandas as pd

            converted = result.to_pandas(types_mapper={pa.bool_(): pd.BooleanDtype()}.get)
            converted.index = frame.index
            return converted
    return result.to_arrow()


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
    try:
        return pl.Series(pa.array(column, from_pandas=True))
    except (pa.ArrowException, OverflowError):  # Python objects of mixed types
        return pl.Series([text_of(cell) for cell in column.astype(object)], dtype=pl.String)
