"""FEEL syntax to `Value`s, and the fields that those read."""

import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Any

from rulenet.errors import RulenetError
from rulenet.expression import FIELD, Expression, Type, days_of, expected
from rulenet.importers import checked_name
from rulenet.importers.decisions.feel import ANY, NULL, SUBJECT, Node
from rulenet.importers.decisions.folding import folded
from rulenet.importers.decisions.model import (
    LISTING,
    Decisions,
    DecisionTable,
    InputClause,
    in_order,
)
from rulenet.importers.decisions.scopes import Bound, Scope, Scopes
from rulenet.importers.decisions.values import (
    NO,
    YES,
    Lets,
    OutOfReach,
    Value,
    applied,
    as_text,
    choice,
    chosen,
    conjunction,
    disjunction,
    every,
    fixed,
    negated,
    negation,
    null_of,
    rounded_to_even,
    some,
    strict,
)
from rulenet.schema import too_long

_FUNCTIONS = {
    "abs": "abs",
    "contains": "contains",
    "ends with": "ends_with",
    "floor": "floor",
    "lower case": "lower",
    "max": "max",
    "min": "min",
    "round half up": "round",
    "starts with": "starts_with",
    "string length": "length",
    "upper case": "upper",
}
_PARTS_OF_DATES = ("year", "month", "weekday")
_MOMENTS = ("now", "time", "date and time", "duration", "years and months duration")
_ORDERINGS = ("<", "<=", ">", ">=")
_TESTS = ("=", "!=", *_ORDERINGS, "between", "within", "conjunction", "disjunction")


@dataclass
class Fields:
    """What the expressions have shown of the input data. A later use can change an earlier one."""

    read: dict[str, None] = field(default_factory=dict)
    types: dict[str, Type] = field(default_factory=dict)
    nullable: set[str] = field(default_factory=set)
    mentioned: dict[str, None] = field(default_factory=dict)


