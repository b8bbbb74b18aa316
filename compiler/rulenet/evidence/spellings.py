"""The tables by which generated loops read an input's texts."""

from collections.abc import Iterable
from contextlib import suppress
from struct import pack

import numpy as np
import polars as pl

from rulenet.engine import texts
from rulenet.engine.columns import MISSED
from rulenet.engine.index import Index
from rulenet.engine.loops import Step, Type, address, run
from rulenet.evidence.arrow import Chunk, chunks
from rulenet.evidence.cells import BadCell, FieldReader
from rulenet.evidence.states import States
from rulenet.network import Array
from rulenet.schema import Kind

_TRUTHS = ("yes", "no", "Yes", "No", "true", "false", "True", "False", "TRUE", "FALSE", *"10tf")
_VIEW_BYTES = 16


class Spellings:
    """The plainest ones and those `met` have their states, as have an open input's other texts."""

    def __init__(
        self, reader: FieldReader, states: States, dtype: Type, met: Iterable[str]
    ) -> None:
        input, values, self._dtype = reader.input, {}, dtype
        for spelling in (*(_TRUTHS if input.kind is Kind.FLAG else input.values), "", *met):
            with suppress(BadCell):
                if not (value := reader.value(spelling)) % 1 > 0:  # a confidence has no state
                    values[spelling] = value
        own = states.reading(np.array([*values.values()], float))
        encoded = [*map(str.encode, values)]
        is_short = max(map(len, encoded), default=0) <= texts.INLINE
        self._is_open = input.open
        self._is_few = is_short and len(values) <= texts.few_texts() and not input.open
        if self._is_few:
            entries = (
                pack("=I12sq", len(x), x, state)
                for x, state in zip(encoded, own.tolist(), strict=True)
            )
            self._table = np.frombuffer(bytearray().join(entries), np.int64).reshape(-1, 3)
            return
        index, own = Index(_hashes(values, False)), np.array([*own.tolist(), MISSED], dtype)
        words, least = reader.telling_words() if input.open else ((), "\0")
        alike = Index(np.fromiter({texts.UNTIDY, *_hashes(words, True).tolist()}, np.uint64))
        self._memory = index, own, alike
        fields = (
            index.address,
            address(own),
            alike.address,
            len(alike),
            ord(least),
            input.others or 0,
        )
        self._table = np.array(fields, np.uint64)

    def reading(self, chunk: Chunk, out: int) -> Step:
        views, table = _views(chunk), address(self._table)
        if self._is_few:
            return Step(texts.short_texts(self._dtype), (views, out, table, len(self._table)), self)
        buffers = chunk.texts, chunk.validity, chunk.first
        return Step(texts.texts(self._dtype, self._is_open), (views, out, *buffers, table), self)


def _views(chunk: Chunk) -> int:
    return chunk.cells + chunk.first * _VIEW_BYTES


def _hashes(spellings: Iterable[str], by_likeness: bool) -> Array:
    frame = pl.Series(list(spellings), dtype=pl.String).to_frame()
    hashes, done = np.empty(frame.height, np.uint64), 0
    for [chunk] in chunks(frame):
        arguments = _views(chunk), address(hashes[done:]), chunk.texts
        run(Step(texts.hashes(by_likeness), arguments), chunk.rows)
        done += chunk.rows
    return hashes
