"""Rule text to `RuleBase`."""

import re
import unicodedata

from rulenet import limits
from rulenet.collector import collector_paused
from rulenet.errors import RulenetError
from rulenet.language.amounts import KIND_NAMES
from rulenet.language.fields import TYPE_NAMES
from rulenet.language.linker import link
from rulenet.language.parser import parse_statements
from rulenet.language.places import edited
from rulenet.language.syntax import Problems, RuleFile, span_of, type_name
from rulenet.language.unparse import STRING, quote, spell
from rulenet.language.vocabulary import Vocabulary
from rulenet.rulebase import RuleBase

__all__ = ["parse", "spell", "types_as_values"]

# Counts rules outside strings and comments, to refuse too many without parsing them.
_THEN = re.compile(rf"{STRING}|#.*|\b(then)\b", re.IGNORECASE)


@collector_paused()
def parse(text: str, filename: str = "<rules>") -> RuleBase:
    if len(text) > limits.RULE_FILE_BYTES:
        raise RulenetError(f"{filename} is larger than {limits.RULE_FILE_BYTES >> 20} MiB")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > limits.RULES and sum(map(bool, _THEN.findall(text))) > limits.RULES:
        raise RulenetError(f"{filename} has more than {limits.RULES:,} rules")
    problems = Problems(unicodedata.normalize("NFC", text), filename)
    file = RuleFile.of(parse_statements(problems))
    if not (file.branches or file.defaults or (file.lets and file.outputs)):
        raise RulenetError(f"{filename} has no rules", "a rule reads `if A1 & B1 then R1`")
    return link(file, Vocabulary(file, problems), problems)


def types_as_values(text: str) -> str:
    """With quotes around each lone value that is named as a type, but for a plain `number`."""
    file = RuleFile.of(parse_statements(Problems(text, "<rules>")))
    lone = [x.entries[0] for x in file.inputs if type_name(x.entries, TYPE_NAMES) and not x.others]
    lone = [entry for entry in lone if entry.range or entry.value.lower() != "number"]
    lone += [x.entries[0] for x in file.outputs if type_name(x.entries, KIND_NAMES)]
    return edited(text, ((span_of(word), quote(word)) for word, *_ in lone))
