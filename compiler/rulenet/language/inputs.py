"""Inputs, from their declarations or else from how the rules test them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

from lark import Token

from rulenet.language.parser import finite
from rulenet.language.report import Mistake
from rulenet.language.syntax import InputDeclaration, OneOf, Within
from rulenet.schema import BLANK, NO, YES, Input, Kind, Range
from rulenet.words import TRUTH, as_number, exact_number, natural_order

Tests = Sequence[OneOf | Within]


def declared_input(declaration: InputDeclaration, tests: Tests) -> Input:
    name, values, ranges, is_open, smooth = declaration
    if not values:
        return _fitted(Input(name.value), tests)
    words = [(value.type, value.lower()) for value in values]
    if words == [("NAME", "number")] and not ranges and not is_open:
        return _fitted(_cut_number(name.value, tests), tests)
    kind = Kind.NUMBER if ranges else Kind.GROUP
    input = Input(name.value, kind, distinct(values), ranges, is_open, smooth=smooth is not None)
    _check_ranges(input, declaration)
    return _fitted(input, tests)


def inferred_input(name: str, tests: Tests, stands_alone: bool) -> Input:
    values = [value for value in _values(tests) if value != BLANK]
    if any(isinstance(test, Within) for test in tests):
        input = _cut_number(name, tests)
    elif (values or stands_alone) and all(v.type == "NAME" and v.lower() in TRUTH for v in values):
        input = Input(name)
    else:
        input = Input(name, Kind.GROUP, gathered(values), open=True)
    return replace(_fitted(input, tests), inferred=True)


def distinct(values: Iterable[Token]) -> tuple[str, ...]:
    """The values of a declaration, which must differ."""
    seen: dict[str, None] = {}
    for value in values:
        if value.value in seen:
            raise Mistake(value, f"`{value}` is listed twice", "list each value once")
        seen[value.value] = None
    return tuple(seen)


def gathered(values: Iterable[Token]) -> tuple[str, ...]:
    """The values that rules mention, in natural order, with 0.5 and 0.50 as one."""
    by_meaning: dict[object, str] = {}
    for value in natural_order({value.value for value in values}):
        number = exact_number(value)
        by_meaning.setdefault(value if number is None else number, value)
    return tuple(by_meaning.values())


def _values(tests: Tests) -> list[Token]:
    return [value for test in tests if isinstance(test, OneOf) for value in test.values]


def _fitted(input: Input, tests: Tests) -> Input:
    """The input with an event for the blank, if a rule tests for one."""
    if all(value.type != "BLANK" for value in _values(tests)):
        return input
    values = (YES, NO) if input.kind is Kind.FLAG else input.values
    return replace(input, values=values, blank_is_value=True)


def _cut_number(name: str, tests: Tests) -> Input:
    """A number with a range between each two neighbouring places where it is compared."""
    points = {finite(value) for value in _values(tests) if as_number(value) is not None}
    spans = {test.range for test in tests if isinstance(test, Within)}
    spans |= {Range(point, point, True, True) for point in points}
    # A cut is a range that runs from it to infinity. Equal ones may be spelled differently.
    cuts = [Range(span.low, math.inf, span.low_closed, False) for span in spans]
    cuts += [Range(span.high, math.inf, not span.high_closed, False) for span in spans]
    cuts.sort(key=lambda cut: (cut.first, cut.low))
    starts = [Range(-math.inf, math.inf, False, False)]
    starts += {cut.first: cut for cut in cuts if math.isfinite(cut.first)}.values()
    ranges = [replace(a, high=b.low, high_closed=not b.low_closed) for a, b in pairwise(starts)]
    ranges.append(starts[-1])
    return Input(name, Kind.NUMBER, tuple(map(str, ranges)), tuple(ranges))


def _check_ranges(input: Input, declaration: InputDeclaration) -> None:
    names, ranges = declaration.values, input.ranges
    for below, above in pairwise(input.ascending):
        if ranges[below].last >= ranges[above].first:
            help = "a number lies in one range; leave a shared end open, as in [0, 2)"
            raise Mistake(names[above], f"`{names[above]}` overlaps `{names[below]}`", help)
    if declaration.smooth is not None:
        widths = [span.high - span.low for span in ranges]
        if 0 in widths or (len(widths) > 1 and min(widths) == math.inf):
            help = "no range may be a single number, and one must have two finite ends"
            raise Mistake(declaration.smooth, "these ranges have no width to be smooth over", help)
