"""Pairs of rules that give one output two values."""

from collections.abc import Iterator
from typing import NamedTuple

from rulenet.checking.inquiry import Inquiry, in_turn
from rulenet.checking.regions import Regions
from rulenet.checking.report import Finding, Search, Undecided
from rulenet.language import spell
from rulenet.logic.clauses import Formula
from rulenet.rulebase import Rule


class _Claim(NamedTuple):
    rule: Rule
    value: str
    fires: int


def conflicts(inquiry: Inquiry) -> Search:
    regions, outputs = Regions(inquiry.encoding()), inquiry.rulebase.schema.outputs
    contested = (i for i, output in enumerate(outputs) if output.values[1:] and not output.ranked)
    yield from in_turn(_conflicts(inquiry, regions, index) for index in contested)


def _conflicts(inquiry: Inquiry, regions: Regions, index: int) -> Search:
    """Every conflicting pair of one output. One proof clears all the rules that have none."""
    rulebase, encoding, formula = inquiry.rulebase, regions.encoding, regions.encoding.formula
    output = rulebase.schema.outputs[index]
    decisions = rulebase.decisions[rulebase.schema.output_slices[index]]
    givers = [inquiry.givers.get(node, []) for node in decisions]
    claims = [
        _Claim(
            rulebase.rules[rule], output.values[value], encoding.literal(rulebase.rules[rule].node)
        )
        for rule, value in _suspects(inquiry, givers, formula)
    ]
    if not claims:
        return
    conflict = formula.two_of([encoding.literal(node) for node in decisions])
    settled = True

    def firing(given: int, candidates: list[_Claim]) -> Iterator[_Claim]:
        """Takes out each candidate that can fire along with `given`, as its witness is found."""
        nonlocal settled
        while candidates:
            some = formula.variable()
            formula.require_any([-some, *(claim.fires for claim in candidates)])
            if not (answer := formula.solve([given, some])):
                settled &= answer is not None
                return
            holds = formula.witness()
            yield candidates.pop(next(i for i, c in enumerate(candidates) if holds(c.fires)))
            formula.require_any([-some])

    for claim in firing(conflict, claims):
        for rival in firing(claim.fires, [c for c in claims if c.value != claim.value]):
            states = regions.states(formula.witness())
            region = regions.widen(states, formula.all_of([claim.fires, rival.fires]))
            first, second = sorted([claim, rival])
            ranking = " > ".join(spell(c.value, value=True) for c in (first, second))
            yield Finding(
                "conflict",
                f"`{output.name}` is both `{first.value}` and `{second.value}`",
                f"narrow a rule, set priorities (`output {spell(output.name)}: {ranking}"
                f"{' > …' * (len(decisions) > 2)}`), or use separate yes/no outputs",
                output=output.name,
                values=(first.value, second.value),
                **inquiry.cite([first.rule, second.rule]),
                **regions.describe(states, region),
            )
    if not settled:
        yield Undecided(f"`{output.name}`")


def _suspects(
    inquiry: Inquiry, givers: list[list[int]], formula: Formula
) -> Iterator[tuple[int, int]]:
    """Each rule and the position of its value, if it comes near a rule for another value."""
    sets = [sum(1 << rule for rule in rules) for rules in givers]
    once = twice = 0
    for own in sets:
        once, twice = once | own, twice | once & own
    for value, (rules, own) in enumerate(zip(givers, sets, strict=True)):
        rivals = once & ~own | twice
        yield from ((r, value) for r in rules if formula.expired or inquiry.boxes.near(r) & rivals)
