"""Generates the kernel, which interprets a schedule over one tile of rows after another."""

import ctypes
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from rulenet.engine import jit
from rulenet.engine.emitter import INDEX, WORD, Value, Variable, llvm_type, loop
from rulenet.engine.instructions import BITS, NUMBERS, TOTALS, Opcode, layout
from rulenet.engine.phrases import FIRST_PHRASE, STORES

CACHE_LINE = 64
_TILES_AHEAD = 2


class Job(ctypes.Structure):
    """What one call works on. Strides are in bytes. It needs at least a tile of rows."""

    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in [
            "program",
            "slots",
            "source",
            "source_stride",
            "receptors",
            "result",
            "result_stride",
            "start",
            "stop",
            "points",
        ]
    )


class Shape(NamedTuple):
    """All that a kernel is specialised for. The network itself is data."""

    opcodes: frozenset[int]
    phrases: tuple[bytes, ...]
    dtype: np.dtype[Any]  # computed in
    source: np.dtype[Any]
    result: np.dtype[Any]
    lanes: int  # rows in a tile
    block: int  # columns transposed at once from a row-major source; 0 for a column-major one
    cpu: jit.Cpu
    generator: type["Generator"]


def kernel(shape: Shape) -> Callable[[int], int]:
    """A function of a `Job`'s address. It returns 0 if it read a number outside 0..1, else 1."""
    with jit.LOCK:
        return _generated(shape)  # type: ignore[arg-type]  # mypy doubts that a class hashes


@lru_cache(maxsize=256)
def _generated(shape: Shape) -> Callable[[int], int]:
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(INDEX, [WORD]), jit.ENTRY)
    builder = ir.IRBuilder(function.append_basic_block())
    shape.generator(builder, Value(builder, function.args[0]), shape)
    return jit.compile_module(module, shape.cpu)


class Generator:
    """A subclass may read and write the tiles in another way."""

    def __init__(self, builder: ir.IRBuilder, job: Value, shape: Shape) -> None:
        self.builder, self.shape = builder, shape
        self.job = {name: (job + 8 * i).load(WORD) for i, (name, *_) in enumerate(Job._fields_)}
        self.tile = llvm_type(shape.dtype, shape.lanes)
        self.lines_per_column = shape.lanes * shape.source.itemsize // CACHE_LINE
        self.in_range = Variable(Value(builder, ir.IntType(1)(1)))
        self._prepare()

        stop = self.job["stop"]
        with loop(self.job["start"], stop, shape.lanes) as row:
            # The last tile overlaps the one before, so that no load or store needs a mask.
            row = row.min(stop - shape.lanes)
            if shape.block:
                self._read_rows(row)
            else:
                self._read_columns(row)
            write, read_ahead = partial(self._write, row), partial(self._read_ahead, row)
            interpreter = Interpreter(shape.dtype, shape.lanes, self._slot, write, read_ahead)
            steps = interpreter.generate(self.job["program"], shape.opcodes, shape.phrases)
            with loop(steps, self.job["receptors"] * self.lines_per_column) as line:
                read_ahead(line)
        builder.ret(self.in_range.get().convert(INDEX).ir)

    def _prepare(self) -> None:
        """Whatever must come before the first tile."""

    def _slot(self, number: Value) -> Value:
        return self.job["slots"] + number * (self.shape.lanes * self.shape.dtype.itemsize)

    def _check(self, vectors: list[Value]) -> None:
        if vectors[0].is_float:
            fine = (vectors[0] >= 0) & (vectors[0] <= 1)
            for vector in vectors[1:]:
                fine = fine & (vector >= 0) & (vector <= 1)
            mask = fine.reinterpret(ir.IntType(fine.ir.type.count))
            every = Value(self.builder, self.builder.icmp_unsigned("==", mask.ir, mask.ir.type(-1)))
            self.in_range.set(self.in_range.get() & every)

    def _read_columns(self, row: Value) -> None:
        job, source = self.job, self.shape.source
        with loop(0, job["receptors"]) as column:
            address = job["source"] + column * job["source_stride"] + row * source.itemsize
            tile = address.load(llvm_type(source, self.shape.lanes)).convert(self.tile)
            self._check([tile])
            self._slot(column + 1).store(tile)

    def _read_rows(self, row: Value) -> None:
        job, (_, _, dtype, source, _, lanes, block, cpu, _) = self.job, self.shape
        height = cpu.vector_bytes // source.itemsize
        with loop(0, row.like(lanes), height) as lane, loop(0, job["receptors"], block) as column:
            column = column.min(job["receptors"] - block)
            corner = job["source"] + (row + lane) * job["source_stride"] + column * source.itemsize
            addresses = [corner + job["source_stride"] * i for i in range(height)]
            columns = _transposed([a.load(llvm_type(source, block)) for a in addresses])
            columns = [vector.convert(llvm_type(dtype, height)) for vector in columns]
            self._check(columns)
            for offset, vector in enumerate(columns):
                (self._slot(column + (1 + offset)) + lane * dtype.itemsize).store(vector)

    def _read_ahead(self, row: Value, line: Value) -> None:
        """Prefetch one cache line of a coming tile, so that memory works while the core does."""
        job, shape, per_column = self.job, self.shape, self.lines_per_column
        if not per_column:
            return
        line, row = line.min(job["receptors"] * per_column - 1), row + _TILES_AHEAD * shape.lanes
        if shape.block:
            offset = row * job["source_stride"] + line * CACHE_LINE
        else:
            column = line >> per_column.bit_length() - 1
            offset = column * job["source_stride"] + row * shape.source.itemsize
            offset += (line - column * per_column) * CACHE_LINE
        (job["source"] + offset).prefetch()

    def _write(self, row: Value, column: Value, tile: Value) -> None:
        job, result = self.job, self.shape.result
        address = job["result"] + column * job["result_stride"] + row * result.itemsize
        address.store(tile.convert(llvm_type(result, self.shape.lanes)))


