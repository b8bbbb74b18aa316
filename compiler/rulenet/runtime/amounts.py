"""The cells of computed outputs, from the values that won and the amounts that they stand for."""

from collections.abc import Mapping
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from rulenet.engine.arithmetic import Arithmetic
from rulenet.evidence.batch import Values
from rulenet.expression import LARGEST_WHOLE, Scalars, Type, is_blank, tidied
from rulenet.network import Array
from rulenet.runtime.results import Answer, Listed, Plain, Status, cells_of
from rulenet.schema import Output, Policy, Schema

_MOST_GENERATED = 1000  # terms of a sum


class Amounts:
    """Those of one output."""

    def __init__(self, schema: Schema, output: Output) -> None:
        self._output, is_text = output, output.type is Type.TEXT
        constants = [amount.value if amount.is_constant else None for amount in output.amounts]
        self.constants = np.array(constants, object if is_text else float)
        self._listed, self._is_as_held = (
            self.constants.tolist(),
            is_text or output.type is Type.NUMBER,
        )
        self.fields = {
            position: schema.positions[str(amount.value)]
            for position, amount in enumerate(output.amounts)
            if not amount.is_constant
        }
        self._adding = Arithmetic(self._add, 1, len(constants) <= _MOST_GENERATED)

    def fill_in(self, answer: Answer, winners: Array, shares: Array, values: Values) -> None:
        """`winners` and `shares` are (rows, values): a mask, and how far each holds."""
        counted = shares > 0 if self._output.adds else winners
        for position, field in self.fields.items():
            if (lacking := counted[:, position] & values.is_blank(field)).any():
                answer.lacks[field] = answer.lacks.get(field, False) | lacking
        if self._output.adds:
            answer.amounts = self.plain(self.total(shares, values))
        else:
            rows, positions = np.nonzero(np.ascontiguousarray(winners))
            entries = self._of(positions, values, rows)
            lengths = np.bincount(rows, minlength=len(winners))
            if self._output.policy is Policy.LIST:
                answer.amounts = Listed(self.plain(entries), lengths, np.ones(len(lengths), bool))
            else:
                answer.amounts = self.plain(self._one(answer, entries, lengths))
        for lacking in answer.lacks.values():
            answer.status[lacking], answer.scored[lacking] = Status.INCOMPLETE, False

    def of_case(self, won: list[int], values: Mapping[int, Any]) -> Any:
        """The cell of one case. Unless the output gathers, at most one value has won."""
        fields, constants, policy = self.fields, self._listed, self._output.policy
        entries = [values[fields[x]] if x in fields else constants[x] for x in won]
        if policy is Policy.LIST:
            return list(map(self._cell, entries))
        if self._output.adds:
            total, scale = reduce(add, entries, 0.0), reduce(add, map(abs, entries), 0.0)
            return self._cell(tidied(Scalars, total, scale))
        pick = min if policy is Policy.MIN else max
        return self._cell(pick((x for x in entries if not is_blank(x)), default=None))

    def _cell(self, amount: Any) -> Any:
        if is_blank(amount):
            return None
        return amount if self._is_as_held else cells_of(self.plain(np.array([amount])))[0]

    def total(self, shares: Array, values: Values) -> Array:
        """Of (rows, values) `shares`, which may be a mask."""
        columns = list(shares.T)
        if shares.dtype == np.float32:  # keep to the digits that they have
            columns = [_in_7_digits(column.astype(float)) for column in columns]
        total: Array = self._adding(*columns, *(values.columns[x] for x in self.fields.values()))[0]
        return total

    def _add(self, m: Any, *columns: Any) -> list[Any]:
        """One amount after another, so that a row's total does not depend on the table."""
        amounts = dict(zip(self.fields, columns[len(self._listed) :], strict=True))
        total = scale = 0.0
        for position, constant in enumerate(self._listed):
            share = columns[position]
            term = m.where(share > 0, share * amounts.get(position, constant), 0)
            total, scale = total + term, scale + abs(term)
        return [tidied(m, total, scale)]

    def _of(self, positions: Array, values: Values, rows: Array) -> Array:
        entries: Array = self.constants.take(positions)
        for position, field in self.fields.items():
            own = np.flatnonzero(positions == position)
            entries[own] = values.columns[field][rows[own]]
        return entries

    def _one(self, answer: Answer, entries: Array, lengths: Array) -> Array:
        """The least, the greatest, or the amount on which all winners agree."""
        cells = np.full(len(lengths), None if entries.dtype == object else np.nan, entries.dtype)
        rows = np.flatnonzero(lengths)
        starts = (np.cumsum(lengths) - lengths)[rows]
        if self._output.gathers:
            pick = np.fmin if self._output.policy is Policy.MIN else np.fmax
            cells[rows] = pick.reduceat(entries, starts)
            return cells
        cells[rows] = entries[starts]
        if len(entries) > len(rows):
            agreed = np.logical_and.reduceat(entries == cells.repeat(lengths), starts) | (
                lengths[rows] == 1
            )
            cells[rows[~agreed]] = None
            answer.status[rows[~agreed & (answer.status[rows] != Status.INCOMPLETE.value)]] = (
                Status.CONFLICT
            )
        return cells

    def plain(self, cells: Array) -> Plain:
        kind = self._output.type
        if kind is Type.TEXT:
            return Plain(cells, cells != None)  # noqa: E711
        known = ~np.isnan(cells) if kind is Type.NUMBER else np.abs(cells) < LARGEST_WHOLE
        dtype: Any = {Type.FLAG: bool, Type.INTEGER: np.int64, Type.DATE: "M8[D]"}.get(kind)
        return Plain(np.where(known, cells, 0).astype(dtype) if dtype else cells, known)


def _in_7_digits(shares: Array) -> Array:
    unit = 10 ** (6 - np.floor(np.log10(shares.clip(min=1e-38))))
    rounded: Array = np.round(shares * unit) / unit
    return rounded
