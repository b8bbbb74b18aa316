"""A thin layer over llvmlite, so that generated code reads like numpy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

WORD = ir.IntType(64)
INDEX = ir.IntType(32)


def llvm_type(dtype: np.dtype[Any], lanes: int | None = None) -> ir.Type:
    floats = {4: ir.FloatType(), 8: ir.DoubleType()}
    element = floats[dtype.itemsize] if dtype.kind == "f" else ir.IntType(8 * dtype.itemsize)
    return element if lanes is None else ir.VectorType(element, lanes)


@dataclass(frozen=True)
class Value:
    """A scalar or vector whose operators emit instructions. Python numbers are broadcast."""

    builder: ir.IRBuilder
    ir: Any

    @property
    def _element(self) -> Any:
        return getattr(self.ir.type, "element", self.ir.type)

    @property
    def is_float(self) -> bool:
        return not isinstance(self._element, ir.IntType)

    def like(self, other: "Value | float") -> "Value":
        """`other` in this value's type and shape."""
        if not isinstance(other, Value):
            other = Value(self.builder, self._element(other))
        if other.ir.type == self.ir.type:
            return other
        single = ir.VectorType(self._element, 1)(ir.Undefined)
        first = self._new(self.builder.insert_element(single, other.ir, INDEX(0)))
        return first.shuffle(first, [0] * self.ir.type.count)

    def _new(self, value: Any) -> "Value":
        return Value(self.builder, value)

    def _apply(self, name: str, other: "Value | float") -> "Value":
        emit = getattr(self.builder, f"f{name}" if self.is_float else name)
        return self._new(emit(self.ir, self.like(other).ir))

    def _compare(self, operator: str, other: "Value | float") -> "Value":
        compare = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return self._new(compare(operator, self.ir, self.like(other).ir))

    def __add__(self, other: "Value | float") -> "Value":
        return self._apply("add", other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self._apply("sub", other)

    def __mul__(self, other: "Value | float") -> "Value":
        return self._apply("mul", other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self._apply("div", other)

    def __and__(self, other: "Value") -> "Value":
        return self._apply("and_", other)

    def __or__(self, other: "Value") -> "Value":
        return self._apply("or_", other)

    def __xor__(self, other: "Value") -> "Value":
        return self._apply("xor", other)

    def __lshift__(self, other: "Value | int") -> "Value":
        return self._apply("shl", other)

    def __rshift__(self, other: "Value | int") -> "Value":
        return self._apply("lshr", other)

    def __ge__(self, other: "Value | float") -> "Value":
        return self._compare(">=", other)

    def __gt__(self, other: "Value | float") -> "Value":
        return self._compare(">", other)

    def __lt__(self, other: "Value | float") -> "Value":
        return self._compare("<", other)

    def __le__(self, other: "Value | float") -> "Value":
        return self._compare("<=", other)

    def equals(self, other: "Value | float") -> "Value":
        return self._compare("==", other)

    def floor(self) -> "Value":
        kind = self.ir.type
        name = f"llvm.floor.v{kind.count}{kind.element.intrinsic_name}"
        floor = self.builder.module.declare_intrinsic(name, fnty=ir.FunctionType(kind, [kind]))
        return self._new(self.builder.call(floor, [self.ir]))

    def where(self, condition: "Value", otherwise: "Value | float") -> "Value":
        return self._new(self.builder.select(condition.ir, self.ir, self.like(otherwise).ir))

    def min(self, other: "Value | float") -> "Value":
        other = self.like(other)
        return self.where(self < other, other)

    def max(self, other: "Value | float") -> "Value":
        other = self.like(other)
        return self.where(self > other, other)

    def shuffle(self, other: "Value", lanes: Sequence[int]) -> "Value":
        mask = ir.VectorType(INDEX, len(lanes))(list(lanes))
        return self._new(self.builder.shuffle_vector(self.ir, other.ir, mask))

    def convert(self, target: ir.Type, signed: bool = False) -> "Value":
        """The same numbers in another type."""
        element = getattr(target, "element", target)
        if element == self._element:
            return self
        if self.is_float:
            name = "fpext" if isinstance(element, ir.DoubleType) else "fptrunc"
        elif isinstance(element, ir.IntType):
            name = "trunc" if element.width < self._element.width else "sext" if signed else "zext"
        else:
            name = "sitofp" if signed else "uitofp"
        return self._new(getattr(self.builder, name)(self.ir, target))

    def count_bits(self) -> "Value":
        """How many are set in a whole vector of words."""
        kind, declare = self.ir.type, self.builder.module.declare_intrinsic
        each = declare(f"llvm.ctpop.v{kind.count}i64", fnty=ir.FunctionType(kind, [kind]))
        total = declare(
            f"llvm.vector.reduce.add.v{kind.count}i64", fnty=ir.FunctionType(WORD, [kind])
        )
        return self._new(self.builder.call(total, [self.builder.call(each, [self.ir])]))

    def reinterpret(self, target: ir.Type) -> "Value":
        return self._new(self.builder.bitcast(self.ir, target))

    # An integer also serves as an address, which need not be aligned.

    def _pointer(self, pointee: ir.Type) -> Any:
        return self.builder.inttoptr(self.ir, pointee.as_pointer())

    def load(self, pointee: ir.Type) -> "Value":
        return self._new(self.builder.load(self._pointer(pointee), align=1))

    def gather(self, element: ir.Type) -> "Value":
        """Loads from each of a vector of addresses."""
        count = self.ir.type.count
        kind, every = (
            ir.VectorType(element, count),
            ir.VectorType(ir.IntType(1), count)([1] * count),
        )
        pointers = self.builder.inttoptr(self.ir, ir.VectorType(element.as_pointer(), count))
        name = f"llvm.masked.gather.v{count}{element.intrinsic_name}.v{count}p0"
        signature = ir.FunctionType(kind, [pointers.type, INDEX, every.type, kind])
        gather = self.builder.module.declare_intrinsic(name, fnty=signature)
        return self._new(self.builder.call(gather, [pointers, INDEX(1), every, kind(None)]))

    def store(self, value: "Value") -> None:
        self.builder.store(value.ir, self._pointer(value.ir.type), align=1)

    def prefetch(self) -> None:
        pointer = self._pointer(ir.IntType(8))
        signature = ir.FunctionType(ir.VoidType(), [pointer.type, INDEX, INDEX, INDEX])
        prefetch = self.builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
        read, second_level, data = INDEX(0), INDEX(2), INDEX(1)
        self.builder.call(prefetch, [pointer, read, second_level, data])


def fma(a: Value, b: Value | float, c: Value | float) -> Value:
    """a · b + c. It is spelled out, so that every kernel for one CPU rounds alike."""
    kind = a.ir.type
    name = f"llvm.fmuladd.v{kind.count}{kind.element.intrinsic_name}"
    fused = a.builder.module.declare_intrinsic(name, fnty=ir.FunctionType(kind, [kind] * 3))
    return Value(a.builder, a.builder.call(fused, [a.ir, a.like(b).ir, a.like(c).ir]))


class Variable:
    """A value that survives loops and branches, in memory."""

    def __init__(self, initial: Value) -> None:
        self._builder = initial.builder
        self._pointer = self._builder.alloca(initial.ir.type)
        self.set(initial)

    def get(self) -> Value:
        return Value(self._builder, self._builder.load(self._pointer))

    def set(self, value: Value) -> None:
        self._builder.store(value.ir, self._pointer)


@contextmanager
def loop(start: Value | int, stop: Value, step: Value | int = 1) -> Iterator[Value]:
    """`for index in range(start, stop, step)`."""
    builder, first = stop.builder, stop.like(start)
    before = builder.block
    test, body, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
    builder.branch(test)
    builder.position_at_end(test)
    index = Value(builder, builder.phi(stop.ir.type))
    builder.cbranch((index < stop).ir, body, after)
    builder.position_at_end(body)
    yield index
    index.ir.add_incoming(first.ir, before)
    index.ir.add_incoming((index + step).ir, builder.block)
    builder.branch(test)
    builder.position_at_end(after)
