"""Reads a plainly spelled case without arrays. `evidence.case` reads all others, and finds faults.

It finds *facts*: a receptor that is set, a yes/no input that is no, or a field that is blank.
"""

from bisect import bisect_right
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from rulenet.errors import RulenetError
from rulenet.evidence.case import CaseReader, Given
from rulenet.evidence.cells import BadCell
from rulenet.evidence.computing import computed
from rulenet.evidence.names import DEVIATION
from rulenet.expression import LARGEST_WHOLE, Scalars, Type
from rulenet.schema import NO, YES, Kind

Facts = list[int]
Levels = dict[int, float]  # by receptor, the confidences that make a case uncertain
ByField = dict[int, Any]  # the values of those that expressions read or give

_WHOLE = frozenset({int, np.int64, np.int32, np.int16, np.int8})
_FLOATS = frozenset({float, np.float64})
_CONFIDENCES = _FLOATS | {int, bool}
_NOTHING: dict[int, Any] = {}


_Edges = tuple[list[float], list[int | None]]  # edges, and the fact of each rank among them
_Table = tuple[dict[type, _Edges], dict[object, int]]  # by the type of a number, and by any cell

_NO_TABLE: _Table = {}, {}


class PlainReader:
    def __init__(self, cases: CaseReader) -> None:
        self._cases, self._schema = cases, (schema := cases.schema)
        self._inputs, slices, first_no = schema.inputs, schema.input_slices, len(schema.receptors)
        self.first_blank = first_no + len(schema.inputs)  # field i is blank at so much plus i
        self.fact_count = self.first_blank + len(schema.fields)
        self.facts = [  # of each state of each input
            [*range(events.start, events.stop), *[first_no + index] * (not input.exclusive)]
            for index, (input, events) in enumerate(zip(self._inputs, slices, strict=True))
        ]
        self._blanks = list(range(self.first_blank, self.fact_count))
        for index, states in enumerate(cases.states):
            if states.input.blank_is_value:
                self._blanks[index] = self.facts[index][states.blank]
        numbers = (index for index, input in enumerate(schema.inputs) if input.kind is Kind.NUMBER)
        self._edges = {index: self._edges_of(index, np.float64) for index in numbers}

        taken, self._order = schema.plan(())
        self._operands = {schema.fields[i].name: i for i in taken if i in schema.computed_with}
        self._tested = {
            input.name: index
            for index, input in enumerate(schema.inputs)
            if index not in schema.computed_with and index not in schema.sources
        }
        self._tables = {name: self._table(index) for name, index in self._tested.items()}
        self._required = {n for n, i in self._tested.items() if schema.inputs[i].read}
        self._required.difference_update(schema.inputs[i].name for i in cases.optional)
        self._complete = -1 if self._order or self._operands else len(self._tested)
        self._event = lru_cache(maxsize=2**14)(self._event_of)
        # Nearer to 0 or 1 than this, a confidence may round to certainty.
        is_narrow = np.dtype(cases.dtype) == np.float32
        self._rounded: Callable[[float], object] = np.float32 if is_narrow else float
        self._least, self._most = 1e-37 * is_narrow, 1 - 1e-7 * is_narrow

    def _table(self, index: int) -> _Table:
        input, facts = self._schema.inputs[index], self.facts[index]
        by_cell: dict[object, int] = {None: self._blanks[index]}
        if input.kind is Kind.FLAG:
            by_cell |= {True: facts[0], YES: facts[0], False: facts[1], NO: facts[1]}
        elif input.kind is Kind.GROUP:
            for value in input.values:
                with suppress(BadCell, ValueError):
                    by_cell[value] = facts[int(self._cases.readers[index].value(value))]
        if index not in self._edges or input.smooth or input.error or input.field.type is Type.DATE:
            return {}, by_cell
        by_type: dict[type, _Edges] = dict.fromkeys(_WHOLE, self._edges[index])
        if not input.field.whole:
            by_type |= dict.fromkeys(_FLOATS, self._edges[index])
            by_type[np.float32] = self._edges_of(index, np.float32)
        return by_type, by_cell

    def _edges_of(self, index: int, dtype: type) -> _Edges:
        edges, states = self._cases.states[index].edges(dtype, within=LARGEST_WHOLE)
        facts = (self.facts[index][state] if state >= 0 else None for state in states.tolist())
        return edges.tolist(), [None, *facts]

    def read(self, given: Given) -> tuple[Facts, Levels, ByField] | None:
        """An undeclared event that is left out has no fact."""
        facts, others, table = [], [], self._tables.get
        try:
            for name, cell in given.items():
                by_type, by_cell = table(name, _NO_TABLE)
                if by_type and (edges := by_type.get(type(cell))):
                    fact = edges[1][bisect_right(edges[0], cell)]
                else:
                    fact = by_cell.get(cell)
                if fact is None:
                    others.append(name)
                else:
                    facts.append(fact)
            if len(facts) == self._complete and not others:
                return facts, _NOTHING, _NOTHING
            if self._operands:
                others = [name for name in others if name not in self._operands]
            return self._read_others(given, others, facts)
        except (LookupError, TypeError, AttributeError, RulenetError):
            return None

    def _read_others(
        self, given: Given, names: list[str], facts: Facts
    ) -> tuple[Facts, Levels, ByField]:
        """Raises unless each key is an input's own name or an event's, and each cell is plain."""
        levels: Levels = {}
        raised, sure, event, least, most = set(), [], self._event, self._least, self._most
        for name in names:
            cell, (input, index, receptor) = given[name], event(name)
            if receptor >= 0 and type(cell) in _CONFIDENCES and cell == cell:
                if receptor in levels or input in given:
                    raise LookupError
                levels[receptor] = cell
                if least < cell < most:
                    raised.add(input)
                else:
                    sure.append((input, receptor))
            elif input is not None or (isinstance(cell, str) and self._inputs[index].error):
                raise LookupError
            else:
                self._note(index, self._cases.certain_value(index, name, cell), facts, levels)
        for input, receptor in sure:
            if input is None or levels[receptor] not in (0, 1):
                raise LookupError
            if levels[receptor] == 0:
                del levels[receptor]
            elif input not in raised:
                del levels[receptor]
                facts.append(receptor)
                raised.add(input)
        if missing := self._required.difference(given.keys(), raised):
            facts += sorted(self._blanks[self._tested[name]] for name in missing)
        if self._complete >= 0:
            return facts, levels, _NOTHING
        read = self._cases.certain_value
        values = {i: read(i, name, given.get(name)) for name, i in self._operands.items()}
        values |= computed(self._schema, self._order, values, Scalars)
        for index, value in values.items():
            self._note(index, value, facts, levels)
        return facts, levels, values

    def _event_of(self, name: str) -> tuple[str | None, int, int]:
        """The name of a key's input unless it is the key, its position, and a receptor or −1."""
        index, event = self._cases.key(name)
        input = self._schema.inputs[index]
        is_own = event is None and name == input.name
        is_event = event not in (None, DEVIATION) and input.kind is not Kind.FLAG and input.read
        if input.name not in self._tested or not (is_own or is_event):
            raise LookupError
        is_level = is_event or (input.read and not input.exclusive)
        receptor = self.facts[index][event or 0] if is_level else -1
        return None if is_own else input.name, index, receptor

    def _note(self, index: int, value: Any, facts: Facts, levels: Levels) -> None:
        """`value` is a certain one of the field."""
        if value is None or value != value:
            facts.append(self._blanks[index])
            return
        if index >= len(self._inputs):
            return
        own, input = self.facts[index], self._inputs[index]
        if (edges := self._edges.get(index)) is None:
            value = self._cases.readers[index].position(value) if isinstance(value, str) else value
            facts.append(own[int(1 - value if input.kind is Kind.FLAG else value)])
            return
        if (fact := edges[1][bisect_right(edges[0], value)]) is None:
            raise LookupError
        if (input.smooth or input.error) and input.read:
            shares = self._cases.states[index].shares(value)
            spread = {own[state]: share for state, share in shares if self._rounded(share)}
            if len(spread) > 1:
                levels |= spread
                return
            fact = next(iter(spread), fact)
        facts.append(fact)
