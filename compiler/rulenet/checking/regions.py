"""Widens one situation into a region: for each input that matters, a set of its states."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import Any

from rulenet.checking.conditions import Speller
from rulenet.checking.situations import situation
from rulenet.logic.clauses import Encoding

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
        needed = self.encoding.formula.shrink([-goal], list(pins))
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
        return {
            "inputs": tuple(self._schema.inputs[input].name for input in sorted(region)),
            "condition": self._speller.condition(region),
            "situation": situation(self._schema, states),
        }

    @cached_property
    def _speller(self) -> Speller:
        return Speller(self.encoding.rulebase)

    def _safe_states(self, index: int, state: int, escape: list[int]) -> set[int]:
        """The states of one input that rule out `escape`. Those of a number stay in one run."""

        def safe(start: int, stop: int) -> bool:
            bounds = self.bounds({index: set(range(start, stop))})
            return self.encoding.formula.attempt([*escape, *bounds]) is False

        input = self._schema.inputs[index]
        ordered = len(input.ranges) if input.is_cut else 0
        held = {s for s in range(ordered, input.states) if s == state or safe(s, s + 1)}
        if state < ordered:
            start = bisect_left(range(state), True, key=lambda s: safe(s, state))
            above = range(state + 1, ordered)
            reach = bisect_left(above, True, key=lambda s: not safe(state + 1, s + 1))
            held.update(range(start, state + 1 + reach))
        return held
