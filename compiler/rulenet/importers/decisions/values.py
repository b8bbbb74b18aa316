"""FEEL's values as expressions. FEEL's null is an answer, whereas a blank is the lack of one."""

from collections.abc import Container, Iterable
from typing import NamedTuple

from rulenet.expression import (
    CONSTANT,
    FIELD,
    Expression,
    Scalars,
    Type,
    evaluate,
    is_blank,
    overload,
)
from rulenet.importers import checked_name

YES, NO = (Expression(CONSTANT, Type.FLAG, value=truth) for truth in (1.0, 0.0))
_FILLERS: dict[Type, str | float] = {Type.TEXT: ""}


class OutOfReach(Exception):
    """No expression computes this."""


class Value(NamedTuple):
    """`expression` counts only where `null` does not hold, but a yes/no one is no there."""

    expression: Expression
    null: Expression = NO
    loose: bool = False  # nothing has shown its type yet
    unit: str = ""  # `days` for a duration, and `moment` for what has a time of day

    @property
    def type(self) -> Type:
        return Type.NUMBER if self.expression.type.is_number else self.expression.type

    @property
    def fails(self) -> Expression:
        return every([negated(self.null), negated(self.expression)])


def fixed(value: str | float, kind: Type = Type.NUMBER) -> Expression:
    return Expression(CONSTANT, Type.TEXT if isinstance(value, str) else kind, value=value)


def null_of(kind: Type | None) -> Value:
    kind, loose = kind or Type.TEXT, kind is None
    return Value(fixed(_FILLERS.get(kind, 0.0), kind), YES, loose)


def applied(name: str, *operands: Expression) -> Expression:
    kinds = [operand.type for operand in operands]
    if (function := overload(name, kinds)) is None:
        raise OutOfReach
    call = Expression(name, function.result(kinds), operands)
    if not all(operand.is_constant for operand in operands):
        return call
    value = evaluate(call, {}, Scalars)
    return null_of(call.type).expression if is_blank(value) else fixed(value, call.type)


def strict(name: str, *values: Value) -> Value:
    """A function that is null if any operand is."""
    result, null = applied(name, *(x.expression for x in values)), some(x.null for x in values)
    return Value(every([negated(null), result]) if result.type is Type.FLAG else result, null)


def negated(test: Expression) -> Expression:
    return test.operands[0] if test.function == "not" else applied("not", test)


def choice(test: Expression, then: Expression, otherwise: Expression) -> Expression:
    if test.is_constant:
        return then if test.value else otherwise
    if then == otherwise and (then == NO or _never_blank(test)):
        return then
    if (then, otherwise) in ((YES, NO), (NO, YES)):
        return test if then == YES else negated(test)
    return applied("if", test, then, otherwise)


def chosen(test: Expression, then: Value, otherwise: Value) -> Value:
    null = choice(test, then.null, otherwise.null)
    if YES in (then.null, otherwise.null):
        value = otherwise if then.null == YES else then
        guarded = every([negated(null), value.expression]) if value.type is Type.FLAG else None
        return value._replace(expression=guarded or value.expression, null=null)
    if (then.type, then.unit) != (otherwise.type, otherwise.unit):
        raise OutOfReach
    result = choice(test, then.expression, otherwise.expression)
    return Value(result, null, then.loose or otherwise.loose, then.unit)


def every(tests: Iterable[Expression]) -> Expression:
    """A test that fails spares the later ones, which may then be blank."""
    return _joined("and", tests, NO)


def some(tests: Iterable[Expression]) -> Expression:
    return _joined("or", tests, YES)


def _joined(name: str, tests: Iterable[Expression], decisive: Expression) -> Expression:
    listed = [test for test in tests if not test.is_constant or test == decisive]
    if decisive in listed or not listed:
        return decisive if listed else negated(decisive)
    if len(listed) == 1:
        return listed[0]
    if all(map(_never_blank, listed[1:])):
        return applied(name, *listed)
    first, rest = (
        _joined(name, x, decisive) for x in (listed[: len(listed) // 2], listed[len(listed) // 2 :])
    )
    return applied("if", first, *((rest, NO) if name == "and" else (YES, rest)))


def _never_blank(test: Expression) -> bool:
    is_logic = test.function in ("and", "or", "not")
    return test.function == "blank" or (is_logic and all(map(_never_blank, test.operands)))


def as_text(value: Value) -> Value:
    """For an output whose cells differ in type."""

    def text(part: Expression) -> Expression:
        if part.type is Type.FLAG:
            return choice(part, fixed("true"), fixed("false"))
        if part.type is Type.TEXT or part.function != "if":
            return part if part.type is Type.TEXT else applied("text", part)
        return choice(part.operands[0], *map(text, part.operands[1:]))

    if value.unit == "days":
        raise OutOfReach
    return Value(text(value.expression), value.null)


def rounded_to_even(value: Value, digits: int, is_rough: bool) -> Value:
    """A rough number that looks like a half may lie on either side of it, and so is a blank."""
    x, places, two = value.expression, fixed(float(digits)), fixed(2.0)
    near = applied("round", x, places)
    is_half = applied("=", applied("abs", applied("-", near, x)), fixed(0.5 * 10.0**-digits))
    even = applied("*", two, applied("round", applied("/", x, two), places))
    return Value(
        choice(is_half, applied("/", x, fixed(0.0)) if is_rough else even, near), value.null
    )


def negation(value: Value) -> Value:
    return Value(value.fails, value.null)


def conjunction(values: list[Value]) -> Value:
    null = some(x.null for x in values)
    null = null if null == NO else every([null, *(negated(x.fails) for x in values)])
    return Value(every(x.expression for x in values), null)


def disjunction(values: list[Value]) -> Value:
    holds = some(x.expression for x in values)
    return Value(holds, every([some(x.null for x in values), negated(holds)]))


class Lets(dict[str, Expression]):
    """Named expressions, whose names are in none of the containers that are `taken`."""

    def __init__(self, *taken: Container[str]) -> None:
        self._taken = (*taken, self)
        self._names: dict[Expression, str] = {}

    def named(self, value: Value, name: str) -> Value:
        """With `let`s for what would else be spelled out at each use."""
        null = value.null
        is_short = len(null.operands) < 3 and not any(x.operands for x in null.operands)
        null = null if is_short else self.field(null, f"{name} is null")
        return value._replace(expression=self.field(value.expression, name), null=null)

    def field(self, expression: Expression, name: str) -> Expression:
        if not expression.operands:
            return expression
        if expression not in self._names:
            name = checked_name(name if len(name) < 60 else f"{name[:50]}… {len(self)}")
            while any(name in names for names in self._taken):
                name += "'"
            self._names[expression], self[name] = name, expression
        return Expression(FIELD, expression.type, value=self._names[expression])

    def uses(self, function: str, expression: Expression) -> bool:
        inner = (self[name] for name in expression.fields() if name in self)
        return any(x.function == function for x in expression.parts()) or any(
            self.uses(function, x) for x in inner
        )
