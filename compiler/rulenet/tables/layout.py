"""Finds each input's columns among a table's headers."""

from collections import defaultdict
from collections.abc import Iterable

from rulenet.errors import RulenetError, closest, listing
from rulenet.evidence.keys import Key, keys_of
from rulenet.schema import Kind, Schema

# For each input by position: its column of values, or its columns of confidences and their events.
Layout = dict[int, str | dict[str, int]]


def layout_of(schema: Schema, headers: Iterable[str]) -> Layout:
    """Headers that name nothing are ignored, and so are inputs that no rule reads."""
    keys, headers = keys_of(schema), list(headers)
    found: dict[Key, list[str]] = defaultdict(list)
    for header in headers:
        if (key := keys.get(header)) is not None:
            found[key].append(header)

    layout: Layout = {}
    missing = []
    for index, input in enumerate(schema.inputs):
        if not input.read:
            continue
        events = {
            e: found[Key(index, e)] for e in range(len(input.events)) if Key(index, e) in found
        }
        if Key(index) in found:
            # A bare value may head an unrelated column, but `car=truck` can mean only one thing.
            rivals = [name for names in events.values() for name in names if "=" in name]
            if not (rivals and input.kind is Kind.FLAG):
                layout[index] = _only(found[Key(index)] + rivals, input.name)
                continue
            events[0] = found[Key(index)]
        lacking = [input.receptors[e] for e in range(len(input.values)) if e not in events]
        missing += [input.name] if not events else lacking
        unlisted = {name: e for e in events if e == input.others for name in events[e]}
        listed = (e for e in events if e != input.others)
        layout[index] = {_only(events[e], input.receptors[e]): e for e in listed} | unlisted
    if missing:
        raise _missing(missing, [h for h in headers if keys.get(h) is None], headers)
    return layout


def columns_in(layout: Layout) -> list[str]:
    groups = ([part] if isinstance(part, str) else list(part) for part in layout.values())
    return [name for group in groups for name in group]


def _only(headers: list[str], meaning: str) -> str:
    if len(headers) > 1:
        quoted = listing([f"`{header}`" for header in headers])
        raise RulenetError(f"the columns {quoted} all give `{meaning}`", "keep one of them")
    return headers[0]


def _missing(missing: list[str], unused: list[str], headers: list[str]) -> RulenetError:
    match = closest(missing[0], unused)
    help = f"is `{match}` meant to be `{missing[0]}`?" if match else f"it has {listing(headers)}"
    quoted = listing([f"`{name}`" for name in missing])
    return RulenetError(f"the table has no column for {quoted}", help if headers else "it is empty")
