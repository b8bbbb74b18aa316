"""What people type into the cells of a decision table, as FEEL syntax."""

import re

from rulenet.errors import RulenetError
from rulenet.evidence.cells import SPREADSHEET_ERROR
from rulenet.importers.decisions import feel
from rulenet.importers.decisions.feel import ANY, NULL, Node, constant
from rulenet.words import TRUTH, plain_numbers

_SIGNS = str.maketrans(
    dict.fromkeys("“”„", '"')
    | dict.fromkeys("–—−", "-")
    | {"≥": ">=", "≤": "<=", "≠": "!=", "…": ".."}
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_OTHER_DATE = re.compile(r"\d\d?([/.])\d\d?\1\d{4}|\d{4}-\d\d-\d\d[ T]\d\d:.*")
_COMPARED = re.compile(r"(<=|>=|!=|<>|==|<|>|=)\s*(.+)")
_BRACKETED = re.compile(r"([\[(\]])\s*(.+?)\s*(?:\.\.|[,;] )\s*(.+?)\s*([\])\[])")
_BETWEEN = re.compile(r"\.\.\.?| to |-")
_ITEM = re.compile(r'(?:"[^"]*"|[\[(][^\])\[]*[\])\[]|\d,\d|[^,])+')
_FEEL = re.compile(r'\?\s*[-+*/<>=!)]|\?\s+(in|between)\b|[(,]\s*\?|\w\("')
_QUOTED = re.compile(r""""[^"]*"|['‘][^'‘’]*['’]""")
_NAME = re.compile(r"[^\W\d][\w .]*")


def cell_test(text: str, parser: feel.Parser) -> Node:
    text = _sound(text).translate(_SIGNS)
    if text in ("", "-", "*"):
        return ANY
    if _FEEL.search(text):
        return parser.parse(text, "tests")
    negated = re.fullmatch(r"not\s*\((.+)\)", text, re.IGNORECASE)
    items = (item.strip() for item in _ITEM.findall(negated[1] if negated else text))
    return Node("none_of" if negated else "any_of", tuple(map(_test, filter(None, items))), text)


def cell_result(text: str) -> Node:
    if _sound(text).translate(_SIGNS) in ("", "-", "null"):
        return NULL
    if _QUOTED.fullmatch(text.translate(_SIGNS)):
        return constant(text[1:-1])
    if text.lower() in ("true", "false"):
        return constant(text.lower() == "true")
    is_number = re.fullmatch(r"[-+−]?[\d.]+(,\d\d?)?(e[-+]?\d+)? ?%?", text)
    return (is_number and _number(text)) or constant(text)


def _sound(text: str) -> str:
    if SPREADSHEET_ERROR.fullmatch(text.lower()) or text == "#N/A":
        raise RulenetError("this is a spreadsheet's error", "mend its formula")
    return text


def _test(text: str) -> Node:
    if _QUOTED.fullmatch(text) or _ordered(text):
        return _value(text)
    if found := _COMPARED.fullmatch(text):
        sign = {"<>": "!=", "==": "="}.get(found[1], found[1])
        if sign in ("=", "!="):
            return Node("unary", (sign, _value(found[2])), text)
        if not (end := _ordered(found[2])) and not _NAME.fullmatch(found[2]):
            help = "write a number without a unit, a date as YYYY-MM-DD, or a range as 5..10"
            raise RulenetError(f"nothing can be compared with `{found[2]}`", help)
        return Node("unary", (sign, end or feel.name(found[2])), text)
    if text.endswith("+") and (low := _ordered(text[:-1])):
        return Node("unary", (">=", low), text)
    found = _BRACKETED.fullmatch(text)
    if found and (low := _ordered(found[2])) and (high := _ordered(found[3])):
        return Node("interval", (found[1] == "[", low, high, found[4] == "]"), text)
    for cut in _BETWEEN.finditer(text):
        if (low := _ordered(text[: cut.start()])) and (high := _ordered(text[cut.end() :])):
            return Node("interval", (True, low, high, True), text)
    if ".." in text or '"' in text or _OTHER_DATE.fullmatch(text):
        raise RulenetError("this is no test", 'write dates as YYYY-MM-DD, and put text in "quotes"')
    return _value(text)


def _value(text: str) -> Node:
    if _QUOTED.fullmatch(text):
        return constant(text[1:-1])
    if text.lower() in TRUTH or text == "null":
        return constant(TRUTH.get(text.lower()))
    return _ordered(text) or constant(text)


def _ordered(text: str) -> Node | None:
    """A number or a date."""
    if _DATE.fullmatch(text := text.strip()):
        return Node("call", (feel.name("date"), constant(text)), text)
    if re.fullmatch(r"\d+(,\d+)+", text):
        help = "put a space after each comma of a list, and write a number with none"
        raise RulenetError(f"`{text}` could be a number or a list", help)
    return _number(text)


def _number(text: str) -> Node | None:
    """A code such as 007 is none."""
    is_other = re.match(r"0\d|\(", text) or text.endswith(("+", "-")) or not re.search(r"\d", text)
    numbers = [] if is_other else plain_numbers(text)
    if len(numbers) > 1:
        raise RulenetError(f"`{text}` is ambiguous", f"write {' or '.join(numbers)}")
    return constant(feel.number(numbers[0])) if numbers else None
