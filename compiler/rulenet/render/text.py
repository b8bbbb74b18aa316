"""Explanations, paths and ticks as lines of text."""

from collections.abc import Iterable, Iterator, Sequence

from rulenet.errors import listing, printable
from rulenet.explain.explanation import Account, Explanation, Objection, Pivot
from rulenet.explain.grounds import Ground
from rulenet.explain.paths import CHAINS_LISTED, MOST_COUNTED, Chains, ExcitationPath
from rulenet.explain.plain import noted, number
from rulenet.explain.ticks import Tick

MARKS = {True: "✓", False: "✗", None: "?"}
_PREFIXES = {"guard": "given {1} ({0})", "else": "else ({0}): unless {1}"}
_NEURONS_SHOWN = 60
_CHAIN_SHOWN = 16
_RIVALS_SHOWN = 4


def explanation_text(explanation: Explanation) -> str:
    paragraphs = [_account(account) for account in explanation.outputs]
    paragraphs += [_objection(objection) for objection in explanation.why_not]
    notes = []
    if explanation.through_logic:
        notes.append(
            "Rules and conditions are read as minimum and maximum; scores are the target's."
        )
    if explanation.estimated:
        notes.append("The chances of some conditions are estimates.")
    if explanation.untried:
        notes.append(f"Uncertain inputs that were not tried: {explanation.untried:,}.")
    return _joined(*paragraphs, notes)


def path_text(path: ExcitationPath, limit: int = CHAINS_LISTED, critical: bool = False) -> str:
    names, dynamic = path.network.names, path.excitation is not None
    starts = "the receptors" if path.from_receptors else listing([names[n] for n in path.starts])
    ends = "the decisions" if path.to_decisions else listing([names[n] for n in path.ends])
    size = f"{_counted(len(path.members), 'neuron')}, {_counted(len(path.synapses), 'synapse')}"
    kind = "dynamic" if dynamic else "static"
    heading = f"{kind} path from {starts} to {ends}: {size if path.members else 'none'}"
    noun = "critical chain" if critical else "chain"
    paragraphs = [[heading, *_neurons(path)], _chains(path.chains(limit, critical), noun)]
    if dynamic and path.negations:
        paragraphs.append([f"excited by what is absent: {listing(path.negations)}"])
    if dynamic:
        paragraphs.append(_chains(path.degenerate(limit), "degenerate chain", f" {MARKS[False]}"))
    return _joined(*paragraphs)


def ticks_text(ticks: Sequence[Tick]) -> str:
    lines = []
    for tick, excited, changed, silenced in ticks:
        changes = [f"{name} {number(level)}" for name, level in excited.items()]
        changes += [f"{name} now {number(level)}" for name, level in changed.items()]
        changes += [f"{name} falls silent" for name in silenced]
        if len(changes) > _NEURONS_SHOWN:
            changes[_NEURONS_SHOWN:] = [f"and {len(changes) - _NEURONS_SHOWN:,} more"]
        lines.append(f"tick {tick}: {', '.join(changes) or 'nothing changes'}")
    return _joined(lines)


def _joined(*paragraphs: Iterable[str]) -> str:
    texts = ("\n".join(printable(line).rstrip() for line in lines) for lines in paragraphs)
    return "\n\n".join(filter(None, texts))


def _counted(count: int, noun: str) -> str:
    spelled = f"at least {count:.0e}" if count == MOST_COUNTED else f"{count:,}"
    return f"{spelled} {noun}{'s' * (count != 1)}"


def _neurons(path: ExcitationPath) -> Iterator[str]:
    network, shown = path.network, list(path.members)[:_NEURONS_SHOWN]
    width = max([len(network.names[neuron]) for neuron in shown], default=0)
    for neuron in shown:
        level = "" if path.excitation is None else f"{number(path.excitation[neuron]):<7}"
        role, lines = path.view.roles[neuron], path.view.places.of(network.lines[neuron])
        yield f"  {network.names[neuron]:<{width}}  {level}{role:<10}  {lines}"
    if len(path.members) > len(shown):
        yield f"  and {len(path.members) - len(shown):,} more"


