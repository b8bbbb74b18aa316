"""`eval` on tables: one to a file or the terminal, or many into a folder."""

import glob
import os
import shutil
import sys
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import Any

import click
import polars as pl

from rulenet.cli.common import counted, note, note_estimates, note_null_option, print_json
from rulenet.errors import CellError, RulenetError, printable
from rulenet.expression import Type
from rulenet.files import PACKED, STDIN, ReadOptions, protect, replacing
from rulenet.importers import Places
from rulenet.model import Model
from rulenet.runtime.results import STATUS_NAMES, Options, Status, in_words
from rulenet.runtime.table import Evaluation, Tally
from rulenet.schema import Policy
from rulenet.tables.delimited import DelimitedTable
from rulenet.tables.frames import like
from rulenet.tables.reading import Table, open_table
from rulenet.tables.table import Batch
from rulenet.tables.writing import may_be_formula, write_table
from rulenet.words import by_name, fold

_ROWS_SHOWN = 200
_KEPT_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson")


@dataclass(frozen=True)
class Job:
    """What to do with each file."""

    options: Options
    keep: tuple[str, ...] = ()
    summary: bool = False
    threads: int | None = None
    reading: ReadOptions = ReadOptions()  # noqa: RUF009
    as_json: bool = False


def evaluate_files(
    model: Model, data: str, output: str | None, cluster: str | None, job: Job
) -> None:
    if cluster is not None:
        job = replace(job, threads=job.threads or 1)  # Dask already fills the cores
    is_pattern = any(sign in data for sign in "*?[") and not os.path.lexists(data)
    if is_pattern or cluster is not None:
        tally = _evaluate_many(model, data, output, cluster, job)
    else:
        tally = _evaluate(model, (data, output), job, progress=sys.stderr.isatty())
    _note_troubles(tally)
    if tally.statuses[:, Status.INCOMPLETE].any():
        note_null_option(model)
    if job.summary:
        _print_summary(model, tally, job.as_json)


def _evaluate_many(
    model: Model, pattern: str, output: str | None, cluster: str | None, job: Job
) -> Tally:
    if output == STDIN or (output is None and not job.summary):
        raise click.UsageError("many files, or a cluster, need -o FOLDER or --summary")
    sources = _matching(pattern)
    with _staging(sources, output, job.as_json) as drafts:
        parts = list(zip(map(str, sources), drafts, strict=True))
        if cluster is None:
            tallies = [_evaluate(model, part, job) for part in parts]
        else:
            from rulenet.cluster import on_cluster

            tallies = on_cluster(cluster, partial(_evaluate, job=job), model, parts)
    total = Tally(model.compiled.schema)
    for tally in tallies:
        total.add(tally)
    if output is not None:
        note(f"wrote {counted(total.rows, 'row')} in {counted(len(parts), 'file')} to {output}")
    return total


def _evaluate(
    model: Model, files: tuple[str, str | None], job: Job, progress: bool = False
) -> Tally:
    (data, output), schema = files, model.compiled.schema
    with open_table(data, schema, job.reading) as table:
        evaluation = evaluation_of(model, table, job)
        # Each output has a decision, a score and a status. The engine has a copy of the scores.
        width = (3 + job.options.why + job.options.possible) * len(schema.outputs)
        width += 2 * job.options.scores * len(schema.decisions)
        batches = table.given_and_plain(evaluation.columns, width)
        results = _results(evaluation, batches)
        if progress:
            results = _with_progress(results)
        if output is None and job.summary:
            deque(results, maxlen=0)
        elif output is None and sys.stdout.isatty() and not job.as_json:
            _show(results)
        else:
            texts = risky_columns(model, table, evaluation.keep)
            write_table(results, output, ".jsonl" * job.as_json, texts)
    return evaluation.tally


def evaluation_of(model: Model, table: Table, job: Job) -> Evaluation:
    headers = by_name(table.headers, fold)
    keep = [headers.get(name) or name for name in job.keep]
    try:
        return Evaluation(
            model.evaluator, table.headers, job.options, keep, job.summary, job.threads
        )
    except RulenetError as error:
        raise RulenetError(f"{table.name}: {error}") from None


@contextmanager
def advising() -> Iterator[None]:
    try:
        yield
    except CellError as error:
        raise error.advised("--on-error mark marks bad rows and goes on") from None


def _results(evaluation: Evaluation, batches: Iterator[Batch]) -> Iterator[pl.DataFrame]:
    """The kept columns are spelled as in the file."""
    for batch in batches:
        with advising():
            results = evaluation.run(batch.typed)
        yield like(batch.given, results, evaluation.kept(results))


