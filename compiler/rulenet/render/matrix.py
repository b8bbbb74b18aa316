"""The successor matrix as text, as a picture and as a table file."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import polars as pl
from graphviz import Digraph

from rulenet.errors import RulenetError, printable
from rulenet.explain.matrix import SuccessorMatrix
from rulenet.files import PathLike
from rulenet.render import style
from rulenet.render.formats import literal
from rulenet.render.style import coloured, swatch
from rulenet.tables.writing import write_table

TRANSITIVE = "*"
PICTURE_NEURONS = 100

_ROWS_PER_BATCH = 512


def cells(matrix: SuccessorMatrix, closure: bool, digits: int, empty: str) -> Iterator[list[str]]:
    """For each row: a weight, the mark of a transitive link, or `empty`."""
    reached = matrix.closure if closure else matrix.direct
    for weights, direct, linked in zip(matrix.weights, matrix.direct, reached, strict=True):
        row = [empty] * len(matrix)
        for column in linked.nonzero()[0]:
            row[column] = f"{weights[column]:.{digits}g}" if direct[column] else TRANSITIVE
        yield row


def matrix_text(matrix: SuccessorMatrix, closure: bool) -> str:
    numbers = [str(position + 1) for position in range(len(matrix))]
    rows = [numbers, *cells(matrix, closure, 2, "·")]
    widths = [max(2, *map(len, column)) for column in zip(*rows, strict=True)]
    labels = [
        "",
        *(f"{n:>2} {printable(name)}" for n, name in zip(numbers, matrix.names, strict=True)),
    ]
    margin = max(map(len, labels))
    lines = [
        " ".join([label.ljust(margin), *map(str.rjust, row, widths)])
        for label, row in zip(labels, rows, strict=True)
    ]
    key = "Row i, column j: the weight of the synapse j → i."
    return "\n".join([*lines, "", key + f" {TRANSITIVE} marks a transitive link." * closure])


def matrix_dot(matrix: SuccessorMatrix, closure: bool) -> str:
    if len(matrix) > PICTURE_NEURONS:
        raise RulenetError(
            f"a picture of the matrix takes up to {PICTURE_NEURONS} neurons, not {len(matrix):,}",
            "write it as CSV, or list its synapses with --edges",
        )
    numbers = [f"<td>{coloured(str(i + 1), style.MUTED, 9)}</td>" for i in range(len(matrix))]
    rows = [f"<td></td><td></td>{''.join(numbers)}"]
    for name, number, row in zip(matrix.names, numbers, cells(matrix, closure, 2, ""), strict=True):
        rows.append(f'<td align="right">{literal(name)} </td>{number}{"".join(map(_cell, row))}')
    table = "".join(f"<tr>{row}</tr>" for row in rows)
    swatches = [swatch("synapse from column to row", fill=style.DIRECT)]
    swatches += [swatch("inhibitory", fill=style.INHIBITORY)] * bool((matrix.strengths < 0).any())
    swatches += [swatch("transitive link", fill=style.TRANSITIVE)] * closure
    text = {"fontname": style.FONT, "fontcolor": style.INK, "fontsize": "11"}
    graph = Digraph("matrix", graph_attr=text | {"label": style.legend(swatches), "pad": "0.2"})
    label = f'<<table border="0" cellspacing="1" cellpadding="1">{table}</table>>'
    graph.node("matrix", label, shape="plain", **text)
    return str(graph.source)


def _cell(text: str) -> str:
    if text in ("", TRANSITIVE):
        fill, content = style.TRANSITIVE if text else style.PANEL, ""
    else:
        fill = style.INHIBITORY if text.startswith("-") else style.DIRECT
        content = coloured(text, style.PAPER, 8)
    return f'<td width="20" height="20" bgcolor="{fill}">{content}</td>'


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
