"""Names, tests and declarations as rule text. All text that rulenet writes is spelled here."""

import json
import math
import re
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import groupby

from rulenet.expression import CONSTANT, FIELD, Expression, Type
from rulenet.schema import (
    BLANK,
    OTHERS,
    Field,
    Input,
    Kind,
    Output,
    Policy,
    Range,
    cut_at,
    format_number,
)

STRING = r'"(?:[^"\\\n]++|\\.)*+"'  # as the grammar has it
_KEYWORDS = "and atleast else if in inf input not or otherwise output payoff then xor"
_RESERVED = frozenset([*_KEYWORDS.split(), "number"])
_TYPE_WORDS = frozenset({"integer", "date", "text", "list", "sum", "count", "min", "max"})
_PRECEDENCE = ("if", "or", "xor", "and", "not", "= < <= > >= blank", "+ -", "* /")
_RANKS = {name: rank for rank, names in enumerate(_PRECEDENCE) for name in names.split()}
_SIGNS = {"and": "&", "or": "|"}
_BARE = re.compile(r"(?!(?i:inf)\.)[^\W\d]\w*(\.[^\W\d]\w*)*")
_UNWRITABLE = re.compile("[\0\n\r\ud800-\udfff]")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def spell(name: str, value: bool = False) -> str:
    """A name as the parser reads it back, quoted if need be. A `value` may be a bare number."""
    bare = _BARE.fullmatch(name) and name.casefold().replace("ı", "i") not in _RESERVED
    return str(name) if bare or (value and _NUMBER.fullmatch(name)) else quote(name)


def quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def is_name(text: str) -> bool:
    """It can stand in plain quotes."""
    return text.strip() not in ("", BLANK, OTHERS) and not _UNWRITABLE.search(text)


def escaped(text: str) -> str:
    return "e" + json.dumps(text, ensure_ascii=False)


