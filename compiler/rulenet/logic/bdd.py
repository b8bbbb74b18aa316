"""Binary decision diagrams, in arrays that numpy reads and generated code fills.

A literal is the number of a node, negated where the node is to fail, as in a `Formula`. The code
counts its steps and can stop after any one, so a budget ends at the same place on every machine.
"""

import ctypes
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from enum import IntEnum
from functools import cache, reduce
from operator import and_
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir

from rulenet.engine import jit
from rulenet.engine.emitter import INDEX, WORD, Value, Variable, loop
from rulenet.logic.formula import FALSE, TRUE, TooLarge
from rulenet.network import Array

T = TypeVar("T")

NODES = 2**25
BOTTOM = 2**30  # the level of TRUE
LEVEL, LOW, HIGH, _NEXT = range(4)  # the columns of `Bdd.nodes`

STEPS_PER_CALL = 25  # from Python. A step takes about a tenth of a microsecond

_FIRST_NODES, _STEPS_PER_NODE = 2**12, 2
_LEVELS_ON_ANY_STACK, _STACK_PER_LEVEL = 2_000, 2**10
_STACK_SIZE = threading.Lock()  # it is a setting of the whole process


class _Operation(IntEnum):
    NODE, CHOOSE, MINIMAL, REHASH, REACH = range(5)


class _Job(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in "operation a b c nodes buckets memo size count steps pause".split()  # noqa: SIM905
    )


class OutOfSteps(TooLarge):
    """The operation can be tried again once there are more."""