def _chains(chains: Chains, noun: str, ending: str = "") -> list[str]:
    if not chains.total:
        return []
    extent = "of" if chains.total == 1 or "critical" in noun else "of up to"
    lines = [f"{_counted(chains.total, noun)} {extent} {_counted(chains.longest, 'neuron')}"]
    for chain in chains.listed:
        if len(chain) > _CHAIN_SHOWN:
            half = _CHAIN_SHOWN // 2 - 1
            chain = [*chain[:half], f"({len(chain) - 2 * half:,} more)", *chain[-half:]]
        lines.append(f"  {' → '.join(chain)}{ending}")
    return lines + ["  …"] * (0 < len(chains.listed) < chains.total)


def _account(account: Account) -> Iterator[str]:
    remarks = [account.status, *["estimated"] * account.estimated]
    remarks += [f"needs {listing(account.needs)}"] if account.needs else []
    decision = "no decision" if account.needs else account.decision
    yield account.reason
    yield f"{account.output}: {decision} ({', '.join(remarks)})"
    for ground in account.grounds:
        yield from _tree(ground, "  ")
    ranked = sorted(
        [*account.scores.items(), ("no decision", account.undecided)], key=lambda p: -p[1]
    )
    rivals = [f"{name} {number(score)}" for name, score in ranked[:_RIVALS_SHOWN] if score > 0]
    if len(rivals) > 1 and account.competes and not account.needs:
        yield f"  scores: {', '.join(rivals)}"
    if account.pivots:
        yield from _pivot(account.pivots[0], account)


def _pivot(pivot: Pivot, account: Account) -> Iterator[str]:
    effect = "settle" if account.needs else "change"
    yield f"  knowing {pivot.input} is likeliest to {effect} it ({pivot.chance:.0%}):"
    values: dict[str, list[str]] = {}
    for outcome in pivot.outcomes:
        values.setdefault(outcome.decision, []).append(outcome.condition)
    for decision, alike in values.items():
        yield f"    {listing(alike)} → {decision}"


def _objection(objection: Objection) -> Iterator[str]:
    yield objection.reason
    yield from _tree(objection.ground, "  ")


def _tree(ground: Ground, indent: str) -> Iterator[str]:
    """A condition of plain events takes one line, and names those that are excited."""
    text, level = noted(ground.text, ground.value), _level(ground)
    if ground.kind == "rule":
        text = f"{ground.place}: {text}"
    elif ground.kind == "rival":
        text = f"unless {text}"
    elif ground.kind in _PREFIXES:
        text = _PREFIXES[ground.kind].format(ground.place, text)
    elif ground.weight is not None:
        level += f" × {ground.weight:+.3g}"
    if ground.kind == "synapse" and ground.lines:
        level += f"  ({ground.place})"
    line = f"{indent}{MARKS[ground.holds]} {text}{level}"
    if ground.value and all(part.kind == "condition" for part in ground.parts):
        yield line
        return
    if ground.operator and (events := _events(ground)) is not None:
        excited = [f"{x.text} {_level(x).strip()}".strip() for x in events if x.excitation]
        yield f"{line}  ({listing(excited)})" if excited else line
        return
    yield line
    for part in ground.parts:
        yield from _tree(part, indent + "  ")
    if ground.parts and ground.omitted:
        yield f"{indent}  and {ground.omitted:,} more"


def _level(ground: Ground) -> str:
    """Nothing where the mark says it all."""
    level = number(ground.excitation)
    plain = ground.kind != "synapse" and level in ("0", "1")
    return "" if plain or (ground.holds is None and ground.kind != "decision") else f"  {level}"


def _events(ground: Ground) -> list[Ground] | None:
    """The leaves of a condition, unless one has a value to tell or rules to show."""
    leaves: dict[str, Ground] = {}
    for part in ground.parts:
        below = (
            None
            if part.kind != "condition" or part.value
            else _events(part)
            if part.parts
            else [part]
        )
        if below is None:
            return None
        leaves |= {leaf.text: leaf for leaf in below}
    return list(leaves.values())
