"""Conditions to nodes of the DAG, folding constants and sharing equal subexpressions on the way."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import reduce

from lark import Token

from rulenet import limits
from rulenet.language import unparse
from rulenet.language.resolver import NO, Fact, Resolver
from rulenet.language.syntax import (
    Atom,
    Condition,
    Logic,
    Mistake,
    OneOf,
    Problems,
    Within,
    atoms_in,
    span_of,
    spanning,
)
from rulenet.rulebase import Node, Op, Span
from rulenet.schema import Input, Kind, Output, Policy, Range, Schema

_FLAT_RUN = 8
_LARGEST_TOTAL = 2**50  # which float64 adds exactly
_PRIME = 2**61 - 1
_RECEPTOR_SHIFT, _WIDTH_SHIFT = 96, 64


class DagBuilder:
    def __init__(self, receptor_count: int) -> None:
        self.nodes = [Node(Op.EVENT)] * receptor_count
        self.lines: list[list[int]] = [[] for _ in range(receptor_count)]
        self.line = 0  # that which is being read, or 0
        # Canonical order: the earliest receptor read, the operand count, a digest of the structure.
        self._keys = [receptor << _RECEPTOR_SHIFT | receptor for receptor in range(receptor_count)]
        self._shared: dict[Node, int] = {}
        self._chains: dict[tuple[int, int], list[int]] = {}
        self.true, self.false = self._node(Op.AND, ()), self._node(Op.OR, ())

    def all_of(self, operands: Iterable[int]) -> int:
        return self._join(Op.AND, set(operands), self.true, self.false)

    def any_of(self, operands: Iterable[int]) -> int:
        return self._join(Op.OR, set(operands), self.false, self.true)

    def none_of(self, operands: Iterable[int]) -> int:
        live = set(operands) - {self.false}
        if not live or self.true in live:
            return self.false if live else self.true
        if len(live) == 1 and (only := self.nodes[min(live)]).op is Op.NOT:
            return self.any_of(only.operands)
        return self._node(Op.NOT, live)

    def at_least(self, quorum: int, operands: Iterable[int]) -> int:
        """An operand counts once for each time that it is listed."""
        ordered = self._ordered(operands)
        return self._shared_node(Node(Op.ATLEAST, ordered, quorum, (1,) * len(ordered)))

    def reaching(self, quorum: int, weights: dict[int, int]) -> int:
        """That the weights of the operands that hold add up to the quorum. They may be negative."""
        positive = Counter[int]()
        for operand, weight in weights.items():
            positive[operand if weight >= 0 else self.none_of([operand])] += abs(weight)
            quorum -= min(weight, 0)
        if not 0 < quorum <= positive.total():
            return self.true if quorum <= 0 else self.false
        ordered, unit = self._ordered(+positive), math.gcd(*positive.values())
        shares = tuple(positive[operand] // unit for operand in ordered)
        return self._shared_node(Node(Op.ATLEAST, ordered, -(-quorum // unit), shares))

    def odd_of(self, operands: Iterable[int]) -> int:
        def either(a: int, b: int) -> int:
            not_a, not_b = self.none_of([a]), self.none_of([b])
            return self.any_of([self.all_of([a, not_b]), self.all_of([not_a, b])])

        return reduce(either, self._ordered(operands))

    def conclusion(self, operands: Iterable[int]) -> int:
        return self._append(Node(Op.CONCLUSION, self._ordered(set(operands) - {self.false})))

    def run_of(self, events: Sequence[int], run: range) -> int:
        """Any of `events[run]`, sharing enough that many comparisons of one number stay small."""
        if len(run) > _FLAT_RUN and run.start == 0:
            return self._prefix(events, len(run), direction=1)
        if len(run) > _FLAT_RUN and run.stop == len(events):
            return self._prefix(events, len(run), direction=-1)
        return self._blocks(events, run.start, run.stop)

    def _prefix(self, events: Sequence[int], length: int, direction: int) -> int:
        """Any of the lowest or highest `length` events: one link more than the next shorter."""
        chain = self._chains.setdefault((events[0], direction), [self.false])
        while len(chain) <= length:
            rank = len(chain) - 1 if direction == 1 else -len(chain)
            chain.append(self.any_of([chain[-1], events[rank]]))
        return chain[length]

    def _blocks(self, events: Sequence[int], start: int, stop: int) -> int:
        """A run in the middle, from the aligned blocks of a segment tree."""
        if stop - start <= _FLAT_RUN:
            return self.any_of(events[start:stop])
        blocks = []
        while start < stop:
            size = min(start & -start or stop, 1 << (stop - start).bit_length() - 1)
            blocks.append(self._block(events, start, size))
            start += size
        return self.any_of(blocks)

    def _block(self, events: Sequence[int], start: int, size: int) -> int:
        if size <= _FLAT_RUN:
            return self.any_of(events[start : start + size])
        known = self._chains.setdefault((events[start], size), [])
        if not known:
            half = size // 2
            known.append(self.any_of(self._block(events, s, half) for s in (start, start + half)))
        return known[0]

    def _join(self, op: Op, operands: set[int], neutral: int, absorbing: int) -> int:
        if absorbing in operands:
            return absorbing
        operands.discard(neutral)
        return operands.pop() if len(operands) == 1 else self._node(op, operands)

    def _ordered(self, operands: Iterable[int]) -> tuple[int, ...]:
        return tuple(sorted(operands, key=self._keys.__getitem__))

    def _node(self, op: Op, operands: Iterable[int]) -> int:
        return self._shared_node(Node(op, self._ordered(operands)))

    def _shared_node(self, node: Node) -> int:
        index = self._shared.get(node)
        if index is None:
            index = self._shared[node] = self._append(node)
        lines = self.lines[index]
        if self.line and (not lines or lines[-1] != self.line):
            lines.append(self.line)
        return index

    def _append(self, node: Node) -> int:
        op, operands, quorum, _ = node
        keys, digest = self._keys, op + 8 * quorum
        for operand in operands:
            digest = (digest * digest * 1_000_003 + keys[operand]) % _PRIME
        earliest = keys[operands[0]] >> _RECEPTOR_SHIFT if operands else 2**31
        keys.append(earliest << _RECEPTOR_SHIFT | len(operands) << _WIDTH_SHIFT | digest)
        self.nodes.append(node)
        self.lines.append([])
        return len(self.nodes) - 1


class Conditions:
    def __init__(self, schema: Schema, resolver: Resolver, problems: Problems) -> None:
        self.dag = DagBuilder(len(schema.receptors))
        self.facts: dict[Fact, int] = {}  # the conclusions that are ready to be read
        self.names = {i: schema.short_names[name] for i, name in enumerate(schema.receptors)}
        self._resolver, self._problems = resolver, problems
        self._starts = {
            input.name: events.start
            for input, events in zip(schema.inputs, schema.input_slices, strict=True)
        }
        self._ascending: dict[str, list[int]] = {}  # each compared input's events, lowest first
        self._bare: dict[str, int] = {}
        self.spans: dict[int, Span] = {}
        self._noes: dict[int, int] = {}  # the event "no", by the node of all the others
        # The yes and the blank of each yes/no input that may be neither yes nor no
        self._blanks = {
            events.start: events.stop - 1
            for input, events in zip(schema.inputs, schema.input_slices, strict=True)
            if input.kind is Kind.FLAG and input.blank_is_value
        }

    def operands(self, condition: Condition, keyword: Token) -> list[int]:
        """The nodes that the condition after a keyword joins by `&`."""
        self._keyword = keyword
        if isinstance(condition, Logic) and condition.operator == "and":
            return [self._node(operand, 1) for operand in condition.operands]
        return [self._node(condition, 0)]

    def facts_read(self, condition: Condition) -> list[Fact]:
        facts: list[Fact] = []
        for test in atoms_in([condition]):
            with self._problems:
                owner, positions, *_ = self._resolver.test(test)
                if isinstance(owner, Output):
                    facts += [(owner.name, 0 if p == NO else p) for p in positions]
        return facts

    def _node(self, condition: Condition, depth: int, negated: bool = False) -> int:
        if isinstance(condition, Token):
            if (node := self._bare.get(condition.value)) is None:
                node = self._test(condition)
            # A blank is not "no", so under a negation it goes with "yes".
            if negated and node in self._blanks:
                not_no = self.dag.any_of([node, self._blanks[node]])
                self._noes[not_no] = node + 1
                return not_no
            return node
        if isinstance(condition, OneOf | Within):
            return self._test(condition)
        assert isinstance(condition, Logic)
        if depth > limits.NESTING:
            message = f"this condition is nested more than {limits.NESTING} deep"
            help = "name a part of it in a rule of its own"
            raise Mistake(self._keyword, message, help)
        negated ^= condition.operator == "not"
        operands = [self._node(operand, depth + 1, negated) for operand in condition.operands]
        match condition.operator:
            case "and":
                return self.dag.all_of(operands)
            case "or":
                return self.dag.any_of(operands)
            case "not" if operands[0] in self._noes:
                return self._noes[operands[0]]
            case "not" | "else":
                return self.dag.none_of(operands)
            case "xor":
                return self.dag.odd_of(operands)
        return self.dag.at_least(condition.quorum, operands)

    def _test(self, test: Atom) -> int:
        try:
            owner, positions, order, spans = self._resolver.test(test)
        except Mistake as mistake:
            self._problems.add(mistake.problem)
            return self.dag.false
        if isinstance(owner, Output) and spans:
            node = self.dag.any_of([self._gathered(owner, span, test) for span in spans])
        elif isinstance(positions, range):
            if owner.name not in self._ascending:
                self._ascending[owner.name] = [self._value(owner.name, p) for p in order]
            node = self.dag.run_of(self._ascending[owner.name], positions)
        else:
            node = self.dag.any_of([self._value(owner.name, position) for position in positions])
        start, end = span_of(test)
        self.spans.setdefault(node, (start, end))
        if isinstance(test, Token):
            self._bare[test.value] = node
        elif (isinstance(test, Within) or spans) and node not in (self.dag.false, self.dag.true):
            written = " ".join(self._problems.text[start:end].split())
            if (
                isinstance(test, Within)
                and isinstance(owner, Input)
                and test.subject.type == "FIELD"
            ):
                written = unparse.within(owner.field, test.range)
            self.names.setdefault(node, written)
        return node

    def _gathered(self, output: Output, span: Range, test: Atom) -> int:
        """That a sum, a minimum or a maximum lies in the span."""
        dag, given = self.dag, enumerate(amount.value for amount in output.amounts)
        amounts = {self.facts[output.name, i]: x for i, x in given if isinstance(x, float)}
        if not output.adds:
            inside = [node for node, x in amounts.items() if span.first <= x <= span.last]
            beyond = (
                node
                for node, x in amounts.items()
                if (x < span.first if output.policy is Policy.MIN else x > span.last)
            )
            return dag.all_of([dag.any_of(inside), dag.none_of(beyond)])

        exact = {node: Fraction(repr(x)) for node, x in amounts.items()}
        unit = math.lcm(*(x.denominator for x in exact.values()))
        weights = {node: int(x * unit) for node, x in exact.items()}
        if sum(map(abs, weights.values())) > _LARGEST_TOTAL:
            message = f"the amounts of `{output.name}` have too many digits to test their sum"
            raise Mistake(spanning(test, "", ""), message, "round them")

        def above(bound: float, or_equal: bool) -> int:
            if math.isinf(bound):
                return dag.true if bound < 0 else dag.false
            scaled = Fraction(repr(bound)) * unit
            return dag.reaching(math.ceil(scaled) if or_equal else math.floor(scaled) + 1, weights)

        too_high = above(span.high, not span.high_closed)
        return dag.all_of([above(span.low, span.low_closed), dag.none_of([too_high])])

    def _value(self, owner: str, position: int) -> int:
        if position == NO:
            return self.dag.none_of([self._value(owner, 0)])
        start = self._starts.get(owner)
        return self.facts[owner, position] if start is None else start + position
