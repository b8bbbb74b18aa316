import re
import unicodedata

from rulenet.errors import RulenetError, printable
from rulenet.schema import BLANK, OTHERS

_UNWRITABLE = re.compile("[\0\n\r\ud800-\udfff]")


def checked_name(text: str) -> str:
    """`text` as the parser will know it, so that two names are equal here if they are there."""
    if text.strip() in ("", BLANK, OTHERS) or _UNWRITABLE.search(text):
        help = "it must be one line of text, and not `?` or `...`"
        raise RulenetError(f'"{printable(text)[:80]}" cannot be a name or a value', help)
    return unicodedata.normalize("NFC", text)
