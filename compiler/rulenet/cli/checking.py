"""`check`."""

import json
from collections import Counter
from collections.abc import Iterator

import click

from rulenet.checking import BUDGET, KINDS, LIMIT, Finding, Report
from rulenet.checking.report import FAILING, Cell
from rulenet.cli.common import counted, json_option, note, null_option
from rulenet.errors import printable
from rulenet.model import load

_EXIT_CODES = {"passed": 0, "failed": 1, "undecided": 3}
_PRINTED = 10
_RULES_SHOWN = 4
_RULE_WIDTH = 200
_NOUNS = {
    "dead": "dead rule",
    "redundant": "redundant rule",
    "unused": "unused input",
    "unreachable": "unreachable decision",
}


@click.command("check")
@click.argument("source")
@click.option("--against", metavar="OLD", help="Compare with an older version instead.")
@click.option("--allow", multiple=True, type=click.Choice(KINDS), help="Do not look for this kind.")
@click.option("--budget", default=BUDGET, show_default=True, help="Seconds for each kind.")
@click.option(
    "--limit", type=int, help=f"Findings of each kind.  [default: {_PRINTED}, or {LIMIT} in JSON]"
)
@json_option
@null_option
def check_command(
    source: str,
    against: str | None,
    allow: tuple[str, ...],
    budget: float,
    limit: int | None,
    as_json: bool,
    blank_is_null: bool,
) -> None:
    """Find gaps, conflicts and useless rules, or prove that there are none.

    Exits 1 on a gap, a conflict or a difference, and 3 if a search ran out of its budget.

    \b
    Example:
      rulenet check examples/diagnosis.rules
      rulenet check examples/five.rules --against examples/five.rules
    """
    if source == against == "-":
        raise click.UsageError("the two versions cannot both come from standard input")
    if limit is None:
        limit = LIMIT if as_json else _PRINTED
    model = load(source, blank_is_null=blank_is_null)
    old = None if against is None else load(against, blank_is_null=blank_is_null)
    report = model.check(old, allow=allow, budget=budget, limit=limit)
    if report.trained:
        note(
            "note: only the rules from before training were checked. The trained network may "
            "decide otherwise; export it as rules to check those"
        )
    if as_json:
        click.echo(json.dumps(report.to_dict(), indent=2, ensure_ascii=False))
    else:
        paragraphs = [*map(_paragraph, report.findings), _summary(report)]
        click.echo("\n\n".join("\n".join(lines) for lines in paragraphs))
    click.get_current_context().exit(_EXIT_CODES[report.status])


def _paragraph(finding: Finding) -> Iterator[str]:
    colour = "red" if finding.kind in FAILING else "yellow"
    yield f"{click.style(finding.kind, colour, bold=True)}: {printable(finding.message)}"
    for place, rule in zip(finding.places[:_RULES_SHOWN], finding.rules, strict=False):
        words = rule[:_RULE_WIDTH] + "…" * (len(rule) > _RULE_WIDTH)
        yield printable(f"  {place.removeprefix('line '):>4} | {words}")
    if len(finding.lines) > _RULES_SHOWN:
        yield f"       | and {len(finding.lines) - _RULES_SHOWN:,} more"
    cells = finding.situation or {}
    example = ", ".join(f"{name}={_spelled(cells[name])}" for name in finding.inputs if cells)
    doubt = "this may be out of reach: no fields were found that give these computed values"
    remarks = {"when": finding.condition, "e.g.": example}
    remarks |= {"note": doubt * finding.may_be_out_of_reach, "help": finding.help}
    for label, text in remarks.items():
        if text:
            yield f"  {label}: {printable(text)}"


def _spelled(cell: Cell) -> str:
    return "?" if cell is None else ("no", "yes")[cell] if isinstance(cell, bool) else str(cell)


def _summary(report: Report) -> Iterator[str]:
    counts = Counter(finding.kind for finding in report.findings)
    nouns = {kind: _NOUNS.get(kind, kind) for kind in report.checked}
    found = [
        "more than " * (kind in report.unlisted) + counted(count, nouns[kind])
        for kind, count in counts.items()
    ]
    clear = [
        f"{nouns[k]}s" for k in report.checked if k not in counts and k not in report.undecided
    ]
    if found:
        yield f"found: {', '.join(found)}" + " (--limit lists more)" * bool(report.unlisted)
    if clear == ["differences"]:
        yield "equivalent: the rules of both versions decide alike on all certain inputs"
    elif clear:
        yield f"proved: no {', no '.join(clear)}"
    for kind, left in report.undecided.items():
        yield f"undecided: {nouns[kind]}s, for {printable(left)} (--budget gives more time)"
