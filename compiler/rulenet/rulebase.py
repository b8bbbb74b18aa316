"""Rules as a directed acyclic graph of Boolean operations."""

import json
import zlib
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, replace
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
    ATLEAST = 4  # the weights of the operands that hold add up to the quorum
    CONCLUSION = 5  # an OR with a name: a decision or an intermediate conclusion


class Node(NamedTuple):
    op: Op
    operands: tuple[int, ...] = ()  # earlier nodes, in canonical order
    quorum: int = 0
    weights: tuple[int, ...] = ()  # of ATLEAST: one for each operand, above 0


Span = tuple[int, int]  # offsets into the text


class Test(NamedTuple):
    """That an input is in one of some states."""

    input: int
    states: int  # a bit mask
    span: Span | None = None  # where the rules first spell it, if they do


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
    name: str = ""  # of the statement that it is a branch of, if that has one
    title: str = ""

    @property
    def heading(self) -> str:
        return f'{self.name} "{self.title}"' if self.title else self.name

    @property
    def citation(self) -> str:
        return self.name or f"line {self.line}"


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
    spans: dict[int, Span]  # of the tests as they are written
    target: str | None = None  # that the text asks for
    computed: tuple[str, ...] = ()  # the conclusions that have amounts, intermediate ones too

    @cached_property
    def tests(self) -> dict[int, Test]:
        """The nodes that only ask for one input's state."""
        inputs, spans = self.schema.inputs, self.spans
        events = (
            (i, event) for i, input in enumerate(inputs) for event in range(len(input.events))
        )
        tests = {
            node: Test(i, 1 << event, spans.get(node)) for node, (i, event) in enumerate(events)
        }
        for node in range(len(tests), len(self.nodes)):
            op, operands, _, _ = self.nodes[node]
            if op > Op.OR or not operands or operands[0] not in tests:
                continue
            input, states, _ = tests[operands[0]]
            for operand in operands[1:]:
                if (test := tests.get(operand)) is None or test.input != input:
                    break
                states = states & test.states if op is Op.AND else states | test.states
            else:
                others = states ^ (1 << inputs[input].states) - 1
                tests[node] = Test(input, others if op is Op.NOT else states, spans.get(node))
        return tests

    def states_of(self, nodes: Iterable[int]) -> dict[int, int] | None:
        """Where the nodes all hold, as a mask for each input, if they only join tests by AND."""
        states: dict[int, int] = {}
        for node in (pending := list(nodes)):
            if test := self.tests.get(node):
                states[test.input] = states.get(test.input, -1) & test.states
            elif self.nodes[node].op is Op.AND:
                pending += self.nodes[node].operands
            else:
                return None
        return states

    def extended(self, nodes: Sequence[Node]) -> "RuleBase":
        """With further nodes after its own."""
        return replace(self, nodes=[*self.nodes, *nodes], lines=[*self.lines, *[()] * len(nodes)])

    def behind(self, nodes: Iterable[int], stop: Container[int] = ()) -> set[int]:
        """The nodes and all that they read, but not what those in `stop` read."""
        found, pending = set(), list(nodes)
        while pending:
            if (node := pending.pop()) not in found:
                found.add(node)
                pending += () if node in stop else self.nodes[node].operands
        return found

    def negated_inputs(self, node: int) -> set[int]:
        """The inputs with an event whose absence can help the node to hold."""
        seen, pending = set(), [(node, False)]
        while pending:
            if (visit := pending.pop()) not in seen:
                seen.add(visit)
                op, operands, _, _ = self.nodes[visit[0]]
                pending += [(operand, visit[1] != (op is Op.NOT)) for operand in operands]
        owners = self.schema.receptor_inputs
        return {owners[node] for node, negated in seen if negated and node < len(owners)}

    @cached_property
    def fingerprint(self) -> int:
        """Tells whether something that was saved for each node is about these nodes."""
        shapes = [(int(op), *rest) for op, *rest in self.nodes]
        return zlib.crc32(json.dumps(shapes).encode())

    @cached_property
    def labels(self) -> list[str]:
        """A short readable label for every node, such as `B2|B3` or `risky`."""
        labels: list[str] = []
        for index, (op, operands, quorum, weights) in enumerate(self.nodes):
            if index in self.names:
                labels.append(self.names[index])
                continue
            parts = [self._enclosed(operand, labels) for operand in operands[:_LABEL_LENGTH]]
            if op is Op.ATLEAST:
                parts = [f"{w}×{x}" if w > 1 else x for w, x in zip(weights, parts, strict=False)]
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
        words = " ".join(line.strip() for line in self.text[rule.start : rule.end].split("\n"))
        return f"rule {rule.heading}: {words}" if rule.name else words


def abridged(label: str) -> str:
    half = _LABEL_LENGTH // 2
    return label if len(label) <= _LABEL_LENGTH else f"{label[: half - 1]}…{label[-half:]}"
