"""Rules that split the cases as a tree does, as one nested CASE."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rulenet.exporters.sql.terms import Term, case, either, joined, term

_DEEPEST = 200


class Path(NamedTuple):
    states: dict[int, int]  # for each input that it tests, a bit mask
    leaf: Any


def nested(
    paths: list[Path], default: Any, test: Callable[[int, int], Term], depth: int = 0
) -> Term | None:
    """None unless some input tells the paths apart at each step. It is null where that is blank."""
    if len(paths) == 1:
        states, leaf = paths[0]
        holds = joined("AND", (test(*x) for x in states.items()), True)
        return either(holds, leaf, default) if states else term(leaf)
    for input in paths[0].states if depth < _DEEPEST else ():
        if all(input in path.states for path in paths) and len(parts := _parts(paths, input)) > 1:
            branches = []
            for mask, inside in parts.items():
                rest = [
                    Path({i: x for i, x in states.items() if (i, x) != (input, mask)}, leaf)
                    for states, leaf in inside
                ]
                if (inner := nested(rest, default, test, depth + 1)) is None:
                    return None
                branches.append((test(input, mask), inner))
            if default is not None:
                branches.append((~test(input, sum(parts)), term(default)))
            return case(branches)
    return None


def _parts(paths: list[Path], input: int) -> dict[int, list[Path]]:
    """By the states that they take, of which no two parts share any."""
    parts: dict[int, list[Path]] = {}
    taken = 0
    for path in paths:
        mask = path.states[input]
        if mask not in parts:
            meeting = [other for other in parts if other & mask] if mask & taken else []
            inside = [x for other in meeting for x in parts.pop(other)]
            taken |= (mask := mask | sum(meeting))
            parts[mask] = inside
        parts[mask].append(path)
    return parts
