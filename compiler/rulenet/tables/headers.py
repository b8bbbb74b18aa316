"""Finds the header among a table's first rows: the first that names the rules' inputs."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from rulenet.errors import RulenetError
from rulenet.evidence.keys import keys_of
from rulenet.schema import Input, Kind, Schema
from rulenet.words import Lookup

T = TypeVar("T")


class HeaderFinder:
    """With no schema, the header is the first row of several cells, if there is one."""

    def __init__(self, name: str, schema: Schema | None) -> None:
        self._name = name
        self._inputs = schema.inputs if schema else ()
        self._keys = keys_of(schema) if schema else Lookup(())

    def choose(self, candidates: Iterable[T], cells_of: Callable[[T], Sequence[str]]) -> T:
        """If no row names them all, the likeliest, so that an error can say what it lacks."""
        wanted, ranked = sum(input.read for input in self._inputs), []
        for candidate in candidates:
            if cells := [cell for cell in cells_of(candidate) if cell.strip()]:
                named = self._inputs_named(cells)
                if named == wanted > 0 or (not self._inputs and len(cells) > 1):
                    return candidate
                ranked.append(((named, len(cells)), candidate))
        if not ranked:
            raise RulenetError(f"{self._name} is empty")
        return max(ranked, key=lambda entry: entry[0])[1]

    def headers(self, cells: Sequence[str]) -> list[str]:
        """A repeated header gets a number, as in `note (2)`, unless it names an input."""
        headers: dict[str, None] = {}
        uses: dict[str, int] = defaultdict(int)
        for cell in map(str.strip, cells):
            header = cell
            while header in headers:
                if self.input(cell):
                    message = f"{self._name} has several columns named `{cell}`"
                    raise RulenetError(message, "keep one of them")
                uses[cell] += 1
                header = f"{cell} ({uses[cell] + 1})"
            headers[header] = None
        return list(headers)

    def input(self, header: str) -> Input | None:
        """The input that the column gives, if the rules read it."""
        key = self._keys.get(header)
        return self._inputs[key.input] if key and self._inputs[key.input].read else None

    def holds_numbers(self, header: str) -> bool:
        key = self._keys.get(header)
        if key is None or not (input := self._inputs[key.input]).read:
            return False
        return key.event is not None or input.kind is not Kind.GROUP

    def _inputs_named(self, cells: Sequence[str]) -> int:
        """One bare value such as `truck` names nothing, for rows of data hold those too."""
        named, events = set(), defaultdict(set)
        for cell in cells:
            if key := self._keys.get(cell):
                events[key.input].add(key.event)
                all_values = len(events[key.input]) >= max(2, len(self._inputs[key.input].values))
                if key.event is None or "=" in cell or all_values:
                    named.add(key.input)
        return sum(self._inputs[index].read for index in named)
