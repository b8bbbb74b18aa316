"""Where two versions of a rule base decide differently."""

from collections import defaultdict
from collections.abc import Iterator

from rulenet.checking.alignment import align
from rulenet.checking.inquiry import Inquiry, in_turn
from rulenet.checking.report import Cell, Finding, Search, Undecided
from rulenet.checking.situations import situation
from rulenet.logic.clauses import FALSE, Encoding
from rulenet.rulebase import RuleBase
from rulenet.schema import Output

_VERSIONS = ("new", "old")


def differences(inquiry: Inquiry, old: RuleBase) -> Search:
    pair = _Pair(inquiry, old)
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
    """Both versions in one formula, where what they have in common is written once."""

    def __init__(self, inquiry: Inquiry, old: RuleBase) -> None:
        self._inquiry, new = inquiry, inquiry.encoding()
        self._formula = new.formula
        self.sides = [new, Encoding(old, new.formula)]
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
        shared, disputed = align(versions)
        literals = self._formula.choice(len(shared))
        self._cells[name] = dict(zip(literals, shared.values(), strict=True))
        self._usual[name] = next(iter(shared.values()), None)
        for position, (side, index) in enumerate(place.items()):
            parts: list[list[int]] = [[] for _ in range(versions[position].states)]
            for literal, states in zip(literals, shared, strict=True):
                parts[states[position] or 0].append(literal)
            side.states[index] = [self._formula.any_of(part) for part in parts]
        self._disputed += [(_VERSIONS[s[0] is None], name, cell) for s, cell in disputed.items()]

    @property
    def disputes(self) -> Search:
        for version, name, cell in self._disputed:
            value = "a blank" if cell is None else f"`{cell}`"
            yield Finding(
                "difference",
                f"only the {version} rules take {value} as a value of `{name}`",
                inputs=(name,),
                situation=self._usual | {name: cell},
            )

    def differences(self, output: Output) -> Search:
        """One situation for each way in which the old answer turns into a new one."""
        formula, nodes = self._formula, [decisions[output.name] for decisions in self._decisions]
        new, old = (
            {value: side.literal(node) for value, node in values.items()}
            for side, values in zip(self.sides, nodes, strict=True)
        )
        differ = formula.any_of(
            [formula.unequal(new.get(v, FALSE), old.get(v, FALSE)) for v in new | old]
        )
        concluding = set(nodes[0].values())
        rules = [
            r for r in self._inquiry.rulebase.rules if not concluding.isdisjoint(r.conclusions)
        ]
        firing = [self.sides[0].literal(rule.node) for rule in rules]
        unseen = formula.variable()
        while answer := formula.solve([differ, unseen]):
            holds = formula.witness()
            now, before = (tuple(v for v in side if holds(side[v])) for side in (new, old))
            change = formula.all_of(x if holds(x) else -x for x in [*new.values(), *old.values()])
            formula.require_any([-unseen, -change])
            pins = {x: name for name, cells in self._cells.items() for x in cells if holds(x)}
            yield Finding(
                "difference",
                f"`{output.name}` was {_said(output, before)} and is now {_said(output, now)}",
                output=output.name,
                values=now,
                old_values=before,
                inputs=tuple(pins[x] for x in formula.shrink([-change], list(pins))),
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
