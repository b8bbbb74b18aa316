"""How names, values and numbers are spelled, in rules and in data alike."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from decimal import MAX_PREC, Context, Decimal, InvalidOperation
from typing import Generic, TypeVar

T = TypeVar("T")

TRUTH = {"yes": True, "true": True, "no": False, "false": False}

_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE | re.ASCII)
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_GROUPED = re.compile(
    r"([-+]?[1-9]\d{0,2}([,. '’])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?", re.ASCII
)
_SIGNS = re.compile(r"([-+(]?) ?(¤?) ?([-+(]?) ?([\d.,].*?) ?([¤%]?) ?(\)?) ?([¤%]?)")
_EXACT = Context(prec=MAX_PREC, traps=[])
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))
_PADDED = re.compile(r"[-+]?0\d")


def fold(text: str) -> str:
    """Text without the differences that people do not mean: case, spacing, accent encoding."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(text.split()).casefold()


def loosely(name: str) -> str:
    return re.sub(r" ?([=,]) ?", r"\1", fold(name))


def as_words(name: str) -> str:
    """`Fuel Smell` is `fuel_smell`."""
    return re.sub(r"(?<=\w)[ -](?=\w)", "_", loosely(name))


def as_number(text: str) -> float | None:
    return float(text) if _NUMBER.fullmatch(text) else None


def plain_numbers(text: str) -> list[str]:
    """What a number in data may mean, spelled plainly: `1,5` is 1.5, and `1,500` is one of two.

    It may have a currency symbol, brackets for a minus sign, or a `%`, which divides it by 100.
    """
    text = fold(text).replace("−", "-")
    if _NUMBER.fullmatch(text):
        return [text]
    if meanings := _with_marks(text):
        return meanings
    text = "".join("¤" if unicodedata.category(c) == "Sc" else c for c in text)
    if not (parts := _SIGNS.fullmatch(text)):
        return []
    sign, unit, digits = parts[1] + parts[3] + parts[6], parts[2] + parts[5] + parts[7], parts[4]
    if sign not in ("", "+", "-", "()") or len(unit) > 1:
        return []
    meanings = _with_marks(digits)
    if _NUMBER.fullmatch(digits):  # 1.500 is 1.5, but as a price it is as likely 1500
        meanings = [digits, *meanings] if unit == "¤" else [digits]
    if unit == "%":
        meanings = [str(_EXACT.create_decimal(number).scaleb(-2, _EXACT)) for number in meanings]
    return [f"-{number}" if sign in ("-", "()") else number for number in meanings]


def _with_marks(text: str) -> list[str]:
    meanings = [text.replace(",", ".")] if _DECIMAL_COMMA.fullmatch(text) else []
    if grouped := _GROUPED.fullmatch(text):
        whole, mark, fraction = grouped.groups()
        meanings.append(whole.replace(mark, "") + (f".{fraction}" if fraction else ""))
    return meanings


def exact_number(text: str) -> Decimal | None:
    """The number that `text` spells, unless leading zeros show it to be a code such as 007."""
    try:
        return Decimal(text) if _NUMBER.fullmatch(text) and not _PADDED.match(text) else None
    except InvalidOperation:
        return None


def natural_order(names: Iterable[str]) -> list[str]:
    """Numbers by size, then names with R2 before R10."""

    def key(name: str) -> tuple[object, ...]:
        number = as_number(name)
        parts = re.split(r"0*([0-9]+)", name.casefold())
        return number is None, number or 0, [(i % 2 * len(p), p) for i, p in enumerate(parts)], name

    return sorted(names, key=key)


class Lookup(Generic[T]):
    """Finds a name as spelled, or else by a looser key that only one name has."""

    def __init__(self, entries: Iterable[tuple[str, T]], *keys: Callable[[str], object]) -> None:
        self._keys = (str, *keys)
        self._tables: list[dict[object, list[T]]] = [{} for _ in self._keys]
        for name, entry in entries:
            for key, table in zip(self._keys, self._tables, strict=True):
                table.setdefault(key(name), []).append(entry)

    def all(self, name: str) -> Sequence[T]:
        """The entries that match `name` by the strictest key that matches any."""
        for key, table in zip(self._keys, self._tables, strict=True):
            if (spelling := key(name)) is not None and spelling in table:
                return table[spelling]
        return ()

    def get(self, name: str) -> T | None:
        entries = self.all(name)
        return entries[0] if len(entries) == 1 else None


def by_name(names: Iterable[str], *keys: Callable[[str], object]) -> Lookup[str]:
    """Finds how one of the names is spelled."""
    return Lookup(((name, name) for name in names), *keys)
