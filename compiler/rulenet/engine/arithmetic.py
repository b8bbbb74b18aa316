"""Runs arithmetic that is written for numpy as one generated loop, with the same results."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from llvmlite import ir

from rulenet.engine import jit
from rulenet.engine.emitter import Value, llvm_type, loop
from rulenet.engine.loops import BIT, U32, U64, Type, address, at, generated, put
from rulenet.network import Array

ROWS_WORTH_CODE = 2**19  # so far, since it takes as long to generate as numpy takes for these
_F64 = np.dtype(np.float64)
_DECADES = 330  # beyond which a float is 0 or infinite

with np.errstate(over="ignore"):
    _POWERS = 10.0 ** np.arange(-_DECADES, _DECADES + 1.0)


class Arithmetic:
    """`compute` takes numpy or its like, and then columns. Safe to share between threads."""

    def __init__(
        self, compute: Callable[..., Sequence[Any]], count: int, may_generate: bool = True
    ) -> None:
        self._compute, self._count, self._may_generate, self._rows = compute, count, may_generate, 0

    def __call__(self, *columns: Array) -> Sequence[Any]:
        """`count` columns of float64."""
        rows = len(columns[0]) if columns else 0
        self._rows += rows
        if not (self._may_generate and self._rows >= ROWS_WORTH_CODE and rows >= _width()):
            with np.errstate(all="ignore"):
                return self._compute(np, *columns)
        given = [np.ascontiguousarray(x, None if x.dtype == bool else _F64) for x in columns]
        found = [np.empty(rows) for _ in range(self._count)]
        places = np.array(list(map(address, [*given, *found])), U64)
        self._loop(tuple(x.dtype for x in given))(address(places), rows)
        return found

    @cached_property
    def _loop(self) -> Callable[..., Any]:
        compute = self._compute

        @generated
        def computing(types: Sequence[Type], *, places: Value, rows: Value) -> None:
            m, width = _Vectors(rows.builder), _width()
            with loop(0, rows, width) as row:
                row = row.min(rows - width)  # the last vector overlaps the one before
                cells = (
                    at(at(places, row.like(i), U64), row, x, width) for i, x in enumerate(types)
                )
                results = compute(m, *(_Numbers(m, x.convert(m.kind)) for x in cells))
                for place, result in enumerate(results, len(types)):
                    put(at(places, row.like(place), U64), row, _F64, m.numbers(result))

        return computing


def _width() -> int:
    """Several registers, since the steps for one wait for each other."""
    return 4 * jit.host().vector_bytes // _F64.itemsize


class _Vectors:
    """What expressions need of numpy."""

    def __init__(self, builder: ir.IRBuilder) -> None:
        self._builder, self.kind = builder, llvm_type(_F64, _width())

    def numbers(self, x: Any) -> Value:
        if isinstance(x, _Numbers):
            return x.value.convert(self.kind)
        return Value(self._builder, self.kind([float(x)] * _width()))

    def truths(self, x: Any) -> Value:
        if isinstance(x, _Numbers):
            return x.value
        return Value(self._builder, ir.VectorType(BIT, _width())([int(x)] * _width()))

    def where(self, test: Any, then: Any, otherwise: Any) -> "_Numbers":
        return _Numbers(self, self.numbers(then).where(self.truths(test), self.numbers(otherwise)))

    def floor(self, x: Any) -> "_Numbers":
        return _Numbers(self, self.numbers(x).floor())

    def maximum(self, a: Any, b: Any) -> "_Numbers":
        a = _Numbers(self, self.numbers(a))
        return self.where((a > b) | (a != a), a, b)

    def log10(self, x: "_Numbers") -> "_Numbers":
        """Its whole part only, of a positive number."""
        exponent = (x.value.reinterpret(llvm_type(U64, _width())) >> 52).convert(self.kind) - 1023
        least = self.floor(_Numbers(self, exponent * math.log10(2)))
        following: _Numbers = least + 1
        return self.where(x >= 10.0**following, following, least)

    def power_of_ten(self, whole: Value) -> Value:
        places = self._builder.fptosi(
            whole.max(-_DECADES).min(_DECADES).ir, llvm_type(U32, _width())
        )
        offsets = (Value(self._builder, places) + _DECADES).convert(llvm_type(U64, _width())) << 3
        return (
            (offsets + address(_POWERS)).gather(llvm_type(_F64)).where(whole.equals(whole), whole)
        )


def _operator(apply: Callable[[Value, Value], Value], swapped: bool = False) -> Any:
    def method(self: "_Numbers", other: Any) -> "_Numbers":
        read = self.m.truths if apply in (operator.and_, operator.or_) else self.m.numbers
        return _Numbers(self.m, apply(*map(read, (other, self) if swapped else (self, other))))

    return method


def _differ(a: Value, b: Value) -> Value:
    return Value(a.builder, a.builder.fcmp_unordered("!=", a.ir, b.ir))


class _Numbers:
    """A vector of floats or of truths, which count as 1 and 0."""

    def __init__(self, m: _Vectors, value: Value) -> None:
        self.m, self.value = m, value

    __add__ = __radd__ = _operator(operator.add)
    __mul__ = __rmul__ = _operator(operator.mul)
    __and__ = __rand__ = _operator(operator.and_)
    __or__ = __ror__ = _operator(operator.or_)
    __sub__, __rsub__ = _operator(operator.sub), _operator(operator.sub, swapped=True)
    __truediv__, __rtruediv__ = (
        _operator(operator.truediv),
        _operator(operator.truediv, swapped=True),
    )
    __lt__, __le__ = _operator(operator.lt), _operator(operator.le)
    __gt__, __ge__ = _operator(operator.gt), _operator(operator.ge)
    __eq__, __ne__ = _operator(Value.equals), _operator(_differ)
    __mod__ = _operator(lambda a, b: a - (a / b).floor() * b)

    def __neg__(self) -> "_Numbers":
        return _Numbers(self.m, self.m.numbers(self) * -1)

    def __abs__(self) -> "_Numbers":
        bits = self.m.numbers(self).reinterpret(llvm_type(U64, _width()))
        return _Numbers(self.m, (bits << 1 >> 1).reinterpret(self.m.kind))

    def __rpow__(self, base: float) -> "_Numbers":
        assert base == 10
        return _Numbers(self.m, self.m.power_of_ten(self.m.numbers(self)))
