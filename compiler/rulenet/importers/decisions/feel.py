"""FEEL text to syntax, by grammars/feel.lark."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from lark import Lark, Token, Tree, UnexpectedInput

from rulenet.errors import RulenetError
from rulenet.words import exact_number

_ESCAPE = re.compile(r"""\\(?:u([0-9a-fA-F]{4})|U(0[0-9a-fA-F]{5}|10[0-9a-fA-F]{4})|(["'\\nrt]))""")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_FUNCTIONS_WITH_KEYWORDS = ("date and time", "years and months duration", "days and time duration")
_KEYWORD = r"\b(?:if|then|else|and|or|in|between|instance|for|some|every|return|satisfies)\b"
_NEEDS_BACKTICKS = re.compile(rf"[^\w .]|^\d|^of\b|^function\b|{_KEYWORD}")
_QUOTED = r'"(?:[^"\\]|\\.)*"'


class Node(NamedTuple):
    """`kind` is a rule of the grammar, an operator, or a word such as `constant` or `table`."""

    kind: str
    parts: tuple[Any, ...]
    text: str

    @property
    def shape(self) -> tuple[Any, ...]:
        return self.kind, *self.parts

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            if isinstance(part, Node):
                yield from part.walk()


def constant(value: str | Decimal | bool | None) -> Node:
    return Node("constant", (value,), "null" if value is None else repr(value))


def name(text: str) -> Node:
    return Node("name", (text,), text)


NULL, ANY = constant(None), Node("anything", (), "-")
SUBJECT = Node("name", ("?",), "?")


def tidy(text: str | None) -> str:
    return " ".join(unicodedata.normalize("NFC", text or "").split())


def number(text: str) -> Decimal:
    value = exact_number(re.sub(r"^(-?)0*(?=[0-9])", r"\1", text))
    if value is None or (value and not 1e-308 <= abs(float(value)) <= 1e308):
        raise RulenetError("this number is out of range", "numbers go from 1e-308 to 1e308")
    return value or Decimal(0)


class Parser:
    """FEEL can only be split into words by one who knows the `names`, such as `Pre-tax pay`."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        odd = {x for x in names if _NEEDS_BACKTICKS.search(x) and re.search(r"[^\W\d]", x)}
        longest_first = sorted({*odd, *_FUNCTIONS_WITH_KEYWORDS}, key=len, reverse=True)
        choices = "|".join(re.escape(x).replace(r"\ ", r"\s+") for x in longest_first)
        self._names = re.compile(rf"{_QUOTED}|`[^`]*`|(?<!\w)({choices})(?!\w)", re.DOTALL)
        self.parse = cache(self._parse)

    def _parse(self, text: str, start: str) -> Node:
        """`start` is `expression` or `tests`."""
        text = self._names.sub(lambda found: f"`{found[1]}`" if found[1] else found[0], text)
        try:
            return _node(_lark().parse(text, start), text)
        except UnexpectedInput:
            help = 'text needs "quotes", and scripts are not run'
            raise RulenetError("this is not FEEL", help) from None


@cache
def _lark() -> Lark:
    grammar = files("rulenet.grammars").joinpath("feel.lark").read_text("utf-8")
    starts = ["expression", "tests"]
    return Lark(grammar, start=starts, parser="lalr", lexer="basic", propagate_positions=True)


def _node(tree: Tree[Token], source: str) -> Node:
    kind, meta = str(tree.data), tree.meta
    text = "" if meta.empty else tidy(source[meta.start_pos : meta.end_pos]).replace("`", "")
    parts: list[Any] = [
        _node(x, source) if isinstance(x, Tree) else str(x) for x in tree.children if x is not None
    ]
    match Node(kind, tuple(parts), text).shape:
        case "name", word:
            return name(tidy(word.strip("`")))
        case ("subject",):
            return SUBJECT
        case "string", word:
            return constant(_unquoted(word))
        case "number", word:
            return constant(number(word))
        case "word", word:
            return constant({"true": True, "false": False}.get(word.lower()))
        case "negative", Node("constant", (Decimal() as value,)):
            return constant(value.copy_negate() if value else value)
        case "binary", left, sign, right:
            return Node(sign.replace("==", "="), (left, right), text)
        case "unary", sign, end:
            return Node(kind, (sign.replace("==", "="), end), text)
        case "interval", opening, low, _, high, closing:
            return Node(kind, (opening == "[", low, high, closing == "]"), text)
        case "path", base, key:
            return Node(kind, (base, key.text), text)
        case "entry", key, value:
            return Node(kind, (key.text if isinstance(key, Node) else _unquoted(key), value), text)
        case "any_of", Node("call", (Node("name", ("not",)), *tests)) if tests:
            return Node("none_of", tuple(tests), text)
    return Node(kind, tuple(parts), text)


def _unquoted(string: str) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        short, long, character = escape.groups()
        return _CONTROLS.get(character, character) if character else chr(int(short or long, 16))

    units = _ESCAPE.sub(unescaped, string[1:-1]).encode("utf-16-le", "surrogatepass")
    try:
        return unicodedata.normalize("NFC", units.decode("utf-16-le"))  # joins \ud83d\ude00
    except UnicodeError:
        raise RulenetError("this text has half a character") from None
