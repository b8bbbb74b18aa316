"""`explain`, `paths`, `matrix`, `draw` and `explore`: a look inside the network."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from rulenet.cli.common import (
    Command,
    absent_option,
    evidence_option,
    json_option,
    note,
    print_json,
    read_case,
    read_options,
    target_options,
    with_model,
)
from rulenet.errors import RulenetError, needing
from rulenet.evidence.batch import Evidence
from rulenet.explain.matrix import SuccessorMatrix
from rulenet.explain.paths import CHAINS_LISTED
from rulenet.explain.stated import stated
from rulenet.explain.ticks import Tick
from rulenet.files import STDIN, ReadOptions
from rulenet.model import Model
from rulenet.render.matrix import matrix_text
from rulenet.render.text import explanation_text, path_text, ticks_text

_TABLE_NEURONS = 60
_STDERR = 2
_MARKS = {"✓": "green", "✗": "red"}

to_option = click.option(
    "--to", multiple=True, metavar="NAMES", help="Where chains end.  [default: the decisions]"
)
from_option = click.option(
    "--from",
    "sources",
    multiple=True,
    metavar="NAMES",
    help="Where they start, as in A1,B1.  [default: the receptors]",
)
ticks_option = click.option(
    "--ticks", is_flag=True, help="Add the wave of excitation, tick by tick."
)


def with_case(command: Command) -> Command:
    """Adds -e, and DATA with --row, and hands the command the `case`, or None."""

    @wraps(command)
    def read(
        model: Model,
        data: str | None,
        evidence: tuple[str, ...],
        rest_absent: bool,
        row: int | None,
        reading: ReadOptions,
        **arguments: Any,
    ) -> None:
        if (data is None) != (row is None):
            raise click.UsageError("a table and --row go together, as in: cases.csv --row 3")
        if data is not None and evidence:
            raise click.UsageError("give either a table or -e, not both")
        case = None
        if data is not None and row is not None:
            case = _row_of(model, data, row, reading)
        elif evidence or rest_absent:
            given = model.evaluator.cases.parse(evidence)
            case = stated(model.evaluator, read_case(model, evidence, rest_absent), given)
        command(model=model, case=case, **arguments)

    reader = read_options(read)
    help = "Take the case from this row of DATA, counted from 1."
    click.option("--row", type=click.IntRange(1), metavar="N", help=help)(reader)
    return click.argument("data", required=False)(evidence_option(absent_option(reader)))


def _row_of(model: Model, name: str, row: int, reading: ReadOptions) -> Evidence:
    """Rows count from 1, after the header."""
    from rulenet.evidence.names import layout_of
    from rulenet.runtime.table import row_evidence
    from rulenet.tables.reading import open_table

    schema, before = model.compiled.schema, 0
    with open_table(name, schema, reading) as table:
        for batch in table.batches(list(layout_of(schema, table.headers))):
            if row <= before + len(batch):
                cells = batch.slice(row - before - 1, 1)
                return stated(model.evaluator, row_evidence(model.evaluator, cells, row), cells)
            before += len(batch)
    raise RulenetError(f"{table.name} has no row {row:,}", f"it has {before:,}, counted from 1")


def _wave(model: Model, case: Evidence | None, to: tuple[str, ...] = ()) -> list[Tick]:
    if model.compiled.target.chances:
        note("ticks run `gates`, so their numbers are degrees of match, not chances")
    return model.ticks(case, to)


def print_text(*paragraphs: str) -> None:
    colours = {ord(mark): click.style(mark, colour) for mark, colour in _MARKS.items()}
    for line in "\n\n".join(filter(None, paragraphs)).split("\n"):
        is_heading = not line.startswith((" ", "tick"))
        click.secho(line.translate(colours), bold=is_heading or None)


@contextmanager
def quiet_fonts() -> Iterator[None]:
    """The Fontconfig inside Graphviz warns of every newer setting that the system has."""
    saved = os.dup(_STDERR)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), _STDERR)
        yield
    finally:
        os.dup2(saved, _STDERR)
        os.close(saved)


@click.command("explain")
@with_model
@with_case
@click.option("--why-not", multiple=True, metavar="DECISION", help="Say why this one did not win.")
@click.option("--guess", is_flag=True, help="Explain the top score even if it rests on a blank.")
@ticks_option
@json_option
def explain_command(
    model: Model,
    case: Evidence | None,
    why_not: tuple[str, ...],
    guess: bool,
    ticks: bool,
    as_json: bool,
) -> None:
    """Say why a case was decided as it was.

    \b
    Examples:
      rulenet explain examples/five.rules -e A1 -e B2=0.8 -e C4 --why-not R4
      rulenet explain examples/speeding.rules examples/speeding.csv --row 4
    """
    if case is None and all(x.chances for x in model.compiled.schema.inputs if x.read):
        case = read_case(model, (), rest_absent=False)
    if case is None:
        raise click.UsageError("give a case, with -e or as a table with --row")
    explanation = model.explain(case, why_not, guess=guess)
    wave = _wave(model, case) if ticks else []
    if as_json:
        timeline = {"ticks": [tick._asdict() for tick in wave]} if ticks else {}
        print_json(explanation.as_dict() | timeline)
    else:
        print_text(explanation_text(explanation), ticks_text(wave))


@click.command("paths")
@with_model
@with_case
@to_option
@from_option
@click.option("--critical", is_flag=True, help="Count and list only the longest chains.")
@click.option(
    "--limit",
    type=click.IntRange(0, 100_000),
    default=CHAINS_LISTED,
    show_default=True,
    help="The most chains to list.",
)
@ticks_option
@json_option
def paths_command(
    model: Model,
    case: Evidence | None,
    to: tuple[str, ...],
    sources: tuple[str, ...],
    critical: bool,
    limit: int,
    ticks: bool,
    as_json: bool,
) -> None:
    """Show the excitation path between neurons, and count its chains.

    With a case, it shows the dynamic path, and the degenerate chains on which the signal died.

    \b
    Examples:
      rulenet paths examples/five.rules --to R1 --from A1,B1,C1
      rulenet paths examples/five.rules -e A1 -e B3 -e C4 --ticks
    """
    if ticks and case is None:
        raise click.UsageError("--ticks needs a case, with -e or as a table with --row")
    path, wave = model.paths(to, sources, case), _wave(model, case, to) if ticks else []
    if as_json:
        timeline = {"ticks": [tick._asdict() for tick in wave]} if ticks else {}
        print_json(path.as_dict(limit, critical) | timeline)
    else:
        print_text(path_text(path, limit, critical), ticks_text(wave))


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
def matrix_command(
    model: Model, closure: bool, edges: bool, output: str | None, as_json: bool
) -> None:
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
    from rulenet.render.matrix import link_tables

    tables = link_tables(matrix, closure)
    return {"links": [link for table in tables for link in table.to_dicts()]}


@click.command("draw")
@with_model
@with_case
@click.option(
    "-o", "--output", metavar="FILE", help="A .svg, .png, .pdf or .dot file.  [default: print DOT]"
)
@click.option("--rules", "--dag", is_flag=True, help="Draw the rules' DAG instead of the network.")
@to_option
@from_option
def draw_command(
    model: Model,
    case: Evidence | None,
    output: str | None,
    rules: bool,
    to: tuple[str, ...],
    sources: tuple[str, ...],
) -> None:
    """Draw the network or the rules, shaded by a case if one is given.

    \b
    Examples:
      rulenet draw examples/five.rules -e A1 -e B2=0.8 -e C4 -o five.svg
      rulenet draw examples/speeding.rules --rules --to fine -o fine.png
    """
    diagram = model.draw(case, to, sources, rules=rules)
    if output is None or output == STDIN:
        click.echo(diagram.dot, nl=False)
        return
    with quiet_fonts():
        diagram.save(output)
    note(f"saved {output}")


@click.command("explore")
@click.argument("source")
@target_options
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="[default: any free one]")
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def explore_command(source: str, lowering: dict[str, Any], port: int, no_browser: bool) -> None:
    """Try cases in the browser, and watch the network decide them.

    The page follows SOURCE as you edit it. Only this machine can reach it.

    \b
    Example:
      rulenet explore examples/speeding.rules
    """
    with needing("explore"):
        from rulenet.explorer.server import listen, serve
    from rulenet.explorer.source import Source
    from rulenet.render.formats import render

    watched = Source(source, **lowering)
    with quiet_fonts():
        render("digraph { fonts }", "svg")  # they load once, on the first drawing
    with listen(port) as listener:
        address = "http://{}:{}/".format(*listener.getsockname())
        click.echo(address)
        note("press Ctrl+C to stop")
        if not no_browser:
            click.launch(address)
        serve(watched, listener)
