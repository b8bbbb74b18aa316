"""Evaluates many table files into a folder, on this machine or on a cluster."""

import glob
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import click

from rulenet.cli.common import counted, note
from rulenet.cli.eval_table import note_troubles, print_summary, write_results
from rulenet.errors import RulenetError
from rulenet.files import STDIN, protect, replacing
from rulenet.model import Model
from rulenet.runtime.tally import Tally

_KEPT_SUFFIXES = (".csv", ".tsv", ".parquet", ".pq", ".jsonl", ".ndjson")


def evaluate_parts(
    model: Model, pattern: str, cluster: str | None, output: str | None, **options: Any
) -> None:
    if output == STDIN or (output is None and not options["summary"]):
        raise click.UsageError("many files, or a cluster, need -o FOLDER or --summary")
    sources = _matching(pattern)
    with _staging(sources, output, options["as_json"]) as drafts:
        parts = list(zip(sources, drafts, strict=True))
        if cluster is None:
            tallies = [_evaluate(model, part, **options) for part in parts]
        else:
            from rulenet.cluster import on_cluster

            options["threads"] = options["threads"] or 1  # Dask already fills the cores
            tallies = on_cluster(cluster, partial(_evaluate, **options), model, parts)
    total = Tally(model.compiled.schema)
    for tally in tallies:
        total.add(tally)
    if output is not None:
        note(f"wrote {counted(total.rows, 'row')} in {counted(len(parts), 'file')} to {output}")
    note_troubles(total)
    if options["summary"]:
        print_summary(model, total, options["as_json"])


def _evaluate(model: Model, part: tuple[Path, str | None], **options: Any) -> Tally:
    source, draft = part
    try:
        return write_results(model, str(source), draft, **options)
    except RulenetError as error:
        place = "" if str(source) in str(error) else f"{source}: "
        raise RulenetError(f"{place}{error}") from None


def _matching(pattern: str) -> list[Path]:
    """Absolute paths, since a worker may run in another folder."""
    names = [pattern] if os.path.lexists(pattern) else glob.glob(pattern, recursive=True)  # noqa: PTH207
    files = sorted(Path(name).absolute() for name in names if not Path(name).is_dir())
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
        final = folder / str(path.relative_to(root)).removesuffix(".gz")
        suffix = final.suffix if final.suffix.lower() in _KEPT_SUFFIXES else ".csv"
        finals.append(final.with_suffix(".jsonl" if as_json else suffix))
    final, uses = Counter(finals).most_common(1)[0]
    if uses > 1:
        raise RulenetError(f"{uses} files' results would be written to {final}", "rename them")
    by_real_path = {os.path.realpath(source): source for source in sources}
    for source, final in zip(sources, finals, strict=True):
        protect(final, source, by_real_path.get(os.path.realpath(final)))
    return finals
