"""What each name in a rule file stands for, by the compiler's own vocabulary."""

import unicodedata
from collections.abc import Iterator
from typing import Literal, NamedTuple

from lark import Token

from rulenet.collector import collector_paused
from rulenet.errors import RulenetError, listing
from rulenet.language import parse
from rulenet.language.parser import parse_statements
from rulenet.language.syntax import (
    Call,
    Conclusion,
    Condition,
    InputDeclaration,
    Logic,
    OneOf,
    OutputDeclaration,
    Problems,
    RuleFile,
    Within,
)
from rulenet.language.unparse import spell
from rulenet.language.vocabulary import Vocabulary
from rulenet.rulebase import RuleBase, Span
from rulenet.schema import Input, Kind, Output, Policy

_DECLARED, _CONCLUDED, _READ = range(3)
_LINES_SHOWN = 5


class Symbol(NamedTuple):
    kind: str  # input, let, output, conclusion, rule or value
    name: str
    owner: str = ""  # of a value


class Mention(NamedTuple):
    span: Span
    symbol: Symbol
    rank: int  # declared, concluded or read


class _Word(NamedTuple):
    """A token that may be a name, and what its place lets it be."""

    token: Token
    place: Literal["rule", "name", "alone", "value", "operand"]
    rank: int = _READ
    subject: Token | None = None  # whose value it may be


def name_of(token: Token) -> str:
    return unicodedata.normalize("NFC", token.value)


class Symbols:
    """Those of a text whose declarations are sound. Its line breaks are `\\n`."""

    @collector_paused()
    def __init__(self, text: str) -> None:
        self.text, problems = text, Problems(unicodedata.normalize("NFC", text), "<rules>")
        file = as_typed = RuleFile.of(parse_statements(problems))
        if text != problems.text:  # normalizing has moved the words
            as_typed = RuleFile.of(parse_statements(Problems(text, "<rules>")))
        words = [word for word in _words(as_typed) if word.token.type in ("NAME", "STRING")]
        vocabulary = Vocabulary(file, problems)
        self._owners, self._bare = vocabulary.owners, vocabulary.bare
        kinds = dict.fromkeys(self._owners, "conclusion")
        kinds |= {x.name: "input" for x in vocabulary.inputs}
        kinds |= {x.name: "input" for x in vocabulary.operands}
        kinds |= {x.name: "output" for x in vocabulary.outputs}
        kinds |= {x.name.value: "let" for x in file.lets}
        self._names = {name: Symbol(kind, name) for name, kind in kinds.items()}
        self._values = {name: dict.fromkeys(_values(owner)) for name, owner in self._owners.items()}
        found = {}
        for word in words:
            if symbol := self._symbol(word):
                span = word.token.start_pos or 0, word.token.end_pos or 0
                rank = _READ if word.rank and symbol.kind in ("input", "let") else word.rank
                found[span] = Mention(span, symbol, rank)
        self.mentions = sorted(found.values())

    def at(self, offset: int) -> Mention | None:
        return next((x for x in self.mentions if x.span[0] <= offset <= x.span[1]), None)

    def of(self, symbol: Symbol) -> list[Mention]:
        """The one that defines it comes first."""
        return sorted((x for x in self.mentions if x.symbol == symbol), key=lambda x: x.rank)

    def alone(self, name: str) -> Symbol | None:
        """What a name means where nothing stands before it."""
        values = [owner for owner, _ in self._bare.get(name, ()) if name in self._values[owner]]
        return self._names.get(name) or (Symbol("value", name, values[0]) if values else None)

    def named(self, name: str) -> Symbol | None:
        return self._names.get(name)

    def values(self, owner: str) -> list[Symbol]:
        return [Symbol("value", value, owner) for value in self._values.get(owner, ())]

    def all(self) -> list[Symbol]:
        """Those that are written somewhere, which a nameless computed field is not."""
        return list(dict.fromkeys(x.symbol for x in self.mentions if x.symbol.kind != "rule"))

    def describe(self, symbol: Symbol) -> str:
        """What it is, and the lines that declare or conclude it."""
        heading = f"{symbol.kind} {spell(symbol.name, value=True)}"
        heading += f" of {spell(symbol.owner)}" if symbol.owner else ""
        values = [] if symbol.kind == "rule" or symbol.owner else self.values(symbol.name)
        heading += f": {listing([value.name for value in values])}" if values else ""
        starts = [x.span[0] for x in self.of(symbol) if x.rank < _READ][:_LINES_SHOWN]
        numbers, lines = (
            (self.text.count("\n", 0, start) for start in starts),
            self.text.split("\n"),
        )
        return "\n".join(
            [heading, *(f"line {n + 1}: {lines[n].strip()}" for n in dict.fromkeys(numbers))]
        )

    def renaming(self, symbol: Symbol, name: str) -> list[tuple[Span, str]]:
        """The edits, unless they would change what the rules mean."""
        if self.alone(name) or any(x.symbol[1:] == (name, symbol.owner) for x in self.mentions):
            raise RulenetError(f"`{name}` is already in use")
        word, spans = spell(name, value=bool(symbol.owner)), sorted(x.span for x in self.of(symbol))
        bounds = [0, *(end for span in spans for end in span), len(self.text)]
        renamed = word.join(self.text[a:b] for a, b in zip(bounds[::2], bounds[1::2], strict=True))
        if _shape(parse(renamed)) != _shape(parse(self.text)):
            raise RulenetError(f"the name `{name}` would change what the rules mean")
        return [(span, word) for span in spans]

    def _symbol(self, word: _Word) -> Symbol | None:
        name = name_of(word.token)
        if word.place == "rule":
            return Symbol("rule", name)
        if word.place in ("name", "alone"):
            return self.named(name) if word.place == "name" else self.alone(name)
        if word.subject is not None:
            if name in self._values.get(subject := name_of(word.subject), ()):
                return Symbol("value", name, subject)
            owner = self._owners.get(subject)
            if word.place == "value" or (isinstance(owner, Output) and owner.policy is Policy.LIST):
                return None  # a type, or a word in a list
        is_text = word.token.type == "STRING" and spell(name) == name
        return None if is_text else self.named(name)


