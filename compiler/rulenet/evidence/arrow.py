"""The buffers of a polars column, through Arrow's C stream interface and without a copy."""

import ctypes
from collections.abc import Iterator
from ctypes import POINTER, PYFUNCTYPE, byref, c_char_p, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

import polars as pl

from rulenet.errors import RulenetError

_Release = PYFUNCTYPE(None, c_void_p)
_Get = PYFUNCTYPE(c_int, c_void_p, c_void_p)


class _Schema(ctypes.Structure):
    pass


class _Array(ctypes.Structure):
    pass


class _Stream(ctypes.Structure):
    _fields_ = (("get_schema", _Get), ("get_next", _Get))


_Schema._fields_ = (
    *((name, c_char_p) for name in ("format", "name", "metadata")),
    *((name, c_int64) for name in ("flags", "n_children")),
    ("children", c_void_p),
    ("dictionary", POINTER(_Schema)),
    ("release", _Release),
    ("private_data", c_void_p),
)
_Array._fields_ = (
    *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", POINTER(c_int64)),
    ("children", c_void_p),
    ("dictionary", POINTER(_Array)),
    ("release", _Release),
    ("private_data", c_void_p),
)
_opened = PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Chunk(NamedTuple):
    """Its addresses hold only until the next chunk is asked for."""

    format: bytes
    rows: int
    first: int  # the place of its first row in the buffers
    cells: int
    validity: int = 0  # 0 if no cell is null
    texts: int = 0  # the addresses of the buffers that string views point into
    dictionary: "Chunk | None" = None


def chunks(column: pl.Series, rows: int) -> Iterator[Chunk]:
    """Those of a flat column. They never have more than `rows` in all."""
    capsule = column.__arrow_c_stream__()  # it releases the stream when it is dropped
    address = _opened(capsule, b"arrow_array_stream")
    stream, schema, array = _Stream.from_address(address), _Schema(), _Array()
    _require(stream.get_schema(address, byref(schema)))
    try:
        left = rows
        while left:
            _require(stream.get_next(address, byref(array)) or not array.release)
            try:
                left -= array.length
                _require(left < 0)
                yield _chunk(schema, array)
            finally:
                array.release(byref(array))
    finally:
        schema.release(byref(schema))


def _chunk(schema: Any, array: Any) -> Chunk:
    buffers = array.buffers
    return Chunk(
        schema.format,
        array.length,
        array.offset,
        buffers[1],
        buffers[0] if array.null_count else 0,
        ctypes.addressof(buffers.contents) + 2 * ctypes.sizeof(c_void_p),
        _chunk(schema.dictionary[0], array.dictionary[0]) if array.dictionary else None,
    )


def _require(failure: int) -> None:
    if failure:
        raise RulenetError("polars could not hand over a column")
