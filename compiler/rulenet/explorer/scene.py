"""One compiled network, as the documents that the page asks for. Neurons are asked for by name."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from rulenet.checking.examples import cell, usual
from rulenet.compiled import Compiled
from rulenet.errors import RulenetError, printable
from rulenet.evidence.batch import Evidence
from rulenet.evidence.case import Given
from rulenet.explain.explanation import Account, Explainer
from rulenet.explain.paths import ExcitationPath
from rulenet.explain.stated import stated
from rulenet.explain.ticks import wave
from rulenet.explain.view import NetworkView
from rulenet.explorer import picture
from rulenet.explorer.tables import Tables
from rulenet.expression import Type
from rulenet.importers import WrittenTable
from rulenet.network import Array
from rulenet.rulebase import Op
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import Answers, Options
from rulenet.schema import Input, Policy, Schema
from rulenet.target import TARGETS

Document = dict[str, Any]

RANKED = 8  # values of each output
LISTED = 6  # rules and chains of a neuron

_CAPTION_LENGTH = 60
_LEAST_STEPS = 100


class Scene:
    def __init__(
        self, compiled: Compiled, revision: str, tables: Sequence[WrittenTable] = ()
    ) -> None:
        self.compiled, self.revision = compiled, revision
        self.id = f"{compiled.target.name}/{revision}"
        self._schema, self._network = compiled.schema, compiled.network
        self._evaluator = Evaluator(compiled)
        self._view = NetworkView(self._evaluator)
        self._tables = Tables(tables, self._evaluator)
        self._decisions = [self._network.names[neuron] for neuron in self._network.decisions]

    def outline(self) -> Document:
        """All that does not depend on the case."""
        target, trained = self.compiled.target.name, self.compiled.target.training
        neurons, synapses, _ = self.compiled.size
        return {
            "id": self.id,
            "target": target,
            "targets": [target] if trained else list(TARGETS),
            "trained": trained,
            "chances": bool(self.compiled.target.chances),
            "neurons": neurons,
            "synapses": synapses,
            "large": not picture.fits_whole(self._network),
            "inputs": list(controls(self._schema)),
            "decisions": self._decisions,
            "tables": self._tables.outline(),
        }

    def draw(self, case: Given, behind: str | None = None) -> Document:
        """The part `behind` a neuron. A large network falls back on its leading decision."""
        end = self._indices.get(behind) if behind else None
        if end is None and picture.fits_whole(self._network):
            return picture.whole(self._view) | {"behind": None}
        evidence = self._evaluator.read(case).evidence
        excitation = self._view.excitation(evidence)
        if end is None:
            end = self._leading(self._evaluator.answers(evidence, Options(scores=True)))
        return picture.part(self._view, end, excitation) | {"behind": self._network.names[end]}

    def decide(
        self,
        case: Given,
        behind: str | None = None,
        chosen: str | None = None,
        tick: int | None = None,
    ) -> Document:
        """The decisions with their grounds, and the light on the part `behind` a neuron."""
        evidence = stated(self._evaluator, self._evaluator.read(case).evidence, case)
        answers = self._evaluator.answers(evidence, Options(scores=True))
        won = answers.all_winners()[0]
        doubted = chosen if chosen in self._decisions else None
        payoff = float(answers.payoffs()[0]) if self._schema.has_payoffs else np.nan
        explanation = self._explainer.explain(evidence, doubted)
        return {
            "receptors": evidence.receptors[0].tolist(),
            "explanation": explanation,
            "rankings": [
                self._ranking(x, won, i, chosen) for i, x in enumerate(explanation.outputs)
            ],
            "firing": self._tables.firing(evidence),
            "leading": self._network.names[self._leading(answers)],
            "payoff": None if np.isnan(payoff) else payoff,
            "winners": self._network.decisions[won].tolist() if tick is None else [],
            **self._light(evidence, behind, tick),
        }

    def inspect(self, neuron: str) -> Document:
        """A neuron's rules and its static path, in from the receptors and on to the decisions."""
        if (index := self._indices.get(neuron)) is None:
            raise RulenetError(f"no neuron is named `{printable(neuron)}`")
        inward = ExcitationPath(self._view, to=neuron)
        passages, lines = self._passages, self._network.lines[index] or self._lines_about(index)
        places, rules = self._view.places, dict(passages[x] for x in lines if x in passages)
        if places.rows:  # the declarations are the importer's own
            rules = {line: text for line, text in rules.items() if line in places.rows}
        listed = islice(rules.items(), LISTED)
        chains = inward.chains(LISTED)
        captions = [[self._caption(name) for name in chain] for chain in chains.listed]
        return {
            "name": neuron,
            "caption": self._caption(neuron),
            "role": self._view.roles[index],
            "lines": [(places.of([n]), places.beside(n, text)) for n, text in listed],
            "line_count": len(rules),
            "chains": chains._replace(listed=captions)._asdict(),
            "paths": [
                np.flatnonzero(self._network.upstream([index])).tolist(),
                list(ExcitationPath(self._view, sources=neuron).static),
            ],
        }

    def _caption(self, neuron: str) -> str:
        return self._view.caption(self._indices[neuron], _CAPTION_LENGTH)

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self._view)

    @cached_property
    def _indices(self) -> dict[str, int]:
        network = self._network
        return {network.names[n]: n for n in np.flatnonzero(network.visible).tolist()}

    @cached_property
    def _passages(self) -> dict[int, tuple[int, str]]:
        """Each line of the text with its number or, if a rule wraps over it, that whole rule."""
        rulebase, text = self.compiled.rulebase, self.compiled.text
        passages = {n: (n, line.strip()) for n, line in enumerate(text.split("\n"), 1)}
        for rule in rulebase.rules:
            if breaks := text.count("\n", rule.start, rule.end):
                lines = range(rule.line, rule.line + breaks + 1)
                passages |= dict.fromkeys(lines, (rule.line, rulebase.wording(rule)))
        return passages

    def _leading(self, answers: Answers) -> int:
        """The neuron of the first winner or, without any, of the best score."""
        won, decisions = answers.all_winners()[0], self._network.decisions
        return int(decisions[(won if won.any() else answers.scores[0, : len(won)]).argmax()])

    def _lines_about(self, neuron: int) -> list[int]:
        """For a neuron that no rule spells: what it stands for is declared there, or used."""
        schema, rulebase = self._schema, self.compiled.rulebase
        if self._view.learned:  # its neurons are no longer the rules' nodes
            return []
        if neuron < len(schema.receptors):
            name, readers = schema.inputs[schema.receptor_inputs[neuron]].name, {neuron}
            for node, (op, operands, *_) in enumerate(rulebase.nodes):
                if op is not Op.CONCLUSION and not readers.isdisjoint(operands):
                    readers.add(node)
            rules = [x for x in rulebase.rules if x.node in readers and not x.otherwise]
        else:
            reached = ExcitationPath(self._view, sources=self._network.names[neuron]).static
            fed = [(n, d) for d, n in enumerate(self._network.decisions.tolist()) if n in reached]
            if not fed:
                return []
            decision = min(fed)[1]
            output = next(i for i, x in enumerate(schema.output_slices) if decision < x.stop)
            name, first = schema.outputs[output].name, schema.output_slices[output].start
            rivals = set(rulebase.decisions[first : decision + 1])
            rules = [rule for rule in rulebase.rules if not rivals.isdisjoint(rule.conclusions)]
        return [self._view.written.declared.get(name, 0), *(rule.line for rule in rules)]

    def _ranking(self, account: Account, won: Array, output: int, chosen: str | None) -> Document:
        values = self._schema.output_slices[output]
        scores = dict(enumerate(account.scores.values(), values.start))
        described = self._schema.outputs[output]
        ranked = sorted(range(values.start, values.stop), key=lambda d: (not won[d], -scores[d]))
        shown = [d for i, d in enumerate(ranked) if i < RANKED or self._decisions[d] == chosen]
        entries = [
            {
                "value": described.values[decision - values.start],
                "neuron": self._decisions[decision],
                "score": scores[decision],
                "won": bool(won[decision]),
            }
            for decision in shown
        ]
        nothing = "false" if described.yes_no else "no decision" if described.competes else None
        return {
            "entries": entries * (described.policy is not Policy.REPORT),
            "rest": [
                (described.values[d - values.start], self._decisions[d])
                for d in ranked
                if d not in shown
            ],
            "nothing": nothing,
        }

    def _light(self, evidence: Evidence, behind: str | None, tick: int | None) -> Document:
        """The excitation of each neuron that has any, and the neurons of the dynamic path."""
        path = ExcitationPath(self._view, behind, evidence=evidence)
        assert path.excitation is not None
        shown = self._network.upstream(path.ends) if behind else self._network.visible
        excited = np.flatnonzero(shown & (path.excitation != 0))
        levels = dict(zip(excited.tolist(), path.excitation[excited].tolist(), strict=True))
        if tick is not None:
            levels = {}
            for moment in wave(self._view, evidence, behind)[: tick + 1]:
                levels |= {
                    self._indices[n]: x for n, x in (moment.excited | moment.changed).items()
                }
                for name in moment.silenced:
                    del levels[self._indices[name]]
        return {
            "levels": levels,
            "lit": [neuron for neuron in path.lit if neuron in levels],
            "strongest": picture.strongest(self._network, path.ends, path.excitation)
            if behind
            else None,
        }


