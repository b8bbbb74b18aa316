"""An entry, which is one cell of a decision table, by grammars/dmn.lark."""

import math
import re
from decimal import Decimal
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any, NamedTuple, cast

from lark import Lark, Token, Transformer, UnexpectedInput

from rulenet.errors import RulenetError
from rulenet.importers import checked_name
from rulenet.schema import Kind, Range
from rulenet.words import exact_number

_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|U(0[0-9a-fA-F]{5}|10[0-9a-fA-F]{4})|(["'\\nrt]))""")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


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


def parse_entry(text: str) -> Entry:
    try:
        return cast(Entry, _parser().parse(text))
    except UnexpectedInput:
        help = 'a cell can hold "quoted text", numbers, true, false, null, < 5, [1..5], not(…), -'
        raise RulenetError("this is not a test against constants", help) from None


def parse_constant(text: str) -> Constant | None:
    """An output entry's value, or None for null."""
    match parse_entry(text):
        case Entry((constant,), (), False, False):
            return constant
        case Entry((), (), null, negated) if null != negated:
            return None
    raise RulenetError("an output must be a single value")


@cache
def _parser() -> Lark:
    grammar = files("rulenet.grammars").joinpath("dmn.lark").read_text("utf-8")
    return Lark(grammar, start="entry", parser="lalr", transformer=_Entries())


def _number(token: Token) -> Decimal:
    text = re.sub(r"^(-?)\s*0*(?=[0-9])", r"\1", token)
    number = exact_number(text)
    if number is None or (number and not 1e-308 <= abs(float(number)) <= 1e308):
        raise RulenetError("this number is out of range", "numbers go from 1e-308 to 1e308")
    return number or Decimal(0)


def _unescaped(escape: re.Match[str]) -> str:
    short, long, character = escape.groups()
    return _CONTROLS.get(character, character) if character else chr(int(short or long, 16))


class _Entries(Transformer[Token, Entry]):
    def anything(self, _: list[Any]) -> Entry:
        return ANYTHING

    def any_of(self, tests: list[Constant | Range | None]) -> Entry:
        constants = tuple(test for test in tests if isinstance(test, Constant))
        return Entry(constants, tuple(t for t in tests if isinstance(t, Range)), None in tests)

    def none_of(self, tests: list[Constant | Range | None]) -> Entry:
        return self.any_of(tests)._replace(negated=True)

    def string(self, parts: list[Token]) -> Constant | None:
        """Empty text is null, because both are a blank in a table of evidence."""
        units = _ESCAPE.sub(_unescaped, parts[0][1:-1]).encode("utf-16", "surrogatepass")
        text = units.decode("utf-16", "surrogatepass")  # joins the halves of \ud83d\ude00
        return Constant(checked_name(text), Kind.GROUP) if text else None

    def number(self, parts: list[Token]) -> Constant:
        text = f"{_number(parts[0]):f}"
        return Constant(text.rstrip("0").rstrip(".") if "." in text else text, Kind.NUMBER)

    def boolean(self, parts: list[Token]) -> Constant:
        return Constant(str(parts[0]), Kind.FLAG)

    def null(self, _: list[Any]) -> None:
        return None

    def comparison(self, parts: list[Token]) -> Range:
        sign, end = parts[0], float(_number(parts[1]))
        if sign.startswith("<"):
            return Range(-math.inf, end, False, sign == "<=")
        return Range(end, math.inf, sign == ">=", False)

    def interval(self, parts: list[Token]) -> Range:
        opening, low, _, high, closing = parts
        ends = float(_number(low)), float(_number(high))
        span = Range(*ends, opening == "[", closing == "]")
        if span.first > span.last:
            raise RulenetError("no number lies in this range", "the lower end comes first")
        return span