class Translator:
    def __init__(
        self,
        scopes: Scopes,
        decisions: Decisions,
        fields: Fields,
        taken: Container[str],
        blank_is_null: bool,
    ) -> None:
        self._scopes, self._declared, self._fields = scopes, decisions.types, fields
        self._moments = decisions.moments
        self._taken, self._blank_is_null = taken, blank_is_null
        self.lets = Lets(taken, fields.read, fields.mentioned)
        self.supplied: dict[str, dict[str, None]] = {}  # the cells of each that is out of reach
        self.place = ""
        self._value = cache(self._computed)

    def type_of(self, name: str) -> Type:
        return self._fields.types.get(name) or self._declared.get(name) or Type.TEXT

    def value(self, node: Node, scope: Scope, wanted: Type | None = None) -> Value:
        """`wanted` becomes the type of a field that has none yet."""
        bound = self._scopes.resolve(node, scope)
        try:
            value = self._value(*bound, wanted)
        except OutOfReach:
            return self.out_of_reach(bound.node, bound.scope, wanted)
        if bound.node is node or node.kind not in ("name", "path"):
            return value
        return self.lets.named(value, bound.node.text if node == SUBJECT else node.text)

    def out_of_reach(
        self, node: Node, scope: Scope, wanted: Type | None, suffix: str = ""
    ) -> Value:
        """An input, which the caller may supply."""
        name = f"{scope.label}: " * bool(scope.label) + node.text + suffix
        name += " (supplied)" * (name in self._taken or node.kind in ("data", "constant"))
        self.supplied.setdefault(name := checked_name(name), {})[self.place] = None
        self.mention(node, scope)
        called = node.parts[0].text if node.kind == "call" else ""
        known = (
            Type.FLAG if node.kind in _TESTS else Type.DATE if called in ("today", "date") else None
        )
        return self._field(name, known or wanted)._replace(unit="moment" * (called in _MOMENTS))

    def mention(self, node: Node, scope: Scope) -> None:
        """A case may hold the input data that it names, even if no rule reads that."""
        functions = {x.parts[0] for x in node.walk() if x.kind == "call"}
        for part in node.walk():
            if part.kind == "name" and part not in functions and not scope.find(part.text):
                self._fields.mentioned[part.text] = None

    def _field(self, name: str, wanted: Type | None) -> Value:
        fields = self._fields
        fields.read[checked_name(name)] = None
        if wanted:
            fields.types.setdefault(name, wanted)
        read = Expression(FIELD, self.type_of(name), value=name)
        loose = name not in fields.types
        if name in self.supplied or not (self._blank_is_null or name in fields.nullable):
            return Value(read, NO, loose)
        null = applied("blank", read)
        return Value(every([negated(null), read]) if read.type is Type.FLAG else read, null, loose)

    def _computed(self, node: Node, scope: Scope, wanted: Type | None) -> Value:
        match node.shape:
            case "constant", None:
                return null_of(wanted)
            case "constant", bool(truth):
                return Value(YES if truth else NO)
            case "constant", Decimal() as number if not too_long(f"{number:f}"):
                return Value(fixed(float(number)))
            case "constant", str(text):
                return Value(fixed(text))
            case "data", name:
                return self._field(name, wanted)._replace(unit="moment" * (name in self._moments))
            case "result", table, position:
                return self._result(table, position, scope)
            case "conditional", test, then, otherwise:
                branches = self.alike([Bound(then, scope), Bound(otherwise, scope)], wanted)
                return chosen(self._flag(test, scope).expression, *branches)
            case "conjunction", *parts:
                return conjunction([self._flag(x, scope) for x in _without_guards(parts)])
            case "disjunction", *parts:
                return disjunction([self._flag(x, scope) for x in parts])
            case "between", subject, low, high:
                return self._passes(
                    Bound(subject, scope), Node("interval", (True, low, high, True), ""), scope
                )
            case "within", subject, test:
                return self._passes(Bound(subject, scope), test, scope)
            case sign, left, right if sign in ("=", "!=", *_ORDERINGS):
                return self._compared(sign, Bound(left, scope), Bound(right, scope))
            case "+" | "-" | "*" | "/" as sign, left, right:
                return self._arithmetic(sign, left, right, scope)
            case "**", base, exponent:
                return self._function("power", [base, exponent], scope)
            case "negative", operand:
                value = self.value(operand, scope, Type.NUMBER)
                return strict("-", value)._replace(unit=value.unit)
            case "path", Node(
                "call", (Node("name", ("years and months duration",)), *ends)
            ), "years":
                return self._function("years", ends, scope)
            case "path", base, key if key in _PARTS_OF_DATES:
                return self._function(key, [base], scope)
            case "path", base, "days" if (span := self.value(base, scope)).unit == "days":
                return span._replace(unit="")
            case "call", Node("name", (name,)), *arguments if all(
                x.kind != "entry" for x in arguments
            ):
                return self._call(name, arguments, scope)
        raise OutOfReach

    def _call(self, name: str, arguments: list[Node], scope: Scope) -> Value:
        call: tuple[Any, ...] = name, *arguments
        match call:
            case "not", operand:
                return negation(self._flag(operand, scope))
            case "date", Node("constant", (str(text),)):
                try:
                    return Value(fixed(days_of(date.fromisoformat(text)), Type.DATE))
                except ValueError:
                    raise RulenetError(f"there is no date {text}", "write YYYY-MM-DD") from None
            case "date", operand if (
                day := self.value(operand, scope, Type.DATE)
            ).type is Type.DATE:
                return day._replace(unit="")
            case "duration", Node("constant", (str(text),)) if re.fullmatch(r"-?P\d+D", text):
                return Value(fixed(float(re.sub("[PD]", "", text))), unit="days")
            case "decimal", operand, Node("constant", (Decimal() as digits,)):
                value = self.value(operand, scope, Type.NUMBER)
                return rounded_to_even(
                    value, int(digits), self.lets.uses("power", value.expression)
                )
            case "string", operand if not re.search(r"decimal ?\(.*[1-9] ?\)", operand.text):
                return as_text(self.value(operand, scope))
            case "list contains", items, item if (
                self._scopes.resolve(items, scope).node.kind == "list"
            ):
                return self._passes(Bound(item, scope), items, scope)
            case "ceiling", operand:
                return strict(
                    "-", strict("floor", strict("-", self.value(operand, scope, Type.NUMBER)))
                )
            case "min" | "max", Node("list", items):
                arguments = list(items)
        if name not in _FUNCTIONS:
            raise OutOfReach
        return self._function(_FUNCTIONS[name], arguments, scope)

    def _function(self, name: str, arguments: Sequence[Node], scope: Scope) -> Value:
        if not (kinds := expected(name, [None] * len(arguments))):
            raise OutOfReach
        values = [self.value(x, scope, kind) for x, kind in zip(arguments, kinds, strict=True)]
        if any(value.unit for value in values):
            raise OutOfReach
        return strict(name, *values)

    def _flag(self, node: Node, scope: Scope) -> Value:
        if (value := self.value(node, scope, Type.FLAG)).type is not Type.FLAG:
            raise OutOfReach
        return value

    def _pair(self, left: Bound, right: Bound, default: Type | None) -> tuple[Value, Value]:
        """A side whose type is open takes that of the other."""
        a, b = self.value(*left), self.value(*right)
        if "moment" in (a.unit, b.unit):
            raise OutOfReach
        known = [x.type for x in (a, b) if not x.loose] or [
            x.type for x in (a, b) if x.type is not Type.TEXT
        ]
        kind = Type.DATE if "days" in (a.unit, b.unit) else known[0] if known else default
        return self.value(*left, kind) if a.loose else a, self.value(*right, kind) if b.loose else b

    def alike(self, cells: Sequence[Bound], wanted: Type | None = None) -> list[Value]:
        """Values of one type, which is text if they have no other in common."""
        values = [self.value(*cell, wanted) for cell in cells]
        kinds = {x.type for x in values if not x.loose and x.null != YES}
        if kinds in ({Type.NUMBER}, {Type.DATE}):
            values = [self.value(*cell, *kinds) for cell in cells]
        if len({x.type for x in values if x.null != YES}) < 2:
            return values
        return [self.text(x, v)._replace(loose=v.loose) for x, v in zip(cells, values, strict=True)]

    def text(self, cell: Bound, value: Value) -> Value:
        with suppress(OutOfReach):
            return as_text(value)
        return self.out_of_reach(*cell, Type.TEXT, " as text")

    def _arithmetic(self, sign: str, left: Node, right: Node, scope: Scope) -> Value:
        a, b = self._pair(Bound(left, scope), Bound(right, scope), Type.NUMBER)
        shapes = tuple(x.unit or ("date" if x.type is Type.DATE else "") for x in (a, b))
        units = {("", ""): ""}
        if sign in "+-":
            units |= {("date", "days"): "", ("days", "date"): "", ("days", "days"): "days"}
            units["date", "date"] = "days"
        if (unit := units.get((shapes[0], shapes[1]))) is None:
            raise OutOfReach
        value = strict(sign, a, b)._replace(unit=unit)
        if sign != "/":
            return value
        return value._replace(null=some([value.null, applied("=", b.expression, fixed(0.0))]))

    def _compared(self, sign: str, left: Bound, right: Bound) -> Value:
        if sign == "!=":
            return negation(self._compared("=", left, right))
        if sign == "=" and NULL in (left.node, right.node):
            return Value(self._is_null(right if left.node == NULL else left))
        a, b = self._pair(left, right, None if sign == "=" else Type.NUMBER)
        if a.unit != b.unit:
            raise OutOfReach
        if a.type is not b.type and sign != "=" and all(x.expression.is_constant for x in (a, b)):
            return null_of(Type.FLAG)
        if sign != "=":
            return strict(sign, a, b)
        if a.expression.is_constant:
            a, b, left, right = b, a, right, left
        if a.type is not b.type and YES not in (a.null, b.null):
            node = self._scopes.resolve(*left).node
            if node.kind != "data" or Type.TEXT not in (a.type, b.type):
                if a.expression.is_constant:
                    return null_of(Type.FLAG)
                raise OutOfReach
            # Input data that is compared with text and with other things is read as text.
            self._fields.types[node.text] = Type.TEXT
            a, b = (
                self.value(*left)._replace(
                    expression=Expression(FIELD, Type.TEXT, value=node.text)
                ),
                as_text(b),
            )
        if YES in (a.null, b.null):
            return Value(self._is_null(right if a.null == YES else left))
        if a.type is Type.FLAG:
            same = choice(b.expression, a.expression, negated(a.expression))
        else:
            same = applied("=", a.expression, b.expression)
        neither = every([negated(a.null), negated(b.null), same])
        return Value(some([every([a.null, b.null]), neither]))

    def _is_null(self, bound: Bound) -> Expression:
        node = self._scopes.resolve(*bound).node
        if node.kind == "data":
            self._fields.nullable.add(node.text)
            inner = [x for x in self._fields.read if x.startswith(f"{node.text}.")]
            fields = (Expression(FIELD, self.type_of(x), value=x) for x in (node.text, *inner))
            self._fields.read[node.text] = None
            self._fields.nullable.update(inner)
            return every(applied("blank", x) for x in fields)
        value = self.value(*bound)
        part = value.expression
        if part.is_constant:
            return value.null
        # This is no wherever there is a value, and blank where that is unknown.
        doubt = (
            applied("xor", part, part)
            if value.type is Type.FLAG
            else negated(applied("=", part, part))
        )
        return some([value.null, self.lets.field(doubt, f"{bound.node.text} is unknown")])

    def _passes(self, subject: Bound, test: Node, scope: Scope) -> Value:
        node, home = self._scopes.resolve(test, scope)
        match node.shape:
            case "any_of" | "list", _, _, *_ if test_of_texts := self._among_texts(subject, node):
                return test_of_texts
            case "any_of" | "list", *tests:
                return disjunction([self._passes(subject, x, home) for x in tests])
            case "none_of", *_:
                return negation(self._passes(subject, node._replace(kind="any_of"), home))
            case "unary", sign, end:
                return self._compared(sign, subject, Bound(end, home))
            case "interval", has_low, low, high, has_high:
                ends = (">" + "=" * has_low, low), ("<" + "=" * has_high, high)
                return conjunction(
                    [self._compared(x, subject, Bound(end, home)) for x, end in ends]
                )
        if subject.node == SUBJECT and node.kind not in ("constant", "data"):
            if any(x.kind == "name" and scope.names.get(x.text) for x in test.walk()):
                return self._flag(test, scope)
            value, own = self.value(test, scope), self.value(*subject)
            if value.type is Type.FLAG and (own.loose or own.type is not Type.FLAG):
                return value
        if node.kind == "data" and self._declared.get(node.text, Type.TEXT) is None:
            raise OutOfReach  # it may be a list
        return self._compared("=", subject, Bound(test, scope))

    def _among_texts(self, subject: Bound, listed: Node) -> Value | None:
        """As one test, however long the list is."""
        texts = [x.parts[0] for x in listed.parts if x.kind == "constant"]
        if len(texts) < len(listed.parts) or not all(isinstance(x, str) for x in texts):
            return None
        if (value := self.value(*subject, Type.TEXT)).type is not Type.TEXT or value.unit:
            return None
        among = applied("or", *(applied("=", value.expression, fixed(text)) for text in texts))
        return Value(every([negated(value.null), among]))

    def test(self, clause: InputClause, cell: Node, scope: Scope) -> Expression:
        """That a cell matches."""
        if cell.kind == ANY.kind:
            return YES
        subject = Bound(clause.expression, scope)
        label = f"{scope.label}: {clause.expression.text}".removeprefix(": ")
        inner = Scope({x: [subject] for x in ("?", clause.variable)}, scope, label)
        try:
            return self._passes(Bound(SUBJECT, inner), cell, inner).expression
        except OutOfReach:
            return self.out_of_reach(cell, inner, Type.FLAG).expression

    def _result(self, table: DecisionTable, position: int, scope: Scope) -> Value:
        """A table's output as an expression, for other expressions to read."""
        if table.policy in LISTING:
            raise OutOfReach
        rows, output = in_order(table), table.outputs[position]
        hits = []
        for row in rows:
            tests = (self.test(*cell, scope) for cell in zip(table.inputs, row.tests, strict=True))
            hits.append(self.lets.field(every(tests), f"{table.name} row {row.number} matches"))
        cells = [*(row.results[position] for row in rows), output.default]
        *values, default = self.alike([Bound(cell, scope) for cell in cells])
        return folded(table.policy, output.name, hits, values, default, self.lets)


def _without_guards(tests: list[Node]) -> list[Node]:
    """`a != null and a.b != null` needs only its second half, so a table needs no column `a`."""
    paths = [
        x.parts[0].text.replace(" ", "")
        for x in tests
        if x.kind in ("=", "!=") and x.parts[1].kind == "constant"
        if (x.kind == "!=") == (x.parts[1] == NULL)
    ]

    def is_implied(test: Node) -> bool:
        is_guard = test.kind == "!=" and test.parts[1] == NULL
        return is_guard and any(x.startswith(f"{test.parts[0].text}.") for x in paths)

    return [test for test in tests if not is_implied(test)]