def _transposed(rows: list[Value]) -> list[Value]:
    """The columns of a block of rows. Both counts are powers of two, and rows are no fewer."""
    vectors, width = rows, rows[0].ir.type.count
    while len(vectors) > width:
        both = range(2 * vectors[0].ir.type.count)
        vectors = [a.shuffle(b, both) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    # Each round of separating even lanes from odd ones moves one bit of the column number up.
    for _ in range(width.bit_length() - 1):
        pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
        halves = (range(parity, 2 * len(rows), 2) for parity in (0, 1))
        vectors = [a.shuffle(b, lanes) for lanes in halves for a, b in pairs]
    return vectors


class Registers(NamedTuple):
    instruction: Value  # its address
    acc: Value
    total: Value
    steps: Value  # dispatches so far


class Interpreter:
    """Its callbacks give a slot's address, write a result column, and run before each dispatch."""

    def __init__(
        self,
        dtype: np.dtype[Any],
        lanes: int,
        slot: Callable[[Value], Value],
        emit: Callable[[Value, Value], None],
        on_step: Callable[[Value], None],
    ) -> None:
        self._layout, self._tile = layout(dtype), llvm_type(dtype, lanes)
        self._algebra = NUMBERS if dtype.kind == "f" else BITS
        self._slot, self._emit, self._on_step = slot, emit, on_step

    def generate(self, program: Value, opcodes: Iterable[int], phrases: Sequence[bytes]) -> Value:
        """Returns how many steps the program took."""
        builder, zero = program.builder, Value(program.builder, self._tile(None))
        dispatch, finish, halt, nowhere = (builder.append_basic_block() for _ in range(4))

        def joined(block: Any) -> Registers:
            with builder.goto_block(block):
                kinds = WORD, self._tile, self._tile, WORD
                return Registers(*(Value(builder, builder.phi(kind)) for kind in kinds))

        def jump(block: Any, arriving: Registers, leaving: Registers) -> None:
            for phi, value in zip(arriving, leaving, strict=True):
                phi.ir.add_incoming(value.ir, builder.block)
            builder.branch(block)

        before, after = joined(dispatch), joined(finish)
        jump(dispatch, before, Registers(program, zero, zero, program.like(0)))
        builder.position_at_end(nowhere)
        builder.unreachable()
        builder.position_at_end(dispatch)
        self._on_step(before.steps)
        stepped = before._replace(steps=before.steps + 1)
        switch = builder.switch(self._field(before, "entry" if phrases else "opcode").ir, nowhere)
        switch.add_case(int(Opcode.HALT), halt)

        for opcode in sorted(set(opcodes) - {Opcode.HALT}):
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(opcode, builder.block)
            jump(finish, after, self._execute(Opcode(opcode), stepped))
        builder.position_at_end(finish)
        with builder.if_then((self._field(after, "target") > 0).ir):
            self._store(after)
        jump(dispatch, before, self._advance(after))

        for number, phrase in enumerate(phrases, FIRST_PHRASE):
            builder.position_at_end(builder.append_basic_block())
            switch.add_case(number, builder.block)
            registers = stepped
            for opcode in phrase:
                registers = self._execute(Opcode(opcode & ~STORES), registers)
                if opcode & STORES:
                    self._store(registers)
                registers = self._advance(registers)
            jump(dispatch, before, registers)
        builder.position_at_end(halt)
        return before.steps

    def _field(self, registers: Registers, name: str) -> Value:
        dtype, offset = self._layout.fields[name][:2]  # type: ignore[index]
        value = (registers.instruction + offset).load(llvm_type(dtype))
        return registers.acc.like(value) if name in ("a", "b", "c") else value.convert(WORD)

    def _advance(self, registers: Registers) -> Registers:
        return registers._replace(instruction=registers.instruction + self._layout.itemsize)

    def _store(self, registers: Registers) -> None:
        self._slot(self._field(registers, "target")).store(registers.acc)

    def _execute(self, opcode: Opcode, registers: Registers) -> Registers:
        _, acc, total, _ = registers
        x, a, b, c = (self._field(registers, name) for name in "xabc")
        if opcode is Opcode.EMIT:
            self._emit(x, acc)
            return registers
        if opcode is Opcode.TAKE_TOTAL:
            return registers._replace(acc=total)
        if opcode in TOTALS:
            return registers._replace(total=TOTALS[opcode](total, acc, a))
        operand = self._slot(x).load(self._tile)
        return registers._replace(acc=self._algebra[opcode](acc, operand, a, b, c))
