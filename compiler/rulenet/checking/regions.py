"""Situations and regions of them: widening one situation, and putting both in the user's words."""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from itertools import count
from typing import Any

from rulenet.checking.report import Cell
from rulenet.language import unparse
from rulenet.logic.sat import Encoding
from rulenet.schema import Input, Kind, Output, Range, Schema
from rulenet.words import fold

Region = dict[int, set[int]]


class Regions:
    def __init__(self, encoding: Encoding) -> None:
        self.encoding, self._schema = encoding, encoding.rulebase.schema

    def states(self, holds: Callable[[int], bool]) -> dict[int, int]:
        """Each input's state in a witness."""
        return {
            input: next(state for state, literal in enumerate(literals) if holds(literal))
            for input, literals in sorted(self.encoding.states.items())
        }

    def widen(self, states: dict[int, int], goal: int) -> Region:
        """A region around `states`, throughout which the literal `goal` is proved to hold."""
        pins = {self.encoding.states[input][state]: input for input, state in states.items()}
        needed = self.encoding.solver.shrink([-goal], list(pins))
        region = {pins[pin]: {states[pins[pin]]} for pin in needed}
        for input in list(region):
            others = {other: held for other, held in region.items() if other != input}
            region[input] = self._safe_states(input, states[input], [-goal, *self.bounds(others)])
            if len(region[input]) == self._schema.inputs[input].states:
                del region[input]
        return region

    def bounds(self, region: Region) -> list[int]:
        """Literals that all hold exactly within the region."""
        bounds = []
        for input, held in region.items():
            literals = self.encoding.states[input]
            if len(held) == 1:
                bounds.append(literals[min(held)])
            else:
                bounds += [-literal for state, literal in enumerate(literals) if state not in held]
        return bounds

    def describe(self, states: dict[int, int], region: Region) -> dict[str, Any]:
        """The `inputs`, `condition` and `situation` of a finding."""
        tests = (
            unparse.test(self._schema.inputs[input], sum(1 << s for s in held), self._ambiguous)
            for input, held in sorted(region.items())
        )
        return {
            "inputs": tuple(self._schema.inputs[input].name for input in sorted(region)),
            "condition": " & ".join(tests) or None,
            "situation": situation(self._schema, states),
        }

    @cached_property
    def _ambiguous(self) -> set[str]:
        """A yes/no input cannot stand alone if some value has the same name."""
        owners: list[Input | Output] = [*self._schema.inputs, *self._schema.outputs]
        concluded = {name.partition("=")[2] for name in self.encoding.rulebase.names.values()}
        return concluded.union(*(owner.values for owner in owners))

    def _safe_states(self, index: int, state: int, escape: list[int]) -> set[int]:
        """The states of one input that rule out `escape`. Those of a number stay in one run."""

        def safe(start: int, stop: int) -> bool:
            bounds = self.bounds({index: set(range(start, stop))})
            return self.encoding.solver.attempt([*escape, *bounds]) is False

        input = self._schema.inputs[index]
        ordered = len(input.ranges) if input.is_cut else 0
        held = {s for s in range(ordered, input.states) if s == state or safe(s, s + 1)}
        if state < ordered:
            start = bisect_left(range(state), True, key=lambda s: safe(s, state))
            above = range(state + 1, ordered)
            reach = bisect_left(above, True, key=lambda s: not safe(state + 1, s + 1))
            held.update(range(start, state + 1 + reach))
        return held


def situation(schema: Schema, states: Mapping[int, int]) -> dict[str, Cell]:
    """A cell for every input. Those that `states` leaves out take their first state."""
    return {input.name: cell(input, states.get(i, 0)) for i, input in enumerate(schema.inputs)}


def cell(input: Input, state: int) -> Cell:
    """What a user would write to put the input in this state, with certainty."""
    if input.blank_is_value and state == input.states - 1:
        return None
    if input.kind is Kind.FLAG:
        return state == 0
    if input.kind is Kind.GROUP:
        return input.values[state] if state < len(input.values) else stranger(input.values)
    if input.smooth and len(input.ranges) > 1:
        return plain(input.midpoints[state])
    return number_in(input.ranges[state])


def stranger(values: Collection[str]) -> str:
    """A value that is none of these."""
    taken = set(map(fold, values))
    return next(name for n in count() if (name := f"other{n or ''}") not in taken)


def number_in(span: Range) -> float:
    """A finite number, as round as the range allows. Mistakes gather at ends, so they go first."""
    middle = span.low / 2 + span.high / 2
    beyond = [span.low + 1, span.high - 1, 0.0]
    rounded = [round(middle, digits) for digits in range(7)]
    numbers = [span.low, span.high, *rounded, middle, *beyond, span.first, span.last]
    return plain(next(x for x in numbers if math.isfinite(x) and span.first <= x <= span.last))


def plain(number: float) -> float:
    return int(number) if number.is_integer() and abs(number) < 1e15 else number
