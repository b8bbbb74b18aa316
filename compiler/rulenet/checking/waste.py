"""What could go without changing a decision: rules, values and inputs."""

from collections.abc import Set
from time import thread_time

from rulenet.checking.inquiry import Inquiry
from rulenet.checking.report import Finding, Search, Undecided
from rulenet.errors import listing
from rulenet.logic.clauses import Encoding

_SHRUNK_UP_TO = 16  # covering rules, since dropping each one takes a search


def dead(inquiry: Inquiry) -> Search:
    fired, encoding = inquiry.sample.fired, inquiry.encoding()
    for index, rule in enumerate(inquiry.rulebase.rules):
        if index in fired or inquiry.boxes.surely_fires(index):
            continue
        fires = encoding.formula.solve([encoding.literal(rule.node)])
        if fires is None:
            yield Undecided(f"line {rule.line}")
        elif not fires:
            if rule.otherwise:
                help = "the other rules leave it no situation"
            elif rule.guard is None:
                help = "its condition never holds; correct it, or remove the rule"
            else:
                help = "the conditions that lead to this branch rule it out"
            yield Finding("dead", "this rule never fires", help, **inquiry.cite([rule]))


def redundant(inquiry: Inquiry) -> Search:
    """A rule that has been found no longer covers others, so that all can go together."""
    rules, needed, deadline = inquiry.rulebase.rules, inquiry.sample.needed, inquiry.deadline()
    removed: set[int] = set()
    for conclusion, givers in inquiry.givers.items():
        doubtful = [i for i in givers if i not in needed and rules[i].conclusions[0] == conclusion]
        if not doubtful:
            continue
        # A solver that knows only one conclusion's rules is many times quicker.
        encoding = inquiry.encoding(deadline)
        for index in reversed(doubtful):
            if thread_time() > deadline:
                yield Undecided(f"line {rules[index].line}")
            elif result := _redundancy(inquiry, encoding, index, removed):
                removed |= {index} if isinstance(result, Finding) else set()
                yield result


def _redundancy(
    inquiry: Inquiry, encoding: Encoding, index: int, removed: Set[int]
) -> Finding | Undecided | None:
    """A rule is needed where it fires, a conclusion of it holds, and no other rule gives that."""
    rules, formula = inquiry.rulebase.rules, encoding.formula
    rule, covering = rules[index], set[int]()
    near = inquiry.boxes.near(index) & ~(1 << index)
    for conclusion in rule.conclusions:
        others = (i for i in inquiry.givers[conclusion][::-1] if near >> i & 1 and i not in removed)
        silent = {-encoding.literal(rules[i].node): rules[i].line for i in others}
        if not silent and conclusion not in inquiry.ranked:
            return None
        given = [encoding.literal(rule.node), encoding.literal(conclusion)]
        needed = formula.solve([*given, *silent])
        if needed is not False:
            return None if needed else Undecided(f"line {rule.line}")
        core = formula.core(list(silent))
        core = formula.shrink(given, core) if len(core) <= _SHRUNK_UP_TO else core
        covering.update(silent[literal] for literal in core)
    if formula.solve([encoding.literal(rule.node)]) is False:
        return None  # it is dead
    lines = tuple(sorted(covering))
    cause = f"covered by line{'s' * (len(lines) > 1)} {listing([str(line) for line in lines])}"
    return Finding(
        "redundant",
        f"this rule is {cause if lines else 'always outranked'}",
        "no decision on certain inputs depends on it",
        covered_by=lines,
        **inquiry.cite([rule]),
    )


def unreachable(inquiry: Inquiry) -> Search:
    rulebase, reached, encoding = inquiry.rulebase, inquiry.sample.reached, inquiry.encoding()
    values = [(output.name, v) for output in rulebase.schema.outputs for v in output.values]
    for node, (output, value) in zip(rulebase.decisions, values, strict=True):
        holds = node in reached or encoding.formula.solve([encoding.literal(node)])
        if holds is None:
            yield Undecided(f"`{output}={value}`")
        elif not holds:
            rules = inquiry.rules_for(node)
            yield Finding(
                "unreachable",
                f"`{output}` is never `{value}`",
                "its rules are dead or outranked" if rules else "write a rule that decides it",
                output=output,
                values=(value,),
                **inquiry.cite(rules),
            )


def unused(inquiry: Inquiry) -> Search:
    for input in inquiry.rulebase.schema.inputs:
        if not input.read:
            message = f"no rule reads `{input.name}`"
            yield Finding("unused", message, "test it, or remove it", inputs=(input.name,))
