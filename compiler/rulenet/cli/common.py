"""Arguments and printing that the subcommands share."""

import json
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import click
import numpy as np

from rulenet.engine.sampler import SITUATIONS
from rulenet.errors import listing, printable
from rulenet.evidence.batch import Evidence
from rulenet.files import STDIN, ReadOptions, protect
from rulenet.importers import FROM_TABLE
from rulenet.model import Model, load
from rulenet.target import TARGETS

Command = Callable[..., None]

_TARGET_OPTIONS = {
    "floor": (float, "gates: what each condition must reach.  [default: 0.5]"),
    "delta": (float, "gates: a conjunctor's mean must also reach 1 - DELTA."),
    "fan_in": (int, "gates, uniform: the most inputs of a conjunctor.  [default: 2]"),
    "weight": (float, "single-layer, uniform: each weight.  [default: 0.8]"),
    "threshold": (float, "single-layer, uniform: each threshold.  [default: 0.2]"),
}
_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}

evidence_option = click.option(
    "-e",
    "--evidence",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="What is known of one case: A1, B1=0.8, car=truck, speed=97, speed=97±3.",
)
absent_option = click.option(
    "--rest-absent", is_flag=True, help="Every undeclared event that -e leaves out is absent."
)
null_option = click.option(
    "--blank-is-null", is_flag=True, help="A decision table takes every blank for DMN's null."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")


def target_options(command: Command) -> Command:
    """Adds -t and its options, and hands them to the command as the dict `lowering`."""

    @wraps(command)
    def gathered(**arguments: Any) -> None:
        lowering = {
            name: arguments.pop(name) for name in ("target", "blank_is_null", *_TARGET_OPTIONS)
        }
        command(lowering=lowering, **arguments)

    for name, (kind, help) in reversed(_TARGET_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", type=kind, help=help)(gathered)
    help = "The kind of network.  [default: the one that SOURCE names, or else auto]"
    click.option("-t", "--target", type=click.Choice(list(TARGETS)), help=help)(gathered)
    return null_option(gathered)


def read_options(command: Command) -> Command:
    """Adds --encoding, --decimal and --sheet, and hands them to the command as `reading`."""

    @wraps(command)
    def gathered(encoding: str | None, decimal: str, sheet: str | None, **arguments: Any) -> None:
        reading = ReadOptions(encoding, _MARKS.get(decimal), sheet)
        parameters = click.get_current_context().params
        if parameters.get("data", "") is None and not parameters.get("label"):
            for name, given in reading._asdict().items():
                if given is not None:
                    raise click.UsageError(f"--{name} is for a table")
        command(reading=reading, **arguments)

    click.option("--sheet", metavar="NAME", help="The sheet of a workbook to read.")(gathered)
    marks, help = click.Choice(list(_MARKS)), "The decimal mark of a CSV file."
    click.option("--decimal", type=marks, metavar="point|comma", help=help)(gathered)
    help = "That of a text table, such as cp1252."
    return click.option("--encoding", metavar="NAME", help=help)(gathered)


def with_model(command: Command) -> Command:
    """Adds SOURCE and the target options, and hands the command the loaded `model`.

    It also keeps a command's `output` from overwriting SOURCE or its `data`.
    """

    @wraps(command)
    def loaded(source: str, lowering: dict[str, Any], **arguments: Any) -> None:
        require_apart(
            arguments.get("output"), source, arguments.get("data"), arguments.get("against")
        )
        command(model=load(source, **lowering), **arguments)

    return click.argument("source")(target_options(loaded))


def require_apart(output: str | None, *read: str | None) -> None:
    protect(output, *read)
    if read.count(STDIN) > 1:
        raise click.UsageError("the rules and the table cannot both come from standard input")


def note(message: str) -> None:
    """Anything that is not a result goes to stderr."""
    click.echo(printable(message), err=True)


def read_case(model: Model, evidence: Sequence[str], rest_absent: bool) -> Evidence:
    """The case that -e gives. What is assumed of the other inputs is noted."""
    evaluator, inputs = model.evaluator, model.compiled.schema.inputs
    case = evaluator.read(evaluator.cases.parse(evidence), rest_absent)
    if blank := [inputs[index].name for index in np.flatnonzero(case.evidence.blank[0])]:
        note(f"blank: {', '.join(blank)}")
    if case.doubted:
        note("a rule would fire on what is left out; --rest-absent says that it is absent")
    if case.absent:
        note(f"taken as absent: {listing([inputs[index].name for index in case.absent])}")
    return case.evidence


def note_null_option(model: Model) -> None:
    """For where answers are incomplete."""
    given = click.get_current_context().params.get("blank_is_null")
    if not given and FROM_TABLE.search(model.compiled.text):
        note("--blank-is-null takes each blank for DMN's null, as a DMN engine does")


def note_estimates(outputs: Sequence[str]) -> None:
    if outputs:
        note(f"estimated, from {SITUATIONS:,} situations a row: the chances of {listing(outputs)}")


def print_json(document: Any) -> None:
    click.echo(json.dumps(_rounded(document), indent=2, ensure_ascii=False, default=str))


def _rounded(part: Any) -> Any:
    """A float32 score in the digits that it has: 0.825 rather than 0.824999988079071."""
    if isinstance(part, float) and abs(part) < 1e6 and float(np.float32(part)) == part:
        return float(str(np.float32(part)))
    if isinstance(part, dict):
        return {key: _rounded(value) for key, value in part.items()}
    return [_rounded(value) for value in part] if isinstance(part, list | tuple) else part


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
