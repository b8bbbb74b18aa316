"""Conditions to nodes of the DAG."""

from lark import Token

from rulenet import limits
from rulenet.language.dag import DagBuilder
from rulenet.language.report import Mistake, Report
from rulenet.language.resolver import NO, Fact, Resolver
from rulenet.language.syntax import Condition, Logic, Test, Within, tests_in
from rulenet.schema import Output, Schema


class Conditions:
    def __init__(self, schema: Schema, resolver: Resolver, report: Report) -> None:
        self.dag = DagBuilder(len(schema.receptors))
        self.facts: dict[Fact, int] = {}  # the conclusions that are ready to be read
        self.names = {i: schema.short_names[name] for i, name in enumerate(schema.receptors)}
        self._resolver, self._report = resolver, report
        self._starts = {
            input.name: events.start
            for input, events in zip(schema.inputs, schema.input_slices, strict=True)
        }
        self._ascending: dict[str, list[int]] = {}  # each compared input's events, lowest first
        self._bare: dict[str, int] = {}

    def operands(self, condition: Condition) -> list[int]:
        """The nodes that a condition joins by `&`."""
        if isinstance(condition, Logic) and condition.operator == "and":
            return [self._node(operand, 1) for operand in condition.operands]
        return [self._node(condition, 0)]

    def facts_read(self, condition: Condition) -> list[Fact]:
        facts: list[Fact] = []
        for test in tests_in([condition]):
            with self._report:
                owner, positions, _ = self._resolver.test(test)
                if isinstance(owner, Output):
                    facts += [(owner.name, 0 if p == NO else p) for p in positions]
        return facts

    def _node(self, condition: Condition, depth: int) -> int:
        if isinstance(condition, Token):
            if (node := self._bare.get(condition.value)) is None:
                node = self._test(condition)
            return node
        if not isinstance(condition, Logic):
            return self._test(condition)
        if depth > limits.NESTING:
            test = tests_in([condition])[0]
            message = f"this condition is nested more than {limits.NESTING} deep"
            help = "name a part of it in a rule of its own"
            raise Mistake(test if isinstance(test, Token) else test.subject, message, help)
        operands = [self._node(operand, depth + 1) for operand in condition.operands]
        match condition.operator:
            case "and":
                return self.dag.all_of(operands)
            case "or":
                return self.dag.any_of(operands)
            case "not":
                return self.dag.none_of(operands)
            case "xor":
                return self.dag.odd_of(operands)
        return self.dag.at_least(condition.quorum, operands)

    def _test(self, test: Test) -> int:
        try:
            owner, positions, order = self._resolver.test(test)
        except Mistake as mistake:
            self._report.add(mistake.problem)
            return self.dag.false
        if isinstance(positions, range):
            if owner.name not in self._ascending:
                self._ascending[owner.name] = [self._value(owner.name, p) for p in order]
            node = self.dag.run_of(self._ascending[owner.name], positions)
        else:
            node = self.dag.any_of([self._value(owner.name, position) for position in positions])
        if isinstance(test, Token):
            self._bare[test.value] = node
        elif isinstance(test, Within) and node != self.dag.false:
            written = self._report.text[test.subject.start_pos : test.last.end_pos]
            self.names.setdefault(node, " ".join(written.split()))
        return node

    def _value(self, owner: str, position: int) -> int:
        if position == NO:
            return self.dag.none_of([self._value(owner, 0)])
        start = self._starts.get(owner)
        return self.facts[owner, position] if start is None else start + position
