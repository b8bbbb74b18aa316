"""`eval`, and how it prints one case."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import click

from rulenet.cli.common import (
    absent_option,
    evidence_option,
    json_option,
    note_estimates,
    print_json,
    read_case,
    read_options,
    with_model,
)
from rulenet.errors import printable
from rulenet.evidence.batch import Evidence
from rulenet.explain.plain import number
from rulenet.model import Model, load
from rulenet.runtime.results import Answer, Options, Row, in_words, result_row
from rulenet.schema import Policy

_BAR_WIDTH = 24
_VALUES_SHOWN = 12
_COLOURS = {"certain": "green", "uncertain": "cyan", "conflict": "red", "incomplete": "yellow"}


@click.command("eval")
@with_model
@click.argument("data", required=False)
@evidence_option
@absent_option
@click.option("-o", "--output", metavar="FILE", help="The results' file, or folder for a pattern.")
@click.option("--scores", is_flag=True, help="Add a column for each decision's score.")
@click.option("--why", is_flag=True, help="Add the deciding rules, or the blanks needed.")
@click.option("--guess", is_flag=True, help="Report the top score even if it rests on a blank.")
@click.option("--possible", is_flag=True, help="Add the values that the blanks leave possible.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy a column to the results.")
@click.option("--summary", is_flag=True, help="Count the decisions and the rules that came up.")
@click.option(
    "--on-error",
    type=click.Choice(["raise", "mark"]),
    default="raise",
    help="With mark, a bad row gets the status invalid and a column error.",
)
@click.option(
    "--against", metavar="OLD", help="Count the rows that an older version answers otherwise."
)
@read_options
@click.option("--cluster", metavar="ADDRESS|local", help="Share the files among Dask workers.")
@click.option("--threads", type=click.IntRange(1), help="[default: all cores]")
@json_option
def eval_command(
    model: Model, data: str | None, evidence: tuple[str, ...], rest_absent: bool, **options: Any
) -> None:
    """Decide one case, or each row of the table DATA.

    SOURCE is a rule file, a saved network or a DMN file. DATA is CSV, TSV, Parquet, JSON or xlsx, a
    folder of Parquet files, or a quoted pattern for many files. Either can be - for standard input.

    \b
    Examples:
      rulenet eval examples/five.rules -e A1 -e B2=0.8 -e C4
      rulenet eval examples/speeding.rules examples/speeding.csv --keep id --why
      rulenet eval examples/five.rules 'parts/*.parquet' -o results --cluster local
    """
    asked = Options(*(options[name] for name in ("scores", "why", "guess", "possible")))
    if data is not None:
        if evidence:
            raise click.UsageError("give either a table or -e, not both")
        if rest_absent:
            raise click.UsageError(
                "--rest-absent is for one case; a table has a column for each event"
            )
        _decide_table(model, data, replace(asked, mark=options["on_error"] == "mark"), options)
        return
    inputs = model.compiled.schema.inputs
    if not (evidence or rest_absent or all(input.chances for input in inputs if input.read)):
        raise click.UsageError("give a table, or one case with -e")
    for name in ("output", "keep", "summary", "cluster", "against"):
        if options[name]:
            raise click.UsageError(f"--{name} is for a table")
    if options["on_error"] == "mark":
        raise click.UsageError("--on-error is for a table")
    _print_case(model, read_case(model, evidence, rest_absent), asked, options["as_json"])


def _decide_table(model: Model, data: str, asked: Options, options: dict[str, Any]) -> None:
    from rulenet.cli.streaming import Job, evaluate_files

    job = Job(asked, *(options[x] for x in ("keep", "summary", "threads", "reading", "as_json")))
    if options["against"] is None:
        evaluate_files(model, data, options["output"], options["cluster"], job)
        return
    from rulenet.cli.comparing import compare_versions

    for name in ("scores", "possible", "summary", "cluster"):
        if options[name]:
            raise click.UsageError(f"--{name} does not go with --against")
    compare_versions(model, load(options["against"]), data, options["output"], job)


def _print_case(model: Model, case: Evidence, options: Options, as_json: bool) -> None:
    evaluator = model.evaluator
    options = replace(options, scores=options.scores or not as_json)
    answers = evaluator.answers(case, options)
    waits = not all(answers.complete(index)[0] for index in range(len(answers.outputs)))
    if waits and not as_json:
        answers = evaluator.answers(case, replace(options, why=True))
    row = result_row(answers, options.scores)
    if as_json:
        note_estimates([answer.output.name for answer in answers.outputs if answer.estimated])
        print_json(row)
        return
    if case.blank.any():
        from rulenet.explain.view import NetworkView

        settled = NetworkView(evaluator).settled_scores(case)
        row |= {name: settled[i] for i, name in enumerate(model.decisions) if i in settled}
    paragraphs = ["\n".join(_ranking(answer, row)) for answer in answers.outputs]
    if row.get("payoff") is not None and evaluator.schema.has_payoffs:
        paragraphs.append(f"expected payoff: {row['payoff']:.7g}")
    click.echo(("\n\n" if any("\n" in text for text in paragraphs) else "\n").join(paragraphs))


def _ranking(answer: Answer, row: Row) -> Iterator[str]:
    output = answer.output
    cell, status = row[output.name], row[f"{output.name}.status"]
    said = "no decision" if cell is None else in_words(cell)
    possible = row.get(f"{output.name}.possible") if status == "incomplete" else None
    notes = [
        "estimated" * answer.estimated,
        row.get(f"{output.name}.why"),
        possible and f"may be {possible}",
    ]
    remarks = ", ".join(filter(None, [status, *notes]))
    said = click.style(printable(said), _COLOURS.get(status), bold=True)
    yield f"{printable(output.name)}: {said} ({printable(remarks)})"

    scores = [row[decision] for decision in output.decisions]
    # Amounts are shown only where some are in doubt.
    if output.amounts and (status != "uncertain" or output.policy is Policy.REPORT):
        return
    ranked = sorted(zip(output.values, scores, strict=True), key=lambda pair: -pair[1])
    shown, scale = ranked[:_VALUES_SHOWN], max(1.0, *scores)
    width = max(len(value) for value, _ in shown)
    for value, score in shown:
        filled = round(_BAR_WIDTH * max(score, 0) / scale)
        bar = "█" * filled + click.style("·" * (_BAR_WIDTH - filled), dim=True)
        yield f"  {printable(value):<{width}}  {bar}  {number(score, 4)}"
    if len(ranked) > len(shown):
        yield f"  and {len(ranked) - len(shown):,} more"
