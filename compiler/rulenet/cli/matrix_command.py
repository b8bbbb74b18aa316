import json
from typing import Any

import click

from rulenet.analysis.matrix import SuccessorMatrix
from rulenet.cli.common import json_option, note, with_model
from rulenet.cli.inspecting import quiet_fonts
from rulenet.files import STDIN
from rulenet.model import Model
from rulenet.render.grid import matrix_text

_TABLE_NEURONS = 60


@click.command("matrix")
@with_model
@click.option("--closure", is_flag=True, help="Mark the transitive links too.")
@click.option("--edges", is_flag=True, help="List the links, one a row. It suits large networks.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="A table (.csv, .tsv, .parquet; - prints CSV) or a picture (.svg, .png, .pdf).",
)
@json_option
def command(model: Model, closure: bool, edges: bool, output: str | None, as_json: bool) -> None:
    """Show the successor matrix: row i, column j holds the weight of the synapse j → i.

    \b
    Examples:
      rulenet matrix examples/five.rules --closure
      rulenet matrix examples/five.rules --edges -o five-synapses.csv
    """
    matrix = model.matrix()
    if as_json:
        if output is not None:
            raise click.UsageError("give either --json or -o, not both")
        document = _links(matrix, closure) if edges else _arrays(matrix, closure)
        click.echo(json.dumps({"neurons": matrix.names} | document, ensure_ascii=False))
    elif output is not None and output != STDIN:
        with quiet_fonts():
            matrix.save(output, closure, edges)
        note(f"saved {output}")
    elif output or edges:
        matrix.save(STDIN, closure, edges)
    elif len(matrix) <= _TABLE_NEURONS:
        click.echo(matrix_text(matrix, closure))
    else:
        note(f"{len(matrix):,} neurons are too many for a table, so here are the links")
        matrix.save(STDIN, closure, edges=True)


def _arrays(matrix: SuccessorMatrix, closure: bool) -> dict[str, Any]:
    transitive = {"transitive": matrix.transitive.tolist()} if closure else {}
    return {"matrix": matrix.weights.tolist()} | transitive


def _links(matrix: SuccessorMatrix, closure: bool) -> dict[str, Any]:
    from rulenet.render.sheets import link_tables

    tables = link_tables(matrix, closure)
    return {"links": [link for table in tables for link in table.to_dicts()]}
