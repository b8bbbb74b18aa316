"""Generated loops from Arrow's views of texts to states. Each can be a `Step`."""

from collections.abc import Callable
from typing import NamedTuple

from llvmlite import ir

from rulenet.engine import jit
from rulenet.engine.columns import AHEAD, MISSED, bit_at
from rulenet.engine.emitter import INDEX, WORD, Value, loop
from rulenet.engine.index import finder
from rulenet.engine.kernel import CACHE_LINE
from rulenet.engine.loops import BYTE, U64, Type, at, fold, generated, phi, put, tiles

INLINE = 12  # the longest text that a view holds itself
UNTIDY = 0  # in the place of a likeness

_WIDE = ir.IntType(128)
_SALTS = 0x2545F4914F6CDD1D, 0x5851F42D4C957F2D
_LOWER = 0x2020202020202020  # the bit of each byte that makes a letter small
_SPACE, _ERROR = ord(" "), int.from_bytes(b"err:", "little")


def few_texts() -> int:
    """Up to so many short ones, comparing with each beats a hash."""
    return jit.host().vector_bytes // 4


@generated
def short_texts(
    target: Type, *, start: Value, stop: Value, views: Value, out: Value, known: Value, count: Value
) -> None:
    """`known` has three words for each text: its view, and its state."""
    for row, lanes in tiles(start, stop, jit.host().vector_bytes // 2):
        for line in range(0, lanes * 16, CACHE_LINE):
            (views + row * 16 + (line + AHEAD)).prefetch()
        words = at(views, row * 2, U64, 2 * lanes)
        heads, rests = (words.shuffle(words, range(half, 2 * lanes, 2)) for half in (0, 1))

        def step(state: Value, text: Value, heads: Value = heads, rests: Value = rests) -> Value:
            head, rest, own = (at(known, text * 3 + i, U64) for i in range(3))
            return state.like(own).where(heads.equals(head) & rests.equals(rest), state)

        put(out, row - start, target, fold(heads.like(MISSED), count, step))


def _mixed(a: Value, b: Value) -> Value:
    product = (a ^ a.like(_SALTS[0])).convert(_WIDE) * (b ^ b.like(_SALTS[1])).convert(_WIDE)
    return product.convert(WORD) ^ (product >> 64).convert(WORD)


class _Text(NamedTuple):
    """A row's view. That of a null may point anywhere, and is not followed."""

    views: Value
    buffers: Value
    validity: Value
    first: Value
    row: Value

    def either(
        self, short: Callable[[Value, Value], Value], long: Callable[[Value, Value], Value]
    ) -> Value:
        """`short` is given the view's two words, and `long` the first and the text's address."""
        views, buffers, validity, first, row = self
        builder, head, rest = row.builder, at(views, row * 2, U64), at(views, row * 2 + 1, U64)
        inline, start = short(head, rest), builder.block
        outside, check, follow, done = (builder.append_basic_block() for _ in range(4))
        builder.cbranch((_length(head) > INLINE).ir, outside, done)
        builder.position_at_end(outside)
        builder.cbranch(validity.equals(0).ir, follow, check)
        builder.position_at_end(check)
        builder.cbranch(bit_at(validity, first + row).ir, follow, done)
        builder.position_at_end(follow)
        found = long(head, at(buffers, _length(rest), U64) + (rest >> 32))
        followed = builder.block
        builder.branch(done)
        builder.position_at_end(done)
        return phi((inline, start), (inline, check), (found, followed))

    def hash(self, mask: int = 0) -> Value:
        """The bits of `mask` are set in each word of the text."""

        def long(head: Value, text: Value) -> Value:
            def step(so_far: Value, offset: Value) -> Value:
                return _mixed(so_far, (text + offset).load(WORD) | head.like(mask))

            ending = step(_length(head), _length(head) - 8)
            return fold(ending, (_length(head) - 1) >> 3, lambda x, i: step(x, i * 8))

        return self.either(
            lambda head, rest: _mixed(
                head | head.like(mask << 32 & 2**64 - 1), rest | rest.like(mask)
            ),
            long,
        )

    def likeness(self, least: Value) -> Value:
        """A hash that ignores case, or `UNTIDY`.

        A tidy text is printable ASCII with no space at its end or beside another. It starts with a
        byte that is no lower than `least`, and not with `err:`.
        """
        view = self.views + self.row * 16

        def short(head: Value, _: Value) -> Value:
            within = (head.like(16) << _length(head).min(INLINE)) - 16
            return _flaws(view, 16, within, (within + 16) >> 1)

        def long(head: Value, text: Value) -> Value:
            def step(flaws: Value, i: Value) -> Value:
                return flaws | _flaws(text + i * 7, 8, i.like(255), i.like(0))

            ending = _flaws(text + _length(head) - 8, 8, head.like(255), head.like(128))
            return fold(ending, _sevenths(_length(head) - 2), step)

        opening = (view + 4).load(INDEX).convert(WORD)
        is_error = (opening | opening.like(_LOWER >> 32)).equals(_ERROR)
        is_tidy = self.either(short, long).equals(0) & ((opening & opening.like(255)) >= least)
        return opening.like(UNTIDY).where(is_error, self.hash(_LOWER).where(is_tidy, UNTIDY))


def _length(word: Value) -> Value:
    return word & word.like(2**32 - 1)


def _sevenths(number: Value) -> Value:
    return Value(number.builder, number.builder.udiv(number.ir, WORD(7)))


def _flaws(text: Value, size: int, within: Value, last: Value) -> Value:
    """Of so many bytes, a bit for each that is `within` the text and makes it untidy."""
    codes = text.load(ir.VectorType(BYTE, size))
    unprintable, spaces = (
        x.reinterpret(ir.IntType(size)).convert(WORD)
        for x in (codes < _SPACE, codes.equals(_SPACE))
    )
    return (unprintable | spaces & (spaces >> 1 | last)) & within


@generated
def hashes(
    by_likeness: bool, *, start: Value, stop: Value, views: Value, out: Value, buffers: Value
) -> None:
    """Of texts that are not null."""
    with loop(start, stop) as row:
        text = _Text(views, buffers, row.like(0), row.like(0), row)
        put(out, row - start, U64, text.likeness(row.like(0)) if by_likeness else text.hash())


@generated
def texts(
    target: Type,
    is_open: bool,
    *,
    start: Value,
    stop: Value,
    views: Value,
    out: Value,
    buffers: Value,
    validity: Value,
    first: Value,
    known: Value,
) -> None:
    """`known` has the addresses of an `Index` of hashes and of their states.

    There follow the address and the length of an index of likenesses, their `least` first byte, and
    the state of any text that is not like those if the input `is_open`.
    """
    index, states, alike, count, least, other = (at(known, known.like(i), U64) for i in range(6))
    find, find_alike, builder = finder(index), finder(alike), start.builder
    with loop(start, stop) as row:
        (views + row * 16 + AHEAD).prefetch()
        text = _Text(views, buffers, validity, first, row)
        may_be_known = find_alike(text.likeness(least)) < count if is_open else row.equals(row)
        with builder.if_else(may_be_known.ir) as (then, otherwise):
            with then:
                put(out, row - start, target, at(states, find(text.hash()), target))
            with otherwise:
                put(out, row - start, target, other)
