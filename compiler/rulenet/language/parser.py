"""Text to statements, by grammars/rules.lark."""

import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cache, partial
from importlib.resources import files
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard, cast
from zlib import crc32

import lark
from lark import Lark, TextSlice, Token, Transformer, UnexpectedCharacters, UnexpectedToken

from rulenet.errors import Problem
from rulenet.expression import days_of
from rulenet.language.syntax import (
    Call,
    Conclusion,
    Condition,
    Entry,
    If,
    InputDeclaration,
    Let,
    Logic,
    Mistake,
    Named,
    OneOf,
    Otherwise,
    OutputDeclaration,
    Payoffs,
    Problems,
    Statement,
    TargetLine,
    Within,
    ends_of,
    spanning,
)
from rulenet.language.unparse import spell, unquote
from rulenet.schema import BLANK, OTHERS, TRUE, Policy, Range, format_number, too_long

_STATEMENT_START = re.compile(
    r"^(if|input|let|output|payoff|rule|otherwise)\b", re.IGNORECASE | re.M
)

_LEAST_LEVEL = 1e-30

_HABITS = {
    "is": "test for a blank with `x = ?`, and for a value with `x = v`",
    "between": "write a range, as in `x in [1, 5]`",
    "like": "text has `starts_with`, `ends_with` and `contains`",
    "-": "to take points away, add a negative amount, as in `points += -1`",
}
_CHARACTER_HELP = {
    "“”„‘’«»": 'this is a typographic quote; write a plain "',
    "'`": 'write names in double quotes, as in "sports car"',
    '"': "this quote is not closed on its line",
    "≤≥≠": "write <=, >= or !=",
    "−–—": "write a minus sign as -",
    "^": "there are no powers; multiply, as in x * x",
    "%": "% follows a number at once, as in 12%; there is no remainder",
    "\0": "this is not UTF-8 text; save the file as UTF-8",
}
_QUOTE_HELP = 'put a name with other characters in double quotes, as in "4-door"'

# What the parser may be waiting for, the most telling first.
_EXPECTED = {
    "THEN": "an operator or `then`",
    "RBRACE": "`,` or `}`",
    "RSQB": "`]` or `)`",
    "RPAR": "an operator or `)`",
    "IF BANG": "a condition or a value",
    "IF INPUT": "a new statement: `if`, `otherwise`, `input`, `let`, `output` or `payoff`",
    "IF": "a conclusion or `if`",
    "BANG": "a condition",
    "NAME NUMBER": "a value",
    "NAME": "a name",
    "NUMBER": "a number",
    "LBRACE": "`{` or a range such as [1, 5)",
    "EQUAL": "`=`",
    "COMMA": "`,`",
    "LPAR": "`(`",
    "LSQB": "a range such as [1, 5)",
}


def parse_statements(problems: Problems) -> list[Statement]:
    """Parse the text. After a syntax error, look for more from the next statement on."""
    text, start = problems.text, 0
    while True:
        try:
            statements = cast(list[Statement], _parser().parse(TextSlice(text, start, len(text))))
        except UnexpectedCharacters as error:
            problem = _stray_character(error)
        except UnexpectedToken as error:
            problem = _stray_token(error)
        except Mistake as mistake:
            problem = mistake.problem
        else:
            problems.raise_any()
            return statements
        problems.add(problem)
        following = _STATEMENT_START.search(text, max(problem.start, start + 1))
        start = following.start() if following else len(text)


def grammar() -> str:
    return files("rulenet.grammars").joinpath("rules.lark").read_text("utf-8")


@cache
def _parser() -> Lark:
    """Its tables would take a third of a command's time, so they are kept with the bytecode."""
    text, callbacks = grammar(), {"STRING": _string, "NUMBER": _number}
    made = partial(
        Lark, text, parser="lalr", lexer="basic", transformer=_Syntax(), lexer_callbacks=callbacks
    )
    version = f".{crc32((lark.__version__ + text).encode()):x}.lark"
    if (kept := Path(cache_from_source(__file__)).with_suffix(version)).exists():
        return made(cache=str(kept))
    # Lark writes in place, where two processes could mingle their bytes.
    parser = made(cache=str(draft := kept.with_suffix(f".{os.urandom(6).hex()}")))
    with suppress(OSError):
        draft.replace(kept)
    return parser


def tokens_of(text: str) -> Iterator[Token]:
    return _parser().lex(text)


