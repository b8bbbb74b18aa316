from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulenet.cli.common import counted, encoding_option, note, with_model
from rulenet.errors import RulenetError, listing, printable
from rulenet.files import STDIN, protect
from rulenet.model import Model

if TYPE_CHECKING:
    from rulenet.learning.hebb import Hebbian
    from rulenet.learning.training import Training

_OPTIONS = {
    "refine": ("cv", "steps", "pull", "plot"),
    "hebb": ("plot",),
    "paths": ("hidden", "policy", "step", "decay", "epochs"),
}


@click.command("train")
@with_model
@click.argument("data", required=False)
@click.option("-o", "--output", metavar="NET.rnet", help="Save the trained network.")
@click.option("--method", type=click.Choice(list(_OPTIONS)), default="refine", show_default=True)
@click.option("--use", multiple=True, metavar="COLUMN", help="Also learn from this column.")
@encoding_option
@click.option("--seed", default=0, show_default=True, help="Of all that is drawn at random.")
@click.option("--plot", metavar="FILE", help="refine: the learning curve. hebb: the line.")
@click.option("--cv", type=int, metavar="K", help="refine: folds to score on, or 0.  [default: 5]")
@click.option("--steps", type=int, help="refine: of gradient descent.  [default: 300]")
@click.option("--pull", type=float, help="refine: back towards the rules.  [default: 1]")
@click.option("--hidden", type=int, multiple=True, metavar="N", help="paths: a layer of N neurons.")
@click.option(
    "--policy",
    type=click.Choice(["reference", "static", "dynamic"]),
    help="paths: which chains to reinforce.  [default: reference]",
)
@click.option("--step", type=float, help="paths: δω, the rise in an epoch.  [default: 0.25]")
@click.option("--decay", type=float, help="paths: the share lost if unused.  [default: 0.1]")
@click.option("--epochs", type=int, help="paths: passes over the patterns.  [default: 8]")
def command(
    model: Model,
    data: str | None,
    output: str | None,
    method: str,
    use: tuple[str, ...],
    encoding: str | None,
    seed: int,
    **options: Any,
) -> None:
    """Learn from the labelled rows of DATA, whose label column bears the output's name.

    `refine` corrects the rules by gradient descent, and `hebb` learns a single layer. `paths`
    teaches a ready-made network the rows, or the rules if there is no DATA.

    \b
    Examples:
      rulenet train examples/loans.rules examples/loans.csv -o loans.rnet
      rulenet train examples/five.rules --method paths --hidden 8 --hidden 6
    """
    from rulenet.learning.examples import Data
    from rulenet.learning.hebb import Hebbian
    from rulenet.learning.plots import require_plotting

    given = {name: value for name, value in options.items() if value not in (None, ())}
    for name in given.keys() - set(_OPTIONS[method]):
        raise click.UsageError(f"--{name} is not an option of --method {method}")
    if (plot := given.pop("plot", None)) is not None:
        require_plotting(plot)
        protect(plot, click.get_current_context().params["source"], data)
    if output == STDIN or Path(output or "").suffix.lower() not in ("", ".rnet"):
        raise RulenetError(f"{output} is no name for a network", "save a .rnet, then export that")
    for path in filter(None, (output, plot)):  # before the training, which would be lost
        if not Path(path).parent.is_dir():
            raise RulenetError(f"cannot write {path}: there is no folder {Path(path).parent}")
    if data is None and (method != "paths" or use):
        raise click.UsageError("DATA is missing: a table of labelled rows")

    rows = None if data is None else Data(data, use, encoding)
    if method == "hebb":
        trained = model.hebb(rows, progress=True)
    else:
        learn = model.refine if method == "refine" else model.teach
        trained = learn(rows, seed=seed, progress=True, **given)
    training = trained.training
    assert training is not None
    if isinstance(training, Hebbian):
        _print_weights(training)
    _print_scores(training, "row" if rows else "situation")
    if method == "paths" and training.after < 1:
        note("to tell all patterns apart, use reference chains and a wide enough --hidden layer")
    if output is not None:
        trained.save(output)
        note(f"saved {output}")
    if plot is not None:
        training.plot(plot)
        note(f"saved {plot}")


def _print_weights(hebbian: "Hebbian") -> None:
    schema = hebbian.compiled.schema
    read = [r for r, input in enumerate(schema.receptor_inputs) if schema.inputs[input].read]
    for name, weights, bias in zip(schema.decisions, hebbian.weights, hebbian.biases, strict=True):
        shown = listing([f"{weight:g}" for weight in weights[read]])
        click.echo(printable(f"{schema.short_names[name]}: w = ({shown}), b = {bias:g}"))
    click.echo(f"the layer {'separates' if hebbian.separates else 'does not separate'} the data")


def _print_scores(training: "Training", noun: str) -> None:
    if training.unlabelled:
        note(f"left out {counted(training.unlabelled, 'row')} with a blank label")
    how = f"held out in {training.folds} folds" if training.folds else "that it learned from"
    for output, rows, *rights in training.scores:
        before, after = (f"{right:,} ({right * 1000 // rows / 10}%)" for right in rights)
        line = f"{output}: of {counted(rows, noun)} {how}, {before} right before, {after} after"
        click.echo(printable(line))
