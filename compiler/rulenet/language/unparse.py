"""Names, tests and declarations as rule text. All text that rulenet writes is spelled here."""

import math
import re
from collections.abc import Container, Iterator, Sequence
from itertools import groupby

from rulenet.schema import (
    BLANK,
    OTHERS,
    Input,
    Kind,
    Output,
    Policy,
    Range,
    cut_at,
    format_number,
)

_KEYWORDS = "and atleast else if in inf input not or otherwise output payoff then xor"
_RESERVED = frozenset([*_KEYWORDS.split(), "number"])
_BARE = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def spell(name: str, value: bool = False) -> str:
    """A name as the parser reads it back, quoted if need be. A `value` may be a bare number."""
    bare = _BARE.fullmatch(name) and name.casefold().replace("ı", "i") not in _RESERVED
    return str(name) if bare or (value and _NUMBER.fullmatch(name)) else quote(name)


def quote(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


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
    if span.low == span.high:
        return f"{spell(name)} = {format_number(span.low)}"
    if span.low == -math.inf and span.high < math.inf:
        return f"{spell(name)} <{'=' * span.high_closed} {format_number(span.high)}"
    if span.low > -math.inf and span.high == math.inf:
        return f"{spell(name)} >{'=' * span.low_closed} {format_number(span.low)}"
    return f"{spell(name)} in {span}"


def one_of(name: str, words: Sequence[str], negated: bool = False) -> str:
    """The test for some values, which are spelled already."""
    if len(words) == 1:
        return f"{spell(name)} {'!=' if negated else '='} {words[0]}"
    test = f"{spell(name)} in {{{', '.join(words)}}}"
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
        return "!" * (states == 2) + spell(name)
    words = [_value(input, value) for value in input.state_names]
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
        yield one_of(input.name, [BLANK], negated=True)
        return
    for inside, run in groupby(range(len(ranges)), lambda state: states >> state & 1):
        if inside:
            first, last = (spans := [ranges[state] for state in run])[0], spans[-1]
            yield comparison(
                input.name, first._replace(high=last.high, high_closed=last.high_closed)
            )
    if states >> len(ranges):
        yield one_of(input.name, [BLANK])


def _value(input: Input, value: str) -> str:
    if value in (BLANK, OTHERS):
        return value
    return quote(value) if value in input.texts else spell(value, value=True)


def input_line(input: Input) -> str:
    head, error = (
        f"input {spell(input.name)}",
        f" ± {format_number(input.error)}" * bool(input.error),
    )
    chances = [f" ~ {format_number(chance)}" for chance in input.chances] or [""] * input.states
    if input.kind is Kind.FLAG:
        return head + chances[0]
    if input.is_cut and list(input.ranges) == cut_at(input.ranges):
        return f"{head}: number{error}"
    entries = [_value(input, value) for value in input.values] + [OTHERS] * input.open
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
        entries = (spell(v, value=True) + at for v, at in zip(output.values, levels, strict=True))
        listed = (" > " if output.ranked else ", ").join(entries)
        yield f"output {name}: {listed}{' unique' * (output.policy is Policy.UNIQUE)}"
    decisions = [name] if output.yes_no else [equality(output.name, v) for v in output.values]
    if amounts := list(zip(decisions, output.payoffs, strict=False)):
        yield "payoff " + ", ".join(f"{paid} = {format_number(a)}" for paid, a in amounts)
