"""Streams a table through a model, and prints the results or a summary."""

import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

import click
import polars as pl

from rulenet.cli.common import counted, note, print_json
from rulenet.errors import printable
from rulenet.model import Model
from rulenet.runtime.evaluation import Evaluation, Options
from rulenet.runtime.tally import Tally
from rulenet.runtime.verdicts import STATUS_NAMES, Status
from rulenet.tables.delimited import DelimitedTable
from rulenet.tables.reading import Table, open_table
from rulenet.tables.writing import may_be_formula, write_table
from rulenet.words import Lookup, fold

_ROWS_SHOWN = 200


def evaluate_table(
    model: Model,
    data: str,
    output: str | None,
    as_json: bool,
    encoding: str | None = None,
    **options: Any,
) -> None:
    tally = write_results(model, data, output, as_json, encoding, sys.stderr.isatty(), **options)
    note_troubles(tally)
    if options.get("summary"):
        print_summary(model, tally, as_json)


def write_results(
    model: Model,
    data: str,
    output: str | None,
    as_json: bool,
    encoding: str | None = None,
    progress: bool = False,
    **options: Any,
) -> Tally:
    with open_table(data, model.decider.schema, encoding) as table:
        headers = Lookup(((header, header) for header in table.headers), fold)
        keep = list(dict.fromkeys(headers.get(name) or name for name in options.pop("keep", ())))
        evaluation = Evaluation(model.decider, table.headers, Options(keep=keep, **options))
        results = _results(evaluation, table, keep)
        if progress:
            results = _with_progress(results)
        if output is None and options.get("summary"):
            deque(results, maxlen=0)
        elif output is None and sys.stdout.isatty() and not as_json:
            _show(results)
        else:
            write_table(results, output, ".jsonl" if as_json else "", _texts(model, table, keep))
    return evaluation.tally


def _results(evaluation: Evaluation, table: Table, keep: list[str]) -> Iterator[pl.DataFrame]:
    """The kept columns, which come first, are spelled as in the file."""
    for given, plain in table.given_and_plain(evaluation.columns):
        result = evaluation.run(plain)
        for position, name in enumerate(keep):
            result.replace_column(position, given[name].alias(result.columns[position]))
        yield result


def _texts(model: Model, table: Table, keep: list[str]) -> set[str]:
    """The columns whose text could turn into formulas. What came from CSV goes back unchanged."""
    outputs = model.decider.schema.outputs
    texts = {output.name for output in outputs if any(map(may_be_formula, output.values))}
    if not isinstance(table, DelimitedTable):
        texts.update(keep, (f"{name}.given" for name in keep))
    return texts


def note_troubles(tally: Tally) -> None:
    for output, counts in zip(tally.schema.outputs, tally.statuses, strict=True):
        for status in (Status.CONFLICT, Status.INCOMPLETE):
            if counts[status]:
                rows = counted(counts[status], f"{STATUS_NAMES[status]} row")
                note(f"{output.name}: {rows} of {tally.rows:,}")


def print_summary(model: Model, tally: Tally, as_json: bool) -> None:
    summary = _summary(model, tally)
    if as_json:
        print_json(summary)
        return

    def line(count: int, label: str) -> None:
        share = count / max(tally.rows, 1)
        click.echo(f"  {count:>{len(f'{tally.rows:,}')},}  {share:6.1%}  {printable(label)}")

    click.echo(counted(tally.rows, "row"))
    for name, output in summary["outputs"].items():
        click.secho(f"\n{printable(name)}", bold=True)
        for value, count in output["values"].items():
            line(count, value)
        for status in STATUS_NAMES[Status.CONFLICT :]:
            if output["statuses"][status]:
                line(output["statuses"][status], f"({status})")
    if summary["rules"]:
        click.secho("\nrules fired", bold=True)
    for rule in summary["rules"]:
        line(rule["rows"], f"line {rule['line']}: {rule['text']}")
    if tally.mean_payoff is not None:
        click.echo(f"\nmean payoff: {tally.mean_payoff:.7g}")


def _summary(model: Model, tally: Tally) -> dict[str, Any]:
    schema, outputs, rules = tally.schema, {}, []
    for output, values, counts in zip(
        schema.outputs, schema.output_slices, tally.statuses, strict=True
    ):
        outputs[output.name] = {
            "values": dict(zip(output.values, tally.decisions[values].tolist(), strict=True)),
            "statuses": dict(zip(STATUS_NAMES, counts.tolist(), strict=True)),
        }
    if not model.compiled.trained:
        for rule, count in zip(model.rulebase.rules, tally.rules.tolist(), strict=True):
            rules.append({"line": rule.line, "text": model.rulebase.wording(rule), "rows": count})
    return {"rows": tally.rows, "outputs": outputs, "rules": rules, "payoff": tally.mean_payoff}


def _with_progress(results: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = BarColumn(), "{task.completed:,} rows", TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)
        for result in results:
            progress.advance(task, len(result))
            yield result


def _show(results: Iterator[pl.DataFrame]) -> None:
    """The first rows, aligned for a terminal."""
    from rich import box
    from rich.console import Console
    from rich.table import Table as Grid
    from rich.text import Text

    first = next(results)
    total = len(first) + sum(map(len, results))
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name, dtype in first.schema.items():
        justify: Any = "right" if dtype.is_numeric() else "left"
        grid.add_column(Text(printable(name)), justify=justify, overflow="fold")
    for row in first.head(_ROWS_SHOWN).iter_rows():
        grid.add_row(*(Text(_shown(cell)) for cell in row))
    Console().print(grid)
    if total > _ROWS_SHOWN:
        note(f"{_ROWS_SHOWN} of {total:,} rows shown; use -o or a pipe for all")


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.6g}"
    if isinstance(cell, bool):
        return str(cell).lower()
    return "" if cell is None else printable(str(cell))
