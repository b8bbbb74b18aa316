"""Answers, and the columns of the result table that are made of them."""

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from rulenet.engine.judge import Judge
from rulenet.network import Array
from rulenet.schema import Output, Schema

Row = dict[str, Any]


class Status(IntEnum):
    CERTAIN = 0
    UNCERTAIN = 1
    CONFLICT = 2
    NONE = 3
    INCOMPLETE = 4
    INVALID = 5


STATUS_NAMES = tuple(status.name.lower() for status in Status)


@dataclass(frozen=True)
class Options:
    scores: bool = False
    why: bool = False
    guess: bool = False
    possible: bool = False
    mark: bool = False  # a bad row of a table gets the status `invalid`, rather than ending all
    enums: bool = False  # in a table, values and statuses are Enums rather than text


@dataclass
class Answer:
    """One output's, for each row."""

    output: Output
    value: Array  # 1 + the position of the value that wins alone; 0 if none does, n + 1 if several
    score: Array
    status: Array
    scored: Array  # a mask of the rows that report their score
    waiting: Array  # the rows on which the winners depend on a blank
    amounts: "Plain | Listed | None" = None  # the cells of a computed output
    lacks: dict[int, Array] = field(default_factory=dict)  # rows, by the amount that is blank
    estimated: bool = False  # some score is an estimate
    why: Array | None = None
    possible: Array | None = None  # (rows, values): those that some filling gives


@dataclass(frozen=True)
class Answers:
    schema: Schema
    judge: Judge
    scores: Array  # (rows, decisions then each output's "no decision")
    findings: Array
    outputs: list[Answer]
    errors: Array | None = None  # of the rows, if they are marked

    def __len__(self) -> int:
        return len(self.findings)

    def complete(self, output: int) -> Array:
        mask: Array = self.outputs[output].status < Status.INCOMPLETE.value
        return mask

    def winners(self, output: int) -> Array:
        """A (rows, values) mask, in which an incomplete row has none."""
        mask: Array = self.judge.winners(self.findings, output) & self.complete(output)[:, None]
        return mask

    def all_winners(self) -> Array:
        return np.hstack([self.winners(output) for output in range(len(self.outputs))])

    def payoffs(self) -> Array:
        """The expected payoff of each row, or NaN."""
        paying = [
            self.complete(i) for i, output in enumerate(self.schema.outputs) if output.payoffs
        ]
        return np.where(np.all(paying, axis=0), self.judge.payoffs(self.findings), np.nan)


class Plain(NamedTuple):
    """A column that numpy can hold. It is null where it is not `known`."""

    cells: Array
    known: Array | None = None


class Coded(NamedTuple):
    """A column of text: 0 is null, and i + 1 is label i.

    The rows past those have several labels joined by `|`, whose bits `sets` has in their order.
    """

    labels: tuple[str, ...]
    codes: Array
    sets: Array | None = None


class Listed(NamedTuple):
    """A column of lists: their entries one after another, and the length of each."""

    entries: Plain
    lengths: Array
    known: Array


Column = Plain | Coded | Listed


def result_columns(answers: Answers, scores: bool) -> dict[str, Column]:
    columns: dict[str, Column] = {}
    for index, answer in enumerate(answers.outputs):
        name = answer.output.name
        columns[name] = answer_column(answers, index)
        if answer.output.competes:
            columns[f"{name}.score"] = Plain(answer.score.astype(np.float32), answer.scored)
        columns[f"{name}.status"] = Coded(STATUS_NAMES, answer.status + 1)
        if answer.why is not None:
            columns[f"{name}.why"] = Plain(answer.why)
        if answer.possible is not None and not answer.output.amounts:
            columns[f"{name}.possible"] = _possible(answer, answer.possible)
    if answers.schema.has_payoffs:
        columns["payoff"] = Plain(payoffs := answers.payoffs(), ~np.isnan(payoffs))
    if scores:
        valid = (
            None if answers.errors is None else answers.outputs[0].status != Status.INVALID.value
        )
        for name, column in zip(answers.schema.decisions, answers.scores.T, strict=False):
            columns[name] = Plain(column.astype(np.float32, copy=False), valid)
    if answers.errors is not None:
        columns["error"] = Plain(answers.errors)
    return columns


def answer_column(answers: Answers, index: int) -> Column:
    answer = answers.outputs[index]
    if answer.amounts is not None:
        return answer.amounts._replace(known=answer.amounts.known & answers.complete(index))
    if answer.output.yes_no:
        return Plain(answer.value > 0, answers.complete(index))
    tied = answers.findings[np.flatnonzero(answer.status == Status.CONFLICT.value)]
    return Coded(answer.output.values, answer.value, answers.judge.winner_bytes(tied, index))


def _possible(answer: Answer, possible: Array) -> Coded:
    labels = answer.output.values
    if answer.output.yes_no:
        may_fail = (answer.status == Status.INCOMPLETE.value) | ~possible[:, 0]
        labels, possible = ("true", "false"), np.stack([possible[:, 0], may_fail], axis=1)
    some = possible.any(axis=1) & (answer.status != Status.INVALID.value)
    sets = np.packbits(possible[some], axis=1, bitorder="little")
    return Coded(labels, np.where(some, len(labels) + 1, 0), sets)


def result_row(answers: Answers, scores: bool) -> Row:
    """That of the one case."""
    return {name: cells_of(column)[0] for name, column in result_columns(answers, scores).items()}


def cells_of(column: Column) -> list[Any]:
    if isinstance(column, Coded):
        labels, codes, sets = column
        bits = (
            np.flatnonzero(np.unpackbits(row, bitorder="little"))
            for row in (() if sets is None else sets)
        )
        joined, alone = ("|".join(labels[i] for i in some) for some in bits), (None, *labels)
        return [alone[code] if code < len(alone) else next(joined) for code in codes.tolist()]
    if isinstance(column, Listed):
        entries = iter(cells_of(column.entries))
        cells = [list(islice(entries, length)) for length in column.lengths.tolist()]
    else:
        cells = column.cells.tolist()
    if column.known is None:
        return cells
    return [
        cell if known else None for cell, known in zip(cells, column.known.tolist(), strict=True)
    ]


def in_words(cell: Any) -> str:
    """A cell that is not null, for a person to read."""
    if isinstance(cell, list):
        return "|".join("" if entry is None else in_words(entry) for entry in cell) or "(empty)"
    if isinstance(cell, float):
        return f"{cell:.12g}"
    return str(cell).lower() if isinstance(cell, bool) else str(cell)
