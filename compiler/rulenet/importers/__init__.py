import re
import unicodedata

from rulenet.errors import RulenetError, printable
from rulenet.language.unparse import is_name

FROM_TABLE = re.compile(r"^# .* \(hit policy [A-Z ]+\)$", re.MULTILINE)
# Follows the declaration of an input that stands for an expression.
SUPPLIED = "# out of reach, in "
OUT_OF_REACH = re.compile(rf'^input ("(?:[^"\\]|\\.)*"|[\w.]+)[\w: ]*{SUPPLIED}(.*)', re.MULTILINE)


def checked_name(text: str) -> str:
    """`text` as the parser will know it, so that two names are equal here if they are there."""
    if not is_name(text):
        help = "it must be one line of text, and not `?` or `...`"
        raise RulenetError(f'"{printable(text)[:80]}" cannot be a name or a value', help)
    return unicodedata.normalize("NFC", text)
