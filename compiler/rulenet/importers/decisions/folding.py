"""A table's rows folded into one expression, for other expressions to read."""

from collections.abc import Iterable

from rulenet.expression import Expression
from rulenet.importers.decisions.values import (
    NO,
    YES,
    Lets,
    OutOfReach,
    Value,
    applied,
    chosen,
    fixed,
    some,
    strict,
)

_CHAIN = 40  # rows in one expression, which keeps it within the limit of nesting


def folded(
    policy: str, name: str, hits: list[Expression], values: list[Value], default: Value, lets: Lets
) -> Value:
    if policy == "COUNT":
        values, default = [Value(fixed(1.0))] * len(hits), Value(fixed(0.0))
    total = default
    for count, (hit, value) in enumerate(zip(hits[::-1], values[::-1], strict=True), 1):
        if policy in ("SUM", "COUNT", "MIN", "MAX"):
            function = {"MIN": "min", "MAX": "max"}.get(policy, "+")
            total = lets.named(total, f"{name} of {count - 1} rows")
            if count > 1 and total.null != YES:
                later = lets.field(some(hits[len(hits) - count + 1 :]), f"any of {count - 1} rows")
                value = chosen(later, strict(function, value, total), value)
        total = chosen(hit, value, total)
        if count % _CHAIN == 0:
            total = lets.named(total, f"{name} of {count} rows")
    if policy not in ("UNIQUE", "ANY"):
        return total
    return _unless_in_conflict(total, zip(values, hits, strict=True), name, lets)


def _unless_in_conflict(
    value: Value, rows: Iterable[tuple[Value, Expression]], name: str, lets: Lets
) -> Value:
    by_result: dict[Value, list[Expression]] = {}
    for result, hit in rows:
        by_result.setdefault(result, []).append(hit)
    if len(by_result) < 2:
        return value
    conflict = applied("atleast", fixed(2.0), *map(some, by_result.values()))
    if conflict.is_constant:
        if conflict.value:
            raise OutOfReach
        return value
    # A division by zero makes the blank.
    share = applied("/", fixed(1.0), applied("if", conflict, fixed(0.0), fixed(1.0)))
    agree = lets.field(applied(">", share, fixed(0.0)), f"the rows of {name} agree")
    value = lets.named(value, f"first {name}")
    settled, null = (applied("if", agree, x, x) for x in (value.expression, value.null))
    return value._replace(expression=settled, null=NO if value.null == NO else null)
