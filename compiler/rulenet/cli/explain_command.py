import click

from rulenet.cli.common import json_option, print_json, with_model
from rulenet.cli.inspecting import print_text, ticks_option, with_case
from rulenet.evidence.batch import Evidence
from rulenet.model import Model
from rulenet.render.text import explanation_text, ticks_text


@click.command("explain")
@with_model
@with_case
@click.option("--why-not", multiple=True, metavar="DECISION", help="Say why this one did not win.")
@click.option("--guess", is_flag=True, help="Explain the top score even if it rests on a blank.")
@ticks_option
@json_option
def command(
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
    if case is None:
        raise click.UsageError("give a case, with -e or as a table with --row")
    explanation = model.explain(case, why_not, guess=guess)
    wave = model.ticks(case) if ticks else []
    if as_json:
        timeline = {"ticks": [tick._asdict() for tick in wave]} if ticks else {}
        print_json(explanation.as_dict() | timeline)
    else:
        print_text(explanation_text(explanation), ticks_text(wave))
