"""Situations in which an output has no value."""

from rulenet.checking.inquiry import Inquiry, in_turn
from rulenet.checking.regions import Regions
from rulenet.checking.report import Finding, Search, Undecided
from rulenet.language import spell


def gaps(inquiry: Inquiry) -> Search:
    regions, outputs = Regions(inquiry.encoding()), inquiry.rulebase.schema.outputs
    yield from in_turn(_gaps(regions, i) for i, output in enumerate(outputs) if not output.yes_no)


def _gaps(regions: Regions, index: int) -> Search:
    """Regions that together cover every gap of one output. They may overlap."""
    encoding, formula = regions.encoding, regions.encoding.formula
    output = encoding.rulebase.schema.outputs[index]
    gap = encoding.literal(encoding.rulebase.undecided[index])
    new = formula.variable()  # outside the regions so far
    while answer := formula.solve([gap, new]):
        states = regions.states(formula.witness())
        region = regions.widen(states, gap)
        formula.require_any([-new, *(-bound for bound in regions.bounds(region))])
        yield Finding(
            "gap",
            f"no rule {'decides' if region else 'ever decides'} `{output.name}`",
            f"add a rule for it, or a default: `otherwise {spell(output.name)} = VALUE`",
            output=output.name,
            **regions.describe(states, region),
        )
    if answer is None:
        yield Undecided(f"`{output.name}`")
