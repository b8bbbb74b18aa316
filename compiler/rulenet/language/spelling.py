"""Names as rule text."""

import math
import re

from rulenet.schema import Range, format_number

_KEYWORDS = "and atleast else if in inf input not or otherwise output payoff then xor"
_RESERVED = frozenset([*_KEYWORDS.split(), "number"])
_BARE = re.compile(r"[^\W\d]\w*")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")


def spell(name: str, value: bool = False) -> str:
    """A name as the parser reads it back, quoted if need be. A `value` may be a bare number."""
    bare = _BARE.fullmatch(name) and name.casefold().replace("ı", "i") not in _RESERVED
    if bare or (value and _NUMBER.fullmatch(name)):
        return name
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def comparison(name: str, span: Range) -> str:
    """The test that the number `name` lies in the range."""
    if span.low == -math.inf and span.high < math.inf:
        return f"{spell(name)} <{'=' * span.high_closed} {format_number(span.high)}"
    if span.low > -math.inf and span.high == math.inf:
        return f"{spell(name)} >{'=' * span.low_closed} {format_number(span.low)}"
    return f"{spell(name)} in {span}"


def unquote(string: str) -> str:
    return re.sub(r'\\(["\\])', r"\1", string[1:-1])
