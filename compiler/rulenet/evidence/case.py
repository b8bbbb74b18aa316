"""Evidence for one case, from a mapping or from `-e` arguments."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rulenet.errors import RulenetError, listing, printable, suggestion
from rulenet.evidence.batch import Evidence
from rulenet.evidence.cells import BadCell, FieldReader, confidence, deviation, own_deviation
from rulenet.evidence.names import DEVIATION, Key, Keys, refuse_two_meanings
from rulenet.evidence.states import States
from rulenet.network import Array
from rulenet.schema import Kind, Schema

Given = Mapping[str, Any]
_Cells = dict[int | None, list[tuple[str, object]]]  # one input's keys and cells, by their event


class Case(NamedTuple):
    evidence: Evidence  # of one row
    absent: list[int]  # the undeclared yes/no inputs that were left out, and so are 0
    doubted: bool = False  # others of them are blanks


class CaseReader:
    def __init__(self, schema: Schema, dtype: DTypeLike = np.float32) -> None:
        self.schema, self._dtype = schema, dtype
        self._readers = [FieldReader(input) for input in schema.inputs]
        self.states = [States(input) for input in schema.inputs]
        self._keys = Keys(schema)
        self.optional = [
            index
            for index, input in enumerate(schema.inputs)
            if input.inferred and not input.exclusive
        ]

    def read(self, given: Given, blank: Collection[int] = ()) -> Case:
        """The inputs in `blank` are not to be taken as absent."""
        if not hasattr(given, "items"):
            raise RulenetError("a case is a mapping from inputs to values")
        schema, named = self.schema, dict[int, _Cells]()
        for name, cell in _flattened(given):
            index, event = self.key(name)
            named.setdefault(index, {}).setdefault(event, []).append((name, cell))
        row = np.full(len(schema.receptors), np.nan, self._dtype)
        for index, cells in named.items():
            self._write(row[schema.input_slices[index]], index, cells)
        absent = sorted(set(self.optional).difference(named, blank))
        row[[schema.input_slices[index].start for index in absent]] = 0
        return Case(Evidence.weigh(schema, row[:, None]), absent, bool(blank))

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
            names = [
                inputs[i].name if e is None else inputs[i].receptors[max(e, 0)] for i, e in keys
            ]
            raise RulenetError(f"`{name}` is ambiguous", f"write one of {listing(names)}")
        inputs_named = [input.name for input in self.schema.inputs]
        known = [*inputs_named, *(self.schema.short_names[r] for r in self.schema.receptors)]
        help = suggestion(name, known, f"the inputs are {listing(inputs_named)}")
        raise RulenetError(f"unknown input `{printable(name)}`", help)

    def _split(self, argument: str) -> tuple[str, str]:
        if keys := self._keys.all(argument):
            index, event = self.key(argument) if len(keys) > 1 else keys[0]
            input = self.schema.inputs[index]
            if event == DEVIATION or (event is None and input.kind is not Kind.FLAG):
                example = "5" if input.ranges else input.events[0]
                raise RulenetError(f"`{argument}` needs a value", f"as in {argument}={example}")
            return argument, "1"
        # Names and values may themselves hold `=`, so try each, the longest name first.
        cuts = [position for position, character in enumerate(argument) if character == "="]
        known = (cut for cut in reversed(cuts) if self._keys.all(argument[:cut]))
        cut = next(known, cuts[0] if cuts else len(argument))
        self.key(argument[:cut])
        return argument[:cut], argument[cut + 1 :]

    def _write(self, events: Array, index: int, cells: _Cells) -> None:
        input, errors = self.schema.inputs[index], cells.pop(DEVIATION, [])
        for event, named in cells.items():
            if event is not None and None in cells:
                refuse_two_meanings(input, event, named[0][0])
            if (event is not None and None in cells) or (
                named[1:] and (event is None or event != input.others)
            ):
                help = "give either its value or its confidences, once"
                raise RulenetError(f"`{input.name}` is given twice", help)
        if cells:
            events[:] = 0
        for event, named in cells.items():
            for name, cell in named:
                try:
                    if event is None:
                        self._write_value(events, index, cell, errors)
                    else:
                        events[event] = np.minimum(events[event] + confidence(cell), 1)
                except BadCell as bad:
                    raise bad.at(name) from None

    def _write_value(self, events: Array, index: int, cell: object, errors: list[Any]) -> None:
        value, input = self._readers[index].value(cell), self.schema.inputs[index]
        if not input.exclusive:
            events[0] = value
        elif input.kind is Kind.GROUP:
            if not math.isnan(value):
                events[int(value)] = 1
        else:
            error = own_deviation(cell) if input.ranges and isinstance(cell, str) else math.nan
            error = deviation(errors[0][1]) if errors and math.isnan(error) else error
            deviations = None if math.isnan(error) else np.array([error])
            reading = self.states[index].reading(np.array([value]), deviations)[..., 0]
            events[:] = reading if reading.ndim else np.arange(len(events)) == reading


def _flattened(given: Given) -> Iterator[tuple[str, object]]:
    """`{"car": {"truck": 0.7}}` says the same as `{"car=truck": 0.7}`."""
    for name, cell in given.items():
        if isinstance(cell, Mapping):
            yield from ((f"{name}={event}", level) for event, level in cell.items())
        else:
            yield str(name), cell
