"""Feeds arrays to the kernel."""

import ctypes
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rulenet.engine import jit
from rulenet.engine.instructions import BITS, NUMBERS
from rulenet.engine.kernel import CACHE_LINE, Generator, Job, Shape, kernel
from rulenet.engine.schedule import Schedule
from rulenet.engine.threads import core_count, in_parallel
from rulenet.engine.unplanned import in_order, too_large_to_plan
from rulenet.errors import RulenetError
from rulenet.network import Array, Network

_FEW_ROWS = 4  # up to here, a tile one row wide is quicker than padding a wide one
_WORK_PER_THREAD = 2**26  # instructions × rows, a few milliseconds
WORK_WORTH_PHRASES = 2**27


class OutOfRange(RulenetError):
    """A number that should have been a confidence."""


class Engine:
    """Computes the neurons in `keep`, by default the decisions. Safe to share between threads.

    `dtype` is float32 or float64. It can also be uint64 for a network of minimum, maximum and
    1 − x, and then each bit of each number is a row of its own. Sums and products need not be
    `planned`, which takes longer than many rows do.
    """

    _generator, _points = Generator, np.zeros(0)

    def __init__(
        self,
        network: Network,
        keep: Iterable[int] | None = None,
        dtype: DTypeLike | None = None,
        cpu: jit.Cpu | None = None,
        planned: bool = True,
    ) -> None:
        self.network = network
        self.keep = [int(neuron) for neuron in (network.decisions if keep is None else keep)]
        if not all(0 <= neuron < len(network) for neuron in self.keep):
            raise RulenetError(f"the network has only the neurons 0 to {len(network) - 1}")
        self.dtype = np.dtype(dtype or (np.float64 if network.precise else np.float32))
        self._cpu = cpu or jit.host()
        planned = planned and not too_large_to_plan(network)
        self._schedule = (Schedule.of if planned else in_order)(network, self.keep)
        self._work_done = 0
        if self.dtype.kind != "f" and self._schedule.used & (NUMBERS.keys() - BITS.keys()):
            raise RulenetError("only minimum, maximum and 1 − x can be computed on bits")
        self.reweight(network.weights, network.biases)

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.network, self.keep, self.dtype)

    def reweight(self, weights: Array, biases: Array) -> None:
        """Compute with other weights and biases from now on."""
        if (len(weights), len(biases)) != (len(self.network.weights), len(self.network)):
            raise RulenetError("give one weight for each synapse and one bias for each neuron")
        self._program = self._schedule.program(self.network, weights, biases, self.dtype)

    def run(
        self,
        x: ArrayLike,
        threads: int | None = None,
        dtype: DTypeLike | None = None,
        confidences: bool = False,
    ) -> Array:
        """(rows, receptors) to (rows, kept neurons) of `dtype`, in Fortran order.

        With `confidences`, a number outside 0..1 or a NaN raises `OutOfRange`.
        """
        source = self.readable(x)
        rows, cores = len(source), core_count(threads)
        lanes = self._cpu.tile_bytes(self._schedule.slot_count) // self.dtype.itemsize
        if rows <= _FEW_ROWS:
            lanes, source = 1, np.asfortranarray(source)
        elif rows < lanes:
            source, few = np.zeros((lanes, source.shape[1]), source.dtype, "F"), source
            source[:rows] = few
        result = np.empty((len(source), len(self.keep)), dtype or self.dtype, "F")

        work = rows * len(self._program)
        self._work_done += work
        # On bits, a table is done before phrases could repay their compiling.
        phrased = self._work_done >= WORK_WORTH_PHRASES and self.dtype.kind == "f"
        shares = min(work // _WORK_PER_THREAD, rows // lanes, 8 * cores)
        shares = max(shares, 1) if cores > 1 else 1
        bounds = [len(source) // lanes * i // shares * lanes for i in range(shares)]
        calls = [
            self._bind(source, result, lanes, phrased, start, stop)
            for start, stop in pairwise([*bounds, len(source)])
        ]
        if not all(in_parallel(lambda call: call(), calls, cores)) and confidences:
            raise OutOfRange("a confidence lies outside 0..1")
        return result[:rows]

    def bound(self, source: Array, result: Array) -> Callable[[], int]:
        """A call that computes one row in place, with the least delay, on one thread at a time."""
        shapes = (self.network.receptor_count,), (len(self.keep),)
        if (source.shape, result.shape) != shapes or {source.dtype.kind, result.dtype.kind} != {
            "f"
        }:
            raise RulenetError("give one float for each receptor, and one for each kept neuron")
        return self._bind(source[None], result[None], lanes=1, phrased=True, start=0, stop=1)

    def readable(self, x: ArrayLike) -> Array:
        """`x` in a type and layout that the kernel reads, copied only if it must be."""
        try:
            source = np.asarray(x)
            if self.dtype.kind != "f":
                source = np.asfortranarray(source, self.dtype)
            elif source.dtype.kind not in "biufO":
                raise TypeError(f"they are of type {source.dtype}")
            elif source.dtype not in (np.float32, np.float64, np.uint8):
                source = source.astype(self.dtype)
        except (TypeError, ValueError) as error:
            raise RulenetError(f"receptors must be an array of numbers: {error}") from None
        if source.ndim != 2 or source.shape[1] != self.network.receptor_count:
            wanted = f"(rows, {self.network.receptor_count})"
            raise RulenetError(f"expected an array of shape {wanted}, not {source.shape}")
        transposable = source.itemsize > 1 and source.strides[1] == source.itemsize
        return (
            source
            if transposable or source.strides[0] == source.itemsize
            else np.asfortranarray(source)
        )

    def _bind(
        self, source: Array, result: Array, lanes: int, phrased: bool, start: int, stop: int
    ) -> Callable[[], int]:
        """A call of the kernel, which keeps alive all that the kernel touches."""
        receptors, (row_stride, column_stride) = source.shape[1], source.strides
        by_column = row_stride == source.itemsize or lanes == 1 or not receptors
        widest = min(receptors, self._cpu.vector_bytes // source.itemsize)
        block = 0 if by_column else 1 << widest.bit_length() - 1
        shape = Shape(
            self._schedule.used,
            self._schedule.phrases if phrased else (),
            self.dtype,
            source.dtype,
            result.dtype,
            lanes,
            block,
            self._cpu,
            self._generator,
        )
        slot_count = max(self._schedule.slot_count, receptors + 1)
        slots = np.empty(slot_count * lanes * self.dtype.itemsize + CACHE_LINE, np.uint8)
        program = self._program
        job = Job(
            program=program.ctypes.data,
            slots=-(-slots.ctypes.data // CACHE_LINE) * CACHE_LINE,
            source=source.ctypes.data,
            source_stride=column_stride if by_column else row_stride,
            receptors=receptors,
            result=result.ctypes.data,
            result_stride=result.strides[1],
            start=start,
            stop=stop,
            points=self._points.ctypes.data,
        )
        call = partial(kernel(shape), ctypes.addressof(job))
        vars(call)["memory"] = job, program, slots, source, result
        return call
