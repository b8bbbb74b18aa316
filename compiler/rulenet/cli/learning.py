"""`train` and `recall`: networks that learn from tables."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rulenet.cli.common import counted, note, read_options, require_apart, target_options
from rulenet.errors import RulenetError, listing, printable, suggestion
from rulenet.feedback.hopfield import RULES, STATUSES
from rulenet.files import STDIN, ReadOptions, protect
from rulenet.model import learn, load
from rulenet.words import fold

if TYPE_CHECKING:
    from rulenet.feedback.table_memory import TableMemory
    from rulenet.learning.hebb import Hebbian
    from rulenet.learning.refine import Refinement
    from rulenet.learning.training import Training

_OPTIONS = {
    "refine": ("cv", "steps", "pull", "plot"),
    "hebb": ("plot",),
    "paths": ("hidden", "policy", "step", "decay", "epochs"),
}


@click.command("train")
@click.argument("source")
@target_options
@click.argument("data", required=False)
@click.option(
    "--label", metavar="COLUMN", help="Learn this column of the table SOURCE, without rules."
)
@click.option("-o", "--output", metavar="NET.rnet", help="Save the trained network.")
@click.option("--method", type=click.Choice(list(_OPTIONS)), default="refine", show_default=True)
@click.option("--use", multiple=True, metavar="COLUMN", help="Also learn from this column.")
@read_options
@click.option("--seed", default=0, show_default=True, help="Of all that is drawn at random.")
@click.option("--plot", metavar="FILE", help="refine: the learning curve. hebb: the line.")
@click.option("--cv", type=int, metavar="K", help="refine: folds to score on, or 0.  [default: 5]")
@click.option("--steps", type=int, help="refine: of gradient descent.  [default: 300]")
@click.option(
    "--pull",
    type=float,
    help="refine: back towards the rules.  [default: 1; without rules, chosen]",
)
@click.option("--hidden", type=int, multiple=True, metavar="N", help="paths: a layer of N neurons.")
@click.option(
    "--policy",
    type=click.Choice(["reference", "static", "dynamic"]),
    help="paths: which chains to reinforce.  [default: reference]",
)
@click.option("--step", type=float, help="paths: δω, the rise in an epoch.  [default: 0.25]")
@click.option("--decay", type=float, help="paths: the share lost if unused.  [default: 0.1]")
@click.option("--epochs", type=int, help="paths: passes over the patterns.  [default: 8]")
def train_command(
    source: str,
    lowering: dict[str, Any],
    data: str | None,
    label: str | None,
    output: str | None,
    method: str,
    use: tuple[str, ...],
    reading: ReadOptions,
    seed: int,
    **options: Any,
) -> None:
    """Learn from the labelled rows of DATA, whose label column bears the output's name.

    `refine` corrects the rules by gradient descent, and `hebb` learns a single layer. `paths`
    teaches a ready-made network the rows, or the rules if there is no DATA.

    \b
    Examples:
      rulenet train examples/loans.rules examples/loans.csv -o loans.rnet
      rulenet train examples/loans.csv --label loan
      rulenet train examples/five.rules --method paths --hidden 8 --hidden 6
    """
    from rulenet.learning.examples import Data
    from rulenet.learning.hebb import Hebbian
    from rulenet.learning.plots import require_plotting
    from rulenet.learning.refine import Refinement

    given = {name: value for name, value in options.items() if value not in (None, ())}
    for name in given.keys() - set(_OPTIONS[method]):
        raise click.UsageError(f"--{name} is not an option of --method {method}")
    if (plot := given.pop("plot", None)) is not None:
        require_plotting(plot)
    if output == STDIN or Path(output or "").suffix.lower() not in ("", ".rnet"):
        raise RulenetError(f"{output} is no name for a network", "save a .rnet, then export that")
    require_apart(output, source, data)
    protect(plot, source, data)
    for path in filter(None, (output, plot)):  # before the training, which would be lost
        if not Path(path).parent.is_dir():
            raise RulenetError(f"cannot write {path}: there is no folder {Path(path).parent}")
    has_target = any(x is not None and x is not False for x in lowering.values())
    if label is not None and (data or method != "refine" or has_target):
        raise click.UsageError("--label takes a table alone: no rules, --method or target")
    if data is None and label is None and (method != "paths" or use):
        raise click.UsageError(
            "DATA is missing: a table of labelled rows; without rules, give --label"
        )

    rows = Data(data or source, use, reading) if data or label else None
    if label is not None:
        trained = learn(rows, label, seed=seed, progress=True, **given)
    elif method == "hebb":
        trained = load(source, **lowering).hebb(rows, progress=True)
    else:
        model = load(source, **lowering)
        train = model.refine if method == "refine" else model.teach
        trained = train(rows, seed=seed, progress=True, **given)
    training = trained.training
    assert training is not None
    if isinstance(training, Hebbian):
        _print_weights(training)
    _print_scores(training, "row" if rows else "situation")
    if isinstance(training, Refinement):
        _print_edits(training)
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


def _print_edits(refinement: "Refinement") -> None:
    if refinement.skipped:
        note(f"left out, as constant or telling each row apart: {listing(refinement.skipped)}")
    if refinement.kept:
        click.echo("refining gained nothing on the rows held out, so the rules are kept")
    for move in refinement.moves:
        click.echo(printable(f"moved {move}"))


def _print_scores(training: "Training", noun: str) -> None:
    if training.unlabelled:
        note(f"left out {counted(training.unlabelled, 'row')} with a blank label")
    how = f"held out in {training.folds} folds" if training.folds else "that it learned from"
    for output, rows, *rights in training.scores:
        before, after = (f"{right:,} ({right * 1000 // rows / 10}%)" for right in rights)
        line = f"{output}: of {counted(rows, noun)} {how}, {before} right before, {after} after"
        click.echo(printable(line))


@click.command("recall")
@click.argument("patterns")
@click.argument("probes")
@click.option("-o", "--output", metavar="FILE", help="Write the results to a table file.")
@click.option(
    "--rule",
    type=click.Choice(list(RULES)),
    default="projection",
    show_default=True,
    help="How patterns become weights.",
)
@click.option("--keep", multiple=True, metavar="COLUMN", help="A label: copied, not remembered.")
@read_options
def recall_command(
    patterns: str,
    probes: str,
    output: str | None,
    rule: str,
    keep: tuple[str, ...],
    reading: ReadOptions,
) -> None:
    """Repair noisy or incomplete rows from a Hopfield memory.

    Each row of the table PROBES settles towards a row of the table PATTERNS. Columns hold yes/no
    events or categories. An `id` column, and those that only PROBES has, pass through.

    \b
    Examples:
      rulenet recall examples/faults.csv examples/symptoms.csv
      rulenet recall examples/faults.csv examples/symptoms.csv |
        rulenet eval examples/faults.rules -
    """
    from rulenet.feedback.table_memory import TableMemory
    from rulenet.tables.reading import open_table
    from rulenet.tables.writing import write_table

    protect(output, patterns, probes)
    if patterns == probes == STDIN:
        raise click.UsageError("the patterns and the probes cannot both come from standard input")
    with open_table(patterns, options=reading) as table:
        headers, memory = table.headers, TableMemory(table.collect(), rule, keep)
    with open_table(probes, memory.schema, reading) as table:
        headers = [*headers, *table.headers]
        for name in keep:
            if fold(name) not in map(fold, headers):
                raise RulenetError(
                    f"there is no column `{name}` to keep", suggestion(name, headers)
                )
        write_table(memory.recall(table), output)
    _note_weaknesses(memory)
    counts = [f"{memory.statuses[name]:,} {name}" for name in STATUSES if memory.statuses[name]]
    note(f"{counted(memory.statuses.total(), 'probe')}: {', '.join(counts) or 'nothing to recall'}")


def _note_weaknesses(remembered: "TableMemory") -> None:
    memory, labels, first = remembered.memory, remembered.labels.to_list(), remembered.columns[0]
    if first.width == len(labels) > 1 and not remembered.labels.name:
        note(
            f"`{first.input.name}` differs in every pattern; if it is a label, name it with --keep"
        )
    if unstable := memory.unstable():
        note(f"patterns that are not stable: {listing([str(labels[i]) for i in unstable])}")
    if pairs := [f"{labels[i]} with {labels[j]}" for i, j in memory.interfering()]:
        note(f"patterns that interfere: {listing(pairs)}")
    if 2 * len(labels) > len(memory.weights):
        load = f"{counted(len(labels), 'pattern')} in {counted(len(memory.weights), 'neuron')}"
        note(f"the memory is crowded, with {load}; it may repair little")
