"""Where two versions of a rule base decide differently."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import zip_longest
from typing import Any, NamedTuple

from rulenet.checking.examples import CertainReader, as_cell, cell, stranger, usual
from rulenet.checking.regions import Regions
from rulenet.checking.report import Cell, Finding, Search, Undecided
from rulenet.checking.search import Searcher, in_turn
from rulenet.errors import listing
from rulenet.expression import FIELD, Expression, Type
from rulenet.logic.counting import binary_total
from rulenet.logic.formula import FALSE, TRUE
from rulenet.logic.sat import Encoding, Solver
from rulenet.rulebase import RuleBase
from rulenet.schema import Input, Output, Policy, Range, Schema, cut_at, number_in
from rulenet.words import as_number

_VERSIONS = ("new", "old")

# A cell's state in each version. None where it is no state of that version.
_Joint = tuple[int | None, ...]


class _Entry(NamedTuple):
    """One of an output's values."""

    meaning: Hashable  # its name, a constant amount, or the number of a computed one
    holds: int


def differences(searcher: Searcher, old: RuleBase) -> Search:
    pair = _Pair(searcher, old)
    outputs = [{out.name: out for out in side.rulebase.schema.outputs} for side in pair.sides]
    yield from in_turn(
        pair.differences(out, outputs[1][name])
        for name, out in outputs[0].items()
        if name in outputs[1]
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
        self._searcher, new = searcher, searcher.encoding()
        self._solver = new.solver
        self.sides = [new, Encoding(old, new.solver)]
        self._regions, self._schemas = Regions(*self.sides), [new.rulebase.schema, old.schema]
        numbers: dict[Hashable, int] = {}
        self._meanings = [_meanings(schema, numbers) for schema in self._schemas]
        self._usual = usual(old.schema) | usual(new.rulebase.schema)
        self._cells: dict[int, list[tuple[list[str], Cell]]] = defaultdict(list)  # by literal
        self._disputed: list[tuple[str, str, Cell]] = []
        places: dict[Hashable, list[tuple[int, int]]] = defaultdict(list)
        for version, schema in enumerate(self._schemas):
            for index, input in enumerate(schema.inputs):
                if input.read:
                    meaning = self._meanings[version][input.name]
                    places[meaning].append((version, index))
                    if version and self._meanings[0].get(input.name, meaning) != meaning:
                        self._regions.renamed[version, index] = _as_old(input)
        for alike in places.values():
            self._join(alike)

    def _join(self, places: list[tuple[int, int]]) -> None:
        inputs = [self._regions.renamed.get(p) or self._schemas[p[0]].inputs[p[1]] for p in places]
        shared, disputed = _align(inputs)
        literals, names = self._solver.choice(len(shared)), [input.name for input in inputs]
        for literal, given in zip(literals, shared.values(), strict=True):
            self._cells[literal].append((names, given))
        if not inputs[0].field.expression:
            self._usual[names[0]] = next(iter(shared.values()), None)
        for position, (version, index) in enumerate(places):
            parts: list[list[int]] = [[] for _ in range(inputs[position].states)]
            for literal, states in zip(literals, shared, strict=True):
                parts[states[position] or 0].append(literal)
            self.sides[version].states[index] = [self._solver.any_of(part) for part in parts]
        self._disputed += [(_VERSIONS[s[0] is None], names[0], x) for s, x in disputed.items()]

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
        new, old = (
            {schema.fields[i].name: schema.fields[i] for i in schema.wanted}
            for schema in self._schemas
        )
        operands = {field.name for schema in self._schemas for field in schema.operands}
        for name in sorted(operands & new.keys() & old.keys()):
            if new[name] != old[name]:
                yield Finding("difference", f"`{name}` has another type or range", inputs=(name,))

    def differences(self, *outputs: Output) -> Search:
        """One region for each way in which the old answer turns into a new one."""
        output, solver, regions = outputs[0], self._solver, self._regions
        new, old = (self._entries(version, out) for version, out in enumerate(outputs))
        kinds = [_kind(out) for out in outputs]
        if kinds[0] != kinds[1] or (
            output.policy is Policy.REPORT and new[0].meaning != old[0].meaning
        ):
            yield Finding(
                "difference", f"`{output.name}` is computed differently", output=output.name
            )
            return
        if output.policy is Policy.REPORT:
            return
        differ = _differ(solver, output, new, old)
        unshared = set(new).symmetric_difference(old) if output.gathers else set(new)
        concluding = {n for n, x in zip(self._nodes(0, output), new, strict=True) if x in unshared}
        rules = [
            r for r in self.sides[0].rulebase.rules if not concluding.isdisjoint(r.conclusions)
        ]
        firing = [self.sides[0].literal(rule.node) for rule in rules]
        unseen = solver.variable()
        while answer := solver.solve([differ, unseen]):
            holds = solver.witness()
            now, before = (
                tuple(value for value, x in zip(out.values, side, strict=True) if holds(x.holds))
                for out, side in zip(outputs, (new, old), strict=True)
            )
            states, cells = regions.states(holds), self._given(holds)
            fired = [rule for rule, x in zip(rules, firing, strict=True) if holds(x)]
            if output.gathers:
                change = solver.all_of([differ, *(x if holds(x) else -x for _, x in unshared)])
                region, message = regions.widen(states, change), _exchange(now, before)
                solver.require_any([-unseen, *(-bound for bound in regions.bounds(region))])
            else:
                change = solver.all_of(x if holds(x) else -x for _, x in new + old)
                region = regions.widen(states, change)
                message = f"was {_said(outputs[1], before)} and is now {_said(output, now)}"
                message = "is computed differently" if now == before else message
                solver.require_any([-unseen, -change])
            yield Finding(
                "difference",
                f"`{output.name}` {message}",
                output=output.name,
                values=now,
                old_values=before,
                **regions.describe(states, region, cells),
                **self._searcher.cite(fired),
            )
        if answer is None:
            yield Undecided(f"`{output.name}`")

    def _given(self, holds: Callable[[int], bool]) -> dict[str, Cell]:
        chosen = (
            each for literal, cells in self._cells.items() if holds(literal) for each in cells
        )
        return {name: given for names, given in chosen for name in names}

    def _nodes(self, version: int, output: Output) -> Sequence[int]:
        schema = self._schemas[version]
        return self.sides[version].rulebase.decisions[
            schema.output_slices[schema.outputs.index(output)]
        ]

    def _entries(self, version: int, output: Output) -> list[_Entry]:
        fields = self._meanings[version]
        amounts = [x.value if x.is_constant else (fields[str(x.value)],) for x in output.amounts]
        literals = map(self.sides[version].literal, self._nodes(version, output))
        return list(map(_Entry, amounts or output.values, literals))


def _meanings(schema: Schema, numbers: dict[Hashable, int]) -> dict[str, Hashable]:
    """A computed field means its expression, whatever it and its parts are called."""
    meanings: dict[str, Hashable] = {field.name: field.name for field in schema.fields}

    def meaning(part: Expression) -> Hashable:
        if part.function == FIELD:
            return meanings[str(part.value)]
        shape = part.function, part.label or part.value, *map(meaning, part.operands)
        return numbers.setdefault(shape, len(numbers))

    for field in map(schema.fields.__getitem__, schema.sources):
        assert field.expression is not None
        meanings[field.name] = meaning(field.expression)
    return meanings


def _as_old(input: Input) -> Input:
    name = f"old.{input.name}"
    return replace(input, name=name, source=replace(input.field, name=name))


def _kind(output: Output) -> tuple[Any, ...]:
    """Outputs of one kind can be compared."""
    policy = None if output.competes else Policy.SUM if output.adds else output.policy
    return policy, output.type is Type.DATE


def _differ(solver: Solver, output: Output, new: list[_Entry], old: list[_Entry]) -> int:
    """Different computed amounts are taken to be unequal."""
    if output.adds:
        gained, lost = Counter(new) - Counter(old), Counter(old) - Counter(new)
        sides = _totals(solver, [*gained.elements()], [*lost.elements()])
    elif output.policy is Policy.LIST:
        while new and old and (ends := [end for end in (0, -1) if new[end] == old[end]]):
            new, old = (side[1:] if ends[0] == 0 else side[:-1] for side in (new, old))
        sides = [_slots(solver, side) for side in (new, old)]
    else:
        sides = [_reached(solver, output.policy, side, new + old) for side in (new, old)]
    keys = sides[0] | sides[1]
    return solver.any_of(solver.unequal(*(side.get(key, FALSE) for side in sides)) for key in keys)


def _totals(solver: Solver, *sides: list[_Entry]) -> list[dict[Hashable, int]]:
    """The bits of each side's sum of constants, and of its count of each computed amount."""
    constants = {x: Fraction(str(x)) for side in sides for x, _ in side if isinstance(x, float)}
    unit = math.lcm(*(fraction.denominator for fraction in constants.values()))
    terms: dict[tuple[int, Hashable], list[tuple[int, int]]] = defaultdict(list)
    for version, side in enumerate(sides):
        for amount, holds in side:
            if amount in constants:  # a negative one is added to the other side
                weight = int(constants[amount] * unit)
                terms[version ^ (weight < 0), None].append((holds, abs(weight)))
            elif amount is not None:
                terms[version, amount].append((holds, 1))
    totals: list[dict[Hashable, int]] = [{}, {}]
    for (version, amount), parts in terms.items():
        bits = binary_total(solver, *zip(*parts, strict=True))
        totals[version] |= {(amount, place): bit or FALSE for place, bit in enumerate(bits)}
    return totals


def _slots(solver: Solver, entries: list[_Entry]) -> dict[Hashable, int]:
    """That each place of a list has each entry."""
    lengths, ways = [TRUE], defaultdict(list)
    for meaning, holds in entries:
        if solver.expired:  # then every search is left undecided
            break
        longer = [solver.all_of([length, holds]) for length in lengths]
        for place, literal in enumerate(longer):
            ways[place, meaning].append(literal)
        same = (solver.all_of([length, -holds]) for length in lengths)
        lengths = list(map(solver.any_of, zip_longest(same, [FALSE, *longer], fillvalue=FALSE)))
    return {slot: solver.any_of(literals) for slot, literals in ways.items()}


def _reached(
    solver: Solver, policy: Policy, entries: list[_Entry], every: list[_Entry]
) -> dict[Hashable, int]:
    """That each value holds or, for the constants of `min` and `max`, it or one beyond it."""
    ways = defaultdict(list)
    for meaning, holds in entries:
        ways[meaning].append(holds)
    reached, beyond = {meaning: solver.any_of(x) for meaning, x in ways.items()}, FALSE
    if policy in (Policy.MIN, Policy.MAX):
        constants = {x for x, _ in every if isinstance(x, float)}
        for constant in sorted(constants, reverse=policy is Policy.MAX):
            reached[constant] = beyond = solver.any_of([beyond, reached.get(constant, FALSE)])
    return reached


def _said(output: Output, values: tuple[str, ...]) -> str:
    return f"`{'|'.join(values)}`" if values else "`false`" if output.yes_no else "without a value"


def _exchange(now: tuple[str, ...], before: tuple[str, ...]) -> str:
    """What a sum or list gains and loses in one situation."""
    new, old = (Counter(label.rpartition(" #")[0] or label for label in x) for x in (now, before))
    changes = [
        f"{verb} {listing([f'`{label}`' for label in labels.elements()])}"
        for verb, labels in (("gains", new - old), ("loses", old - new))
        if labels
    ]
    return " and ".join(changes) or "has its amounts in another order, or computed differently"


class _Alignment(NamedTuple):
    """One cell for each way in which the versions of an input can read a cell."""

    shared: dict[_Joint, Cell]
    disputed: dict[_Joint, Cell]  # that only one version takes as a value


def _align(versions: Sequence[Input]) -> _Alignment:
    readers, alignment = list(map(CertainReader, versions)), _Alignment({}, {})
    for candidate in _candidates(versions):
        states = tuple(reader.state(candidate) for reader in readers)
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
    if numbers := [input.field for input in versions if input.ranges]:
        ends = {end for input in versions for span in input.ranges for end in (span.low, span.high)}
        ends |= {number for number in map(as_number, values) if number is not None}
        points = [Range(end, end, True, True) for end in sorted(ends) if math.isfinite(end)]
        between = [span for span in cut_at(points) if span.low < span.high]
        yield from (as_cell(numbers[0], number_in(span)) for span in [*between, *points])
        if any(field.type is Type.INTEGER for field in numbers):
            yield from (number_in(span) + 0.5 for span in between)
    yield from (candidate for cells in own.values() for candidate in cells)
    if any(input.open for input in versions):
        yield stranger(values)
