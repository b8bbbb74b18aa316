"""Finds the input or event that a key of a case or the header of a column names."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from rulenet.errors import RulenetError, closest, listing
from rulenet.evidence.cells import BadCell, FieldReader, not_certain
from rulenet.language.unparse import two_meanings
from rulenet.schema import Input, Kind, Schema
from rulenet.words import Lookup, as_number, as_words, loosely

DEVIATION = -1  # in the place of an event: the cell holds the error of a reading


class Key(NamedTuple):
    field: int
    event: int | None = None  # None where the cell holds the field's value


Layout = dict[str, Key]  # the columns that are read


class Keys(Lookup[Key]):
    """An input goes by its name, an event by `car=truck` or, if nothing else does, `truck`.

    Any value of an open group has a name too: `city=Oslo` is the event `city=...`.
    """

    def __init__(self, schema: Schema) -> None:
        entries = [(name, Key(index)) for name, index in schema.positions.items()]
        names = schema.positions
        for index, input in enumerate(schema.inputs):
            for event, receptor in enumerate(input.receptors):
                if receptor != input.name:
                    entries.append((receptor, Key(index, event)))
            if input.kind is not Kind.FLAG and not input.source:
                values = enumerate(input.values)
                entries += [(v, Key(index, event)) for event, v in values if v not in names]
        for index, field in enumerate(schema.fields):
            if field.type.is_number and (error := f"{field.name}.sd") not in names:
                entries.append((error, Key(index, DEVIATION)))
        super().__init__(entries, loosely, as_words)
        self._open = {Key(i): FieldReader.of(x) for i, x in enumerate(schema.inputs) if x.open}

    def all(self, name: str) -> Sequence[Key]:
        if keys := super().all(name):
            return keys
        owner, _, value = name.rpartition("=")
        for key in self._open.keys() & super().all(owner):
            with suppress(BadCell):
                if not math.isnan(event := self._open[key].value(value)):
                    return [Key(key.field, int(event))]
        return ()


def refuse_two_meanings(input: Input, event: int, name: str) -> None:
    """For evidence that has both an input and a field called `name`, as one of its events is."""
    value = input.events[event]
    unquoted = input.inferred and input.open and value not in input.quoted
    if unquoted and "=" not in name and as_number(value) is None:
        raise RulenetError(*two_meanings(input.name, value))


def absent_fields(schema: Schema, headers: Iterable[str]) -> list[str]:
    """The optional ones that have no column."""
    if not schema.optional:
        return []
    given = {key.field for key in map(Keys(schema).get, headers) if key}
    return [name for name in schema.optional if schema.positions[name] not in given]


def empty_texts(schema: Schema, headers: Iterable[str]) -> dict[str, str | None]:
    """What an empty cell of verbatim text is, in a file that cannot tell "" from null.

    It is "" if the rules compare the field with that, and else a blank.
    """
    if not any(field.verbatim for field in schema.fields):
        return {}
    computed = {x.name: x.expression for x in schema.fields if x.expression}
    compared = {
        schema.fields[index].name
        for expression in computed.values()
        for part in expression.parts()
        if part.function == "=" and any(x.value == "" for x in part.operands)
        for name in part.fields()
        for index in schema.behind(schema.positions[name])
    }
    keys = Keys(schema)
    fields = {x: schema.fields[key.field] for x in headers if (key := keys.get(x))}
    return {x: "" if y.name in compared else None for x, y in fields.items() if y.verbatim}


def layout_of(schema: Schema, headers: Iterable[str]) -> Layout:
    """Headers that name nothing are ignored, and so are fields that are not needed."""
    keys, headers = Keys(schema), list(headers)
    found: dict[int, dict[int | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for header in headers:
        if (key := keys.get(header)) is not None:
            found[key.field][key.event].append(header)

    layout: Layout = {}
    missing = []
    for index in schema.plan({index for index in found if found[index].keys() - {DEVIATION}})[0]:
        columns, name = found[index], schema.fields[index].name
        errors, own = columns.pop(DEVIATION, []), columns.pop(None, [])
        if index in schema.computed_with:
            doubts = errors + [
                h for names in columns.values() for h in names if "=" in h or not own
            ]
            if doubts:
                raise not_certain(doubts[0], schema.fields[index]).at("a column's name")
            layout |= {_only(own, name): Key(index)} if own else {}
            missing += [] if own else [name]
            continue
        if (input := schema.inputs[index]).chances and not (own or columns):
            continue
        events = {event: names for event, names in columns.items() if event is not None}
        # A bare value may head an unrelated column, but `car=truck` can mean only one thing.
        rivals = [name for names in events.values() for name in names if "=" in name]
        if own and not (rivals and input.kind is Kind.FLAG):
            layout[_only(own + rivals, input.name)] = Key(index)
            layout |= {_only(errors, f"{input.name}.sd"): Key(index, DEVIATION)} if errors else {}
            for event, names in events.items():
                refuse_two_meanings(input, event, names[0])
            continue
        events |= {0: own} if own else {}
        lacking = [input.receptors[e] for e in range(len(input.values)) if e not in events]
        missing += lacking if events else [input.name]
        for event, names in events.items():
            names = names if event == input.others else [_only(names, input.receptors[event])]
            layout |= dict.fromkeys(names, Key(index, event))
    if missing:
        raise _missing(missing, [h for h in headers if keys.get(h) is None], headers)
    return layout


@lru_cache(maxsize=16)
def receptor_columns(schema: Schema, headers: tuple[str, ...]) -> list[str]:
    """The header of each receptor, or nothing if no header names one."""
    keys, found = Keys(schema), defaultdict(list)
    for header in headers:
        if (key := keys.get(header)) and key.event != DEVIATION and key.field < len(schema.inputs):
            is_flag = schema.inputs[key.field].kind is Kind.FLAG
            if key.event is not None or is_flag:
                found[schema.input_slices[key.field].start + (key.event or 0)].append(header)
    if found and (missing := [name for i, name in enumerate(schema.receptors) if i not in found]):
        raise _missing(missing, [h for h in headers if keys.get(h) is None], list(headers))
    return [_only(found[i], schema.receptors[i]) for i in sorted(found)]


def _only(headers: list[str], meaning: str) -> str:
    """One that has to be taken as other words gives way to one that need not."""
    loose = [
        h for h in headers if loosely(h) != loosely(meaning) and as_words(h) == as_words(meaning)
    ]
    headers = [header for header in headers if header not in loose] or headers
    if len(headers) > 1:
        quoted = listing([f"`{header}`" for header in headers])
        raise RulenetError(f"the columns {quoted} all give `{meaning}`", "keep one of them")
    return headers[0]


def _missing(missing: list[str], unused: list[str], headers: list[str]) -> RulenetError:
    match = closest(missing[0], unused)
    help = f"is `{match}` meant to be `{missing[0]}`?" if match else f"it has {listing(headers)}"
    quoted = listing([f"`{name}`" for name in missing])
    return RulenetError(f"the table has no column for {quoted}", help if headers else "it is empty")
