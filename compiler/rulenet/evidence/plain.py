"""A short cut for cases that are complete and plainly spelled. It never judges any other."""

from bisect import bisect_right
from typing import Any

from rulenet.evidence.case import CaseReader, Given
from rulenet.evidence.cells import InputReader
from rulenet.schema import NO, YES, Kind

_NUMBERS = frozenset({float, int, bool})


class PlainReader:
    """Writes receptors into a row of zeros, whose one spare cell at the end takes each "no"."""

    def __init__(self, cases: CaseReader) -> None:
        schema, optional = cases.schema, set(cases.optional)
        self._values: dict[str, Any] = {}  # by input: its receptor for each value
        self._events: dict[str, tuple[str, int]] = {}  # by event: its input and its receptor
        for reader, events in zip(cases.readers, schema.input_slices, strict=True):
            input = reader.input
            self._values[input.name] = _receptors_by_value(reader, events.start)
            if input.read and not (input.kind is Kind.FLAG and input.exclusive):
                for receptor, name in enumerate(input.receptors, events.start):
                    self._events[name] = input.name, receptor
                    self._events[schema.short_names[name]] = input.name, receptor
        inputs = enumerate(schema.inputs)
        self._required = {input.name for i, input in inputs if input.read and i not in optional}

    def read(self, given: Given, row: Any) -> bool | None:
        """Whether the case is certain, or None if it needs reading in full."""
        values = self._values
        try:
            for name, value in given.items():
                row[values[name][value]] = 1.0
        except KeyError:
            return self._read_confidences(given, row)
        except (TypeError, AttributeError):
            return None
        return True if len(given) == len(values) or given.keys() >= self._required else None

    def _read_confidences(self, given: Given, row: Any) -> bool | None:
        valued, hedged, written, certain = set(), set(), set(), True
        try:
            for name, value in given.items():
                if name in self._events and type(value) in _NUMBERS and 0 <= value <= 1:
                    input, receptor = self._events[name]
                    row[receptor] = value
                    if receptor in written:
                        return None
                    written.add(receptor)
                    if level := row[receptor]:
                        certain = certain and level == 1 and input not in hedged
                        hedged.add(input)
                    elif input == name:
                        hedged.add(input)
                    elif input in given:
                        return None
                else:
                    row[self._values[name][value]] = 1.0
                    valued.add(name)
        except (KeyError, TypeError):
            return None
        return certain if valued.isdisjoint(hedged) and valued | hedged >= self._required else None


def _receptors_by_value(reader: InputReader, start: int) -> Any:
    """Maps the plainest spellings of an input's values to their receptors, or raises KeyError."""
    input = reader.input
    if input.kind is Kind.GROUP:
        return {value: start + position for position, value in enumerate(input.values)}
    if input.kind is Kind.FLAG:
        no = start + 1 if input.exclusive else -1
        return {True: start, YES: start, False: no, NO: no}
    return {} if input.smooth else _ReceptorsByNumber(reader, start)


class _ReceptorsByNumber:
    def __init__(self, reader: InputReader, start: int) -> None:
        self._firsts, self._lasts = reader.ends
        self._receptors = [start + position for position in reader.input.ascending]

    def __getitem__(self, number: float) -> int:
        if type(number) is float or (type(number) is int and abs(number) < 2**53):
            rank = bisect_right(self._firsts, number) - 1
            if rank >= 0 and number <= self._lasts[rank]:
                return self._receptors[rank]
        raise KeyError(number)
