"""The conditions as their author wrote them, each with the node that it became.

The DAG shares, sorts and folds conditions, so it cannot quote them. The text is linked a second
time for that, and only when somebody asks, which keeps compiling fast.
"""

import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from rulenet.collector import collector_paused
from rulenet.language.dag import Conditions
from rulenet.language.linker import link
from rulenet.language.parser import parse_statements
from rulenet.language.resolver import NO, Choice, Resolver
from rulenet.language.syntax import Condition, Logic, Problems, RuleFile, atoms_in, span_of
from rulenet.language.unparse import STRING
from rulenet.language.vocabulary import Vocabulary
from rulenet.rulebase import Rule, RuleBase, Span
from rulenet.schema import Output, Schema

_QUOTED_LENGTH = 160
_GAPS = re.compile(rf"({STRING})|(?:\s|#.*)+")
_BRACKETS = re.compile(rf"{STRING}|#.*|([(\[{{])|([)\]}}])")


class Phrase(NamedTuple):
    """A condition or a part of one. Only a test has no parts."""

    span: Span  # but for brackets at its ends
    linked: Condition  # with computed fields in the place of expressions
    parts: tuple["Phrase", ...] = ()
    note: str = ""  # which part of the text it is, where two share it

    @property
    def operator(self) -> str:
        return self.linked.operator if self.parts and isinstance(self.linked, Logic) else ""


class Clause(NamedTuple):
    """The condition of an `if`, as one arm of it sees it."""

    phrase: Phrase
    line: int  # of the `if`
    is_else: bool

    @property
    def conjuncts(self) -> tuple[Phrase, ...]:
        """What this arm asks for, piece by piece. An `else` asks that the whole fail."""
        is_split = self.phrase.operator == "and" and not self.is_else
        return self.phrase.parts if is_split else (self.phrase,)


@dataclass
class _Draft:
    span: Span
    parts: list["_Draft"] = field(default_factory=list)
    note: str = ""


class _Noting(Conditions):
    def __init__(self, schema: Schema, resolver: Resolver, problems: Problems) -> None:
        super().__init__(schema, resolver, problems)
        self.resolver = resolver
        self.nodes: dict[int, int] = {}  # by the identity of the condition

    def _node(self, condition: Condition, depth: int, negated: bool = False) -> int:
        node = self.nodes[id(condition)] = super()._node(condition, depth, negated)
        return node


class Written:
    @collector_paused()
    def __init__(self, rulebase: RuleBase) -> None:
        self._rulebase, problems = rulebase, Problems(rulebase.text, "<rules>")
        file = RuleFile.of(parse_statements(problems))
        self._branches, self._clause = file.branches, cache(self._clause_at)
        self._by_start = {branch.keyword.start_pos: i for i, branch in enumerate(file.branches)}
        names = [x.name for x in file.outputs] + [x.name for x in file.inputs]
        names += [let.name for let in file.lets]
        self.declared = {name.value: name.line or 0 for name in names}  # on which line
        # Expressions lose their places as they become fields, so those are taken first.
        self._drafts = {
            index: _draft(branch.condition)
            for index, branch in enumerate(file.branches)
            if branch.keyword.type == "IF"
        }

        def noting(schema: Schema, resolver: Resolver, problems: Problems) -> Conditions:
            self._conditions = _Noting(schema, resolver, problems)
            return self._conditions

        link(file, Vocabulary(file, problems), problems, noting)

    def clauses(self, rule: Rule) -> list[Clause]:
        """Those that enclose a rule, from the outermost, and last its own."""
        clauses, index = [], self._by_start.get(rule.start)
        while index is not None:
            clauses.append(self._clause(index))
            index = self._branches[index].parent
        return clauses[::-1]

    def wording(self, rule: Rule) -> str:
        """With the `else` that it follows."""
        index = self._by_start.get(rule.start)
        parent = (
            self._branches[index].parent if index is not None and index in self._drafts else None
        )
        follows_else = parent is not None and parent not in self._drafts
        words = "else " * follows_else + _on_one_line(self._rulebase.text[rule.start : rule.end])
        return f"rule {rule.heading}: {words}" if rule.name else words

    def node(self, phrase: Phrase) -> int | None:
        """None for the outermost `&` of an `if`, which may be merged with what encloses it."""
        return self._conditions.nodes.get(id(phrase.linked))

    def choices(self, test: Phrase) -> list[Choice]:
        """What a test asks of inputs or conclusions."""
        return [self._conditions.resolver.test(atom) for atom in atoms_in([test.linked])]

    def conclusions(self, choice: Choice) -> list[int]:
        """The nodes of the values that are asked for, if rules conclude them."""
        owner, facts = choice.owner, self._conditions.facts
        positions = choice.positions if isinstance(owner, Output) else ()
        return [facts[owner.name, 0 if position == NO else position] for position in positions]

    def quote(self, phrase: Phrase) -> str:
        text, (start, end), depth = self._rulebase.text, phrase.span, 0
        for bracket in _BRACKETS.finditer(text, start, end):
            depth += bool(bracket[1]) - bool(bracket[2])
            if depth < 0:
                start, depth = text.rindex("(", 0, start), 0
        for bracket in _BRACKETS.finditer(text, end) if depth else ():
            if not (depth := depth + bool(bracket[1]) - bool(bracket[2])):
                end = bracket.end()
                break
        words = _on_one_line(text[start:end])
        if len(words) > _QUOTED_LENGTH and phrase.parts:
            return f"{words[:_QUOTED_LENGTH].rsplit(' ', 1)[0]} …"
        return words + phrase.note

    @cached_property
    def phrases(self) -> dict[int, Phrase]:
        """The first that spells each node."""
        found: dict[int, Phrase] = {}
        for index in self._drafts:
            for phrase in (pending := [self._clause(index).phrase]):
                pending += phrase.parts
                if (node := self.node(phrase)) is not None:
                    found.setdefault(node, phrase)
        return found

    def _clause_at(self, index: int) -> Clause:
        is_else = index not in self._drafts
        keyword, _, condition, _ = self._branches[index - is_else]  # an `else` follows its `if`
        return Clause(_phrase(self._drafts[index - is_else], condition), keyword.line or 0, is_else)


def _draft(condition: Condition) -> _Draft:
    if not isinstance(condition, Logic):
        return _Draft(span_of(condition))
    parts = [_draft(operand) for operand in condition.operands]
    (start, _), (last_start, end) = parts[0].span, parts[-1].span
    if condition.keyword is not None:
        return _Draft((condition.keyword.start_pos or 0, end), parts)
    # The parser makes several parts of one test, such as `x != a` or `x in [low, high)`.
    if start == last_start:
        return _Draft((start, end))
    for lower, upper in pairwise(parts):
        if lower.span[0] == upper.span[0]:
            lower.note, upper.note = " at its lower end", " at its upper end"
    return _Draft((start, end), parts)


def _phrase(draft: _Draft, linked: Condition) -> Phrase:
    operands = linked.operands if draft.parts and isinstance(linked, Logic) else []
    return Phrase(draft.span, linked, tuple(map(_phrase, draft.parts, operands)), draft.note)


def _on_one_line(text: str) -> str:
    return _GAPS.sub(lambda match: match[1] or " ", text)
