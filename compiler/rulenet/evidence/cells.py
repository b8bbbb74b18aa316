"""Reads one cell of a table or a case. Every interface spells evidence this way.

A cell is read as a *value*: the position of a group's event, a yes/no input's confidence, a number
itself, a date's days, or NaN for a blank.
`evidence.states` turns columns of values into states.
"""

import json
import math
import re
import unicodedata
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from functools import cached_property, lru_cache

import numpy as np

from rulenet.errors import CellError, RulenetError, listing, printable
from rulenet.expression import LARGEST_WHOLE, Type, days_of
from rulenet.network import Array
from rulenet.schema import BLANK, Field, Input, Schema, too_long
from rulenet.words import TRUTH, Lookup, as_number, exact_number, fold, plain_numbers

WITH_ERROR = r"±|\+/?-"

BLANKS = frozenset({"", BLANK, "null", "nan", "na", "n/a", "#n/a", "<na>", "\\n"})
_TRUTH = TRUTH | {"y": True, "n": False, "t": True, "f": False}
_COLLECTIONS = (dict, list, tuple, set, bytes, np.ndarray)
_TEXTS_KEPT = 2**15
_BOOLEANS = {"true": 1.0, "false": 0.0}
SPREADSHEET_ERROR = re.compile(
    r"#(div/0!|ref!|value!|name\?|num!|null!|spill!|calc!|field!|blocked!|connect!|busy!|unknown!"
    r"|error!|getting_data|#{2,})|err:\d{3}"
)
# CSV keeps the quotes of a cell that a space precedes, and a `'` marks text for a spreadsheet.
_QUOTED = re.compile(r"""^\s+"(.*)"\s*$|^'(?=\s*[-+=@])""")
_NO_MONEY = re.compile(r"[-+−\d.,e %]+")
_DOTTED = re.compile(r"^(\d\d?)\.(\d\d?)\.(\d{4})\b")
_UNPADDED = re.compile(r"^(\d{4})[-/](\d\d?)[-/](\d\d?)(?!\d)")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([ t]\d\d:\d\d.*)?")
_SYMBOL = re.compile(r"[a-z][A-Z]|^(?!No$)[A-Z][a-z]$")  # mW and Mb are not MW and MB


class BadCell(Exception):
    """The caller knows where the cell stands, and adds that with `at`."""

    def __init__(self, cell: object, fault: str, help: str = "") -> None:
        self.shown, self.fault, self.help = printable(str(cell))[:80], fault, help

    def __str__(self) -> str:
        return f"`{self.shown}` {self.fault}"

    def at(self, place: str) -> RulenetError:
        return RulenetError(f"{place}: {self}", self.help)

    def in_table(self, row: int, column: str) -> CellError:
        return CellError.of(row, f"column `{column}`: {self}", self.help)


def text_of(cell: object) -> str:
    """A cell as text, so that 5, 5.0, np.int64(5) and "5" all read alike."""
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, _COLLECTIONS):
        raise BadCell(cell, "is not a single value")
    if isinstance(cell, int) and cell.bit_length() > 1024:
        return "inf" if cell > 0 else "-inf"
    text = str(cell).removesuffix(".0") if isinstance(cell, float | np.floating) else str(cell)
    return "" if text in ("nan", "NaN", "NaT") else text


def is_blank(text: str) -> bool:
    """A spreadsheet's error is neither a blank nor a value, and is refused."""
    if SPREADSHEET_ERROR.fullmatch(folded := fold(text)):
        raise BadCell(text, "is a spreadsheet's error", "mend its formula, or clear the cell")
    return folded in BLANKS


def confidence(cell: object) -> float:
    level: float | None
    if isinstance(cell, float):
        level = cell
    elif is_blank(text := fold(text_of(cell))):
        level = math.nan
    elif _NO_MONEY.fullmatch(text) and (numbers := plain_numbers(text)):
        level = float(numbers[0])
    else:
        level = _TRUTH.get(text)
    if level is None or level < 0 or level > 1:
        raise no_confidence(cell)
    return float(level)


def no_confidence(cell: object) -> BadCell:
    help = "a confidence is a number from 0 to 1, a percentage, yes or no"
    return BadCell(text_of(cell), "is not a confidence", help)


def deviation(cell: object) -> float:
    """The standard deviation of a reading."""
    if is_blank(text := text_of(cell)):
        return math.nan
    if (number := _one_number(text)) is None or not 0 <= float(number) < math.inf:
        raise BadCell(text, "is not an error", "a standard deviation is a number from 0 up")
    return float(number)


