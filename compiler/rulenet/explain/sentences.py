"""The one sentence that gives a decision's reason, drawn from its grounds."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rulenet.explain.grounds import Ground
from rulenet.explain.plain import fewer, noted, plainly
from rulenet.explain.remedy import Change
from rulenet.schema import Output, Policy


def reason(
    output: Output, decision: str, status: str, grounds: Sequence[Ground], needs: Sequence[str]
) -> str:
    name, winners = output.name, [ground for ground in grounds if ground.holds]
    if status == "incomplete":
        return f"{name} cannot be decided without {_all(needs)}."
    verb = (
        "is" if status != "uncertain" else "is expected to be" if output.adds else "is taken to be"
    )
    if output.policy is Policy.REPORT:
        return f"{name} is {decision}."
    if output.gathers and (
        counted := [x for x in grounds if x.holds or (output.adds and x.excitation)]
    ):
        opening = "lists" if output.policy is Policy.LIST else f"{verb} {decision}:"
        return f"{name} {opening} {'; '.join(_entry(name, ground) for ground in counted)}."
    if output.gathers:
        return f"{name} {verb} {decision.strip('()')} because no rule adds to it."
    if status == "conflict":
        rivals = "; ".join(_entry(name, ground) for ground in winners)
        return f"The rules disagree on {name}: {rivals}."
    if not winners:
        outcome = f"{name} {verb} false" if output.yes_no else f"No rule decides {name}"
        nearest = next((ground for ground in grounds if ground.parts), None)
        if nearest is None:
            return f"{outcome}."
        if output.yes_no:
            return f"{outcome} because {obstacles(nearest)}."
        return f"{outcome}; for {value_of(name, nearest)}, the nearest, {obstacles(nearest)}."
    if decision == "no decision":
        return f"{name} is left empty {_because(winners[0])}."
    position = output.values.index(decision) if decision in output.values else len(output.levels)
    level = "".join(f", whose level of {x:g} is reached," for x in output.levels[position:][:1])
    return f"{name} {verb} {decision}{level * (status == 'uncertain')} {_because(winners[0])}."


def obstacles(ground: Ground) -> str:
    """What keeps a decision from winning: a higher value, or else what its nearest rule lacks."""
    rivals = [part for part in ground.parts if part.kind == "rival" and part.holds is False]
    rules = [part for part in ground.parts if part.kind != "rival"]
    if not rules:
        return "no rule concludes it"
    if rules[0].kind == "synapse":
        return _synapses(ground)
    facts = [fact for part in [*rivals, *_lacking(rules[0])] for fact in _obstacle(part)]
    return _all(facts) or "its conditions are too doubtful together"


def earlier_branch(ground: Ground) -> str:
    """For the author, the `if` that keeps the nearest rule from being reached."""
    for rule in (part for part in ground.parts[:1] if part.kind == "rule" and not part.is_row):
        for part in _lacking(rule):
            if part.kind == "else" and part.holds is False:
                earlier = f"`{part.text}` on {part.place} holds"
                return f"In the rules, {rule.place} is an `else`, and {earlier}."
    return ""


def remedy(changes: Sequence[Change]) -> str:
    if not changes:
        return ""
    told = (noted(plainly(x.condition, verb="were"), x.value) for x in changes)
    return f"It would win if {_all(told)}."


def value_of(output: str, decision: Ground) -> str:
    """A label tells what one rule adds from equal amounts, which a sentence need not."""
    return re.sub(r" #\d+$", "", decision.text.removeprefix(f"{output}="))


def _entry(output: str, ground: Ground) -> str:
    return f"{'perhaps ' * (not ground.holds)}{value_of(output, ground)} {_because(ground)}"


def _lacking(rule: Ground) -> list[Ground]:
    lacking = [part for part in rule.parts if not part.holds]
    return [part for part in lacking if part.holds is False] or lacking


def _obstacle(part: Ground) -> Iterable[str]:
    if part.kind == "rival":
        return [f"it gives way to {part.text}"]
    if part.kind == "else" and part.holds is False:
        earlier = part.place if part.is_row else "an earlier rule"
        return [f"{earlier} applies first, as {_all(_facts(part))}"]
    return _facts(part)


def _because(ground: Ground) -> str:
    if not ground.parts or ground.parts[0].kind == "rival":
        return "because a higher value may hold"
    rule = ground.parts[0]
    if rule.kind == "synapse":
        return f"because {_synapses(ground)}"
    heading = ": ".join(filter(None, [rule.place * rule.is_row, rule.title]))
    title = f"({heading}) " if heading else ""
    if rule.holds is None:
        known = _all(fact for part in rule.parts if part.holds for fact in _facts(part))
        return f"{title}{f'because {known}, ' if known else ''}whatever the blanks are"
    return f"{title}because {_all(_facts(rule))}"


def _synapses(ground: Ground) -> str:
    told = (f"{part.text} is {'excited' if part.holds else 'silent'}" for part in ground.parts)
    return _all(told)


def _facts(ground: Ground) -> Iterator[str]:
    """The tests that make a rule or condition come out as it does."""
    parts = [part for part in ground.parts if part.kind != "rival"]
    holds = not ground.holds if ground.kind == "else" and ground.holds is not None else ground.holds
    concluded = holds and parts and parts[0].holds and not ground.operator
    if ground.kind == "rule" and not parts:
        yield "no other rule applies" if holds is not False else "another rule applies"
    elif not parts or (parts[0].kind == "rule" and (ground.value or not concluded)):
        yield ground.fact
    elif parts[0].kind == "rule":
        yield from _facts(parts[0])
    else:
        if ground.kind == "rule" and holds:  # an `else` needs telling only where it is all there is
            parts = [part for part in parts if part.kind != "else"] or parts
        alike = [part for part in parts if part.holds == holds]
        whole = ground.kind == "rule" and ground.excitation > 0
        for part in parts if whole or ground.operator == "xor" else alike or parts:
            yield from _facts(part)


def _all(items: Iterable[str]) -> str:
    told = fewer(list(dict.fromkeys(items)))
    return " and ".join(filter(None, [", ".join(told[:-1]), *told[-1:]]))
