from pathlib import Path

import click

from rulenet.cli.common import encoding_option, note, with_model
from rulenet.model import Model


@click.command("export")
@with_model
@click.argument("data", required=False)
@click.option("-o", "--output", metavar="FILE", required=True, help="Its suffix names the format.")
@encoding_option
def command(model: Model, data: str | None, output: str, encoding: str | None) -> None:
    """Write the network as ONNX, Verilog, GraphML or rules.

    FILE ends in .onnx, .v, .graphml or .rules. Verilog is always that of the `threshold` target.
    A trained network's rules are compared with it on the table DATA.

    \b
    Examples:
      rulenet export examples/five.rules -t fuzzy -o five.onnx
      rulenet export examples/five.rules -o five.v
    """
    if model.compiled.trained and Path(output).suffix.lower() == ".rules":
        from rulenet.cli.export_rules import export_rules

        export_rules(model, output, data, encoding)
        return
    if data is not None:
        raise click.UsageError("DATA is only for exporting a trained network as .rules")
    model.export(output)
    note(f"saved {output}")
