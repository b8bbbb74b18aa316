"""One cell of a decision table, by grammars/dmn.lark."""

import math
import re
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple, cast

from lark import Lark, Token, Transformer, UnexpectedInput

from rulenet.errors import RulenetError
from rulenet.importers.names import checked_name
from rulenet.schema import Kind, Range
from rulenet.words import exact_number

_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|U(0[0-9a-fA-F]{5}|10[0-9a-fA-F]{4})|(["'\\nrt]))""")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}


class Literal(NamedTuple):
    text: str  # equal numbers have the same text
    kind: Kind


class Cell(NamedTuple):
    """Matches any of its literals and ranges, or null. If negated, none of them."""

    literals: tuple[Literal, ...] = ()
    ranges: tuple[Range, ...] = ()
    null: bool = False
    negated: bool = False

    @property
    def texts(self) -> list[str]:
        return list(dict.fromkeys(literal.text for literal in self.literals))


ANYTHING = Cell(negated=True)


def parse_cell(text: str) -> Cell:
    try:
        return cast(Cell, _parser().parse(text))
    except UnexpectedInput:
        help = (
            'a cell can hold "text" in quotes, numbers, true, false, null, < 5, [1..5], not(…), -'
        )
        raise RulenetError("this is not a test against constants", help) from None


def parse_result(text: str) -> str | None:
    """An output cell's value, or None for null."""
    match parse_cell(text):
        case Cell((literal,), (), False, False):
            return literal.text
        case Cell((), (), null, negated) if null != negated:
            return None
    raise RulenetError("an output must be a single value")


@cache
def _parser() -> Lark:
    grammar = files("rulenet.grammars").joinpath("dmn.lark").read_text("utf-8")
    return Lark(grammar, start="cell", parser="lalr", transformer=_Cells())


def _number(token: Token) -> Decimal:
    text = re.sub(r"^(-?)\s*0*(?=[0-9])", r"\1", token)
    number = exact_number(text)
    if number is None or (number and not 1e-308 <= abs(float(number)) <= 1e308):
        raise RulenetError("this number is out of range", "numbers go from 1e-308 to 1e308")
    return number or Decimal(0)


def _unescaped(escape: re.Match[str]) -> str:
    short, long, character = escape.groups()
    return _CONTROLS.get(character, character) if character else chr(int(short or long, 16))


class _Cells(Transformer[Token, Cell]):
    def anything(self, _: list[Any]) -> Cell:
        return ANYTHING

    def any_of(self, tests: list[Literal | Range | None]) -> Cell:
        literals = tuple(test for test in tests if isinstance(test, Literal))
        return Cell(literals, tuple(t for t in tests if isinstance(t, Range)), None in tests)

    def none_of(self, tests: list[Literal | Range | None]) -> Cell:
        return self.any_of(tests)._replace(negated=True)

    def string(self, parts: list[Token]) -> Literal | None:
        """Empty text is null, because both are a blank in a table of evidence."""
        units = _ESCAPE.sub(_unescaped, parts[0][1:-1]).encode("utf-16", "surrogatepass")
        text = units.decode("utf-16", "surrogatepass")  # joins the halves of \ud83d\ude00
        return Literal(checked_name(text), Kind.GROUP) if text else None

    def number(self, parts: list[Token]) -> Literal:
        text = f"{_number(parts[0]):f}"
        return Literal(text.rstrip("0").rstrip(".") if "." in text else text, Kind.NUMBER)

    def boolean(self, parts: list[Token]) -> Literal:
        return Literal(str(parts[0]), Kind.FLAG)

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
