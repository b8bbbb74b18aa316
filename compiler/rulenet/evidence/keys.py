"""Finds the input or event that a column header or a key of a case names."""

from typing import NamedTuple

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
    return Lookup(entries, _loosely)


def _loosely(name: str) -> str:
    return "=".join(part.strip() for part in fold(name).split("="))
