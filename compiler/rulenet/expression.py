"""Expressions over fields, and the one table of their functions.

For a case, a value is a float or a str. For a table it is a numpy array or a polars column of text.
Yes and no are 1 and 0, a date is its days since 1970, and a blank is NaN or null.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np

FIELD, CONSTANT = "field", "constant"
LARGEST_WHOLE = 2.0**53  # from which a float skips whole numbers
_EPOCH = date(1970, 1, 1).toordinal()
_FIRST_DAY, _LAST_DAY = date.min.toordinal() - _EPOCH, date.max.toordinal() - _EPOCH
_MARCH_OF_YEAR_0 = 719_468  # days before 1970
# How far rounding takes a float from its decimal: in one step, and in a whole expression
_STEP_NOISE, _NOISE = 4e-15, 1e-13
_PAST_NOISE = 1 + 4 * _NOISE  # libraries differ on the logarithm of what is nearly a power of ten


class Type(StrEnum):
    FLAG = "yes/no"
    GROUP = "group"
    NUMBER = "number"
    INTEGER = "integer"
    DATE = "date"
    TEXT = "text"

    @property
    def is_number(self) -> bool:
        return self in (Type.NUMBER, Type.INTEGER)


@dataclass(frozen=True)
class Expression:
    function: str  # FIELD, CONSTANT, or a name in FUNCTIONS
    type: Type
    operands: tuple["Expression", ...] = ()
    value: str | float | None = None  # a field's name, or a constant
    label: str = ""  # of a group's value, whose constant is its position

    def __post_init__(self) -> None:
        if self.function == FIELD:
            fits = isinstance(self.value, str)
        elif self.function == CONSTANT:
            fits = self.value is None or isinstance(self.value, str) == (self.type is Type.TEXT)
        else:
            fits = overload(self.function, [x.type for x in self.operands]) is not None
        if not fits:
            raise ValueError(f"`{self.function}` does not fit its operands")

    @property
    def is_constant(self) -> bool:
        return self.function == CONSTANT

    @cached_property
    def overload(self) -> "Function | None":
        return overload(self.function, [operand.type for operand in self.operands])

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if name != "overload"}

    def parts(self) -> Iterator["Expression"]:
        pending = [self]
        for part in pending:
            pending += part.operands
            yield part

    @property
    def is_arithmetic(self) -> bool:
        """It needs neither polars nor a library of functions, and so can be generated."""
        return not any(x.type is Type.TEXT or x.function == "power" for x in self.parts())

    def fields(self) -> list[str]:
        """The names that it reads."""
        return list(dict.fromkeys(str(x.value) for x in self.parts() if x.function == FIELD))


def days_of(day: date) -> float:
    return float(day.toordinal() - _EPOCH)


def date_of(days: float) -> date:
    return date.fromordinal(int(days) + _EPOCH)


class Scalars:
    """What the functions need of numpy, for one number and without its delay."""

    exp, log10, maximum, minimum = math.exp, math.log10, max, min

    @staticmethod
    def where(test: bool, then: Any, otherwise: Any) -> Any:
        return then if test else otherwise

    @staticmethod
    def floor(x: float) -> float:
        return x // 1 if math.isfinite(x) else x


def tidied(m: Any, x: Any, scale: Any = None, noise: float = _NOISE) -> Any:
    """The number of 12 digits, counted from the size of `scale`, that only noise keeps `x` from."""
    scale = abs(x) if scale is None else scale
    scale = m.where((scale > 1e-250) & (scale < 1e250), scale, 1e-250)
    unit = 10.0 ** (11 - m.floor(m.log10(scale * _PAST_NOISE)))
    near = m.floor(x * unit + 0.5) / unit
    return m.where((abs(near - x) <= noise * scale) & (x != m.floor(x)), near + 0.0, x)


def _sum(m: Any, a: Any, b: Any) -> Any:
    """What is left of a difference is mostly noise, so it is tidied while the scale is known."""
    return tidied(m, a + b, m.maximum(abs(a), abs(b)), _STEP_NOISE)


def _equal(m: Any, a: Any, b: Any) -> Any:
    near = abs(a - b) < _NOISE * m.maximum(abs(a), abs(b))
    return (a == b) | near & ((a != m.floor(a)) | (b != m.floor(b)))


def _rounded(m: Any, x: Any, digits: Any = 0.0) -> Any:
    """A half goes away from zero, as in a spreadsheet."""
    unit = 10.0 ** m.where(abs(digits) < 100, m.floor(digits), math.nan)
    size = m.floor(tidied(m, abs(x) * unit) + 0.5) / unit
    return m.where(x < 0, -size, size) + 0.0


def _later(m: Any, day: Any, days: Any) -> Any:
    day = day + m.floor(days)
    return m.where((day >= _FIRST_DAY) & (day <= _LAST_DAY), day, math.nan)


def _stamp(m: Any, days: Any) -> Any:
    """A date as the number YYYYMMDD. Its years start in March, so that they end on leap days."""
    day = days + _MARCH_OF_YEAR_0
    century = m.floor((day + 0.75) / 36524.25)
    day = day + century - m.floor(century / 4)  # as if no century lacked its leap day
    year = m.floor((day + 0.75) / 365.25)
    day = day - m.floor(year * 365.25)
    month = m.floor((5 * day + 2) / 153)
    day = day - m.floor((153 * month + 2) / 5)
    return year * 1e4 + m.where(month < 10, month + 3, month + 91) * 100 + day + 1


def _years(m: Any, start: Any, end: Any) -> Any:
    span = _stamp(m, end) - _stamp(m, start)
    return m.where(span < 0, -1, 1) * m.floor(abs(span) / 1e4) + 0.0


def _largest(m: Any, *numbers: Any) -> Any:
    return reduce(m.maximum, numbers)


def _power(m: Any, base: Any, exponent: Any) -> Any:
    with np.errstate(all="ignore"):
        result = np.power(base, exponent) + 0 * (base + exponent)  # numpy's 1 ** NaN is 1
    return m.where(abs(result) < math.inf, result, math.nan)


def _digits(x: float) -> str:
    return np.format_float_positional(tidied(Scalars, x) + 0.0, trim="-")


def _iso(days: float) -> str:
    return date_of(days).isoformat()


def _each(spell: Callable[[float], str]) -> Callable[[Any], Any]:
    """For a polars column, in which each distinct number is spelled once."""

    def spelled(numbers: Any) -> Any:
        texts = {x: spell(x) for x in numbers.drop_nans().unique()}
        return numbers.replace_strict(texts, default=None, return_dtype=str)

    return spelled


class Function(NamedTuple):
    """`signature` has a letter for each operand and then the result: n, d, t, f or g, for a number,
    a date, text, yes/no or a group. The result i is whole, and w is whole if the operands are.
    A + repeats the operand before it.
    """

    signature: str
    compute: Callable[..., Any]  # takes `Scalars` or numpy first, unless it reads text
    polars: Callable[..., Any] | None = None  # for columns of text

    def result(self, operands: list[Type]) -> Type:
        whole = Type.NUMBER not in operands
        return {"w": Type.INTEGER if whole else Type.NUMBER, **_TYPES}[self.signature[-1]]


_TYPES = dict(zip("fgnidt", Type, strict=True))
_LETTERS = {kind: letter for letter, kind in _TYPES.items()} | {Type.INTEGER: "n"}


def _ordering(compare: Callable[[Any, Any], Any], or_equal: bool) -> list[Function]:
    def numbers(m: Any, a: Any, b: Any) -> Any:
        return m.where(_equal(m, a, b), or_equal, compare(a, b))

    return [Function("nn f", numbers), Function("dd f", numbers)]


FUNCTIONS: dict[str, list[Function]] = {
    "+": [
        Function("nn w", _sum),
        Function("dn d", _later),
        Function("nd d", lambda m, days, day: _later(m, day, days)),
        Function("tt t", operator.add, operator.add),
    ],
    "-": [
        Function("nn w", lambda m, a, b: _sum(m, a, -b)),
        Function("n w", lambda m, a: 0.0 - a),
        Function("dn d", lambda m, day, days: _later(m, day, -days)),
        Function("dd i", lambda m, a, b: a - b),
    ],
    "*": [Function("nn w", lambda m, a, b: a * b)],
    "/": [Function("nn n", lambda m, a, b: a / m.where(b == 0, math.nan, b))],
    "<": _ordering(operator.lt, or_equal=False),
    "<=": _ordering(operator.lt, or_equal=True),
    ">": _ordering(operator.gt, or_equal=False),
    ">=": _ordering(operator.gt, or_equal=True),
    "=": [
        *(Function(f"{letter * 2} f", _equal) for letter in "ndfg"),
        Function("tt f", operator.eq, operator.eq),
    ],
    "and": [Function("f+ f", lambda m, *flags: sum(flags) == len(flags))],
    "or": [Function("f+ f", lambda m, *flags: sum(flags) > 0)],
    "xor": [Function("f+ f", lambda m, *flags: sum(flags) % 2)],
    "not": [Function("f f", lambda m, flag: 1 - flag)],
    "atleast": [Function("nf+ f", lambda m, quorum, *flags: sum(flags) >= quorum)],
    "min": [
        Function(signature, lambda m, *numbers: -_largest(m, *(-x for x in numbers)))
        for signature in ("nn+ w", "dd+ d")
    ],
    "max": [Function(signature, _largest) for signature in ("nn+ w", "dd+ d")],
    "power": [Function("nn n", _power)],
    "abs": [Function("n w", lambda m, x: abs(x))],
    "round": [Function("n i", _rounded), Function("nn w", _rounded)],
    "floor": [Function("n i", lambda m, x: m.floor(tidied(m, x)))],
    "years": [Function("dd i", _years)],
    "days": [Function("dd i", lambda m, start, end: end - start)],
    "year": [Function("d i", lambda m, day: m.floor(_stamp(m, day) / 1e4))],
    "month": [Function("d i", lambda m, day: m.floor(_stamp(m, day) / 100) % 100)],
    "weekday": [Function("d i", lambda m, day: (day + 3) % 7 + 1)],
    "starts_with": [Function("tt f", str.startswith, lambda a, b: a.str.starts_with(b))],
    "ends_with": [Function("tt f", str.endswith, lambda a, b: a.str.ends_with(b))],
    "contains": [Function("tt f", operator.contains, lambda a, b: a.str.contains(b, literal=True))],
    "lower": [Function("t t", str.lower, lambda a: a.str.to_lowercase())],
    "upper": [Function("t t", str.upper, lambda a: a.str.to_uppercase())],
    "text": [
        Function("n t", _digits, lambda a: a.map_batches(_each(_digits), return_dtype=str)),
        Function("d t", _iso, lambda a: a.map_batches(_each(_iso), return_dtype=str)),
    ],
    "length": [Function("t i", len, lambda a: a.str.len_chars())],
    # `evaluate` computes these two itself, since they can have a value where an operand is blank.
    "if": [Function(s, NotImplemented) for s in ("fnn w", "fdd d", "ftt t", "fff f")],
    "blank": [Function(f"{letter} f", NotImplemented) for letter in "ndtfg"],
}


def overload(name: str, operands: list[Type]) -> Function | None:
    given = "".join(map(_LETTERS.__getitem__, operands))
    return next((f for f in FUNCTIONS.get(name, ()) if given == _takes(f, len(given))), None)


def expected(name: str, operands: list[Type | None]) -> list[Type] | None:
    """The first types that the function takes, among those that fit the operands that are known."""
    for function in FUNCTIONS[name]:
        letters = _takes(function, len(operands))
        pairs = zip(operands, letters, strict=False)
        if len(letters) == len(operands) and all(not x or _LETTERS[x] == c for x, c in pairs):
            return [_TYPES[letter] for letter in letters]
    return None


def usage(name: str) -> list[list[Type]]:
    return [[_TYPES[c] for c in _takes(function, 0)] for function in FUNCTIONS[name]]


def _takes(function: Function, count: int) -> str:
    letters = function.signature[:-2]
    return letters[:-1].ljust(count, letters[-2]) if letters.endswith("+") else letters


def is_blank(value: Any) -> Any:
    if value is None or isinstance(value, str):
        return value is None
    return value.is_null().to_numpy() if hasattr(value, "is_null") else value != value


def evaluate(expression: Expression, values: Mapping[str, Any], m: Any) -> Any:
    """`m` is `Scalars` for a case and numpy for a table, where a constant stays a scalar."""
    name, is_text = expression.function, expression.type is Type.TEXT
    if name == FIELD:
        return values[str(expression.value)]
    if name == CONSTANT:
        return math.nan if expression.value is None and not is_text else expression.value
    operands = [evaluate(operand, values, m) for operand in expression.operands]
    if name == "blank":
        return is_blank(operands[0]) * 1.0
    if name == "if":
        test, then, otherwise = operands
        if is_text and m is not Scalars:
            return _in_polars(_choose_text, [test == 1, test == 0, then, otherwise], is_text)
        return m.where(
            test == 1, then, m.where(test == 0, otherwise, None if is_text else math.nan)
        )
    function = expression.overload
    assert function is not None
    if m is Scalars:
        if any(map(is_blank, operands)):
            return None if is_text else math.nan
        result = function.compute(*operands) if function.polars else function.compute(m, *operands)
        return result if is_text else float(result)
    if function.polars:
        return _in_polars(function.polars, operands, is_text)
    with np.errstate(all="ignore"):
        result = function.compute(m, *operands)
    if expression.type is Type.FLAG:
        return m.where(reduce(operator.or_, map(is_blank, operands)), math.nan, result)
    return result


def _choose_text(holds: Any, fails: Any, then: Any, otherwise: Any) -> Any:
    import polars as pl

    return pl.when(holds).then(then).when(fails).then(otherwise)


def _in_polars(function: Callable[..., Any], operands: list[Any], is_text: bool) -> Any:
    import polars as pl

    result = function(*(pl.lit(x, pl.String if x is None else None) for x in operands))
    column = pl.select(result if is_text else result.cast(pl.Float64)).to_series()
    return column if is_text else column.to_numpy()
