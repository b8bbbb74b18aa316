"""The one sentence that gives a decision's reason, drawn from its grounds."""

import re
from collections.abc import Iterable, Iterator, Sequence

from rulenet.explain.grounds import Ground
from rulenet.explain.remedy import Change
from rulenet.schema import Output, Policy

_FACTS_TOLD = 6
_DIGITS, _NOISE = 3, 2e-7  # float32 leaves a sure score that far from 1


def number(value: float) -> str:
    """In three digits, or in as many as keep it from passing for 1."""
    texts = (f"{value + 0.0:.{digits}g}" for digits in range(_DIGITS, 18))
    return next(text for text in texts if text != "1" or not value < 1 - _NOISE)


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
        entries = (_entry(name, ground) for ground in counted)
        return f"{name} {verb} {decision}: {'; '.join(entries)}."
    if output.gathers:
        return f"{name} {verb} {decision} because no rule adds to it."
    if status == "conflict":
        rivals = "; ".join(f"{ground.text} {_because(ground)}" for ground in winners)
        return f"The rules disagree on {name}: {rivals}."
    if not winners:
        outcome = f"{name} {verb} false" if output.yes_no else f"No rule decides {name}"
        nearest = next((ground for ground in grounds if ground.parts), None)
        if nearest is None:
            return f"{outcome}."
        if output.yes_no:
            return f"{outcome} because {obstacles(nearest)}."
        return f"{outcome}; for {nearest.text}, the nearest, {obstacles(nearest)}."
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
    lacking = [part for part in rules[0].parts if not part.holds]
    lacking = [part for part in lacking if part.holds is False] or lacking
    facts = [fact for part in [*rivals, *lacking] for fact in _obstacle(part, rules[0])]
    return _all(facts) or "its conditions are too doubtful together"


def remedy(changes: Sequence[Change]) -> str:
    if not changes:
        return ""
    return f"It would win with {_all(noted(x.condition, x.value) for x in changes)}."


def noted(text: str, *remarks: str) -> str:
    return f"{text} ({'; '.join(filter(None, remarks))})" if any(remarks) else text


def _entry(output: str, ground: Ground) -> str:
    """What one rule adds. Its label tells it from equal amounts, which a sentence need not."""
    amount = re.sub(r" #\d+$", "", ground.text.removeprefix(f"{output}="))
    return f"{'perhaps ' * (not ground.holds)}{amount} {_because(ground)}"


def _obstacle(part: Ground, rule: Ground) -> Iterable[str]:
    if part.kind == "rival":
        return [f"it gives way to {part.text}"]
    if part.kind == "else" and part.holds is False:
        return [
            f"line {rule.lines[0]} is an `else`, and `{part.text}` on line {part.lines[0]} holds"
        ]
    return _facts(part)


def _because(ground: Ground) -> str:
    if not ground.parts or ground.parts[0].kind == "rival":
        return "because a higher value may hold"
    rule = ground.parts[0]
    if rule.kind == "synapse":
        return f"because {_synapses(ground)}"
    title = f"({rule.title}) " if rule.title else ""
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
    elif not parts or ground.value or (parts[0].kind == "rule" and not concluded):
        doubt = number(ground.excitation) if holds is not None and 0 < ground.excitation < 1 else ""
        ending = {
            True: "" if ground.value else " holds",
            False: " is doubtful" if doubt else " does not hold",
            None: " is open",
        }
        yield noted(ground.text + ending[holds], ground.value, doubt)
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
    told = list(dict.fromkeys(items))
    if len(told) > _FACTS_TOLD:
        told[_FACTS_TOLD - 1 :] = [f"{len(told) - _FACTS_TOLD + 1:,} more"]
    return " and ".join(filter(None, [", ".join(told[:-1]), *told[-1:]]))