def unquote(string: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", string[1:-1])


def two_meanings(group: str, word: str) -> tuple[str, str]:
    """The fault and the help, where a value that was never declared is a field's name too."""
    return (
        f"`{word}` could be a value of `{group}`, or the field of that name",
        f"for the value, write `{spell(group)} = {quote(word)}`; to compare the fields, "
        f"declare `input {spell(group)}: text` and `input {spell(word)}: text`",
    )


def equality(name: str, value: str) -> str:
    """As a test or as a conclusion."""
    return f"{spell(name)} = {spell(value, value=True)}"


def comparison(name: str, span: Range) -> str:
    """The test that the number `name` lies in the range."""
    return f"{spell(name)} {relation(span, format_number)}"


def relation(span: Range, format: Callable[[float], str]) -> str:
    if span.low == span.high:
        return f"= {format(span.low)}"
    if span.low == -math.inf and span.high < math.inf:
        return f"<{'=' * span.high_closed} {format(span.high)}"
    if span.low > -math.inf and span.high == math.inf:
        return f">{'=' * span.low_closed} {format(span.low)}"
    return f"in {span.spelled(format)}"


def _subject(field: Field) -> str:
    """A field that is named by its expression is written as that."""
    is_nameless = field.expression and field.name.rstrip("'") == expression(field.expression)
    return (
        expression(field.expression, _RANKS["+"])
        if field.expression and is_nameless
        else spell(field.name)
    )


def within(field: Field, span: Range) -> str:
    return f"{_subject(field)} {relation(span, field.format)}"


def one_of(subject: str, words: Sequence[str], negated: bool = False) -> str:
    """The test for some values. They and the subject are spelled already."""
    if len(words) == 1:
        return f"{subject} {'!=' if negated else '='} {words[0]}"
    test = f"{subject} in {{{', '.join(words)}}}"
    return f"!({test})" if negated else test


def either(tests: Sequence[str]) -> str:
    return tests[0] if len(tests) == 1 else f"({' | '.join(tests)})"


def test(input: Input, states: int, ambiguous: Container[str] = ()) -> str:
    """That the input is in one of the states, a bit mask. It can stand beside `&` as it is.

    A yes/no input whose name is `ambiguous` does not stand alone.
    """
    name, others = input.name, states ^ (1 << input.states) - 1
    if not states or (not others and (input.open or not input.exclusive)):
        some = test(input, 1, ambiguous)
        return f"({some} {'|' if states else '&'} !({some}))"
    if input.is_cut:
        return either(list(_comparisons(input, states)))
    if not input.exclusive and name not in ambiguous:
        return "!" * (states == 2) + _subject(input.field)
    words = [_value(input, value) for value in input.state_names]
    name = _subject(input.field)
    held, excluded = (
        [w for i, w in enumerate(words) if mask >> i & 1] for mask in (states, others)
    )
    # An open group's other values have no name, so only the opposite test can say them.
    shorter = 0 < len(excluded) * 2 < len(held) or (len(excluded), len(held)) == (1, 2)
    if OTHERS in held or (shorter and OTHERS not in excluded):
        return " & ".join(one_of(name, [word], negated=True) for word in excluded)
    return one_of(name, held)


def _comparisons(input: Input, states: int) -> Iterator[str]:
    ranges = input.ranges
    if input.blank_is_value and states == (1 << len(ranges)) - 1:
        yield one_of(_subject(input.field), [BLANK], negated=True)
        return
    for inside, run in groupby(range(len(ranges)), lambda state: states >> state & 1):
        if inside:
            first, last = (spans := [ranges[state] for state in run])[0], spans[-1]
            span = first._replace(high=last.high, high_closed=last.high_closed)
            yield within(input.field, span)
    if states >> len(ranges):
        yield one_of(_subject(input.field), [BLANK])


def _value(input: Input, value: str) -> str:
    if value in (BLANK, OTHERS):
        return value
    return quote(value) if value in input.texts else spell(value, value=True)


def expression(part: Expression, rank: int = 0) -> str:
    """In parentheses if it binds less tightly than `rank`."""
    name, operands, value = part.function, part.operands, part.value
    if name == FIELD:
        return spell(str(value))
    if name == CONSTANT:
        if isinstance(value, str) and not is_name(value):
            return escaped(value)
        if value is None or isinstance(value, str) or part.label:
            return BLANK if value is None else quote(part.label or str(value))
        return (
            ("no", "yes")[bool(value)]
            if part.type is Type.FLAG
            else Field("", part.type).format(value)
        )
    if name not in _RANKS:
        return f"{name}({', '.join(expression(x, name == 'atleast') for x in operands)})"
    own = _RANKS[name]
    if name == "if":
        text = "if {} then {} else {}".format(*(expression(x, 1) for x in operands))
    elif len(operands) == 1:
        inner = expression(operands[0], len(_PRECEDENCE))
        text = (
            f"{inner} = {BLANK}" if name == "blank" else f"{'!' if name == 'not' else name}{inner}"
        )
    else:
        first = expression(operands[0], own + (own == _RANKS["="]))
        text = f" {_SIGNS.get(name, name)} ".join(
            [first, *(expression(x, own + 1) for x in operands[1:])]
        )
    return f"({text})" if own < rank else text


def field_line(field: Field) -> str:
    if field.expression:
        return f"let {spell(field.name)} = {expression(field.expression)}"
    within = f" {field.range.spelled(field.format)}" if field.range else ""
    within += " verbatim" * field.verbatim
    return f"input {spell(field.name)}" + f": {field.type}{within}" * (field.type is not Type.FLAG)


def _listed(words: list[str]) -> list[str]:
    """A lone value could be taken for a type."""
    return [quote(words[0])] if len(words) == 1 and words[0].lower() in _TYPE_WORDS else words


def input_line(input: Input) -> str:
    head, error = (
        f"input {spell(input.name)}",
        f" ± {format_number(input.error)}" * bool(input.error),
    )
    chances = [f" ~ {format_number(chance)}" for chance in input.chances] or [""] * input.states
    if input.source:
        return field_line(input.source) + error
    if input.kind is Kind.FLAG:
        return head + chances[0]
    if input.is_cut and list(input.ranges) == cut_at(input.ranges):
        return f"{head}: number{error}"
    entries = _listed([_value(input, value) for value in input.values] + [OTHERS] * input.open)
    if input.ranges:
        entries = [f"{entry} {span}" for entry, span in zip(entries, input.ranges, strict=True)]
    listed = ", ".join(map(str.__add__, entries, chances))
    return f"{head}: {listed}{' smooth' * input.smooth}{error}"


def output_lines(output: Output) -> Iterator[str]:
    """Its declaration, and its payoffs."""
    name, levels = spell(output.name), [f" at {format_number(level)}" for level in output.levels]
    levels += [""] * (len(output.values) - len(levels))
    if output.yes_no:
        yield f"output {name}{levels[0]}"
    else:
        entries = map(str.__add__, _listed([spell(v, value=True) for v in output.values]), levels)
        listed = (" > " if output.ranked else ", ").join(entries)
        yield f"output {name}: {listed}{' unique' * (output.policy is Policy.UNIQUE)}"
    decisions = [name] if output.yes_no else [equality(output.name, v) for v in output.values]
    if amounts := list(zip(decisions, output.payoffs, strict=False)):
        yield "payoff " + ", ".join(f"{paid} = {format_number(a)}" for paid, a in amounts)
