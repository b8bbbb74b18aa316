"""Regions of situations: widening one situation, and putting the region in the user's words."""

from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from rulenet.checking.examples import Region, cell, fields_that_give, usual
from rulenet.checking.report import Cell
from rulenet.language import unparse
from rulenet.logic.sat import Encoding
from rulenet.schema import Input, Output

_Place = tuple[int, int]  # a version, and an input of it
_Held = dict[_Place, set[int]]


class Regions:
    """Over the inputs of one version of the rules, or of several that share a solver."""

    def __init__(self, *versions: Encoding) -> None:
        self.encoding, self._versions, self._solver = versions[0], versions, versions[0].solver
        self._schemas = [version.rulebase.schema for version in versions]
        self.renamed: dict[_Place, Input] = {}  # those that go by another name in a finding

    def states(self, holds: Callable[[int], bool]) -> dict[_Place, int]:
        """Each input's state in a witness."""
        return {
            (version, input): next(s for s, literal in enumerate(literals) if holds(literal))
            for version, encoding in enumerate(self._versions)
            for input, literals in sorted(encoding.states.items())
        }

    def widen(self, states: dict[_Place, int], goal: int) -> _Held:
        """A region around `states`, throughout which the literal `goal` is proved to hold."""
        pins = {self._literals(place)[state]: place for place, state in reversed(states.items())}
        needed = self._solver.shrink([-goal], list(reversed(pins)))
        region = {pins[pin]: {states[pins[pin]]} for pin in needed}
        for place in list(region):
            others = {other: held for other, held in region.items() if other != place}
            region[place] = self._safe_states(place, states[place], [-goal, *self.bounds(others)])
            if len(region[place]) == self._input(place).states:
                del region[place]
        return region

    def bounds(self, region: _Held) -> list[int]:
        """Literals that all hold exactly within the region."""
        bounds = []
        for place, held in region.items():
            literals = self._literals(place)
            if len(held) == 1:
                bounds.append(literals[min(held)])
            else:
                bounds += [-literal for state, literal in enumerate(literals) if state not in held]
        return bounds

    def describe(
        self, states: dict[_Place, int], region: _Held, cells: Mapping[str, Cell] | None = None
    ) -> dict[str, Any]:
        """A finding's region and example. `cells` are the witness's, if `states` cannot tell."""
        order = {
            name: i for i, name in enumerate(dict.fromkeys(self._input(p).name for p in states))
        }
        places = sorted(region, key=lambda place: order[self._input(place).name])
        if cells is None:
            cells = {self._input(p).name: cell(self._input(p), s) for p, s in states.items()}
        computed = [self._input(p).name for p in places if self._input(p).field.expression]
        situation = self._usual | {name: x for name, x in cells.items() if name in self._usual}
        inputs = [self._input(place).name for place in places]
        fields = self._fields_for(region) if any(s.sources for s in self._schemas) else {}
        given = [
            self._schemas[v].fields[x].name for v, i in places for x in self._schemas[v].behind(i)
        ]
        if fields is not None:
            situation, inputs = situation | fields, given
        elif computed:  # they are given directly, which takes that their fields are left out
            sources = set(given).difference(inputs)
            situation = {name: x for name, x in situation.items() if name not in sources}
            situation |= {name: cells[name] for name in computed}
        tests = (
            unparse.test(self._input(place), sum(1 << s for s in region[place]), self._ambiguous)
            for place in places
        )
        return {
            "inputs": tuple(dict.fromkeys(inputs)),
            "condition": " & ".join(dict.fromkeys(tests)) or None,
            "situation": situation,
            "may_be_out_of_reach": fields is None and bool(computed),
        }

    def _fields_for(self, region: _Held) -> dict[str, Cell] | None:
        parts: list[Region] = [{} for _ in self._schemas]
        for (version, input), held in region.items():
            parts[version][input] = held
        return fields_that_give(list(zip(self._schemas, parts, strict=True)))

    def _input(self, place: _Place) -> Input:
        return self.renamed.get(place) or self._schemas[place[0]].inputs[place[1]]

    def _literals(self, place: _Place) -> list[int]:
        return self._versions[place[0]].states[place[1]]

    @cached_property
    def _usual(self) -> dict[str, Cell]:
        return {n: x for schema in reversed(self._schemas) for n, x in usual(schema).items()}

    @cached_property
    def _ambiguous(self) -> set[str]:
        """A yes/no input cannot stand alone if some value has the same name."""
        owners: list[Input | Output] = [*self._schemas[0].inputs, *self._schemas[0].outputs]
        concluded = {name.partition("=")[2] for name in self.encoding.rulebase.names.values()}
        return concluded.union(*(owner.values for owner in owners))

    def _safe_states(self, place: _Place, state: int, escape: list[int]) -> set[int]:
        """The states of one input that rule out `escape`. Those of a number stay in one run."""

        def safe(start: int, stop: int) -> bool:
            bounds = self.bounds({place: set(range(start, stop))})
            return self._solver.attempt([*escape, *bounds]) is False

        input = self._input(place)
        ordered = len(input.ranges) if input.is_cut else 0
        held = {s for s in range(ordered, input.states) if s == state or safe(s, s + 1)}
        if state < ordered:
            start = bisect_left(range(state), True, key=lambda s: safe(s, state))
            above = range(state + 1, ordered)
            reach = bisect_left(above, True, key=lambda s: not safe(state + 1, s + 1))
            held.update(range(start, state + 1 + reach))
        return held