def _words(file: RuleFile) -> Iterator[_Word]:
    yield from (_Word(named.name, "rule", _DECLARED) for named in file.named)
    declarations: list[InputDeclaration | OutputDeclaration] = [*file.inputs, *file.outputs]
    for x in declarations:
        yield _Word(x.name, "name", _DECLARED)
        yield from (_Word(entry.value, "value", _DECLARED, x.name) for entry in x.entries)
    for let in file.lets:
        yield _Word(let.name, "name", _DECLARED)
        yield from _words_read(let.expression, "operand")
    for branch in file.branches:
        yield from _words_read(branch.condition, "alone") if branch.keyword.type == "IF" else ()
    for conclusion in file.conclusions:
        yield from _words_concluded(conclusion, _CONCLUDED)
    for conclusion, _ in file.payoffs:
        yield from _words_concluded(conclusion, _READ)


def _words_concluded(conclusion: Conclusion, rank: int) -> Iterator[_Word]:
    subject, value, expression, _ = conclusion
    yield _Word(value, "alone", rank) if subject is None else _Word(subject, "name", rank)
    if expression is not None:
        yield from _words_read(expression, "operand")
    elif subject is not None:
        yield _Word(value, "operand", rank, subject)


def _words_read(whole: Condition, place: Literal["alone", "operand"]) -> Iterator[_Word]:
    pending: list[tuple[Condition, Literal["name", "alone", "operand"]]] = [(whole, place)]
    for part, own in pending:
        match part:
            case Logic(operands=operands):
                pending += [(operand, "alone") for operand in operands]
            case Call(function, [left, *others]):
                pending.append((left, "name" if function.type == "INFIX" else "operand"))
                pending += [(operand, "operand") for operand in others]
            case OneOf(subject, values):
                yield _Word(subject, "name")
                yield from (_Word(value, "operand", _READ, subject) for value in values)
            case Within(subject):
                yield _Word(subject, "name")
            case Token():
                yield _Word(part, own)


def _values(owner: Input | Output) -> tuple[str, ...]:
    """Those that have names."""
    if isinstance(owner, Output):
        return () if owner.yes_no or owner.amounts else owner.values
    return () if owner.kind is Kind.FLAG or owner.is_cut or owner.source else owner.values


def _shape(rulebase: RuleBase) -> tuple[int, ...]:
    """What no renaming changes. The order of undeclared names may."""
    schema = rulebase.schema
    return tuple(
        map(
            len, (rulebase.nodes, schema.fields, schema.receptors, schema.outputs, schema.decisions)
        )
    )
