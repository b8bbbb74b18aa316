"""`causes` and `ask`: from effects back to causes."""

import sys
from typing import Any

import click

from rulenet import limits
from rulenet.cli.common import (
    absent_option,
    evidence_option,
    json_option,
    note,
    print_json,
    with_model,
)
from rulenet.cli.inspecting import from_option, print_text, quiet_fonts, to_option
from rulenet.diagnosis.questions import Interview, Question
from rulenet.errors import RulenetError, listing, printable
from rulenet.explain.stated import stated
from rulenet.expression import Type
from rulenet.model import Model
from rulenet.render.text import explanation_text
from rulenet.words import fold

_ANSWERS = {Type.NUMBER: "a number", Type.INTEGER: "a whole number", Type.DATE: "YYYY-MM-DD"}
_NOT_KNOWN = ("", "?", "don't know", "don’t know", "dont know", "do not know", "unknown")


@click.command("causes")
@with_model
@click.option(
    "--given",
    multiple=True,
    metavar="CONCLUSION",
    help="What has happened: rupture, fault=battery, alarm=no.  [default: the only decision]",
)
@evidence_option
@absent_option
@click.option(
    "--cut-sets",
    type=click.IntRange(0, limits.CUT_SETS_LISTED),
    default=0,
    metavar="N",
    help="Count the minimal cut sets, and list the N likeliest.",
)
@click.option("-o", "--output", metavar="FILE", help="Draw the posteriors: .svg, .png, .pdf, .dot.")
@to_option
@from_option
@json_option
def causes_command(
    model: Model,
    given: tuple[str, ...],
    evidence: tuple[str, ...],
    rest_absent: bool,
    cut_sets: int,
    output: str | None,
    to: tuple[str, ...],
    sources: tuple[str, ...],
    as_json: bool,
) -> None:
    """Say what probably brought a conclusion about.

    SOURCE may also be an Open-PSA fault tree. Inputs take their evidence, or else their ~.

    \b
    Examples:
      rulenet causes examples/tank.rules --given rupture --cut-sets 5
      rulenet causes examples/tank.rules --given rupture -e K2=no -o tank.svg
    """
    if (to or sources) and output is None:
        raise click.UsageError("--to and --from cut out a part of the picture that -o draws")
    case = model.evaluator.cases.parse(evidence)
    causes = model.causes(given, case, cut_sets, rest_absent=rest_absent)
    if output is not None:
        with quiet_fonts():
            model.draw_causes(causes, to, sources).save(output)
        note(f"saved {output}")
    if as_json:
        print_json(causes.to_dict())
    else:
        print_text(repr(causes))


@click.command("ask")
@with_model
@evidence_option
@json_option
def ask_command(model: Model, evidence: tuple[str, ...], as_json: bool) -> None:
    """Ask what is expected to settle most, until the decision stands.

    Answer with a value, yes or no, or confidences: 0.8, or dim=0.7 dark=0.3. An empty line or ?
    is "don't know". The answers can come from a pipe, one to a line.

    \b
    Example:
      rulenet ask examples/diagnosis.rules -e crank=slow
    """
    if click.get_current_context().params["source"] == "-":
        raise click.UsageError("the rules and the answers cannot both come from standard input")
    case: dict[str, Any] = dict(model.evaluator.cases.parse(evidence))
    while (question := model.next_question(case)) and (answer := _answer(model, question)):
        case |= answer
    evidence_so_far = Interview(model.evaluator, case).evidence
    explanation = model.explain(stated(model.evaluator, evidence_so_far, case))
    if as_json:
        print_json({"case": case} | explanation.as_dict())
    else:
        print_text(explanation_text(explanation))


def _answer(model: Model, question: Question) -> dict[str, Any] | None:
    """None at the end of the input. Only a person gets another try: a pipe would be out of step."""
    choices = _ANSWERS.get(question.kind, "")
    choices = ", ".join(filter(None, [choices, listing(question.values)]))
    while True:
        click.echo(printable(f"{question.name}? ({choices}) "), nl=False, err=True)
        try:
            line = sys.stdin.readline()
        except UnicodeDecodeError:
            raise RulenetError(f"the answers are not text in {sys.stdin.encoding}") from None
        if not (line and sys.stdin.isatty()):
            note(line.strip())
        try:
            return _read(model, question, line.strip().lstrip("\ufeff")) if line else None
        except RulenetError as error:
            if not sys.stdin.isatty():
                raise
            click.echo(str(error), err=True)


def _read(model: Model, question: Question, text: str) -> dict[str, Any]:
    name, cases = question.name, model.evaluator.cases
    answer: dict[str, Any] = {name: text}
    if fold(text) in map(fold, question.values):
        pass
    elif fold(text) in _NOT_KNOWN:
        answer = {name: None}
    elif "=" in text and question.kind not in (Type.FLAG, Type.TEXT):
        words = text.split(", ") if ", " in text else text.split()
        answer = cases.parse(f"{name}={word.strip()}" for word in words)
    cases.read(answer)
    return answer
