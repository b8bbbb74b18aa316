"""`compile`, `import` and `export`: rules and networks from one form to another."""

from pathlib import Path

import click

from rulenet.cli.common import counted, note, null_option, read_options, with_model
from rulenet.errors import RulenetError, printable
from rulenet.files import STDIN, ReadOptions, protect, replacing
from rulenet.importers import OUT_OF_REACH
from rulenet.model import Model, load


@click.command("compile")
@with_model
@click.option("-o", "--output", metavar="NET.rnet", help="Save the network.")
def compile_command(model: Model, output: str | None) -> None:
    """Compile rules, print the network's size and save it.

    \b
    Example:
      rulenet compile examples/five.rules -t single-layer -o five.rnet
    """
    neurons, synapses, depth = model.compiled.size
    _note_out_of_reach(model.compiled.text)
    if output is not None:
        model.save(output)
        note(f"saved {output}")
    ends = counted(len(model.receptors), "receptor"), counted(len(model.decisions), "decision")
    click.echo(
        f"{model.target}: {counted(neurons, 'neuron')} ({', '.join(ends)}), "
        f"{counted(synapses, 'synapse')}, depth {depth}"
    )


@click.command("import")
@click.argument("file")
@click.option("-o", "--output", metavar="FILE.rules", help="[default: standard output]")
@null_option
def import_command(file: str, output: str | None, blank_is_null: bool) -> None:
    """Write DMN, a spreadsheet or Open-PSA fault trees as rule text.

    \b
    Example:
      rulenet import examples/loan.dmn -o loan.rules
    """
    protect(output, file)
    if output is not None and Path(output).suffix.lower() not in ("", ".rules", ".txt"):
        help = "end it in .rules; `compile` and `export` write the other formats"
        raise RulenetError(f"{output} is no name for rule text", help)
    compiled = load(file, blank_is_null=blank_is_null).compiled
    if compiled.target.training:
        raise RulenetError(f"{file} is a trained network", "`export` writes what it has learned")
    _note_out_of_reach(compiled.text)
    text = compiled.text.encode()
    if output is None or output == STDIN:
        click.echo(text, nl=False)
        return
    with replacing(output) as scratch:
        scratch.write_bytes(text)
    note(f"saved {output}")


def _note_out_of_reach(text: str) -> None:
    for name, cells in OUT_OF_REACH.findall(text):
        note(f"out of reach, so an input: {name}")
        note(f"  in {cells}")


@click.command("export")
@with_model
@click.argument("data", required=False)
@click.option("-o", "--output", metavar="FILE", required=True, help="Its suffix names the format.")
@click.option(
    "--dialect", metavar="NAME", help="Of SQL, such as postgres or sqlite.  [default: duckdb]"
)
@read_options
def export_command(
    model: Model, data: str | None, output: str, dialect: str | None, reading: ReadOptions
) -> None:
    """Write the network as SQL, ONNX, Verilog, GraphML or rules.

    FILE ends in .sql, .onnx, .v, .graphml or .rules. Verilog is that of the `threshold` target.
    A trained network's rules are fitted to it on the table DATA.

    \b
    Examples:
      rulenet export examples/five.rules -t fuzzy -o five.onnx
      rulenet export examples/five.rules -o five.v
    """
    if model.compiled.target.training and Path(output).suffix.lower() == ".rules":
        _export_rules(model, output, data, reading)
        return
    if data is not None:
        raise click.UsageError("DATA is only for exporting a trained network as .rules")
    model.export(output, dialect)
    note(f"saved {output}")


def _export_rules(model: Model, output: str, data: str | None, reading: ReadOptions) -> None:
    from rulenet.learning.examples import Data

    extraction = model.extract(None if data is None else Data(data, options=reading))
    with replacing(output) as scratch:
        scratch.write_text(extraction.text, encoding="utf-8")
    note(f"saved {output}")
    for line in "\n".join(map(str, extraction.changes)).splitlines() or ["no rule changed"]:
        click.echo(printable(line))
    rows = counted(extraction.rows, "row" if data else "made-up situation")
    share = extraction.agreed * 1000 // extraction.rows / 10  # rounded down, so 100% means all
    click.echo(f"the rules agree with the network on {extraction.agreed:,} of {rows} ({share}%)")
    if extraction.caveat:
        click.echo(extraction.caveat + ("" if data else "; give the training table as DATA"))