class Bdd:
    """A store of nodes, each of which is made once, after its children."""

    def __init__(self) -> None:
        self._job = _Job(count=2)
        self._address, self._code = ctypes.addressof(self._job), _code()
        self.nodes: Array = np.array([[BOTTOM, 0, 0, 0]] * 2, np.int32)
        self._memo: Array = np.zeros(1, np.int32)
        self.allowed = 0  # steps, in all
        self._grow(_FIRST_NODES)

    @property
    def steps(self) -> int:
        """Those taken so far."""
        return int(self._job.steps)

    def level(self, literal: int) -> int:
        return int(self.nodes[abs(literal), LEVEL])

    def node(self, level: int, low: int, high: int) -> int:
        """`high` where the variable of a level holds, else `low`. Both lie at greater levels."""
        return self._run(_Operation.NODE, level, low, high)

    def choose(self, test: int, then: int, otherwise: int) -> int:
        return self._run(_Operation.CHOOSE, test, then, otherwise)

    def minimal(self, literal: int) -> int:
        """The minimal sets of variables that make it hold where all others fail, after Rauzy.

        A variable at an odd level is in no set, and may hold or fail. The sets come as a
        zero-suppressed diagram: each is the nodes that a path to TRUE leaves by their HIGH.
        """
        return self._run(_Operation.MINIMAL, literal)

    def behind(self, literals: Sequence[int]) -> Array:
        """The literals and all that they lead to, children first, without TRUE and FALSE."""
        given, reached = np.array(literals, np.int64), np.zeros((self._job.count, 2), np.int32)
        reached[np.abs(given), (given < 0).astype(int)] = 1
        self._run(_Operation.REACH, reached.ctypes.data)
        places = np.flatnonzero(reached.ravel()[4:]) + 4
        return np.where(places & 1, -(places >> 1), places >> 1)

    def _run(self, operation: _Operation, a: int = 0, b: int = 0, c: int = 0) -> int:
        job = self._job
        job.steps += STEPS_PER_CALL
        while True:
            job.operation, job.a, job.b, job.c = operation, a, b, c
            # Many steps in a small store mean that too few answers are remembered.
            job.pause = min(self.allowed, job.steps + _STEPS_PER_NODE * job.size)
            if literal := self._code(self._address):
                return literal
            if job.steps >= self.allowed:
                raise OutOfSteps("they overlap in too many ways")
            self._grow(job.size * (4 if job.size < 2**20 else 2))

    def _grow(self, size: int) -> None:
        if size > NODES:
            raise TooLarge("they overlap in too many ways")
        job, nodes = self._job, np.empty((size, 4), np.int32)
        nodes[: job.count] = self.nodes[: job.count]
        # An answer's new place is its old one in one of the copies.
        memo = np.tile(self._memo, size // len(self._memo))
        self.nodes, self._buckets, self._memo = tables = nodes, np.zeros(size, np.int32), memo
        job.nodes, job.buckets, job.memo = (table.ctypes.data for table in tables)
        job.size = size
        self._run(_Operation.REHASH)


def with_stack(levels: int, work: Callable[[], T]) -> T:
    """An operation calls itself once for each level, which may be more than a stack holds."""
    if levels <= _LEVELS_ON_ANY_STACK:
        return work()
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    with _STACK_SIZE:
        usual = threading.stack_size(2**20 * (8 + levels * _STACK_PER_LEVEL // 2**20))
        try:
            threading.Thread(target=run, daemon=True).start()  # so that Ctrl-C need not wait
        finally:
            threading.stack_size(usual)
    return outcome.result()


@cache
def _code() -> Callable[[int], int]:
    with jit.LOCK:
        module = ir.Module()
        functions = {
            name: ir.Function(module, ir.FunctionType(WORD, [WORD] * 4), name)
            for name in ("unique", "node", "choose", "minimal", "without", "rehash", "reach")
        }
        for name, function in functions.items():
            body = _Body(function, functions)
            body.give(getattr(body, name)(*body.arguments))
        _Body(ir.Function(module, ir.FunctionType(INDEX, [WORD]), jit.ENTRY), functions).dispatch()
        return jit.compile_module(module, jit.host())


class _Body:
    """Emits one function of a job and three numbers. It gives 0 if steps or nodes run out."""

    def __init__(self, function: ir.Function, functions: dict[str, ir.Function]) -> None:
        self.builder, self.functions = ir.IRBuilder(function.append_basic_block()), functions
        self.job, *self.arguments = (Value(self.builder, argument) for argument in function.args)
        self.number = self.job.like

    def dispatch(self) -> None:
        for operation in _Operation:
            with self.when(self.equal(self.get("operation"), operation.value)):
                self.give(self.call(operation.name.lower(), *map(self.get, "abc")))
        self.give(0)

    def unique(self, level: Value, low: Value, high: Value) -> Value:
        bucket, builder = self.bucket(level, low, high), self.builder
        node = Variable(first := self.read(bucket))
        search, missing = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(search)
        builder.position_at_end(search)
        with self.when(self.equal(found := node.get(), 0)):
            builder.branch(missing)
        self.give_if(self.holds(self.row(found), level, low, high), found)
        node.set(self.field(found, _NEXT))
        builder.branch(search)
        builder.position_at_end(missing)
        self.give_if((new := self.get("count")) >= self.get("size"), 0)
        self.set("count", new + 1)
        self.write(self.row(new), level, low, high, first)
        self.write(bucket, new)
        return new

    def node(self, level: Value, low: Value, high: Value) -> Value:
        """Its HIGH is never negated, so that each function has one literal."""
        self.give_if(self.equal(low, high), low)
        sign = self.sign(high)
        return self.call("unique", level, low * sign, high * sign) * sign

    def choose(self, test: Value, then: Value, otherwise: Value) -> Value:
        true, false = self.number(TRUE), self.number(FALSE)
        then = true.where(self.equal(then, test), false.where(self.equal(then, test * -1), then))
        self.give_if(self.equal(test, TRUE) | self.equal(then, otherwise), then)
        self.give_if(self.equal(test, FALSE), otherwise)
        conjunction = self.equal(otherwise, FALSE)
        self.give_if(conjunction & self.equal(then, TRUE), test)
        swap = conjunction & (then < test)
        key = then.where(swap, test), test.where(swap, then), otherwise
        remember = self.recall(*key)
        level = self.level(test).min(self.level(then)).min(self.level(otherwise))
        lows, highs = ([self.child(x, level, side) for x in key] for side in (LOW, HIGH))
        low, high = self.call("choose", *lows), self.call("choose", *highs)
        return remember(self.call("node", level, low, high))

    def minimal(self, literal: Value, *_: Value) -> Value:
        self.give_if(self.equal(level := self.level(literal), BOTTOM), literal)
        remember = self.recall(literal, self.number(0), self.number(0))
        low, high = self.child(literal, level, LOW), self.child(literal, level, HIGH)
        with self.when(level & self.number(1) > 0):
            self.give(remember(self.call("minimal", self.call("choose", low, high, FALSE))))
        low, high = self.call("minimal", low), self.call("minimal", high)
        return remember(self.family(level, low, self.call("without", high, low)))

    def without(self, sets: Value, others: Value, _: Value) -> Value:
        """The sets that contain none of the others, which are minimal."""
        none = self.equal(sets, FALSE) | self.equal(others, TRUE) | self.equal(sets, others)
        self.give_if(none, FALSE)
        self.give_if(self.equal(others, FALSE) | self.equal(sets, TRUE), sets)
        remember = self.recall(sets, others, self.number(0))
        level, other_level = self.level(sets), self.level(others)
        with self.when(other_level < level):
            self.give(remember(self.call("without", sets, self.field(others, LOW))))
        shared = self.equal(level, other_level)
        lacking = self.field(others, LOW).where(shared, others)
        having = self.field(others, HIGH).where(shared, FALSE)
        low = self.call("without", self.field(sets, LOW), lacking)
        high = self.call("without", self.call("without", self.field(sets, HIGH), having), lacking)
        return remember(self.family(level, low, high))

    def family(self, level: Value, low: Value, high: Value) -> Value:
        """A zero-suppressed node."""
        empty, node = self.equal(high, FALSE), Variable(low)
        with self.when(self.equal(empty, 0)):
            node.set(self.call("unique", level, low, high))
        return node.get()

    def rehash(self, *_: Value) -> int:
        with loop(2, self.get("count")) as node:
            bucket = self.bucket(*(self.field(node, column) for column in (LEVEL, LOW, HIGH)))
            self.write(self.row(node) + 4 * _NEXT, self.read(bucket))
            self.write(bucket, node)
        return TRUE

    def reach(self, marks: Value, *_: Value) -> int:
        """Node n has mark 2n, and its negation mark 2n + 1."""
        count = self.get("count") * 2
        with loop(1, count - 3) as back, self.when(self.read(marks + (count - back) * 4) > 0):
            place = count - back
            sign = (place & self.number(1)) * -2 + 1
            for side in (LOW, HIGH):
                child = self.field(place >> 1, side) * sign
                negated = (child < 0).convert(WORD)
                self.write(marks + (child * self.sign(child) * 2 + negated) * 4, self.number(1))
        return TRUE

    def recall(self, *key: Value) -> Callable[[Value], Value]:
        """Gives the answer if it is still known. Else it takes a step, and will keep the answer."""
        entry = self.get("memo") + (self.hash(*key) & (self.get("size") >> 2) - 1) * 16
        self.give_if(self.holds(entry, *key), self.read(entry + 12))
        self.give_if((steps := self.get("steps")) >= self.get("pause"), 0)
        self.set("steps", steps + 1)

        def remember(answer: Value) -> Value:
            self.write(entry, *key, answer)
            return answer

        return remember

    def call(self, name: str, *given: Value | int) -> Value:
        arguments = [self.number(x).ir for x in (self.job, *given, 0, 0)[:4]]
        answer = Value(self.builder, self.builder.call(self.functions[name], arguments))
        self.give_if(self.equal(answer, 0), 0)
        return answer

    def child(self, literal: Value, level: Value, side: int) -> Value:
        child = self.field(literal, side) * self.sign(literal)
        return child.where(self.equal(self.level(literal), level), literal)

    def level(self, literal: Value) -> Value:
        return self.field(literal, LEVEL)

    def field(self, literal: Value, column: int) -> Value:
        return self.read(self.row(literal) + 4 * column)

    def row(self, literal: Value) -> Value:
        return self.get("nodes") + literal.max(literal * -1) * 16

    def bucket(self, *key: Value) -> Value:
        return self.get("buckets") + (self.hash(*key) & self.get("size") - 1) * 4

    def hash(self, a: Value, b: Value, c: Value) -> Value:
        return (a * 0x1E3779B97F4A7C15 + b * 0x42B2AE3D27D4EB4F + c * 0x165667B19E3779F9) >> 32

    def holds(self, address: Value, *key: Value) -> Value:
        return reduce(and_, (self.equal(self.read(address + 4 * i), x) for i, x in enumerate(key)))

    def sign(self, literal: Value) -> Value:
        return self.number(-1).where(literal < 0, 1)

    def equal(self, a: Value, b: Value | int) -> Value:
        return Value(self.builder, self.builder.icmp_signed("==", a.ir, a.like(b).ir))

    def read(self, address: Value) -> Value:
        return Value(self.builder, self.builder.sext(address.load(INDEX).ir, WORD))

    def write(self, address: Value, *numbers: Value) -> None:
        for place, number in enumerate(numbers):
            (address + 4 * place).store(number.convert(INDEX))

    def get(self, name: str) -> Value:
        return (self.job + int(getattr(_Job, name).offset)).load(WORD)

    def set(self, name: str, number: Value) -> None:
        (self.job + getattr(_Job, name).offset).store(number)

    def when(self, condition: Value) -> AbstractContextManager[Any]:
        block: AbstractContextManager[Any] = self.builder.if_then(condition.ir)
        return block

    def give(self, answer: Value | int) -> None:
        self.builder.ret(self.number(answer).convert(self.builder.function.ftype.return_type).ir)

    def give_if(self, condition: Value, answer: Value | int) -> None:
        with self.when(condition):
            self.give(answer)
