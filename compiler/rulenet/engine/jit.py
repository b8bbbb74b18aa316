"""Turns LLVM IR into a function that Python can call without holding the GIL."""

import ctypes
import os
import threading
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from llvmlite import binding as llvm
from llvmlite import ir

ENTRY = "run"

# LLVM's context serves one thread at a time, and a fork must not catch it half way.
LOCK = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire,
        after_in_parent=LOCK.release,
        after_in_child=LOCK.release,
    )


class Cpu(NamedTuple):
    name: str
    features: str
    vector_bytes: int

    def tile_bytes(self, slot_count: int) -> int:
        """As wide as leaves registers for the accumulator, the total and one operand.

        Half that is faster where it brings a good share of the slots into the first-level cache.
        """
        if self.vector_bytes < 64:
            return 128
        return 256 if 100 < slot_count <= 640 else 512


@cache
def host() -> Cpu:
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # LLVM cannot list the features of every kind of CPU
        features = ""
    present = features.split(",")
    width = 64 if "+avx512f" in present else 32 if "+avx" in present else 16
    return Cpu(llvm.get_host_cpu_name(), features, width)


def compile_module(module: ir.Module, cpu: Cpu, arguments: int = 1) -> Callable[..., int]:
    """The caller holds `LOCK`."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(cpu=cpu.name, features=cpu.features, jit=True)
    owner = llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine)
    owner.finalize_object()
    address = owner.get_function_address(ENTRY)
    function = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_int64] * arguments)(address)
    vars(function).update(address=address, owner=owner)  # the code lives as long as its owner
    return function
