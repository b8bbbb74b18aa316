import click

from rulenet.cli.common import counted, note, with_model
from rulenet.model import Model


@click.command("compile")
@with_model
@click.option("-o", "--output", metavar="NET.rnet", help="Save the network.")
def command(model: Model, output: str | None) -> None:
    """Compile rules, print the network's size and save it.

    \b
    Example:
      rulenet compile examples/five.rules -t single-layer -o five.rnet
    """
    neurons, synapses, depth = model.compiled.size
    if output is not None:
        model.save(output)
        note(f"saved {output}")
    ends = counted(len(model.receptors), "receptor"), counted(len(model.decisions), "decision")
    click.echo(
        f"{model.target}: {counted(neurons, 'neuron')} ({', '.join(ends)}), "
        f"{counted(synapses, 'synapse')}, depth {depth}"
    )
