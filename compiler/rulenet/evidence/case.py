"""Evidence for one case, from a mapping or from `-e` arguments."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rulenet.errors import RulenetError, listing, printable, suggestion
from rulenet.evidence.batch import Evidence
from rulenet.evidence.cells import BLANK_STATE, BadCell, InputReader, confidence
from rulenet.evidence.keys import Key, keys_of
from rulenet.schema import Kind, Schema

Given = Mapping[str, Any]


class Case(NamedTuple):
    evidence: Evidence  # of one row
    blank: list[str]  # the inputs that are blank
    absent: list[str]  # the inferred yes/no events that were left unnamed, and so are 0


class CaseReader:
    def __init__(self, schema: Schema, dtype: DTypeLike = np.float32) -> None:
        self.schema, self._dtype = schema, dtype
        self.readers = [InputReader(input) for input in schema.inputs]
        self._keys = keys_of(schema)
        self.optional = [
            index
            for index, input in enumerate(schema.inputs)
            if input.inferred and not input.exclusive
        ]

    def read(self, given: Given) -> Case:
        if not hasattr(given, "items"):
            raise RulenetError("a case is a mapping from inputs to values")
        schema = self.schema
        row = np.full(len(schema.receptors), np.nan, self._dtype)
        named: dict[int, set[int | None]] = {}
        for name, cell in _flattened(given):
            index, event = self.key(name)
            earlier = named.setdefault(index, set())
            repeated = event in earlier and event != schema.inputs[index].others
            if earlier and (event is None or None in earlier or repeated):
                help = "give either its value or its confidences, once"
                raise RulenetError(f"`{schema.inputs[index].name}` is given twice", help)
            earlier.add(event)
            try:
                self._write(row[schema.input_slices[index]], index, event, cell)
            except BadCell as bad:
                raise bad.at(name) from None
        absent = [index for index in self.optional if index not in named]
        for index in absent:
            row[schema.input_slices[index].start] = 0
        evidence = Evidence.weigh(schema, row[:, None])
        blank = evidence.blank[0].nonzero()[0].tolist()
        return Case(evidence, *([schema.inputs[i].name for i in part] for part in (blank, absent)))

    def parse(self, arguments: Iterable[str]) -> dict[str, str]:
        """A case from words such as `A1`, `B1=0.8`, `speed=97` or `car=truck=0.7`."""
        given: dict[str, str] = {}
        for argument in arguments:
            name, cell = self._split(argument)
            if given.setdefault(name, cell) != cell:
                raise RulenetError(f"`{name}` is given twice", "to hedge, give confidences")
        return given

    def key(self, name: str) -> Key:
        keys = self._keys.all(name)
        if len(keys) == 1:
            return keys[0]
        if keys:
            inputs = self.schema.inputs
            names = [inputs[i].name if e is None else inputs[i].receptors[e] for i, e in keys]
            raise RulenetError(f"`{name}` is ambiguous", f"write one of {listing(names)}")
        inputs_named = [input.name for input in self.schema.inputs]
        known = [*inputs_named, *(self.schema.short_names[r] for r in self.schema.receptors)]
        help = suggestion(name, known, f"the inputs are {listing(inputs_named)}")
        raise RulenetError(f"unknown input `{printable(name)}`", help)

    def _split(self, argument: str) -> tuple[str, str]:
        if keys := self._keys.all(argument):
            index, event = self.key(argument) if len(keys) > 1 else keys[0]
            input = self.schema.inputs[index]
            if event is None and input.kind is not Kind.FLAG:
                example = "5" if input.ranges else input.events[0]
                raise RulenetError(f"`{argument}` needs a value", f"as in {argument}={example}")
            return argument, "1"
        # Names and values may themselves hold `=`, so try each, the longest name first.
        cuts = [position for position, character in enumerate(argument) if character == "="]
        known = (cut for cut in reversed(cuts) if self._keys.all(argument[:cut]))
        cut = next(known, cuts[0] if cuts else len(argument))
        self.key(argument[:cut])
        return argument[:cut], argument[cut + 1 :]

    def _write(self, events: Any, index: int, event: int | None, cell: object) -> None:
        reader = self.readers[index]
        if event is not None:
            events[event] = min(np.nansum([events[event], confidence(cell)]), 1)
            return
        level = reader.level(cell)
        if not reader.input.exclusive:
            events[0] = level
        elif not math.isnan(level):
            is_group = reader.input.kind is Kind.GROUP
            reading = int(level) if is_group else reader.reading(np.array([level]))[..., 0]
            if np.ndim(reading):
                events[:] = reading
            elif reading != BLANK_STATE:
                events[reading] = 1


def _flattened(given: Given) -> Iterator[tuple[str, object]]:
    """`{"car": {"truck": 0.7}}` says the same as `{"car=truck": 0.7}`."""
    for name, cell in given.items():
        if isinstance(cell, dict):
            yield from ((f"{name}={event}", level) for event, level in cell.items())
        else:
            yield str(name), cell
