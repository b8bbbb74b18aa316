"""`eval`, and how it prints one case."""

from collections.abc import Iterator, Sequence
from typing import Any

import click

from rulenet.cli.common import (
    evidence_option,
    json_option,
    note_assumptions,
    print_json,
    read_options,
    with_model,
)
from rulenet.errors import printable
from rulenet.model import Model
from rulenet.runtime.clerk import Row
from rulenet.schema import Output

_BAR_WIDTH = 24
_VALUES_SHOWN = 12
_COLOURS = {"certain": "green", "uncertain": "cyan", "conflict": "red", "incomplete": "yellow"}


@click.command("eval")
@with_model
@click.argument("data", required=False)
@evidence_option
@click.option("-o", "--output", metavar="FILE", help="The results' file, or folder for a pattern.")
@click.option("--scores", is_flag=True, help="Add a column for each decision's score.")
@click.option("--why", is_flag=True, help="Add the deciding rule's line, or the blanks needed.")
@click.option("--guess", is_flag=True, help="Report the top score even if it rests on a blank.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy a column to the results.")
@click.option("--summary", is_flag=True, help="Count the decisions and the rules that came up.")
@read_options
@click.option("--cluster", metavar="ADDRESS|local", help="Share the files among Dask workers.")
@click.option("--threads", type=click.IntRange(1), help="[default: all cores]")
@json_option
def eval_command(model: Model, data: str | None, evidence: tuple[str, ...], **options: Any) -> None:
    """Decide one case, or each row of the table DATA.

    SOURCE is a rule file, a saved network or a DMN file. DATA is CSV, TSV, Parquet, JSON or xlsx, a
    folder of Parquet files, or a quoted pattern for many files. Either can be - for standard input.

    \b
    Examples:
      rulenet eval examples/five.rules -e A1 -e B2=0.8 -e C4
      rulenet eval examples/speeding.rules examples/speeding.csv --keep id --why
      rulenet eval examples/five.rules 'parts/*.parquet' -o results --cluster local
    """
    if data is not None:
        if evidence:
            raise click.UsageError("give either a table or -e, not both")
        from rulenet.cli.streaming import evaluate_files

        evaluate_files(model, data, **options)
        return
    if not evidence:
        raise click.UsageError("give a table, or one case with -e")
    for name in ("output", "keep", "summary", "cluster"):
        if options[name]:
            raise click.UsageError(f"--{name} is for a table")
    _evaluate_case(
        model, evidence, **{n: options[n] for n in ("scores", "why", "guess", "as_json")}
    )


def _evaluate_case(
    model: Model, evidence: Sequence[str], scores: bool, why: bool, guess: bool, as_json: bool
) -> None:
    decider, outputs = model.decider, model.compiled.schema.outputs
    given = decider.cases.parse(evidence)
    case = decider.cases.read(given)
    note_assumptions(case)
    row = model.decide(given, scores or not as_json, guess=guess)
    incomplete = any(row[f"{output.name}.status"] == "incomplete" for output in outputs)
    if why or (incomplete and not as_json):
        from rulenet.runtime.reasons import Reasons

        reasons = Reasons(model.compiled).why(case.evidence, decider.decide(case.evidence, guess))
        row |= {f"{out.name}.why": reason[0] for out, reason in zip(outputs, reasons, strict=True)}
    if as_json:
        print_json(row)
        return
    paragraphs = ["\n".join(_ranking(output, row)) for output in outputs]
    if row.get("payoff") is not None and model.compiled.schema.has_payoffs:
        paragraphs.append(f"expected payoff: {row['payoff']:.7g}")
    click.echo("\n\n".join(paragraphs))


def _ranking(output: Output, row: Row) -> Iterator[str]:
    cell, status = row[output.name], row[f"{output.name}.status"]
    answer = str(cell).lower() if isinstance(cell, bool) else cell or "no decision"
    remarks = ", ".join(filter(None, [status, row.get(f"{output.name}.why")]))
    answer = click.style(printable(answer), _COLOURS.get(status), bold=True)
    yield f"{printable(output.name)}: {answer} ({printable(remarks)})"

    scores = [row[decision] for decision in output.decisions]
    ranked = sorted(zip(output.values, scores, strict=True), key=lambda pair: -pair[1])
    shown, scale = ranked[:_VALUES_SHOWN], max(1.0, *scores)
    width = max(len(value) for value, _ in shown)
    for value, score in shown:
        filled = round(_BAR_WIDTH * max(score, 0) / scale)
        bar = "█" * filled + click.style("·" * (_BAR_WIDTH - filled), dim=True)
        yield f"  {printable(value):<{width}}  {bar}  {score:.4g}"
    if len(ranked) > len(shown):
        yield f"  and {len(ranked) - len(shown):,} more"
