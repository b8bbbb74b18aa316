"""Where rules and numbers stand in a text that compiles, so that it can be edited in place."""

import re
from bisect import bisect, bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

from lark import Token

from rulenet.language.parser import parse_statements, tokens_of
from rulenet.language.syntax import Problems, RuleFile
from rulenet.language.unparse import STRING, quote, spell
from rulenet.rulebase import Rule, Span

_COMMENT = re.compile(rf"{STRING}|(#.*)")


class Numeral(NamedTuple):
    """A number that a name is compared with, or that is added to it."""

    span: Span
    line: int
    value: float
    subject: str
    closed: bool | None  # it belongs to the numbers above it, as in `>=` and `<`. None if added
    constant: str | None  # the name that stands for it there


class Rewording(NamedTuple):
    """One conclusion of a rule as a flat rule, before and after an edit that may drop it."""

    rule: Rule
    before: str
    after: str | None


def reworded(text: str, rewordings: Iterable[Rewording]) -> str:
    """With each statement that has changed as flat rules. Its names and comments all stay."""
    file = RuleFile.of(parse_statements(Problems(text, "<rules>")))
    starts = _statement_starts(text, file)
    flat, headings = defaultdict(list), defaultdict(list)
    for rewording in sorted(rewordings, key=lambda x: x.rule):
        flat[starts[bisect(starts, rewording.rule.start) - 1]].append(rewording)
    for named in file.named:
        headings[starts[bisect(starts, named.name.start_pos or 0) - 1]].append(named)
    taken, edits = {str(named.name) for named in file.named}, []
    constants = {(x.subject, x.value): x.constant for x in numerals(text) if x.constant}
    for start, parts in flat.items():
        if all(before == after for _, before, after in parts):
            continue
        end = max(part.rule.end for part in parts)
        unused, rules = {str(x.name): x.title for x in headings[start]}, []
        for rule, _, after in parts:
            if after:
                name = rule.name
                if name and unused.pop(name, None) is None:  # no two rules may share a name
                    taken.add(
                        name := next(x for n in count(2) if (x := f"{name}_{n}") not in taken)
                    )
                heading = f"{_heading(name, rule.title)}: " if name else ""
                rules.append(heading + _with_constants(after, constants))
        comments = [*filter(None, _COMMENT.findall(text[start:end]))]
        comments += [f"# was: {_heading(*heading)}" for heading in unused.items()]
        new = "\n".join([*comments, *rules])
        if not rules and text[end : end + 1] != "\n":
            new += "\n" * bool(comments)
        elif not new and text[start - 1 : start] in "\n":
            end += 1
        edits.append(((start, end), new))
    return edited(text, edits)


def _statement_starts(text: str, file: RuleFile) -> list[int]:
    """Of each `if` or `otherwise` statement, with its name if it has one."""
    tokens = [token.start_pos or 0 for token in tokens_of(text)]
    keywords = [x.keyword for x in file.branches if x.parent is None and x.keyword.type == "IF"]
    starts = []
    for keyword in (*keywords, *(default.keyword for default in file.defaults)):
        start, heading = keyword.start_pos or 0, file.headings.get(keyword.start_pos)
        if heading and (name := heading.name.start_pos or 0) < start:
            start = tokens[bisect_left(tokens, name) - 1]
        starts.append(start)
    return sorted(starts)


def _heading(name: str, title: str) -> str:
    return f"rule {spell(name)} {quote(title)}" if title else f"rule {spell(name)}"


def _with_constants(rule: str, constants: dict[tuple[str, float], str]) -> str:
    named = ((x.span, constants.get((x.subject, x.value))) for x in numerals(rule))
    return edited(rule, ((span, spell(name)) for span, name in named if name))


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
                constant = None if number is token else str(token)
                yield Numeral(span, number.line or 0, float(number), str(subject), closed, constant)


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
