"""Rules as a directed acyclic graph of Boolean operations."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from rulenet.schema import Schema

if TYPE_CHECKING:
    import networkx as nx

_LABEL_LENGTH = 60


class Op(IntEnum):
    EVENT = 0
    NOT = 1  # none of the operands holds
    AND = 2  # true if it has no operands
    OR = 3  # false if it has no operands
    ATLEAST = 4
    CONCLUSION = 5  # an OR with a name: a decision or an intermediate conclusion


class Node(NamedTuple):
    op: Op
    operands: tuple[int, ...] = ()  # earlier nodes, in canonical order
    quorum: int = 0  # the k of ATLEAST


class Rule(NamedTuple):
    """One branch that concludes something: a `then`, an `else` or an `otherwise`."""

    line: int
    start: int  # offsets into the text, from the keyword to the last conclusion
    end: int
    node: int  # holds where the rule fires
    guard: int | None  # what encloses it: outer conditions, and earlier branches having failed
    conditions: tuple[int, ...]  # the operands of its own condition, as written
    conclusions: tuple[int, ...]  # CONCLUSION nodes
    otherwise: bool = False


@dataclass(frozen=True, eq=False)
class RuleBase:
    text: str
    schema: Schema
    nodes: Sequence[Node]  # in topological order; node i is receptor i
    rules: Sequence[Rule]  # in the order of the text
    decisions: tuple[int, ...]  # the CONCLUSION node of each of `schema.decisions`
    unmatched: tuple[int, ...]  # for each output: no rule gives it a value, `otherwise` aside
    undecided: tuple[int, ...]  # for each output: it has no value. False with an `otherwise`
    names: dict[int, str]  # of events, conclusions and comparisons
    lines: Sequence[Sequence[int]]  # for each node, the lines that spell it

    @cached_property
    def labels(self) -> list[str]:
        """A short readable label for every node, such as `B2|B3` or `risky`."""
        labels: list[str] = []
        for index, (op, operands, quorum) in enumerate(self.nodes):
            if index in self.names:
                labels.append(self.names[index])
                continue
            parts = [self._enclosed(operand, labels) for operand in operands[:_LABEL_LENGTH]]
            if op is Op.ATLEAST:
                label = f"atleast({quorum}, {', '.join(parts)})"
            elif op is Op.NOT:
                label = f"!{parts[0]}" if len(parts) == 1 else f"!({'|'.join(parts)})"
            else:
                label = "&".join(parts) or "always" if op is Op.AND else "|".join(parts) or "never"
            labels.append(abridged(label))
        return labels

    def operand_label(self, node: int) -> str:
        """A node's label, in parentheses if it needs them beside an operator."""
        return self._enclosed(node, self.labels)

    def _enclosed(self, node: int, labels: list[str]) -> str:
        return f"({labels[node]})" if self.nodes[node].op in (Op.AND, Op.OR) else labels[node]

    @cached_property
    def graph(self) -> "nx.DiGraph[int]":
        """The DAG in networkx, with edges from operand to operation."""
        import networkx as nx

        graph: nx.DiGraph[int] = nx.DiGraph()
        for index, node in enumerate(self.nodes):
            lines = tuple(self.lines[index])
            graph.add_node(index, op=node.op.name.lower(), label=self.labels[index], lines=lines)
            graph.add_edges_from((operand, index) for operand in node.operands)
        return graph

    @cached_property
    def support(self) -> dict[int, list[int]]:
        """For each conclusion that has rules, their positions, those of `otherwise` too."""
        support: dict[int, list[int]] = {}
        for position, rule in enumerate(self.rules):
            for conclusion in rule.conclusions:
                support.setdefault(conclusion, []).append(position)
        return support

    def wording(self, rule: Rule) -> str:
        """A rule in the user's own words, on one line."""
        return " ".join(line.strip() for line in self.text[rule.start : rule.end].split("\n"))


def abridged(label: str) -> str:
    half = _LABEL_LENGTH // 2
    return label if len(label) <= _LABEL_LENGTH else f"{label[: half - 1]}…{label[-half:]}"
