from pathlib import Path

import click

from rulenet.cli.common import note
from rulenet.errors import RulenetError
from rulenet.files import STDIN, protect, replacing
from rulenet.model import load


@click.command("import")
@click.argument("file")
@click.option("-o", "--output", metavar="FILE.rules", help="[default: standard output]")
def command(file: str, output: str | None) -> None:
    """Write the decision tables of a DMN file as rule text.

    \b
    Example:
      rulenet import examples/loan.dmn -o loan.rules
    """
    protect(output, file)
    if output is not None and Path(output).suffix.lower() not in ("", ".rules", ".txt"):
        help = "end it in .rules; `compile` and `export` write the other formats"
        raise RulenetError(f"{output} is no name for rule text", help)
    compiled = load(file).compiled
    if compiled.trained:
        raise RulenetError(f"{file} is a trained network", "`export` writes what it has learned")
    text = compiled.text.encode()
    if output is None or output == STDIN:
        click.echo(text, nl=False)
        return
    with replacing(output) as scratch:
        scratch.write_bytes(text)
    note(f"saved {output}")
