"""Where rules and numbers stand in a text that compiles, so that it can be edited in place."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lark import Token

from rulenet.language.parser import parse_statements, tokens_of
from rulenet.language.syntax import Problems, RuleFile
from rulenet.language.unparse import STRING
from rulenet.rulebase import Span

_COMMENT = re.compile(rf"{STRING}|(#.*)")


class Numeral(NamedTuple):
    """A number that a name is compared with, or that is added to it."""

    span: Span
    line: int
    value: float
    subject: str
    closed: bool | None  # it belongs to the numbers above it, as in `>=` and `<`. None if added


def statement_starts(text: str) -> list[Span]:
    """Where each `if` or `otherwise` statement starts: with its name if it has one, and without."""
    file = RuleFile.of(parse_statements(Problems(text, "<rules>")))
    starts = [token.start_pos or 0 for token in tokens_of(text)]
    before = dict(zip(starts[1:], starts, strict=False))
    keywords = [x.keyword for x in file.branches if x.parent is None and x.keyword.type == "IF"]
    found = []
    for keyword in (*keywords, *(default.keyword for default in file.defaults)):
        start, heading = keyword.start_pos or 0, file.headings.get(keyword.start_pos)
        found.append((before[heading.name.start_pos or 0] if heading else start, start))
    return sorted(found)


def comments_in(text: str) -> list[str]:
    return list(filter(None, _COMMENT.findall(text)))


def numerals(text: str) -> Iterator[Numeral]:
    """Those of `x < 5`, `x in [1, 5)` and `x += 5`, with a constant in the place of its name."""
    tokens, constants = _with_signs_joined(tokens_of(text)), dict[str, Token]()
    shape = "".join(map(_letter, tokens))
    for found in re.finditer(r"(?<=ln=)0(?!\+)", shape):
        constants[tokens[found.start() - 2]] = tokens[found.start()]
    for found in re.finditer(r"(?<!\+)n(?:[<>a][0n](?![+(])|i[\[(][0n],[0n][\])])", shape):
        subject, sign, *rest = tokens[found.start() : found.end()]
        ends = [(rest[0], None if sign == "+=" else sign in (">=", "<"))]
        if rest[1:]:
            ends = [(rest[1], rest[0] == "["), (rest[3], rest[4] == ")")]
        for token, closed in ends:
            if (number := constants.get(token, token)).type == "NUMBER":
                span = number.start_pos or 0, number.end_pos or 0
                yield Numeral(span, number.line or 0, float(number), str(subject), closed)


def _letter(token: Token) -> str:
    if token.type in ("NAME", "STRING", "NUMBER", "LET"):
        return {"NUMBER": "0", "LET": "l"}.get(token.type, "n")
    if token in ("+=", "<", "<=", ">", ">=", "in"):
        return "a" if token == "+=" else token[0]
    return "+" if token in "+-*/" else token if token in tuple("[](),=") else "."


def _with_signs_joined(tokens: Iterable[Token]) -> list[Token]:
    joined: list[Token] = []
    for token in tokens:
        if token.type == "NUMBER" and joined[-1] == "-" and _letter(joined[-2]) not in "0n)":
            sign = joined.pop()
            token = Token("NUMBER", f"-{token}", sign.start_pos, sign.line, end_pos=token.end_pos)
        joined.append(token)
    return joined


def edited(text: str, edits: Iterable[tuple[Span, str]]) -> str:
    for (start, end), new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text
