"""`test`, and `eval --against`: a table's answers beside those that were expected or are older."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import click
import numpy as np
import polars as pl

from rulenet.cli.common import counted, json_option, note, print_json, read_options, with_model
from rulenet.cli.streaming import Job, advising, evaluation_of, risky_columns
from rulenet.errors import RulenetError, listing, printable
from rulenet.expression import Type
from rulenet.files import ReadOptions
from rulenet.importers import Places
from rulenet.model import Model
from rulenet.runtime.comparison import Expectations, Mismatch, Moves
from rulenet.runtime.results import Options, in_words
from rulenet.schema import Field, Policy
from rulenet.tables.frames import like
from rulenet.tables.reading import open_table
from rulenet.tables.writing import write_table

_SHOWN = 20  # mismatches, rules that never fired, or moves of one output
_LISTED = 1000  # mismatches in JSON


@click.command("test")
@with_model
@click.argument("data", metavar="CASES")
@read_options
@json_option
def test_command(model: Model, data: str, reading: ReadOptions, as_json: bool) -> None:
    """Compare the answers with those that the table CASES expects. Exits 1 on a mismatch.

    A column that is named as an output, or as NAME.status, holds what is expected.

    \b
    Example:
      rulenet test examples/credit.rules examples/credit.csv
    """
    schema, has_rules = model.compiled.schema, not model.compiled.target.training
    numbers = [
        Field(output.name, Type.NUMBER)
        for output in schema.outputs
        if output.type.is_number and output.policy is not Policy.LIST
    ]
    shown: list[dict[str, Any]] = []
    failed, most = 0, _LISTED if as_json else _SHOWN
    with open_table(data, schema, reading, numbers) as table:
        expectations = Expectations(schema, table.headers)
        job = Job(Options(why=has_rules, mark=True), summary=True)
        evaluation = evaluation_of(model, table, job)
        for cases in table.batches(list(dict.fromkeys(evaluation.read + expectations.headers))):
            before, results = evaluation.tally.rows, evaluation.run(cases)
            mismatches = sorted(expectations.mismatches(cases, results), key=lambda x: x.row)
            failed += len({mismatch.row for mismatch in mismatches})
            shown += [_described(x, results, before) for x in mismatches[: most - len(shown)]]
        if not (rows := evaluation.tally.rows):
            raise RulenetError(f"{table.name} has no cases")
        places = {} if as_json else {x["row"]: table.place(x["row"]) for x in shown}
    named = Places(model.compiled.text)
    idle = [
        {
            "line": rule.line,
            "place": named.of([rule.line]),
            "text": named.beside(rule.line, model.rulebase.wording(rule)),
        }
        for rule, count in zip(
            model.rulebase.rules, np.atleast_1d(evaluation.tally.rules), strict=False
        )
        if has_rules and not count and not named.is_overlap(rule.line)
    ]
    if as_json:
        print_json({"cases": rows, "failed": failed, "mismatches": shown, "never_fired": idle})
    else:
        click.echo("\n".join(_test_report(rows, failed, shown, places, idle)))
    click.get_current_context().exit(1 if failed else 0)


def _described(mismatch: Mismatch, results: pl.DataFrame, before: int) -> dict[str, Any]:
    row = results.row(mismatch.row, named=True)
    return {
        "row": before + mismatch.row + 1,
        "column": mismatch.column,
        "expected": mismatch.expected,
        "got": row[mismatch.column],
        "status": row[f"{mismatch.output}.status"],
        "why": row["error"] or row.get(f"{mismatch.output}.why"),
    }


def _test_report(
    rows: int,
    failed: int,
    mismatches: list[dict[str, Any]],
    places: dict[int, str],
    idle: list[dict[str, Any]],
) -> Iterator[str]:
    for row, column, expected, got, status, why in map(dict.values, mismatches):
        said = f"no answer ({status})" if got is None else in_words(got)
        place = click.style(printable(f"row {row} ({places[row]})"), "red", bold=True)
        yield f"{place}: " + printable(f"{column} is {said}, expected {expected or 'no answer'}")
        if why:
            decided = got is not None and status not in ("incomplete", "invalid")
            yield printable(f"  {'decided by ' * decided}{why}")
    if failed > len(places):
        yield f"and {counted(failed - len(places), 'more case')}"
    if idle:
        yield click.style("no case fires", "yellow", bold=True)
        for rule in idle[:_SHOWN]:
            yield printable(f"  {rule['place'].removeprefix('line '):>4} | {rule['text']}")
        yield from [f"       | and {len(idle) - _SHOWN:,} more"] * (len(idle) > _SHOWN)
    yield (
        f"{failed:,} of {counted(rows, 'case')} failed"
        if failed
        else f"{counted(rows, 'case')} passed"
    )


def compare_versions(new: Model, old: Model, data: str, output: str | None, job: Job) -> None:
    """With an `output`, the rows that changed are written with both answers."""
    schemas = new.compiled.schema, old.compiled.schema
    moves, names = Moves(*schemas), {x.name: None for each in schemas for x in each.outputs}
    if alone := [name for name in names if name not in moves.counts]:
        note(f"not compared, since only one version has them: {listing(alone)}")
    also = [schemas[1].fields[index] for index in schemas[1].wanted]
    with open_table(data, schemas[0], job.reading, also) as table:
        job = replace(job, keep=job.keep or tuple(table.headers) if output else ())
        evaluations = [evaluation_of(model, table, job) for model in (new, old)]
        columns = list(dict.fromkeys(name for each in evaluations for name in each.columns))

        def changed_rows() -> Iterator[pl.DataFrame]:
            for given, plain, _ in table.given_and_plain(columns, 12 * len(names)):
                with advising():
                    changed, both = moves.add(*(each.run(plain) for each in evaluations))
                yield like(given, both, evaluations[0].kept(both)).filter(changed)

        if output is None:
            deque(changed_rows(), maxlen=0)
        else:
            risky = {f"{name}.{version}" for name in names for version in ("old", "new")}
            texts = risky | risky_columns(new, table, evaluations[0].keep)
            write_table(changed_rows(), output, ".jsonl" * job.as_json, texts)
    if job.as_json and output != "-":
        print_json(_moves_document(moves))
    else:
        click.echo("\n".join(_moves_report(moves)), err=output == "-")


def _moves_document(moves: Moves) -> dict[str, Any]:
    outputs = {
        name: {
            "changed": moves.moved[name],
            "moves": [{"old": a, "new": b, "rows": n} for (a, b), n in counts.most_common()],
        }
        for name, counts in moves.counts.items()
    }
    return {"rows": moves.rows, "changed": moves.changed, "outputs": outputs}


def _moves_report(moves: Moves) -> Iterator[str]:
    yield f"{moves.changed:,} of {counted(moves.rows, 'row')} changed"
    for name, counts in moves.counts.items():
        lines = [(n, f"{old} → {new}") for (old, new), n in counts.most_common(_SHOWN)]
        if others := moves.moved[name] - sum(count for count, _ in lines):
            lines.append((others, "other moves"))
        if lines:
            yield click.style(f"\n{printable(name)}", bold=True)
        for count, move in lines:
            width = len(f"{moves.rows:,}")
            yield f"  {count:>{width},}  {count / moves.rows:6.1%}  {printable(move)}"
