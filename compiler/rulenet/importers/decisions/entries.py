"""An entry: a cell of a decision table that only tests against constants."""

import math
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from rulenet.errors import RulenetError
from rulenet.importers.decisions.feel import NULL, Node
from rulenet.language.unparse import is_name
from rulenet.schema import Kind, Range


class Constant(NamedTuple):
    text: str  # equal numbers have the same text
    kind: Kind


class Entry(NamedTuple):
    """Matches any of its constants and ranges, or null. If negated, none of them."""

    constants: tuple[Constant, ...] = ()
    ranges: tuple[Range, ...] = ()
    null: bool = False
    negated: bool = False

    @property
    def texts(self) -> list[str]:
        return list(dict.fromkeys(constant.text for constant in self.constants))

    def matches(self, value: Constant | None) -> bool:
        found = self.null if value is None else value in self.constants
        if value and value.kind is Kind.NUMBER:
            found |= any(span.first <= float(value.text) <= span.last for span in self.ranges)
        elif self.negated and self.ranges:  # the comparison is null, and so is its negation
            return False
        return found != self.negated

    def narrowed(self, other: "Entry") -> "Entry":
        """What both match, where neither is negated."""
        listed = (*filter(other.matches, self.constants), *filter(self.matches, other.constants))
        ranges = []
        for pair in product(self.ranges, other.ranges):
            start, end = max(pair, key=lambda r: r.first), min(pair, key=lambda r: r.last)
            if start.first <= end.last:
                ranges.append(Range(start.low, end.high, start.low_closed, end.high_closed))
        return Entry(listed, tuple(ranges))


ANYTHING = Entry(negated=True)


def constant_of(node: Node) -> Constant | None:
    """If it is one that can be a group's value."""
    match node:
        case Node("constant", (bool(truth),)):
            return Constant(str(truth).lower(), Kind.FLAG)
        case Node("constant", (Decimal() as number,)):
            text = f"{number:f}"
            return Constant(text.rstrip("0").rstrip(".") if "." in text else text, Kind.NUMBER)
        case Node("constant", (str(text),)) if is_name(text):
            return Constant(text, Kind.GROUP)
    return None


def entry_of(cell: Node) -> Entry | None:
    """None for a cell that takes more than constants."""
    if cell.kind == "anything":
        return ANYTHING
    tests, negated = cell.parts, cell.kind == "none_of"
    match tests:
        case (Node("unary", ("!=", value)),):
            tests, negated = (value,), not negated
    constants, ranges, null = [], [], False
    for test in tests:
        test = test.parts[1] if test.kind == "unary" and test.parts[0] == "=" else test
        if test == NULL:
            null = True
        elif constant := constant_of(test):
            constants.append(constant)
        elif span := _range(test):
            ranges.append(span)
        else:
            return None
    return Entry(tuple(constants), tuple(ranges), null, negated)


def _range(test: Node) -> Range | None:
    match test:
        case Node("unary", (sign, Node("constant", (Decimal() as end,)))) if sign != "!=":
            if sign.startswith("<"):
                return Range(-math.inf, float(end), False, sign == "<=")
            return Range(float(end), math.inf, sign == ">=", False)
        case Node(
            "interval", (has_low, Node("constant", (low,)), Node("constant", (high,)), has_high)
        ):
            if isinstance(low, Decimal) and isinstance(high, Decimal):
                span = Range(float(low), float(high), has_low, has_high)
                if span.first > span.last:
                    raise RulenetError("no number lies in this range", "the lower end comes first")
                return span
    return None
