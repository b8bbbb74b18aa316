"""Where two versions of a rule base decide differently."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rulenet.checking.regions import cell, number_in, situation, stranger
from rulenet.checking.report import Cell, Finding, Search, Undecided
from rulenet.checking.search import Searcher, in_turn
from rulenet.evidence.cells import BadCell, FieldReader
from rulenet.evidence.states import BLANK_STATE, States
from rulenet.logic.formula import FALSE
from rulenet.logic.sat import Encoding
from rulenet.rulebase import RuleBase
from rulenet.schema import Input, Output, Range, cut_at
from rulenet.words import as_number

_VERSIONS = ("new", "old")

# A cell's state in each version. None where it is no state of that version.
_Joint = tuple[int | None, ...]


def differences(searcher: Searcher, old: RuleBase) -> Search:
    pair = _Pair(searcher, old)
    outputs = [{out.name: out for out in side.rulebase.schema.outputs} for side in pair.sides]
    yield from in_turn(
        pair.differences(out) for out in outputs[0].values() if out.name in outputs[1]
    )
    for version, own, other in zip(_VERSIONS, outputs, outputs[::-1], strict=True):
        for name in own:
            if name not in other:
                message = f"only the {version} rules have the output `{name}`"
                yield Finding("difference", message, output=name)
    yield from pair.disputes


class _Pair:
    """Both versions in one solver, where what they have in common is written once."""

    def __init__(self, searcher: Searcher, old: RuleBase) -> None:
        self._inquiry, new = searcher, searcher.encoding()
        self._solver = new.solver
        self.sides = [new, Encoding(old, new.solver)]
        self._usual = situation(old.schema, {}) | situation(new.rulebase.schema, {})
        self._cells: dict[str, dict[int, Cell]] = {}  # for each input, by literal
        self._disputed: list[tuple[str, str, Cell]] = []
        places: dict[str, dict[Encoding, int]] = defaultdict(dict)
        for side in self.sides:
            for index, input in enumerate(side.rulebase.schema.inputs):
                if input.read:
                    places[input.name][side] = index
        for name, place in places.items():
            self._join(name, place)
        self._decisions = [dict(_decisions(side.rulebase)) for side in self.sides]

    def _join(self, name: str, place: dict[Encoding, int]) -> None:
        versions = [side.rulebase.schema.inputs[index] for side, index in place.items()]
        shared, disputed = _align(versions)
        literals = self._solver.choice(len(shared))
        self._cells[name] = dict(zip(literals, shared.values(), strict=True))
        self._usual[name] = next(iter(shared.values()), None)
        for position, (side, index) in enumerate(place.items()):
            parts: list[list[int]] = [[] for _ in range(versions[position].states)]
            for literal, states in zip(literals, shared, strict=True):
                parts[states[position] or 0].append(literal)
            side.states[index] = [self._solver.any_of(part) for part in parts]
        self._disputed += [(_VERSIONS[s[0] is None], name, given) for s, given in disputed.items()]

    @property
    def disputes(self) -> Search:
        for version, name, given in self._disputed:
            value = "a blank" if given is None else f"`{given}`"
            yield Finding(
                "difference",
                f"only the {version} rules take {value} as a value of `{name}`",
                inputs=(name,),
                situation=self._usual | {name: given},
            )

    def differences(self, output: Output) -> Search:
        """One situation for each way in which the old answer turns into a new one."""
        solver, nodes = self._solver, [decisions[output.name] for decisions in self._decisions]
        new, old = (
            {value: side.literal(node) for value, node in values.items()}
            for side, values in zip(self.sides, nodes, strict=True)
        )
        differ = solver.any_of(
            [solver.unequal(new.get(v, FALSE), old.get(v, FALSE)) for v in new | old]
        )
        concluding = set(nodes[0].values())
        rules = [
            r for r in self._inquiry.rulebase.rules if not concluding.isdisjoint(r.conclusions)
        ]
        firing = [self.sides[0].literal(rule.node) for rule in rules]
        unseen = solver.variable()
        while answer := solver.solve([differ, unseen]):
            holds = solver.witness()
            now, before = (tuple(v for v in side if holds(side[v])) for side in (new, old))
            change = solver.all_of(x if holds(x) else -x for x in [*new.values(), *old.values()])
            solver.require_any([-unseen, -change])
            pins = {x: name for name, cells in self._cells.items() for x in cells if holds(x)}
            yield Finding(
                "difference",
                f"`{output.name}` was {_said(output, before)} and is now {_said(output, now)}",
                output=output.name,
                values=now,
                old_values=before,
                inputs=tuple(pins[x] for x in solver.shrink([-change], list(pins))),
                situation=self._usual | {name: self._cells[name][x] for x, name in pins.items()},
                **self._inquiry.cite([r for r, x in zip(rules, firing, strict=True) if holds(x)]),
            )
        if answer is None:
            yield Undecided(f"`{output.name}`")


def _decisions(rulebase: RuleBase) -> Iterator[tuple[str, dict[str, int]]]:
    """Each output's name, and the node of each of its values."""
    for output, values in zip(rulebase.schema.outputs, rulebase.schema.output_slices, strict=True):
        yield output.name, dict(zip(output.values, rulebase.decisions[values], strict=True))


def _said(output: Output, values: tuple[str, ...]) -> str:
    return f"`{'|'.join(values)}`" if values else "`false`" if output.yes_no else "without a value"


class _Alignment(NamedTuple):
    """One cell for each way in which the versions of an input can read a cell."""

    shared: dict[_Joint, Cell]
    disputed: dict[_Joint, Cell]  # that only one version takes as a value


def _align(versions: Sequence[Input]) -> _Alignment:
    crisp = [replace(input, smooth=False, error=0) for input in versions]
    readers = [(FieldReader(input), States(input)) for input in crisp]
    alignment = _Alignment({}, {})
    for candidate in _candidates(versions):
        states = tuple(_state(*reader, candidate) for reader in readers)
        if None not in states:
            alignment.shared.setdefault(states, candidate)
        elif set(states) != {None}:
            alignment.disputed.setdefault(states, candidate)
    return alignment


def _candidates(versions: Sequence[Input]) -> Iterator[Cell]:
    """Cells of every kind that the versions tell apart, the best witnesses first."""
    own = {input: [cell(input, state) for state in range(input.states)] for input in versions}
    values = [value for input in versions for value in input.values]
    # A smooth range is certain at its midpoint alone, and ties with its neighbour at an end.
    yield from (candidate for input in own if input.smooth for candidate in own[input])
    if any(input.ranges for input in versions):
        ends = {end for input in versions for span in input.ranges for end in (span.low, span.high)}
        ends |= {number for number in map(as_number, values) if number is not None}
        points = [Range(end, end, True, True) for end in sorted(ends) if math.isfinite(end)]
        between = [span for span in cut_at(points) if span.low < span.high]
        yield from map(number_in, [*between, *points])
    yield from (candidate for cells in own.values() for candidate in cells)
    if any(input.open for input in versions):
        yield stranger(values)


def _state(reader: FieldReader, states: States, candidate: Cell) -> int | None:
    try:
        reading = states.reading(np.array([reader.value(candidate)], float))
    except BadCell:
        return None
    return int(reading[0]) if reading.ndim == 1 and reading[0] != BLANK_STATE else None
