"""Decisions and their tables, as DMN files and spreadsheets both give them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from rulenet.errors import RulenetError
from rulenet.expression import Type
from rulenet.importers.decisions.entries import ANYTHING, Entry, constant_of
from rulenet.importers.decisions.feel import NULL, Node

SINGLE_HIT = ("UNIQUE", "ANY", "FIRST", "PRIORITY")
LISTING = ("COLLECT", "RULE ORDER", "OUTPUT ORDER")
AGGREGATORS = ("SUM", "MIN", "MAX", "COUNT")


class InputClause(NamedTuple):
    expression: Node
    allowed: Entry = ANYTHING
    variable: str = ""  # what its cells may write for `?`
    label: str = ""  # that heads its column, if not the expression


class OutputClause(NamedTuple):
    name: str
    allowed: Entry = ANYTHING
    default: Node = NULL
    computed: bool = False  # though its cells are constants, which would else be values of a group


class DecisionRule(NamedTuple):
    number: int
    tests: list[Node]
    results: list[Node]
    remark: str = ""
    cells: tuple[str, ...] = ()  # the tests and the results, as they were typed


@dataclass(frozen=True, eq=False)
class DecisionTable:
    name: str
    policy: str  # a hit policy, or the aggregator of COLLECT
    inputs: list[InputClause]
    outputs: list[OutputClause]
    rules: list[DecisionRule]

    @property
    def node(self) -> Node:
        return Node("table", (self,), self.name)

    def place(self, row: DecisionRule, column: str) -> str:
        return f"table `{self.name}`: row {row.number}, column `{column}`"


@dataclass(eq=False)
class Decision:
    """A decision, or else a knowledge model, whose logic is a function."""

    name: str
    logic: Node
    aliases: tuple[str, ...] = ()
    requires: list["Decision"] = field(default_factory=list)
    data: tuple[str, ...] = ()  # the input data that it requires


class Decisions(NamedTuple):
    decisions: list[Decision]
    types: dict[str, Type | None]  # of the input data and its fields, as they are declared
    moments: frozenset[str] = frozenset()  # those that are times or durations


def refuse_cycles(decisions: list[Decision]) -> None:
    try:
        TopologicalSorter({decision: decision.requires for decision in decisions}).prepare()
    except CycleError as cycle:
        chain = " -> ".join(decision.name for decision in cycle.args[1])
        raise RulenetError(f"the decisions form a cycle: {chain}") from None


@contextmanager
def within(place: str) -> Iterator[None]:
    """Says where an error arose."""
    try:
        yield
    except RulenetError as error:
        raise RulenetError(f"{place}: {error}") from None


def in_order(table: DecisionTable) -> list[DecisionRule]:
    """Where priorities count, by the place of the results among the listed values."""
    if table.policy not in ("PRIORITY", "OUTPUT ORDER"):
        return table.rules
    ranks = {
        position: {value: rank for rank, value in enumerate([*clause.allowed.texts, "null"])}
        for position, clause in enumerate(table.outputs)
        if clause.allowed.constants
    }
    if not ranks:
        message = f"table `{table.name}`: the hit policy {table.policy} needs output values"
        raise RulenetError(message, "list an output's values, the highest priority first")

    def rank(row: DecisionRule, position: int) -> int:
        cell = row.results[position]
        text = constant.text if (constant := constant_of(cell)) else cell.text
        if text not in ranks[position]:
            place = f"{table.place(row, table.outputs[position].name)}, cell `{text}`"
            raise RulenetError(
                f"{place}: this value has no priority", "add it to the output's values"
            )
        return ranks[position][text]

    return sorted(table.rules, key=lambda row: [rank(row, position) for position in ranks])
