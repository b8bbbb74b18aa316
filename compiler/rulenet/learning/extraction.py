"""Reads a trained network back as a rule file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from rulenet.errors import RulenetError
from rulenet.language import spell
from rulenet.learning.examples import Data, receptors
from rulenet.learning.reviser import Reviser
from rulenet.learning.situations import situations, table_of
from rulenet.learning.training import winners
from rulenet.lowering import Target
from rulenet.runtime.compiled import Compiled
from rulenet.runtime.sources import compile_text
from rulenet.schema import OTHERS, Input, Kind, Output, format_number


class Change(NamedTuple):
    line: int | None  # in the original; None for a new rule
    before: str | None
    after: str | None

    def __str__(self) -> str:
        verb = "changed" if self.before and self.after else "dropped" if self.before else "added"
        rules = [f"  {sign} {rule}" for sign, rule in zip("-+", self[1:], strict=True) if rule]
        return "\n".join([f"{verb} line {self.line}" if self.line else verb, *rules])


@dataclass(frozen=True)
class Extraction:
    text: str
    changes: tuple[Change, ...]
    rows: int  # on which the rules were compared with the network
    agreed: int

    @property
    def agreement(self) -> float:
        return self.agreed / self.rows


def learned_rules(compiled: Compiled) -> str:
    return _written(compiled)[0]


def extract(compiled: Compiled, data: Data | None = None) -> Extraction:
    """`data` only measures the rules. Without it, that is done on fresh made-up situations."""
    if not compiled.trained:
        raise RulenetError("this network is not trained, so its rules are those it was given")
    text, changes = _written(compiled)
    rules, schema = compile_text(text, Target("fuzzy"), "<learned rules>"), compiled.schema
    data = data or Data(table_of(schema, situations(compiled.rulebase, schema, seed=1)))
    with data.frame(schema) as frame:
        if frame.is_empty():
            raise RulenetError("the table has no rows to compare on")
        agreed = _agreed(compiled, rules, frame)
    return Extraction(text, tuple(changes), len(frame), agreed)


def _agreed(first: Compiled, second: Compiled, frame: pl.DataFrame) -> int:
    won = [winners(c.schema, c.network, receptors(c.schema, frame)) for c in (first, second)]
    return int((won[0] == won[1]).all(axis=1).sum())


def _written(compiled: Compiled) -> tuple[str, list[Change]]:
    reviser, schema = Reviser(compiled), compiled.schema
    read = _names_read(reviser, {output.name for output in schema.outputs})
    rules, defaults, changes = [], [], []
    for node, drafts in reviser.drafts.items():
        owner, conclusion = reviser.names[node]
        defaults += [f"otherwise {conclusion}"] * (node in reviser.defaults and owner in read)
        for draft in drafts:
            clauses = draft.original, draft.clause if owner in read else None
            before, after = (clause and f"if {clause} then {conclusion}" for clause in clauses)
            rules += [after] if after else []
            changes += [Change(draft.line or None, before, after)] if before != after else []
    if not rules and not defaults:
        help = "it hardly ever decides, or by many weak signs; train it on more rows"
        raise RulenetError("no short rule describes this network", help)
    inputs = [input for input in schema.inputs if input.name in read]
    # Declaring an inferred event would turn it from absent to blank where it is not named.
    declared = [] if all(input.inferred for input in inputs) else list(map(_input, inputs))
    declared += [line for output in schema.outputs for line in _output(output)]
    changes.sort(key=lambda change: (change.line is None, change.line))
    return "\n".join([*declared, "", *rules, *defaults, ""]), changes


def _names_read(reviser: Reviser, outputs: set[str]) -> set[str]:
    read, count = set(outputs), 0
    while count < (count := len(read)):
        for node, drafts in reversed(reviser.drafts.items()):
            if reviser.names[node][0] in read:
                read.update(*(draft.clause.reads for draft in drafts if draft.clause))
    return read


def _input(input: Input) -> str:
    head, values = f"input {spell(input.name)}", [spell(v, value=True) for v in input.values]
    if input.kind is Kind.FLAG:
        return head
    if input.kind is Kind.GROUP:
        return f"{head}: {', '.join(values + [OTHERS] * input.open)}"
    if input.is_cut:
        return f"{head}: number"
    bands = (f"{spell(v)} {span}" for v, span in zip(input.values, input.ranges, strict=True))
    return f"{head}: {', '.join(bands)}{' smooth' * input.smooth}"


def _output(output: Output) -> Iterator[str]:
    name, values = spell(output.name), [spell(value, value=True) for value in output.values]
    listed = (" > " if output.ranked else ", ").join(values)
    yield f"output {name}" if output.yes_no else f"output {name}: {listed}"
    decisions = [name] if output.yes_no else [f"{name} = {value}" for value in values]
    if amounts := list(zip(decisions, output.payoffs, strict=False)):
        yield "payoff " + ", ".join(f"{paid} = {format_number(a)}" for paid, a in amounts)
