"""Compares a table's answers with those that were expected, or with an older version's."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import polars as pl

from rulenet.errors import RulenetError, listing
from rulenet.evidence.cells import BadCell, FieldReader, clean_text, is_blank, text_of
from rulenet.expression import Type
from rulenet.runtime.results import STATUS_NAMES, in_words
from rulenet.schema import Field, Input, Kind, Output, Policy, Schema
from rulenet.tables.writing import with_lists_joined
from rulenet.words import as_words, by_name, fold

_MOST_MOVES = 1000  # that are counted apart for one output
_CLOSE = 1e-9


class Mismatch(NamedTuple):
    row: int  # in its batch
    output: str
    column: str  # the output, or its status
    expected: str


class Expectations:
    """The columns of a table that are named as an output, or as its status."""

    def __init__(self, schema: Schema, headers: Iterable[str]) -> None:
        found = by_name(headers, fold, as_words)
        statuses = {f"{x.name}.status": Output(x.name, STATUS_NAMES) for x in schema.outputs}
        outputs = {output.name: output for output in schema.outputs} | statuses
        self._columns = {
            name: (header, output)
            for name, output in outputs.items()
            if (header := found.get(name))
        }
        self.headers = [header for header, _ in self._columns.values()]
        if not self.headers:
            names = listing([f"`{output.name}`" for output in schema.outputs])
            help = f"name a column as an output: {names}"
            raise RulenetError("the cases have no expected answers", help)

    def mismatches(self, cases: pl.DataFrame, results: pl.DataFrame) -> Iterator[Mismatch]:
        """A bad row is one, unless some status is expected of it."""
        is_judged = pl.repeat(True, len(cases), eager=True)
        if all(name == output.name for name, (_, output) in self._columns.items()):
            is_judged, first = results["error"].is_null(), next(iter(self._columns))
            bad = (~is_judged).arg_true()
            yield from (Mismatch(row, first, f"{first}.status", "a valid row") for row in bad)
        for name, (header, output) in self._columns.items():
            reader, cells = _Expected(output), {"expected": cases[header], "got": results[name]}
            pairs = pl.DataFrame(cells).with_row_index().filter(is_judged)
            for expected, got, rows in pairs.group_by("expected", "got").agg("index").iter_rows():
                if not reader.matches(expected, got):
                    said = "" if expected is None else in_words(expected)
                    yield from (Mismatch(row, output.name, name, said) for row in rows)


class _Expected:
    """Reads an expected answer as any cell of its type is read."""

    def __init__(self, output: Output) -> None:
        self._output = output
        group = Input(output.name, Kind.GROUP, output.values) if output.type is Type.GROUP else None
        self._reader = FieldReader(Field(output.name, output.type), group)

    def matches(self, expected: Any, got: Any) -> bool:
        try:
            if self._output.policy is not Policy.LIST or got is None:
                return self._is(expected, got)
            if not isinstance(expected, list):
                if (text := text_of(expected)) == in_words(got) or (is_blank(text) and not got):
                    return True
                expected = text.split("|")
            return len(expected) == len(got) and all(map(self._is, expected, got))
        except BadCell:
            return False

    def _is(self, expected: object, got: object) -> bool:
        text, read = text_of(expected), self._reader.value
        if got is None:
            return is_blank(text)
        if self._output.type is Type.TEXT:
            return (clean_text(text, [str(got)]) or "") == str(got).strip()
        if self._output.type is Type.GROUP and got not in self._output.values:  # a conflict
            return sorted(map(fold, text.split("|"))) == sorted(map(fold, str(got).split("|")))
        return math.isclose(read(expected), read(got), rel_tol=_CLOSE)


class Moves:
    """Counts how many rows move from each answer to each other, for the outputs in common."""

    def __init__(self, new: Schema, old: Schema) -> None:
        names = {output.name for output in old.outputs}
        self.counts = {x.name: Counter[tuple[str, str]]() for x in new.outputs if x.name in names}
        self.moved = dict.fromkeys(self.counts, 0)
        self.rows = self.changed = 0
        if not self.counts:
            raise RulenetError("the two versions have no output in common")

    def add(self, new: pl.DataFrame, old: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
        """Which of the rows changed, and the answers of both versions on all."""
        changed, columns = pl.repeat(False, len(new), eager=True), {}
        for name, counts in self.counts.items():
            pairs = pl.DataFrame({"old": _said(old, name), "new": _said(new, name)})
            moved = pairs["old"] != pairs["new"]
            moves = pairs.filter(moved).group_by("old", "new", maintain_order=True).len()
            for before, now, count in moves.head(2 * _MOST_MOVES).iter_rows():
                if (before, now) in counts or len(counts) < _MOST_MOVES:
                    counts[before, now] += count
            self.moved[name] += int(moved.sum())
            changed |= moved
            for version, results in (("old", old), ("new", new)):
                for part in (part for part in ("", ".status", ".why") if name + part in results):
                    columns[f"{name}.{version}{part}"] = results[name + part]
        self.rows, self.changed = self.rows + len(new), self.changed + int(changed.sum())
        return changed, pl.DataFrame(columns)


def _said(results: pl.DataFrame, name: str) -> pl.Series:
    """Each row's answer as text that is equal where the answers are, or else its status."""
    frame = pl.DataFrame({"cell": results[name], "status": results[f"{name}.status"]})
    cell, status, dtype = pl.col("cell"), pl.col("status"), frame.schema["cell"]
    said = cell.cast(pl.String)
    if dtype.is_numeric():
        said = cell.cast(pl.Float64).round_sig_figs(12).cast(pl.String).str.strip_suffix(".0")
    elif dtype == pl.List:
        frame = with_lists_joined(frame).with_columns(entries=frame["cell"].list.len())
        said = pl.when(pl.col("entries") == 0).then(pl.lit("(empty)")).otherwise(cell)
    elif dtype == pl.String and (frame["status"] == "conflict").any():
        in_order = cell.str.split("|").list.sort().list.join("|")
        said = pl.when(status == "conflict").then(in_order).otherwise(cell)
    return frame.select(said.fill_null("(" + status + ")")).to_series()