def risky_columns(model: Model, table: Table, keep: list[str]) -> set[str]:
    """Those whose text could turn into formulas. What came from CSV goes back unchanged."""
    outputs = model.evaluator.schema.outputs
    risky = [x.name for x in outputs if x.type is Type.TEXT or any(map(may_be_formula, x.values))]
    texts = {*risky, *(f"{name}.possible" for name in risky)}
    if any(may_be_formula(rule.name) for rule in model.rulebase.rules):
        texts.update(f"{output.name}.why" for output in outputs)
    if not isinstance(table, DelimitedTable):
        texts.update(keep, (f"{name}.given" for name in keep))
    return texts


def _note_troubles(tally: Tally) -> None:
    note_estimates([output.name for output in compress(tally.schema.outputs, tally.estimated)])
    if invalid := tally.statuses[0, Status.INVALID]:
        note(f"{counted(invalid, 'invalid row')} of {tally.rows:,}")
    for output, counts in zip(tally.schema.outputs, tally.statuses, strict=True):
        for status in (Status.CONFLICT, Status.INCOMPLETE):
            if counts[status]:
                rows = counted(counts[status], f"{STATUS_NAMES[status]} row")
                note(f"{output.name}: {rows} of {tally.rows:,}")


def _print_summary(model: Model, tally: Tally, as_json: bool) -> None:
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
            if output["statuses"].get(status):
                line(output["statuses"][status], f"({status})")
    if summary["rules"]:
        click.secho("\nrules fired", bold=True)
    places = Places(model.compiled.text)
    for rule in summary["rules"]:
        if not places.is_overlap(number := rule["line"]):
            line(rule["rows"], f"{places.of([number])}: {places.beside(number, rule['text'])}")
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
        if output.policy is Policy.REPORT:
            outputs[output.name]["values"] = {}
        if not counts[Status.INVALID]:
            del outputs[output.name]["statuses"]["invalid"]
    if not model.compiled.target.training:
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
        scores = (dtype == pl.Float32 for dtype in first.dtypes)
        grid.add_row(*map(Text, map(_shown, row, scores)))
    Console().print(grid)
    if total > _ROWS_SHOWN:
        note(f"{_ROWS_SHOWN} of {total:,} rows shown; use -o or a pipe for all")


def _shown(cell: object, is_score: bool) -> str:
    if is_score and cell is not None:
        return f"{cell:.6g}"
    return "" if cell is None or cell == [] else printable(in_words(cell))


def _matching(pattern: str) -> list[Path]:
    """Absolute paths, since a worker may run in another folder."""
    if os.path.lexists(pattern):
        return [Path(pattern).absolute()]
    paths = (Path(name).absolute() for name in glob.glob(pattern, recursive=True))  # noqa: PTH207
    # Spark marks a finished folder with an empty `_SUCCESS`.
    files = sorted(path for path in paths if not path.is_dir() and path.name != "_SUCCESS")
    if not files:
        raise RulenetError(f"no file matches {pattern}")
    return files


@contextmanager
def _staging(sources: list[Path], output: str | None, as_json: bool) -> Iterator[list[Any]]:
    """A draft for each source's results. All are moved into the folder at the end, or none.

    So neither a bad file nor a worker killed while writing leaves anything there.
    """
    if output is None:
        yield [None] * len(sources)
        return
    folder = Path(output).absolute()
    finals = _result_paths(sources, folder, as_json)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            "", ".rulenet-", folder, ignore_cleanup_errors=True
        ) as stage:
            # Workers may run as other users, so it admits whoever the folder does.
            shutil.copymode(folder, stage)
            drafts = [Path(stage, f"{index}{final.suffix}") for index, final in enumerate(finals)]
            yield list(map(str, drafts))
            for draft, final in zip(drafts, finals, strict=True):
                final.parent.mkdir(parents=True, exist_ok=True)
                with replacing(final) as scratch:
                    shutil.copymode(scratch, draft)
                    draft.replace(scratch)
    except OSError as error:
        raise RulenetError(f"cannot write to {output}: {error.strerror or error}") from None


def _result_paths(sources: list[Path], folder: Path, as_json: bool) -> list[Path]:
    """Each source's own name and format where that can be written, below their common folder."""
    plain = [Path(os.path.normpath(source)) for source in sources]
    root, finals = os.path.commonpath([path.parent for path in plain]), []
    for path in plain:
        final = folder / path.relative_to(root)
        final = final.with_suffix("") if final.suffix.lower() in PACKED else final
        suffix = final.suffix if final.suffix.lower() in _KEPT_SUFFIXES else ".csv"
        finals.append(final.with_suffix(".jsonl" if as_json else suffix))
    final, uses = Counter(finals).most_common(1)[0]
    if uses > 1:
        raise RulenetError(f"{uses} files' results would be written to {final}", "rename them")
    by_real_path = {os.path.realpath(source): source for source in sources}
    for source, final in zip(sources, finals, strict=True):
        protect(final, source, by_real_path.get(os.path.realpath(final)))
    return finals