def _stray_character(error: UnexpectedCharacters) -> Problem:
    helps = (help for characters, help in _CHARACTER_HELP.items() if error.char in characters)
    shown = f"`{error.char}`" if error.char.isprintable() else f"U+{ord(error.char):04X}"
    start = error.pos_in_stream or 0
    return Problem(f"unexpected character {shown}", start, start + 1, next(helps, _QUOTE_HELP))


def _stray_token(error: UnexpectedToken) -> Problem:
    token, accepted = error.token, error.accepts or error.expected
    wanted = (text for names, text in _EXPECTED.items() if set(names.split()) <= accepted)
    help = f"expected {next(wanted, 'something else')}"
    if token.type == "$END":
        end = token.end_pos or 0
        return Problem("the rules end too early", end, end + 1, help)
    if token == "/":
        help += "; a comment starts with #"
    elif token in ("<", "<=", ">", ">=") and "THEN" in accepted:
        help = "comparisons do not chain; write `1 < x & x < 5`, or `x in (1, 5)`"
    elif token in ("<", ">") and "NUMBER" in accepted:
        help += "; the comparisons are <, <=, >, >=, = and !=, and `then` follows a condition"
    elif token.lower() in _HABITS and accepted & {"THEN", "OTHERWISE"}:
        help = _HABITS[token.lower()]
    if "NAME" in accepted and token.type != "STRING" and token.isalpha() and "IF" not in accepted:
        help += f"; as a name, write {spell(token)}"
    return Mistake(token, f"unexpected `{token}`", help).problem


def _string(token: Token) -> Token:
    name = unquote(token)
    if name.strip() in ("", BLANK, OTHERS):
        raise Mistake(token, f"{token} cannot be a name", f"a blank is `?`, and this text e{token}")
    return Token("STRING", name, token.start_pos, token.line, end_pos=token.end_pos)


def _number(token: Token) -> Token:
    if not token.endswith("%"):
        return token
    digits, _, exponent = token[:-1].lower().partition("e")
    return token.update(value=format_number(float(f"{digits}e{int(exponent[:20] or 0) - 2}")))


def finite(number: Token) -> float:
    if abs(value := float(number)) > 1e308:
        raise Mistake(number, f"`{number}` is too large", "numbers go up to 1e308")
    if too_long(number):
        help = "a number keeps about 16 digits; list long codes as the values of a group"
        raise Mistake(number, f"`{number}` is too long to compare", help, fix=format_number(value))
    return value


def day_number(token: Token) -> float:
    try:
        return days_of(date.fromisoformat(token))
    except ValueError:
        raise Mistake(token, f"there is no date {token}", "write it as YYYY-MM-DD") from None


def _bound(number: Token) -> float:
    return float(number) if number[-1] in "fF" else finite(number)


def _checked(span: Range, first: Token, last: Token) -> Range:
    if span.first > span.last or span.low == math.inf or span.high == -math.inf:
        raise Mistake(first, "no number lies in this range", "the lower end comes first", last)
    return span


def _joined(operator: str, operands: list[Condition]) -> Logic:
    """Join by an associative operator, so that parentheses make no difference."""
    flat: list[Condition] = []
    for operand in operands:
        if isinstance(operand, Logic) and operand.operator == operator:
            # Taking over the first list keeps ((a & b) & c) & … linear.
            if not flat:
                flat = operand.operands
            else:
                flat += operand.operands
        else:
            flat.append(operand)
    return Logic(operator, flat)


def compared(comparator: str, bound: float) -> Range:
    """The numbers that stand in this relation to the bound."""
    if comparator.startswith("<"):
        return Range(-math.inf, bound, False, comparator.endswith("="))
    return Range(bound, math.inf, comparator.endswith("="), False)


class _Bracketed(NamedTuple):
    opening: Token
    low: Condition
    high: Condition
    closing: Token

    def range(self) -> Range:
        ends = []
        for end in (self.low, self.high):
            if not (isinstance(end, Token) and end.type in ("NUMBER", "DATE")):
                raise Mistake(
                    spanning(end, "", ""), "a declared range has numbers or dates as its ends"
                )
            ends.append(day_number(end) if end.type == "DATE" else _bound(end))
        span = Range(ends[0], ends[1], self.opening == "[", self.closing == "]")
        return _checked(span, self.opening, self.closing)


