import click

from rulenet.analysis.paths import CHAINS_LISTED
from rulenet.cli.common import json_option, print_json, with_model
from rulenet.cli.inspecting import from_option, print_text, ticks_option, to_option, with_case
from rulenet.evidence.batch import Evidence
from rulenet.model import Model
from rulenet.render.text import path_text, ticks_text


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
def command(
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
    path, wave = model.paths(to, sources, case), model.ticks(case, to) if ticks else []
    if as_json:
        timeline = {"ticks": [tick._asdict() for tick in wave]} if ticks else {}
        print_json(path.as_dict(limit, critical) | timeline)
    else:
        print_text(path_text(path, limit, critical), ticks_text(wave))
