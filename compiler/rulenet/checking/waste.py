"""What could go without changing a decision: rules, values and inputs."""

from collections.abc import Iterator, Set
from time import thread_time

from rulenet.checking.report import Finding, Search, Undecided
from rulenet.checking.search import Searcher
from rulenet.logic.sat import Encoding

_SHRUNK_UP_TO = 16  # covering rules, since dropping each one takes a search


def dead(searcher: Searcher) -> Search:
    fired, encoding = searcher.sample.fired, searcher.encoding()
    for index, rule in enumerate(searcher.rulebase.rules):
        is_safeguard = searcher.places.is_overlap(rule.line)  # which is meant never to fire
        if index in fired or is_safeguard or searcher.boxes.surely_fires(index):
            continue
        fires = encoding.solver.solve([encoding.literal(rule.node)])
        if fires is None:
            yield Undecided(searcher.places.of([rule.line]))
        elif not fires:
            if rule.otherwise:
                help = "the other rules leave it no situation"
            elif rule.guard is None:
                help = "its condition never holds; correct it, or remove the rule"
            else:
                help = "the conditions that lead to this branch rule it out"
            yield Finding("dead", "this rule never fires", help, **searcher.cite([rule]))


def redundant(searcher: Searcher) -> Search:
    """A rule that has been found no longer covers others, so that all can go together."""
    rules, needed, deadline = searcher.rulebase.rules, searcher.sample.needed, searcher.deadline()
    removed: set[int] = set()
    for conclusion, supporters in searcher.supporters.items():
        doubtful = [
            i for i in supporters if i not in needed and rules[i].conclusions[0] == conclusion
        ]
        if not doubtful:
            continue
        # A solver that knows only one conclusion's rules is many times quicker.
        encoding = searcher.encoding(deadline)
        for index in reversed(doubtful):
            if thread_time() > deadline:
                yield Undecided(searcher.places.of([rules[index].line]))
            elif result := _redundancy(searcher, encoding, index, removed):
                removed |= {index} if isinstance(result, Finding) else set()
                yield result


def _redundancy(
    searcher: Searcher, encoding: Encoding, index: int, removed: Set[int]
) -> Finding | Undecided | None:
    """A rule is needed where it fires, a conclusion of it holds, and no other rule gives that."""
    rules, solver = searcher.rulebase.rules, encoding.solver
    rule, covering = rules[index], set[int]()
    near = searcher.boxes.near(index) & ~(1 << index)
    for conclusion in rule.conclusions:
        others = (
            i for i in _last_first(near & searcher.supporting[conclusion]) if i not in removed
        )
        silent = {-encoding.literal(rules[i].node): rules[i].line for i in others}
        if not silent and conclusion not in searcher.ranked:
            return None
        given = [encoding.literal(rule.node), encoding.literal(conclusion)]
        needed = solver.solve([*given, *silent])
        if needed is not False:
            return None if needed else Undecided(searcher.places.of([rule.line]))
        core = solver.core(list(silent))
        core = solver.shrink(given, core) if len(core) <= _SHRUNK_UP_TO else core
        covering.update(silent[literal] for literal in core)
    if solver.solve([encoding.literal(rule.node)]) is False:
        return None  # it is dead
    lines = tuple(sorted(covering))
    cause = f"covered by {searcher.places.of(lines)}"
    return Finding(
        "redundant",
        f"this rule is {cause if lines else 'always outranked'}",
        "no decision on certain inputs depends on it",
        covered_by=lines,
        **searcher.cite([rule]),
    )


def _last_first(rules: int) -> Iterator[int]:
    digits, place = f"{rules:b}", -1
    while (place := digits.find("1", place + 1)) >= 0:
        yield len(digits) - 1 - place


def unreachable(searcher: Searcher) -> Search:
    rulebase, reached, encoding = searcher.rulebase, searcher.sample.reached, searcher.encoding()
    values = [(x.name, value, x.amounts) for x in rulebase.schema.outputs for value in x.values]
    leveled = _brought_by_level(searcher)
    for node, (output, value, amounts) in zip(rulebase.decisions, values, strict=True):
        rules = searcher.rules_for(node)
        if node in leveled or amounts or any(searcher.places.is_overlap(x.line) for x in rules):
            continue
        holds = node in reached or encoding.solver.solve([encoding.literal(node)])
        if holds is None:
            yield Undecided(f"`{output}={value}`")
        elif not holds:
            yield Finding(
                "unreachable",
                f"`{output}` is never `{value}`",
                "its rules are dead or outranked" if rules else "write a rule that decides it",
                output=output,
                values=(value,),
                **searcher.cite(rules),
            )


def _brought_by_level(searcher: Searcher) -> set[int]:
    """The decisions whose level the chance of a higher value can reach before its own."""
    rulebase, found = searcher.rulebase, set()
    for output, values in zip(rulebase.schema.outputs, rulebase.schema.output_slices, strict=True):
        nodes, lowest = rulebase.decisions[values], 0.0
        for node, level in zip(nodes, output.levels, strict=False):
            if level < lowest:
                found.add(node)
            if node in found or (not lowest and node in rulebase.support):
                lowest = level
    return found


def unused(searcher: Searcher) -> Search:
    schema = searcher.rulebase.schema
    used = schema.computed_with.union(schema.read)
    for index, field in enumerate(schema.fields):
        if index not in used:
            message = f"no rule reads `{field.name}`"
            yield Finding("unused", message, "test it, or remove it", inputs=(field.name,))
