"""The values of computed fields, for a case and for a table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rulenet.engine.arithmetic import Arithmetic
from rulenet.expression import LARGEST_WHOLE, Type, evaluate, tidied
from rulenet.schema import Schema

_MOST_GENERATED = 500  # parts of expressions


def computed(
    schema: Schema, order: Sequence[int], values: dict[int, Any], m: Any
) -> dict[int, Any]:
    """The values of some computed fields. `m` is as for `evaluate`.

    They are tidied only on their way out, so that one tidying never adds to another.
    """
    raw, results = {schema.fields[index].name: value for index, value in values.items()}, {}
    for index in order:
        field = schema.fields[index]
        assert field.expression is not None
        results[index] = raw[field.name] = evaluate(field.expression, raw, m)
        if field.type is Type.NUMBER:
            results[index] = tidied(m, results[index])
        elif field.type is Type.INTEGER:
            results[index] = m.where(abs(results[index]) < LARGEST_WHOLE, results[index], math.nan)
    return results


class Computer:
    """`computed` for tables."""

    def __init__(self, schema: Schema, order: Sequence[int]) -> None:
        self._schema, self._plain, size = schema, list[int](), 0
        others: set[int] = set()
        for index in order:
            expression = schema.fields[index].expression
            assert expression is not None
            if expression.is_arithmetic and others.isdisjoint(schema.sources[index]):
                self._plain.append(index)
                size += len(list(expression.parts()))
            else:
                others.add(index)
        for index in reversed(order):  # they read untidied values, so they compute their own
            others.update(schema.sources[index] if index in others else ())
        self._others = [index for index in order if index in others]
        self._given = sorted({x for index in self._plain for x in schema.sources[index]} - {*order})
        self._arithmetic = Arithmetic(self._compute, len(self._plain), size <= _MOST_GENERATED)

    def _compute(self, m: Any, *columns: Any) -> list[Any]:
        return [
            *computed(
                self._schema, self._plain, dict(zip(self._given, columns, strict=True)), m
            ).values()
        ]

    def computed(self, values: dict[int, Any]) -> dict[int, Any]:
        with np.errstate(all="ignore"):
            others = computed(self._schema, self._others, values, np)
        plain = self._arithmetic(*(values[index] for index in self._given))
        return others | dict(zip(self._plain, plain, strict=True))
