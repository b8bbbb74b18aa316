"""What `explain`, `paths`, `draw` and `matrix` share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from rulenet.cli.common import Command, encoding_option, evidence_option, note_assumptions
from rulenet.model import Model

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
        row: int | None,
        encoding: str | None,
        **arguments: Any,
    ) -> None:
        if (data is None) != (row is None):
            raise click.UsageError("a table and --row go together, as in: cases.csv --row 3")
        if data is not None and evidence:
            raise click.UsageError("give either a table or -e, not both")
        if data is None and encoding is not None:
            raise click.UsageError("--encoding is for a table")
        case = None
        if data is not None and row is not None:
            from rulenet.analysis.rows import file_evidence

            case = file_evidence(model.decider, data, row, encoding)
        elif evidence:
            given = model.decider.cases.read(model.decider.cases.parse(evidence))
            note_assumptions(given)
            case = given.evidence
        command(model=model, case=case, **arguments)

    encoding_option(read)
    help = "Take the case from this row of DATA, counted from 1."
    click.option("--row", type=click.IntRange(1), metavar="N", help=help)(read)
    return click.argument("data", required=False)(evidence_option(read))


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
