"""Evidence for one case, from a mapping or from `-e` arguments."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from rulenet.errors import RulenetError, listing, printable, suggestion
from rulenet.evidence.batch import Evidence, Values
from rulenet.evidence.cells import (
    BadCell,
    FieldReader,
    confidence,
    deviation,
    not_certain,
    own_deviation,
)
from rulenet.evidence.computing import computed
from rulenet.evidence.names import DEVIATION, Key, Keys, refuse_two_meanings
from rulenet.evidence.states import States, checked
from rulenet.expression import Scalars, Type
from rulenet.network import Array
from rulenet.schema import Field, Kind, Schema

_EXAMPLES = {Type.NUMBER: "5", Type.INTEGER: "5", Type.DATE: "2026-06-01", Type.TEXT: "abc"}

Given = Mapping[str, Any]
_Cells = dict[int | None, list[tuple[str, object]]]  # one input's keys and cells, by their event


class Case(NamedTuple):
    evidence: Evidence  # of one row
    absent: list[int]  # the undeclared yes/no inputs that were left out, and so are 0
    doubted: bool = False  # others of them are blanks


class CaseReader:
    def __init__(self, schema: Schema, dtype: DTypeLike = np.float32) -> None:
        self.schema, self.dtype = schema, dtype
        self.readers = [FieldReader.at(schema, index) for index in range(len(schema.fields))]
        self.states = [States(input) for input in schema.inputs]
        self._keys = Keys(schema)
        self.optional = [
            index
            for index, input in enumerate(schema.inputs)
            if input.inferred and not input.exclusive
        ]

    def read(self, given: Given, blank: Collection[int] = ()) -> Case:
        """The inputs in `blank` are not to be taken as absent."""
        schema, named = self.schema, dict[int, _Cells]()
        for name, cell in self._flattened(given):
            index, event = self.key(name)
            named.setdefault(index, {}).setdefault(event, []).append((name, cell))
        row = np.full(len(schema.receptors), np.nan, self.dtype)
        taken, order = schema.plan(named) if schema.computed_with else ((), [])
        values = {
            index: self._value(index, named.pop(index, {}))
            for index in taken
            if index in schema.computed_with
        }
        values |= computed(schema, order, values, Scalars)
        for index, value in values.items():
            if index < len(schema.inputs):
                is_text = schema.fields[index].type is Type.TEXT
                self._write_value(
                    row, index, self.readers[index].position(value) if is_text else value
                )
        for index, cells in named.items():
            if index < len(schema.inputs) and index not in values:
                self._write(row, index, cells)
        absent = sorted(set(self.optional).difference(named, blank))
        row[[schema.input_slices[index].start for index in absent]] = 0
        columns = {
            i: np.array([x], None if isinstance(x, float) else object) for i, x in values.items()
        }
        return Case(
            Evidence.weigh(schema, row[:, None], Values(columns, order)), absent, bool(blank)
        )

    def known(self, given: Given) -> Given:
        """Without the keys that name nothing."""
        return {name: cell for name, cell in self._flattened(given) if self._keys.all(name)}

    def _flattened(self, given: Given, path: str = "") -> Iterator[tuple[str, object]]:
        """`{"car": {"truck": 0.7}}` says `car=truck`, and `{"home": {"town": …}}` `home.town`.

        Of an object such as `home`, what no rule reads is left out.
        """
        if not hasattr(given, "items"):
            raise RulenetError("a case is a mapping from inputs to values")
        for key, cell in given.items():
            name = f"{path}{key}"
            if isinstance(cell, Mapping) and name in self._verbatim:
                yield name, cell
                yield from self._flattened(cell, f"{name}.")
            elif isinstance(cell, Mapping) and self._keys.all(name):
                yield from ((f"{name}={event}", level) for event, level in cell.items())
            elif name in self._objects and (cell is None or isinstance(cell, Mapping)):
                yield from self._flattened(cell or {}, f"{name}.")
            elif not path or self._keys.all(name):
                yield name, cell

    @cached_property
    def _verbatim(self) -> set[str]:
        return {field.name for field in self.schema.fields if field.verbatim}

    @cached_property
    def _objects(self) -> set[str]:
        names = self.schema.positions
        return {
            name[:i] for name in names for i, sign in enumerate(name) if sign == "."
        } - names.keys()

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
            fields, inputs = self.schema.fields, self.schema.inputs
            names = [
                fields[i].name if e in (None, DEVIATION) else inputs[i].receptors[e or 0]
                for i, e in keys
            ]
            raise RulenetError(f"`{name}` is ambiguous", f"write one of {listing(names)}")
        wanted = [field.name for field in self.schema.fields if not field.expression]
        known = [*wanted, *(self.schema.short_names[r] for r in self.schema.receptors)]
        help = suggestion(name, known, f"the inputs are {listing(wanted)}")
        raise RulenetError(f"unknown input `{printable(name)}`", help)

    def _split(self, argument: str) -> tuple[str, str]:
        if keys := self._keys.all(argument):
            index, event = self.key(argument) if len(keys) > 1 else keys[0]
            kind = self.schema.fields[index].type
            if event == DEVIATION or (event is None and kind is not Type.FLAG):
                example = _EXAMPLES.get(kind) or self.schema.inputs[index].events[0]
                raise RulenetError(f"`{argument}` needs a value", f"as in {argument}={example}")
            return argument, "1"
        # Names and values may themselves hold `=`, so try each, the longest name first.
        cuts = [position for position, character in enumerate(argument) if character == "="]
        known = (cut for cut in reversed(cuts) if self._keys.all(argument[:cut]))
        cut = next(known, cuts[0] if cuts else len(argument))
        self.key(argument[:cut])
        return argument[:cut], argument[cut + 1 :]

    def _value(self, index: int, cells: _Cells) -> Any:
        """That of a field that is computed with."""
        field = self.schema.fields[index]
        (name, cell), *others = cells.pop(None, [("", None)])
        if others:
            raise RulenetError(f"`{field.name}` is given twice")
        if cells:
            name, cell = next(iter(cells.values()))[0]
            raise not_certain(cell, field).at(name)
        return self.certain_value(index, name, cell)

    def certain_value(self, index: int, name: str, cell: object) -> Any:
        """A number or a text, which may be blank. `name` is what an error calls the cell."""
        reader, field = self.readers[index], self.schema.fields[index]
        if type(cell) is float and field.type is Type.NUMBER and not field.range:
            return cell
        try:
            if field.type is Type.TEXT:
                return reader.text(cell)
            value = self._checked(index, float(reader.value(cell)))
            hedged = 0 < value < 1 if field.type is Type.FLAG else _own_deviation(field, cell) > 0
            if hedged:
                raise not_certain(cell, field)
            return value
        except BadCell as bad:
            raise bad.at(name) from None

    def _checked(self, index: int, value: float) -> float:
        field = self.schema.fields[index]
        span, fraction = field.range, field.type is Type.INTEGER and value % 1
        if fraction or (span and not span.low < value < span.high):
            checked(field, np.array([value]))
        return value

    def _write(self, row: Array, index: int, cells: _Cells) -> None:
        input, errors = self.schema.inputs[index], cells.pop(DEVIATION, [])
        for event, named in cells.items():
            if both := event is not None and None in cells:
                refuse_two_meanings(input, event or 0, named[0][0])
            if both or (named[1:] and (event is None or event != input.others)):
                help = "give either its value or its confidences, once"
                raise RulenetError(f"`{input.name}` is given twice", help)
        events = row[self.schema.input_slices[index]]
        if cells:
            events[:] = 0
        for event, named in cells.items():
            for name, cell in named:
                try:
                    if event is not None:
                        events[event] = np.minimum(events[event] + confidence(cell), 1)
                        continue
                    value = self._checked(index, self.readers[index].value(cell))
                    error = _own_deviation(input.field, cell)
                    error = deviation(errors[0][1]) if errors and math.isnan(error) else error
                    self._write_value(row, index, value, error)
                except BadCell as bad:
                    raise bad.at(name) from None

    def _write_value(self, row: Array, index: int, value: float, error: float = math.nan) -> None:
        input, events = self.schema.inputs[index], row[self.schema.input_slices[index]]
        if not input.exclusive:
            events[0] = value
        elif input.kind is Kind.GROUP:
            events[:] = 0
            if not math.isnan(value):
                events[int(value)] = 1
        else:
            deviations = None if math.isnan(error) else np.array([error])
            reading = self.states[index].reading(np.array([value]), deviations)[..., 0]
            events[:] = reading if reading.ndim else np.arange(len(events)) == reading


def _own_deviation(field: Field, cell: object) -> float:
    return own_deviation(cell) if isinstance(cell, str) and field.type.is_number else math.nan
