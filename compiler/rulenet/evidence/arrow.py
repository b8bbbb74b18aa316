"""The buffers of a polars frame, through Arrow's C stream interface and without a copy."""

import ctypes
from collections.abc import Iterator
from ctypes import POINTER, PYFUNCTYPE, byref, c_char_p, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

import polars as pl

from rulenet.errors import RulenetError

VIEWS = b"vu"  # the format of polars' text

_POINTER = ctypes.sizeof(c_void_p)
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
    ("children", POINTER(POINTER(_Schema))),
    ("dictionary", POINTER(_Schema)),
    ("release", _Release),
    ("private_data", c_void_p),
)
_Array._fields_ = (
    *((name, c_int64) for name in ("length", "null_count", "offset", "n_buffers", "n_children")),
    ("buffers", POINTER(c_int64)),
    ("children", POINTER(POINTER(_Array))),
    ("dictionary", POINTER(_Array)),
    ("release", _Release),
    ("private_data", c_void_p),
)
_opened = PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Chunk(NamedTuple):
    """Its addresses hold only until the next chunks are asked for."""

    format: bytes
    rows: int
    first: int  # the place of its first row in the buffers
    cells: int
    validity: int = 0  # 0 if no cell is null
    texts: int = 0  # the addresses of the buffers that string views point into
    dictionary: "Chunk | None" = None


def chunks(frame: pl.DataFrame) -> Iterator[list[Chunk]]:
    """For each run of rows, a chunk of each column, all of one length. The columns must be flat."""
    # Polars aligns the chunks of the frame that it exports, which may be the caller's.
    capsule = frame.clone().__arrow_c_stream__()  # it releases the stream when it is dropped
    address = _opened(capsule, b"arrow_array_stream")
    stream, schema, array = _Stream.from_address(address), _Schema(), _Array()
    _require(stream.get_schema(address, byref(schema)))
    try:
        left = frame.height
        while left:
            _require(stream.get_next(address, byref(array)) or not array.release)
            try:
                left -= array.length
                count = array.n_children
                columns = list(map(_chunk, schema.children[:count], array.children[:count]))
                _require(left < 0 or array.offset or {x.rows for x in columns} != {array.length})
                yield columns
            finally:
                array.release(byref(array))
    finally:
        schema.release(byref(schema))


def _chunk(to_schema: Any, to_array: Any) -> Chunk:
    schema, array = to_schema[0], to_array[0]
    validity, cells = array.buffers[:2]
    head = schema.format, array.length, array.offset, cells, validity if array.null_count else 0
    if head[0] == VIEWS:
        return Chunk(*head, texts=ctypes.addressof(array.buffers.contents) + 2 * _POINTER)
    return Chunk(
        *head, 0, _chunk(schema.dictionary, array.dictionary) if array.dictionary else None
    )


def _require(failure: int) -> None:
    if failure:
        raise RulenetError("polars could not hand over a column")