def own_deviation(cell: object) -> float:
    """That which follows a number in its cell, as in `94±2`, or NaN."""
    number, *error = re.split(WITH_ERROR, text_of(cell), maxsplit=1)
    if error and "%" in error[0] and "%" not in number:
        raise BadCell(cell, "is ambiguous", "give the error in the number's own unit")
    return deviation(error[0]) if error else math.nan


def clean_text(cell: object, values: Container[str] = ()) -> str | None:
    """None for a blank, unless the rules have that word among their `values`."""
    text = unicodedata.normalize("NFC", text_of(cell).strip())
    return None if text not in values and is_blank(text) else text


def day(cell: object) -> float:
    """Of a moment, the date on its own clock."""
    if type(cell) is date:
        return days_of(cell)
    if is_blank(text := text_of(cell)):
        return math.nan
    written = _DOTTED.sub(r"\3-\2-\1", text.strip())
    written = _UNPADDED.sub(lambda found: "{}-{:0>2}-{:0>2}".format(*found.groups()), written)
    if moment := timestamp(written):
        return days_of(moment.date())
    for form in ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"):
        with suppress(ValueError):
            return days_of(datetime.strptime(re.sub(r"[-,. ]+", " ", text.strip()), form).date())
    raise BadCell(text, "is not a date", "write it as YYYY-MM-DD; 01/02/2026 could be either month")


def not_certain(cell: object, field: Field) -> BadCell:
    help = "chances need independent inputs, so give it no confidence or error"
    return BadCell(text_of(cell), f"is uncertain, but an expression reads {field.name}", help)


