"""The successor matrix as a table file: in full, or as a list of links."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl

from rulenet.analysis.matrix import SuccessorMatrix
from rulenet.files import PathLike
from rulenet.render.grid import cells
from rulenet.tables.writing import write_table

_ROWS_PER_BATCH = 512


def write_matrix(matrix: SuccessorMatrix, path: PathLike | None, closure: bool) -> None:
    write_table(_rows(matrix, closure), path)


def write_links(matrix: SuccessorMatrix, path: PathLike | None, closure: bool) -> None:
    write_table(link_tables(matrix, closure), path)


def link_tables(matrix: SuccessorMatrix, closure: bool) -> Iterator[pl.DataFrame]:
    labels = pl.Series(matrix.names)
    for sources, targets, weights in matrix.links(closure):
        columns = {
            "from": labels.gather(sources),
            "to": labels.gather(targets),
            "weight": pl.Series(weights, nan_to_null=True),
        }
        yield pl.DataFrame(columns | ({"direct": pl.Series(~np.isnan(weights))} if closure else {}))


def _rows(matrix: SuccessorMatrix, closure: bool) -> Iterator[pl.DataFrame]:
    corner, names = "neuron", matrix.names
    while corner in names:
        corner += "_"
    rows = ([name, *row] for name, row in zip(names, cells(matrix, closure, 9, "0"), strict=True))
    while batch := list(islice(rows, _ROWS_PER_BATCH)):
        yield pl.DataFrame(batch, dict.fromkeys([corner, *names], pl.String), orient="row")
