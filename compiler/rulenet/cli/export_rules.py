"""`rulenet export` for a trained network and a `.rules` file."""

import click

from rulenet.cli.common import counted, note
from rulenet.errors import printable
from rulenet.files import replacing
from rulenet.learning.examples import Data
from rulenet.model import Model


def export_rules(model: Model, output: str, data: str | None, encoding: str | None) -> None:
    extraction = model.extract(None if data is None else Data(data, encoding=encoding))
    with replacing(output) as scratch:
        scratch.write_text(extraction.text, encoding="utf-8")
    note(f"saved {output}")
    for line in "\n".join(map(str, extraction.changes)).splitlines() or ["no rule changed"]:
        click.echo(printable(line))
    rows = counted(extraction.rows, "row" if data else "made-up situation")
    share = extraction.agreed * 1000 // extraction.rows / 10  # rounded down, so 100% means all
    click.echo(f"the rules agree with the network on {extraction.agreed:,} of {rows} ({share}%)")