class FieldReader:
    """`input` is that of the field, if rules test it. Expressions read one that is `exact`."""

    def __init__(self, field: Field, input: Input | None = None, exact: bool = False) -> None:
        self.field, self._exact = field, exact
        self.input = input or Input.number(field.name, ())
        self._event_of_text: Callable[[str], float] = lru_cache(_TEXTS_KEPT)(self._event)

    @classmethod
    def of(cls, input: Input) -> "FieldReader":
        return cls(input.field, input)

    @classmethod
    def at(cls, schema: Schema, index: int) -> "FieldReader":
        input = schema.inputs[index] if index < len(schema.inputs) else None
        return cls(schema.fields[index], input, index in schema.computed_with)

    def value(self, cell: object) -> float:
        match self.field.type:
            case Type.GROUP:
                return self._event_of_text(cell) if type(cell) is str else self._event(cell)
            case Type.FLAG:
                return confidence(cell)
            case Type.DATE:
                return day(cell)
            case Type.TEXT:
                return self.position(self.text(cell))
        return self._number(cell)

    def text(self, cell: object) -> str | None:
        if self.field.verbatim and isinstance(cell, str):
            return unicodedata.normalize("NFC", cell)
        if self.field.verbatim and isinstance(cell, Mapping | list):
            return json.dumps(cell, ensure_ascii=False, default=str)
        return clean_text(cell, self.input.texts)

    def position(self, text: str | None) -> float:
        """Text is one of the input's values only as it is spelled."""
        return math.nan if text is None else self._positions.get(text, len(self.input.values))

    def telling_words(self) -> tuple[set[str], str]:
        """What an open input's text is, but for case, if it is not simply some other value.

        That holds for tidy texts, as `engine.texts` has them, from the first character given here.
        """
        words = {*map(fold, self.input.values), *BLANKS, *_TRUTH, "inf", "infinity"}
        return words, "A" if self._meanings and self.field.type is Type.GROUP else "("

    def telling_numbers(self) -> list[int]:
        """The whole numbers that a group may read as one of its values."""
        numbers = (as_number(fold(value)) for value in ("0", "1", *self.input.values))
        return sorted({int(x) for x in numbers if x is not None and abs(x) < LARGEST_WHOLE})

    def _event(self, cell: object) -> float:
        input, text = self.input, text_of(cell)
        if text in self._positions:
            return self._positions[text]
        matches = self._matches(text) or self._matches(_QUOTED.sub(r"\1", text))
        if not matches:
            meanings = [self._meanings.get(exact_number(x), ()) for x in plain_numbers(text)]
            if len(meanings) > 1 and any(meanings):
                raise _ambiguous_number(text)
            matches = meanings[0] if meanings else ()
        if not matches and not isinstance(cell, str) and text.isdigit():
            # A numeric column has lost the zeros of a code such as 007.
            matches = [i for i, v in enumerate(input.values) if v.lstrip("0") == text.lstrip("0")]
        if len(matches) == 1:
            return matches[0]
        if matches:
            either = listing([input.values[match] for match in matches])
            raise BadCell(text, "is ambiguous", f"it could be any of {either}")
        if (moment := timestamp(text)) and datetime.combine(moment, time()) in self._meanings:
            raise BadCell(text, "has a time of day", f"{input.name} takes the date alone")
        # Where a blank gets an answer of its own, NA is likelier to be Namibia than to be missing.
        is_text = input.open and input.blank_is_value and input.quoted and fold(text) == "na"
        if is_blank(text) and not is_text:
            return math.nan
        if input.open:
            return len(input.values)
        help = f"{input.name} has the values {listing(input.values)}"
        raise BadCell(text, f"is not a value of {input.name}", help)

    def _matches(self, text: str) -> Sequence[int]:
        values, matches = self.input.values, self._spellings.all(text)
        if self.input.open and self.input.texts:
            matches = [
                match
                for match in matches
                if values[match] not in self.input.texts or _same_word(values[match], text)
            ]
        truth = _TRUTH.get(fold(text))
        return matches or self._meanings.get(
            _meaning(text) if truth is None else Decimal(truth), ()
        )

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {value: position for position, value in enumerate(self.input.values)}

    @cached_property
    def _spellings(self) -> Lookup[int]:
        return Lookup(self._positions.items(), fold)

    @cached_property
    def _meanings(self) -> dict[object, list[int]]:
        """A quoted value is text, and no number or truth. A date can only be written in quotes."""
        meanings: dict[object, list[int]] = {}
        for position, value in enumerate(self.input.values):
            meaning = timestamp(value) if value in self.input.texts else _meaning(value)
            if meaning is not None:
                meanings.setdefault(meaning, []).append(position)
        return meanings

    def _number(self, cell: object) -> float:
        if isinstance(cell, float):
            return cell
        if type(cell) is np.float32 or (type(cell) is int and abs(cell) < LARGEST_WHOLE):
            return float(str(cell))
        input, whole = self.input, text_of(cell)
        if (number := _one_number(text := re.split(WITH_ERROR, whole)[0])) is not None:
            if "%" in text and self._cuts and min(self._cuts) > 1:
                help = (
                    f"it would be {number}, but {input.name} is compared with {min(self._cuts):g}"
                )
                raise BadCell(whole, "is a percentage", f"{help}; leave out the %")
            if too_long(number) and self.may_be_rounded(np.array(float(number))):
                help = "a number keeps about 16 digits; declare long codes as text, or as a group"
                raise BadCell(whole, "is too long to compare", help)
            return float(number)
        if len(named := self._matches(whole)) == 1:
            return input.midpoints[named[0]] if input.smooth else input.ranges[named[0]].first
        if is_blank(whole):
            return math.nan
        if fold(whole) in _BOOLEANS:
            return _BOOLEANS[fold(whole)]
        raise BadCell(whole, "is not a number", "write it as in -1234.5, with no unit")

    @cached_property
    def _cuts(self) -> list[float]:
        return [self.input.ranges[position].low for position in self.input.ascending[1:]]

    def may_be_rounded(self, numbers: Array) -> Array:
        """Where it would matter if a float had rounded a different whole number to this one."""
        if self._exact:
            return np.asarray(np.abs(numbers) >= LARGEST_WHOLE)
        return np.isin(numbers, self._long_cuts) if self._long_cuts else np.zeros((), bool)

    @cached_property
    def _long_cuts(self) -> list[float]:
        ends = (end for span in self.input.ranges for end in span[:2])
        return [end for end in ends if LARGEST_WHOLE <= abs(end) < math.inf]


def timestamp(text: str) -> datetime | None:
    """Midnight in any time zone is the date itself."""
    if _TIMESTAMP.fullmatch(folded := fold(text)):
        with suppress(ValueError):
            moment = datetime.fromisoformat(folded.upper().removesuffix(" UTC"))
            return moment.replace(tzinfo=None) if moment.time() == time() else moment
    return None


def _one_number(text: str) -> str | None:
    if len(numbers := plain_numbers(text)) > 1:
        raise _ambiguous_number(text)
    return numbers[0] if numbers else None


def _ambiguous_number(text: str) -> BadCell:
    return BadCell(text, "is ambiguous", f"write {' or '.join(plain_numbers(text))}")


def _same_word(value: str, text: str) -> bool:
    """Given that they differ in no more than case and spacing."""
    return value.split() == text.split() or not (
        _SYMBOL.search(value) or _SYMBOL.search(text.strip())
    )


def _meaning(text: str) -> object:
    """What spellings such as 2 and 2.0, or yes and TRUE, have in common."""
    folded = fold(text)
    return Decimal(TRUTH[folded]) if folded in TRUTH else timestamp(text) or exact_number(folded)
