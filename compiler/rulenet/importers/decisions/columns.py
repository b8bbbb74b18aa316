"""Columns that only test a name against constants. Such inputs may be uncertain."""

import math
from collections.abc import Iterable, Sequence

from rulenet.errors import RulenetError
from rulenet.expression import Type
from rulenet.importers.decisions.entries import Entry
from rulenet.language.unparse import (
    comparison,
    either,
    field_line,
    input_line,
    one_of,
    quote,
    spell,
)
from rulenet.schema import Field, Input, Kind, Range, cut_at
from rulenet.words import as_number

# Rule text, or what a test comes to where it cannot go both ways.
Written = str | bool

_EXACT_DIGITS = 15  # a longer number that is only matched, never compared, is a code


class InputData:
    """Files often declare no type or a wrong one, so the entries decide."""

    def __init__(
        self, name: str, entries: Sequence[Entry], allowed: Sequence[Entry], blank_is_null: bool
    ) -> None:
        self.name, self._exact = name, blank_is_null
        self._nullable = blank_is_null or any(entry.null for entry in entries)
        # A blank is a value of its own only once some rule tests for it.
        self._must_test_blank = blank_is_null and not any(entry.null for entry in entries)
        constants = [constant for entry in (*allowed, *entries) for constant in entry.constants]
        self.values = list(dict.fromkeys(constant.text for constant in constants))
        self._bare = {text for text, kind in constants if kind is not Kind.GROUP}
        self._closed = any(entry.constants for entry in allowed)
        bounded, kinds = any(entry.ranges for entry in allowed), {kind for _, kind in constants}
        numbers = kinds == {Kind.NUMBER} and max(map(len, self.values)) <= _EXACT_DIGITS
        if bounded or (not self._closed and (numbers or any(entry.ranges for entry in entries))):
            self._kind = Kind.NUMBER
        else:
            self._kind = Kind.FLAG if kinds == {Kind.FLAG} else Kind.GROUP
        self._is_text = kinds <= {Kind.GROUP} and self._kind is Kind.GROUP and not self._closed
        self._bands = _bands(entries, allowed) if bounded else []

    @property
    def declaration(self) -> str:
        if self._kind is Kind.FLAG:
            return input_line(Input(self.name))
        if self._kind is Kind.NUMBER and not self._bands:
            return input_line(Input.number(self.name, ()))
        if self._kind is Kind.NUMBER:
            bands = tuple(self._bands)
            return input_line(Input(self.name, Kind.NUMBER, tuple(map(str, bands)), bands))
        if self._is_text and (self._exact or not self.values):
            return field_line(Field(self.name, Type.TEXT, verbatim=True))
        values = tuple(self.values)
        texts = tuple(value for value in values if value not in self._bare)
        return input_line(Input(self.name, Kind.GROUP, values, open=not self._closed, quoted=texts))

    def test(self, entry: Entry) -> Written:
        test = self._test(entry)
        if self._must_test_blank and isinstance(test, str):
            self._must_test_blank, name = False, spell(self.name)
            is_met = entry.negated and not entry.ranges
            return f"({name} = ? | {test})" if is_met else f"{name} != ? & {test}"
        return test

    def _test(self, entry: Entry) -> Written:
        if self._is_text:
            words = [*map(quote, _matched(entry, self.values)), *["?"] * entry.null]
            return one_of(spell(self.name), words, entry.negated) if words else entry.negated
        # A comparison with null is neither true nor false, so its negation fails too.
        blank = entry.null or (entry.negated and bool(entry.ranges) and self._nullable)
        if self._kind is not Kind.NUMBER:
            return among(self.name, _matched(entry, self.values), entry.negated, blank)
        points = [value for value in entry.texts if self._admits(_point(value))]
        tests = [comparison(self.name, span) for span in entry.ranges if self._admits(span)]
        if not tests:
            return among(self.name, points, entry.negated, blank)
        if points or blank:
            tests.append(str(among(self.name, points, blank=blank)))
        return f"!({' | '.join(tests)})" if entry.negated else either(tests)

    def _admits(self, span: Range) -> bool:
        meeting = (band.first <= span.last and span.first <= band.last for band in self._bands)
        return not self._bands or any(meeting)


class DecisionOutput:
    """It is null where none of its values holds."""

    def __init__(self, name: str, values: Iterable[str]) -> None:
        self.name, self.values = name, list(dict.fromkeys(values))
        self._known = frozenset(self.values)

    def test(self, entry: Entry) -> Written:
        matched = [value for value in _matched(entry, self.values) if value in self._known]
        if not (entry.null or (entry.negated and entry.ranges)):
            return among(self.name, matched, entry.negated)
        return among(self.name, self.other_than(*matched), negated=not entry.negated)

    def other_than(self, *values: str) -> list[str]:
        excluded = set(values)
        return [value for value in self.values if value not in excluded]


def among(name: str, values: list[str], negated: bool = False, blank: bool = False) -> Written:
    words = [spell(value, value=True) for value in values] + ["?"] * blank
    return one_of(spell(name), words, negated) if words else negated


def _matched(entry: Entry, values: list[str]) -> list[str]:
    """The entry's constants, and those of the values that lie in its ranges."""
    inside = (value for span in entry.ranges for value in values if _holds(span, _point(value)))
    return list(dict.fromkeys([*entry.texts, *inside]))


def _point(value: str) -> Range:
    number = as_number(value)
    if number is None or math.isinf(number):
        message = f"the column is compared with numbers, but `{value}` is not one"
        raise RulenetError(message)
    return Range(number, number, True, True)


def _holds(span: Range, part: Range) -> bool:
    return span.first <= part.first and part.last <= span.last


def _bands(entries: Sequence[Entry], allowed: Sequence[Entry]) -> list[Range]:
    """The allowed numbers, cut wherever an entry's answer changes."""

    def spans(entries: Sequence[Entry]) -> set[Range]:
        return {span for entry in entries for span in (*entry.ranges, *map(_point, entry.texts))}

    domain = spans(allowed)
    pieces = cut_at(domain | spans(entries))
    return [piece for piece in pieces if any(_holds(span, piece) for span in domain)]
