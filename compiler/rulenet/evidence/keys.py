"""Finds the input or event that a column header or a key of a case names."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from rulenet.evidence.cells import BadCell, InputReader
from rulenet.schema import Kind, Schema
from rulenet.words import Lookup, fold


class Key(NamedTuple):
    input: int
    event: int | None = None  # None where the cell holds the input's value


def keys_of(schema: Schema) -> Lookup[Key]:
    """An input goes by its name, an event by `car=truck` or, if nothing else does, `truck`."""
    entries = [(input.name, Key(index)) for index, input in enumerate(schema.inputs)]
    names = {input.name for input in schema.inputs}
    for index, input in enumerate(schema.inputs):
        for event, receptor in enumerate(input.receptors):
            if receptor != input.name:
                entries.append((receptor, Key(index, event)))
        if input.kind is not Kind.FLAG:
            values = enumerate(input.values)
            entries += [(value, Key(index, event)) for event, value in values if value not in names]
    return _Keys(schema, entries)


class _Keys(Lookup[Key]):
    """Any value of an open group has a name too: `city=Oslo` is the event `city=...`."""

    def __init__(self, schema: Schema, entries: list[tuple[str, Key]]) -> None:
        super().__init__(entries, _loosely)
        self._open = {Key(i): InputReader(x) for i, x in enumerate(schema.inputs) if x.open}

    def all(self, name: str) -> Sequence[Key]:
        if keys := super().all(name):
            return keys
        owner, _, value = name.rpartition("=")
        for key in self._open.keys() & super().all(owner):
            with suppress(BadCell):
                if not math.isnan(event := self._open[key].level(value)):
                    return [Key(key.input, int(event))]
        return ()


def _loosely(name: str) -> str:
    return re.sub(r" ?([=,]) ?", r"\1", fold(name))
