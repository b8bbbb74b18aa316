"""Rule text to `RuleBase`."""

import re
import unicodedata

from rulenet import limits
from rulenet.collector import collector_paused
from rulenet.errors import RulenetError
from rulenet.language.linker import link
from rulenet.language.parser import parse_statements
from rulenet.language.syntax import Problems, RuleFile
from rulenet.language.unparse import spell
from rulenet.language.vocabulary import Vocabulary
from rulenet.rulebase import RuleBase

__all__ = ["parse", "spell"]

# Counts rules outside strings and comments, to refuse too many without parsing them.
_THEN = re.compile(r'"(?:[^"\\\n]++|\\.)*+"|#.*|\b(then)\b', re.IGNORECASE)


@collector_paused()
def parse(text: str, filename: str = "<rules>") -> RuleBase:
    if len(text) > limits.RULE_FILE_BYTES:
        raise RulenetError(f"{filename} is larger than {limits.RULE_FILE_BYTES >> 20} MiB")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if len(text) > limits.RULES and sum(map(bool, _THEN.findall(text))) > limits.RULES:
        raise RulenetError(f"{filename} has more than {limits.RULES:,} rules")
    problems = Problems(unicodedata.normalize("NFC", text), filename)
    file = RuleFile.of(parse_statements(problems))
    if not file.branches and not file.defaults:
        raise RulenetError(f"{filename} has no rules", "a rule reads `if A1 & B1 then R1`")
    return link(file, Vocabulary(file, problems), problems)
