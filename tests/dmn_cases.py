"""Compares a model's answers with those that a FEEL interpreter or the conformance kit expects."""

import math
from xml.etree import ElementTree

from rulenet.words import as_number


def same(found, expected):
    if isinstance(expected, list):
        return (
            isinstance(found, list)
            and len(found) == len(expected)
            and all(map(same, found, expected))
        )
    if found is None or expected is None:
        return found is expected
    if str(found).lower() in ("true", "false") or isinstance(expected, bool):
        return str(found).lower() == str(expected).lower()
    numbers = as_number(str(found)), as_number(str(expected))
    return str(found) == str(expected) or (
        None not in numbers and math.isclose(*numbers, rel_tol=1e-8)
    )


def verdict(row, decision, output, expected):
    """`right`, `wrong`, or `open` where the row says that it has no answer."""
    names = [f"{decision}.{output}", output] if output else [f"{decision}.{decision}", decision]
    names += [name for name in row if name.startswith(f"{decision}.") and f"{name}.status" in row]
    if (name := next((name for name in names if name in row), None)) is None:
        return "absent"
    if row[f"{name}.status"] in ("incomplete", "conflict"):
        return "open"
    return "right" if same(row[name], expected) else "wrong"


def kit_cases(folder):
    """Each case's inputs, and its results as (decision, output, value)."""

    def value(node):
        if (items := node.find("{*}list")) is not None:
            return [value(item) for item in items]
        parts = {part.get("name"): value(part) for part in node.iterfind("{*}component")}
        return parts or node.findtext("{*}value") or None

    def flat(name, found):
        if isinstance(found, list) and found and isinstance(found[0], dict):
            found = {key: [entry[key] for entry in found] for key in found[0]}
        if not isinstance(found, dict):
            return [(name, found)]
        return [x for key in found for x in flat(f"{name}.{key}" if name else key, found[key])]

    for file in sorted(folder.glob("*.xml")):
        for case in ElementTree.parse(file).iterfind("{*}testCase"):
            given = {node.get("name"): value(node) for node in case.iterfind("{*}inputNode")}
            for result in case.iterfind("{*}resultNode"):
                expected = flat(None, value(result.find("{*}expected")))
                yield given, [(result.get("name"), *pair) for pair in expected]
