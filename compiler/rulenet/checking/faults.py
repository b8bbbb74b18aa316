"""Gaps, where an output has no value, and conflicts, where rules give it two."""

from collections.abc import Iterator
from heapq import nsmallest
from typing import NamedTuple

from rulenet.checking.regions import Regions
from rulenet.checking.report import Finding, Search, Undecided
from rulenet.checking.search import Searcher, in_turn
from rulenet.errors import listing
from rulenet.importers import OVERLAP
from rulenet.language import spell
from rulenet.logic.sat import Solver
from rulenet.rulebase import Rule, RuleBase
from rulenet.schema import Policy
from rulenet.words import natural_order

_BESIDE = 3  # rules that are named beside a gap


def gaps(searcher: Searcher) -> Search:
    regions, outputs = Regions(searcher.encoding()), searcher.rulebase.schema.outputs
    open_to_gaps = (i for i, output in enumerate(outputs) if output.competes and not output.yes_no)
    yield from in_turn(_gaps(regions, index) for index in open_to_gaps)


def _gaps(regions: Regions, index: int) -> Search:
    """Regions that together cover every gap of one output. They may overlap."""
    encoding, solver = regions.encoding, regions.encoding.solver
    output = encoding.rulebase.schema.outputs[index]
    gap = encoding.literal(encoding.rulebase.undecided[index])
    new = solver.variable()  # outside the regions so far
    rows: dict[str, dict[int, int]] = {}
    while answer := solver.solve([gap, new]):
        states = regions.states(solver.witness())
        region = regions.widen(states, gap)
        solver.require_any([-new, *(-bound for bound in regions.bounds(region))])
        rows = rows or _named_rules(encoding.rulebase, index)
        beside = _beside(rows, {input: state for (_, input), state in states.items()})
        yield Finding(
            "gap",
            f"no rule {'decides' if region else 'ever decides'} `{output.name}`"
            + f", next to {listing(beside)}" * bool(beside),
            f"add a rule for it, or a default: `otherwise {spell(output.name)} = VALUE`",
            output=output.name,
            **regions.describe(states, region),
        )
    if answer is None:
        yield Undecided(f"`{output.name}`")


def _named_rules(rulebase: RuleBase, index: int) -> dict[str, dict[int, int]]:
    """The states that each asks for. They are the rows, if the output is that of a table."""
    decisions = rulebase.decisions[rulebase.schema.output_slices[index]]
    rules = (rulebase.rules[i] for node in decisions for i in rulebase.support.get(node, ()))
    return {
        rule.name: rulebase.states_of(x for x in rule.conditions if x in rulebase.tests) or {}
        for rule in rules
        if rule.name and not rule.name.startswith(OVERLAP)
    }


def _beside(rows: dict[str, dict[int, int]], states: dict[int, int]) -> list[str]:
    """The rules that miss a situation in the fewest inputs, and there most narrowly."""

    def distance(name: str) -> tuple[int, int]:
        missed = [
            (x, states[i])
            for i, x in rows[name].items()
            if not x >> states.get(i, 0) & 1 and i in states
        ]
        return len(missed), sum(not mask << 1 >> state & 0b101 for mask, state in missed)

    nearest = nsmallest(_BESIDE, rows, key=distance)
    return natural_order(name for name in nearest if distance(name)[0] == distance(nearest[0])[0])


class _Claim(NamedTuple):
    rule: Rule
    value: str
    fires: int
    party: int  # the rules of one party may fire together


def conflicts(searcher: Searcher) -> Search:
    regions, outputs = Regions(searcher.encoding()), searcher.rulebase.schema.outputs
    contested = (
        i
        for i, output in enumerate(outputs)
        if output.policy is Policy.UNIQUE or (output.values[1:] and output.policy is Policy.ANY)
    )
    yield from in_turn(_conflicts(searcher, regions, index) for index in contested)


def _conflicts(searcher: Searcher, regions: Regions, index: int) -> Search:
    """Every conflicting pair of one output. One proof clears all the rules that have none."""
    rulebase, encoding, solver = searcher.rulebase, regions.encoding, regions.encoding.solver
    output = rulebase.schema.outputs[index]
    decisions = rulebase.decisions[rulebase.schema.output_slices[index]]
    parties = [
        (value, rules)
        for value, node in zip(output.values, decisions, strict=True)
        for every in [searcher.supporters.get(node, [])]
        for rules in ([[rule] for rule in every] if output.policy is Policy.UNIQUE else [every])
    ]
    claims = [
        _Claim(
            rulebase.rules[rule],
            parties[party][0],
            encoding.literal(rulebase.rules[rule].node),
            party,
        )
        for rule, party in _suspects(searcher, [rules for _, rules in parties], solver)
    ]
    if not claims:
        return
    if output.policy is Policy.UNIQUE:
        conflict = solver.two_of([claim.fires for claim in claims])
    else:
        conflict = solver.two_of([encoding.literal(node) for node in decisions])
    settled = True

    def firing(given: int, candidates: list[_Claim]) -> Iterator[_Claim]:
        """Takes out each candidate that can fire along with `given`, as its witness is found."""
        nonlocal settled
        while candidates:
            some = solver.variable()
            solver.require_any([-some, *(claim.fires for claim in candidates)])
            if not (answer := solver.solve([given, some])):
                settled &= answer is not None
                return
            holds = solver.witness()
            yield candidates.pop(next(i for i, c in enumerate(candidates) if holds(c.fires)))
            solver.require_any([-some])

    for claim in firing(conflict, claims):
        for rival in firing(claim.fires, [c for c in claims if c.party != claim.party]):
            states = regions.states(solver.witness())
            region = regions.widen(states, solver.all_of([claim.fires, rival.fires]))
            first, second = sorted([claim, rival])
            ranking = " > ".join(spell(c.value, value=True) for c in (first, second))
            message = f"`{output.name}` is both `{first.value}` and `{second.value}`"
            help = (
                f"narrow a rule, set priorities (`output {spell(output.name)}: {ranking}"
                f"{' > …' * (len(decisions) > 2)}`), or use separate yes/no outputs"
            )
            if output.amounts:
                help = "narrow a rule, or gather the amounts: `min`, `max`, `sum` or `list`"
            if first.value == second.value:
                message = f"two rules give `{output.name}` the value `{first.value}` together"
                help = "its rules are to be unique, so narrow one of them"
            yield Finding(
                "conflict",
                message,
                help,
                output=output.name,
                values=(first.value, second.value),
                **searcher.cite([first.rule, second.rule]),
                **regions.describe(states, region),
            )
    if not settled:
        yield Undecided(f"`{output.name}`")


def _suspects(
    searcher: Searcher, supporters: list[list[int]], solver: Solver
) -> Iterator[tuple[int, int]]:
    """Each rule and the position of its party, if it comes near a rule of another."""
    sets = [sum(1 << rule for rule in rules) for rules in supporters]
    once = twice = 0
    for own in sets:
        once, twice = once | own, twice | once & own
    for party, (rules, own) in enumerate(zip(supporters, sets, strict=True)):
        rivals = once & ~own | twice
        yield from ((r, party) for r in rules if solver.expired or searcher.boxes.near(r) & rivals)
