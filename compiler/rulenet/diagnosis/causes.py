"""The causes of an effect in one case, as figures, JSON and text."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rulenet import limits
from rulenet.diagnosis.effect import Effect
from rulenet.errors import RulenetError, listing, printable
from rulenet.evidence.batch import Evidence
from rulenet.language import unparse
from rulenet.schema import Input

_CAUSES_SHOWN = 20


class Event(NamedTuple):
    name: str
    prior: float
    posterior: float
    birnbaum: float
    criticality: float
    raw: float
    rrw: float  # infinite if the effect needs the event


class CutSet(NamedTuple):
    events: list[str]
    chance: float


@dataclass(frozen=True, repr=False)
class Causes:
    effect: Effect
    evidence: Evidence
    chance: float
    events: list[Event]  # the highest posterior first
    listed: int  # the most cut sets to list

    @classmethod
    def of(cls, effect: Effect, evidence: Evidence, listed: int) -> "Causes":
        if not isinstance(listed, int | np.integer) or not 0 <= listed <= limits.CUT_SETS_LISTED:
            wanted = f"a whole number from 0 to {limits.CUT_SETS_LISTED:,}"
            raise RulenetError(f"`cut_sets` must be {wanted}, not {listed!r}")
        schema, (chance, *figures) = effect.schema, effect.importances(evidence.receptors)
        if not chance[0]:
            message = f"`{effect.words}` cannot happen, so it has no causes"
            raise RulenetError(message, "the rules or the evidence rule it out")
        events = map(Event, schema.receptors, *(figure[0].tolist() for figure in figures))
        read = (schema.inputs[input].read for input in schema.receptor_inputs)
        kept = [event for event, is_read in zip(events, read, strict=True) if is_read]
        kept.sort(key=lambda event: (-event.posterior, -event.criticality))
        return cls(effect, evidence, float(chance[0]), kept, int(listed))

    @property
    def assumed(self) -> list[str]:
        """The inputs behind the effect that have neither evidence nor `~`, and so even chances."""
        schema, blank = self.effect.schema, self.evidence.blank[0]
        behind = self.effect.rulebase.behind([self.effect.node]) if blank.any() else set()
        inputs = {schema.receptor_inputs[node] for node in behind if node < len(schema.receptors)}
        return [schema.inputs[input].name for input in sorted(inputs) if blank[input]]

    @property
    def cut_set_count(self) -> int:
        return self._cut_sets[0]

    @property
    def cut_sets(self) -> list[CutSet]:
        """The likeliest minimal ones. They are worked out when first asked for."""
        return self._cut_sets[1]

    @cached_property
    def _cut_sets(self) -> tuple[int, list[CutSet]]:
        total, likeliest = self.effect.cut_sets(self.evidence.receptors, self.listed)
        names = self.effect.schema.receptors
        return total, [CutSet([names[r] for r in events], chance) for events, chance in likeliest]

    def to_dict(self) -> dict[str, Any]:
        """JSON has no infinity, so such a figure is null."""
        events = [
            {key: None if figure == math.inf else figure for key, figure in event._asdict().items()}
            for event in self.events
        ]
        document = {"chance": self.chance, "assumed": self.assumed, "events": events}
        if self.listed:
            likeliest = [cut._asdict() for cut in self.cut_sets]
            document["cut_sets"] = {"count": self.cut_set_count, "likeliest": likeliest}
        return document

    def __repr__(self) -> str:
        heading = [f"{self.effect.words}: chance {self.chance:.4g}"]
        if assumed := self.assumed:
            heading.append(f"  at even chances, for lack of evidence or `~`: {listing(assumed)}")
        paragraphs = [heading, self._cause_lines(), *[self._cut_set_lines()] * bool(self.listed)]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in paragraphs)

    def _cause_lines(self) -> Iterator[str]:
        causes = sorted(self._causes(), key=lambda cause: -cause.posterior)
        if not causes:
            yield "no event that is in doubt makes it likelier"
            return
        title, shown = "likeliest causes", causes[:_CAUSES_SHOWN]
        width = max(len(title), *(len(cause.name) + 2 for cause in shown))
        columns = "posterior", "prior", "Birnbaum", "criticality", "RAW", "RRW"
        yield title.ljust(width) + "".join(f"{column:>12}" for column in columns)
        for name, prior, posterior, *others in shown:
            figures = "".join(f"{figure:>12.4g}" for figure in (posterior, prior, *others))
            yield f"  {name}".ljust(width) + figures
        if len(causes) > len(shown):
            yield f"  and {len(causes) - len(shown):,} more"

    def _causes(self) -> Iterator[Event]:
        """The events in doubt that make the effect likelier, and the absences that do."""
        for name, prior, posterior, birnbaum, _, raw, rrw in (x for x in self.events if x.prior):
            (input, state), absent = self._states[name], 1 - prior
            if absent and birnbaum > 0:
                criticality = prior * birnbaum / self.chance
                words = unparse.test(input, 1 << state)
                yield Event(words, prior, posterior, birnbaum, criticality, raw, rrw)
            elif absent and birnbaum < 0 and not input.exclusive:
                figures = -birnbaum, -absent * birnbaum / self.chance, 1 / rrw
                rrw = 1 / raw if raw else math.inf
                yield Event(unparse.test(input, 0b10), absent, 1 - posterior, *figures, rrw)

    @cached_property
    def _states(self) -> dict[str, tuple[Input, int]]:
        inputs = self.effect.schema.inputs
        return {name: (x, state) for x in inputs for state, name in enumerate(x.receptors)}

    def _cut_set_lines(self) -> Iterator[str]:
        yield f"minimal cut sets: {self.cut_set_count:,}"
        for events, chance in self.cut_sets:
            words = [
                unparse.test(x, 1 << state) for x, state in map(self._states.__getitem__, events)
            ]
            yield f"  {chance:<10.4g}  {' & '.join(words) or 'no further event'}"
        if hidden := self.cut_set_count - len(self.cut_sets):
            yield f"  and {hidden:,} more"
