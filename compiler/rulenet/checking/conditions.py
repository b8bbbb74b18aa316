"""Sets of situations as rule text."""

from collections.abc import Mapping, Set
from dataclasses import replace

from rulenet.language.spelling import comparison, spell
from rulenet.rulebase import RuleBase
from rulenet.schema import BLANK, Input, Kind, format_number


class Speller:
    def __init__(self, rulebase: RuleBase) -> None:
        self._inputs = inputs = rulebase.schema.inputs
        # A yes/no input cannot stand alone if some value has the same name.
        self._values = {value for input in inputs for value in input.values}
        self._values |= {value for output in rulebase.schema.outputs for value in output.values}
        self._values |= {name.partition("=")[2] for name in rulebase.names.values()}

    def condition(self, region: Mapping[int, Set[int]]) -> str | None:
        """`region` has the states of each input that matters. None if no input does."""
        tests = [self._test(self._inputs[input], region[input]) for input in sorted(region)]
        return " & ".join(tests) or None

    def _test(self, input: Input, states: Set[int]) -> str:
        name = spell(input.name)
        if input.is_cut:
            return _comparison(input, states)
        others = set(range(input.states)) - states
        if input.kind is Kind.FLAG and input.name not in self._values and {0} in (states, others):
            return name if 0 in states else f"!{name}"
        words = [spell(value, value=True) for value in input.values]
        words = ["yes", "no"] if input.kind is Kind.FLAG else words + [""] * input.open
        words += [BLANK] * input.blank_is_value
        held, excluded = ([words[state] for state in sorted(part)] for part in (states, others))
        # An open group's other values have no name, so only the opposite test can say them.
        if "" in held or (len(excluded) * 2 < len(held) and "" not in excluded):
            return " & ".join(f"{name} != {word}" for word in excluded)
        return f"{name} = {held[0]}" if len(held) == 1 else f"{name} in {{{', '.join(held)}}}"


def _comparison(input: Input, states: Set[int]) -> str:
    """`states` is one run of a number's ranges, or its blank, or both."""
    name, run = spell(input.name), [input.ranges[s] for s in sorted(states - {len(input.ranges)})]
    if not run:
        return f"{name} = {BLANK}"
    span = replace(run[0], high=run[-1].high, high_closed=run[-1].high_closed)
    if len(run) == len(input.ranges):
        test = f"{name} != {BLANK}"
    elif span.low == span.high:
        test = f"{name} = {format_number(span.low)}"
    else:
        test = comparison(input.name, span)
    return test if len(run) == len(states) else f"({test} | {name} = {BLANK})"
