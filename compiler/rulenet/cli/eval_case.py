"""Prints one case's decisions, ranked."""

from collections.abc import Iterator, Sequence

import click

from rulenet.cli.common import note_assumptions, print_json
from rulenet.errors import printable
from rulenet.model import Model
from rulenet.runtime.clerk import Row
from rulenet.schema import Output

_BAR_WIDTH = 24
_VALUES_SHOWN = 12
_COLOURS = {"certain": "green", "uncertain": "cyan", "conflict": "red", "incomplete": "yellow"}


def evaluate_case(
    model: Model, evidence: Sequence[str], scores: bool, why: bool, guess: bool, as_json: bool
) -> None:
    decider, outputs = model.decider, model.compiled.schema.outputs
    given = decider.cases.parse(evidence)
    case = decider.cases.read(given)
    note_assumptions(case)
    row = model.decide(given, scores or not as_json, guess=guess)
    incomplete = any(row[f"{output.name}.status"] == "incomplete" for output in outputs)
    if why or (incomplete and not as_json):
        from rulenet.runtime.reasons import Reasons

        reasons = Reasons(model.compiled).why(case.evidence, decider.decide(case.evidence, guess))
        row |= {f"{out.name}.why": reason[0] for out, reason in zip(outputs, reasons, strict=True)}
    if as_json:
        print_json(row)
        return
    paragraphs = ["\n".join(_ranking(output, row)) for output in outputs]
    if row.get("payoff") is not None and model.compiled.schema.has_payoffs:
        paragraphs.append(f"expected payoff: {row['payoff']:.7g}")
    click.echo("\n\n".join(paragraphs))


def _ranking(output: Output, row: Row) -> Iterator[str]:
    cell, status = row[output.name], row[f"{output.name}.status"]
    answer = str(cell).lower() if isinstance(cell, bool) else cell or "no decision"
    remarks = ", ".join(filter(None, [status, row.get(f"{output.name}.why")]))
    answer = click.style(printable(answer), _COLOURS.get(status), bold=True)
    yield f"{printable(output.name)}: {answer} ({printable(remarks)})"

    scores = [row[decision] for decision in output.decisions]
    ranked = sorted(zip(output.values, scores, strict=True), key=lambda pair: -pair[1])
    shown, scale = ranked[:_VALUES_SHOWN], max(1.0, *scores)
    width = max(len(value) for value, _ in shown)
    for value, score in shown:
        filled = round(_BAR_WIDTH * max(score, 0) / scale)
        bar = "█" * filled + click.style("·" * (_BAR_WIDTH - filled), dim=True)
        yield f"  {printable(value):<{width}}  {bar}  {score:.4g}"
    if len(ranked) > len(shown):
        yield f"  and {len(ranked) - len(shown):,} more"