class _Syntax(Transformer[Token, list[Statement]]):
    """Builds the syntax while Lark parses, which is several times faster than from a tree."""

    def start(self, statements: list[Statement]) -> list[Statement]:
        return statements

    def word(self, parts: list[Token]) -> Token:
        return parts[0].update("NAME")

    def target(self, parts: list[Token]) -> TargetLine:
        _, first, *rest = parts
        name = first.update(value="-".join([first, *rest]))
        name.end_pos = parts[-1].end_pos
        return TargetLine(name)

    def flag_input(self, parts: list[Any]) -> InputDeclaration:
        return InputDeclaration(parts[0], chance=parts[1], optional=parts[2])

    def listed_input(self, parts: list[Any]) -> InputDeclaration:
        name, (*entries, others), smooth, error, *modifiers = parts
        return InputDeclaration(name, tuple(entries), others, smooth, error, None, *modifiers)

    def entries(self, entries: list[Entry | None]) -> list[Entry | None]:
        return entries

    def entry(self, parts: list[Any]) -> Entry:
        value, band, chance = parts
        return Entry(value, band and band.range(), chance)

    def others(self, parts: list[Token]) -> Entry:
        return Entry(parts[0], chance=parts[1])

    def chance(self, parts: list[Token]) -> Token:
        if not 0 <= float(number := parts[0]) <= 1:
            raise Mistake(number, f"`{number}` is not a chance", "a chance lies from 0 to 1")
        return number

    def error(self, parts: list[Token]) -> Token:
        if finite(number := parts[0]) < 0:
            raise Mistake(number, "an error cannot be negative", "it is a standard deviation")
        return number

    def level(self, parts: list[Token]) -> Token:
        if not _LEAST_LEVEL <= float(number := parts[1]) <= 1:
            help = "a level is a chance above 0, up to 1"
            raise Mistake(number, f"`{number}` cannot be a level", help)
        return number

    def choice(self, parts: list[Token]) -> Entry:
        return Entry(parts[0], chance=parts[1])

    def range(self, parts: list[Any]) -> _Bracketed:
        opening, low, _, high, closing = parts
        return _Bracketed(opening, low, high, closing)

    def let(self, parts: list[Any]) -> Let:
        return Let(parts[1], parts[2])

    def named(self, parts: list[Any]) -> Named:
        _, name, title, statement = parts
        return Named(name, str(title or ""), statement)

    def yes_no_output(self, parts: list[Token]) -> OutputDeclaration:
        name, level = parts
        return OutputDeclaration(
            name, Policy.YES_NO, (Entry(name.update(value=TRUE), None, level),)
        )

    def output(self, parts: list[Any]) -> OutputDeclaration:
        name, *entries, unique = parts
        return OutputDeclaration(name, Policy.UNIQUE if unique else Policy.ANY, tuple(entries))

    def ranked_output(self, parts: list[Any]) -> OutputDeclaration:
        return OutputDeclaration(parts[0], Policy.RANKED, tuple(parts[1:]))

    def payoff(self, amounts: list[tuple[Conclusion, Token]]) -> Payoffs:
        return Payoffs(amounts)

    def amount(self, parts: list[Token]) -> tuple[Conclusion, Token]:
        if parts[-1].type != "NUMBER":
            raise Mistake(parts[-1], f"`{parts[-1]}` is not a number", "write `payoff fine = 150`")
        return self.conclusion(parts[:-1]), parts[-1]

    def rule(self, parts: list[Any]) -> If:
        return If(*parts)

    def otherwise(self, parts: list[Any]) -> Otherwise:
        return Otherwise(*parts)

    def conclusions(self, conclusions: list[Conclusion]) -> list[Conclusion]:
        return conclusions

    def conclusion(self, parts: list[Any]) -> Conclusion:
        subject, value = parts[0] if len(parts) == 2 else None, parts[-1]
        if isinstance(value, Token):
            return Conclusion(subject, value)
        return Conclusion(subject, spanning(value, "EXPRESSION", "this expression"), value)

    def addition(self, parts: list[Any]) -> Conclusion:
        return self.conclusion(parts)._replace(adds=True)

    def conditional(self, parts: list[Any]) -> Call:
        keyword, test, then, _, otherwise = parts
        return Call(keyword.update(value="if"), [test, then, otherwise], ends_of(otherwise)[1])

    def condition(self, operands: list[Condition]) -> Logic:
        return Logic("or", operands)

    def exclusion(self, operands: list[Condition]) -> Logic:
        return _joined("xor", operands)

    def conjunction(self, operands: list[Condition]) -> Logic:
        return _joined("and", operands)

    def negation(self, parts: list[Any]) -> Logic:
        return Logic("not", parts[1:], keyword=parts[0])

    def atleast(self, parts: list[Any]) -> Logic:
        keyword, count, *operands = parts
        if not (float(count).is_integer() and 1 <= float(count) <= len(operands)):
            help = f"count from 1 to {len(operands)}, the number of conditions listed"
            raise Mistake(count, f"`atleast` cannot count to {count}", help)
        return Logic("atleast", operands, int(float(count)), keyword)

    def one_of(self, parts: list[Condition]) -> Condition:
        return _one_of(parts[0], parts[1:], ends_of(parts[1])[1])

    def other_than(self, parts: list[Condition]) -> Logic:
        return Logic("not", [self.one_of(parts)])

    def listed(self, parts: list[Any]) -> Condition:
        subject, negated, *values, last = parts
        test = _one_of(subject, values, last)
        return Logic("not", [test]) if negated else test

    def within(self, parts: list[Any]) -> Condition:
        subject, negated, (opening, low, high, closing) = parts
        test: Condition
        if _is_name(subject) and _is_number(low) and _is_number(high):
            test = Within(subject, parts[2].range(), closing)
        elif isinstance(low, Token) and low.type == "STRING":
            raise Mistake(opening, "a range has numbers or dates", "list values in { }", closing)
        else:
            above = _infix(opening, ">" + "=" * (opening == "["), subject, low)
            test = Logic(
                "and", [above, _infix(closing, "<" + "=" * (closing == "]"), subject, high)]
            )
        return Logic("not", [test]) if negated else test

    def comparison(self, parts: list[Any]) -> Within | Call:
        subject, comparator, number = parts
        if not (_is_name(subject) and _is_number(number)):
            return _infix(comparator, comparator, subject, number)
        span = compared(comparator, _bound(number))
        return Within(subject, _checked(span, subject, number), number)

    def comparator(self, parts: list[Token]) -> Token:
        return parts[0]

    operator = sign = comparator

    def arithmetic(self, parts: list[Any]) -> Condition:
        terms, signs = [parts[0]], []
        for sign, factor in zip(parts[1::2], parts[2::2], strict=True):
            if sign in "*/":
                terms[-1] = _infix(sign, sign, terms[-1], factor)
            else:
                signs.append(sign)
                terms.append(factor)
        total: Condition = terms[0]
        for sign, term in zip(signs, terms[1:], strict=True):
            total = _infix(sign, sign, total, term)
        return total

    def signed(self, parts: list[Any]) -> Condition:
        sign, operand = parts
        if _is_number(operand) and operand[0] not in "+-":
            return Token(
                "NUMBER", sign + operand, sign.start_pos, sign.line, end_pos=operand.end_pos
            )
        return Call(sign, [operand], ends_of(operand)[1])

    def text(self, parts: list[Token]) -> Call:
        try:
            text = json.loads((token := parts[0])[1:])
            text.encode()
        except ValueError:
            raise Mistake(token, f"{token} has a bad escape", "they are those of JSON") from None
        return Call(token.update(value=text), [], token)

    def call(self, parts: list[Any]) -> Call:
        name, *operands, last = parts
        return Call(name.update(value=name.lower()), [x for x in operands if x is not None], last)


def _is_name(part: Condition) -> TypeGuard[Token]:
    return isinstance(part, Token) and part.type in ("NAME", "STRING")


def _is_number(part: Condition) -> TypeGuard[Token]:
    return isinstance(part, Token) and part.type == "NUMBER"


def _infix(at: Token, function: str, left: Condition, right: Condition) -> Call:
    return Call(at.update("INFIX", str(function)), [left, right], ends_of(right)[1])


def _one_of(subject: Condition, values: list[Condition], last: Token) -> Condition:
    words = [value for value in values if isinstance(value, Token)]
    if _is_name(subject) and len(words) == len(values):
        return OneOf(subject, tuple(words), last)
    tests: list[Condition] = [_infix(ends_of(value)[0], "=", subject, value) for value in values]
    return Logic("or", tests) if tests[1:] else tests[0]