def controls(schema: Schema) -> Iterator[Document]:
    """One for each field that is given. Each event comes with the cell that makes it certain."""
    for name, usual_cell in usual(schema).items():
        field = schema.fields[index := schema.positions[name]]
        input = schema.inputs[index] if index < len(schema.inputs) else None
        kind = (
            field.type
            if field.type is Type.GROUP
            else "flag"
            if field.type is Type.FLAG
            else "number"
        )
        # What an expression reads takes no confidences, and so is only typed.
        events = (
            input.events
            if input and (kind != "number" or index not in schema.computed_with)
            else ()
        )
        yield {
            "name": name,
            "kind": kind,
            "type": field.type,
            "read": index in schema.wanted,
            "cell": usual_cell,
            "receptor": schema.input_slices[index].start if input else 0,
            "events": [{"name": x, "cell": cell(input, i)} for i, x in enumerate(events) if input],
            "scale": _scale(input) if input and input.ranges and field.type.is_number else None,
        }


def _scale(input: Input) -> dict[str, float] | None:
    """Round ends and steps for a slider that passes every cut, and stays inside the ranges."""
    ends = [end for span in input.ranges for end in (span.low, span.high)]
    cuts = sorted(filter(math.isfinite, ends)) or [0.0]
    margin = (cuts[-1] - cuts[0]) / 2 or abs(cuts[0]) or 1.0
    low = max(cuts[0] - margin, min(span.first for span in input.ranges))
    high = min(cuts[-1] + margin, max(span.last for span in input.ranges))
    if not 1e-9 < high - low < 1e15:
        return None
    digits = -math.floor(math.log10((high - low) / _LEAST_STEPS))
    digits = min(digits, 0) if input.field.whole else digits
    step, least, most = 10.0**-digits, round(low, digits), round(high, digits)
    return {
        "min": round(least + step * (least < low), digits),
        "max": round(most - step * (most > high), digits),
        "step": step,
    }
