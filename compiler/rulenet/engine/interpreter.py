"""Generates the kernel's inner loop, which runs a program over one tile of rows."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rulenet.engine.emitter import WORD, Value, llvm_type
from rulenet.engine.instructions import BITS, NUMBERS, TOTALS, Opcode, layout
from rulenet.engine.phrases import FIRST_PHRASE, STORES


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
