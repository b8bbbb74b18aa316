import click

from rulenet.cli.common import note, with_model
from rulenet.cli.inspecting import from_option, quiet_fonts, to_option, with_case
from rulenet.evidence.batch import Evidence
from rulenet.files import STDIN
from rulenet.model import Model


@click.command("draw")
@with_model
@with_case
@click.option(
    "-o", "--output", metavar="FILE", help="A .svg, .png, .pdf or .dot file.  [default: print DOT]"
)
@click.option("--rules", "--dag", is_flag=True, help="Draw the rules' DAG instead of the network.")
@to_option
@from_option
def command(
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
