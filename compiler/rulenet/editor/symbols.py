"""What each name in a rule file stands for, by the compiler's own vocabulary."""

import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from lark import ParseTree, Token, Tree

from rulenet.editor.tree import tokens_of, tree_of
from rulenet.errors import RulenetError, listing
from rulenet.language import parse
from rulenet.language.parser import parse_statements
from rulenet.language.syntax import Problems, RuleFile
from rulenet.language.unparse import spell, unquote
from rulenet.language.vocabulary import Vocabulary
from rulenet.rulebase import RuleBase, Span
from rulenet.schema import Input, Kind, Output, Policy

_DECLARATIONS = ("flag_input", "listed_input", "let", "yes_no_output", "output", "ranked_output")
_WITH_SUBJECT = ("one_of", "other_than", "listed", "conclusion", "addition", "amount")
_CONDITIONS = ("rule", "condition", "exclusion", "conjunction", "negation", "atleast", "operand")
_LINES_SHOWN = 5


class Symbol(NamedTuple):
    kind: str  # input, let, output, conclusion, rule or value
    name: str
    owner: str = ""  # of a value


class Mention(NamedTuple):
    span: Span
    symbol: Symbol
    rank: int  # 0 where it is declared, 1 where it is concluded, 2 where it is read


def name_of(token: Token) -> str:
    return unicodedata.normalize("NFC", unquote(token) if token.type == "STRING" else token.value)


class Symbols:
    """Those of a text whose declarations are sound. Its line breaks are `\\n`."""

    def __init__(self, text: str) -> None:
        self.text, problems = text, Problems(unicodedata.normalize("NFC", text), "<rules>")
        file = RuleFile.of(parse_statements(problems))
        vocabulary = Vocabulary(file, problems)
        self._owners, self._bare = vocabulary.owners, vocabulary.bare
        kinds = dict.fromkeys(self._owners, "conclusion")
        kinds |= {x.name: "input" for x in vocabulary.inputs}
        kinds |= {x.name: "input" for x in vocabulary.operands}
        kinds |= {x.name: "output" for x in vocabulary.outputs}
        kinds |= {x.name.value: "let" for x in file.lets}
        self._names = {name: Symbol(kind, name) for name, kind in kinds.items()}
        self._values = {name: dict.fromkeys(_values(owner)) for name, owner in self._owners.items()}
        statements = (part for part in tree_of(text).children if isinstance(part, Tree))
        self.mentions = [mention for part in statements for mention in self._mentions(part)]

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
        starts = [x.span[0] for x in self.of(symbol) if x.rank < 2][:_LINES_SHOWN]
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

    def _mentions(self, statement: ParseTree) -> Iterator[Mention]:
        subject = _word(statement.children[1]) if statement.data in _DECLARATIONS else None
        parents = {
            id(_word(x)): t
            for t in statement.iter_subtrees()
            for x in t.children
            if t.data != "word"
        }
        for token, above in tokens_of(statement):
            if token.type not in ("NAME", "STRING") and above.data != "word":
                continue
            parent = parents[id(token)]
            if symbol := self._symbol(token, parent, subject):
                is_declared = token is subject or parent.data in ("entry", "choice", "named")
                rank = 0 if is_declared else 1 if parent.data in ("conclusion", "addition") else 2
                rank = 2 if rank == 1 and symbol.kind in ("input", "let") else rank
                yield Mention((token.start_pos or 0, token.end_pos or 0), symbol, rank)

    def _symbol(self, token: Token, parent: ParseTree, declared: Token | None) -> Symbol | None:
        name, place, first = name_of(token), parent.data, _word(parent.children[0])
        if place == "named":
            return Symbol("rule", name) if token is _word(parent.children[1]) else None
        if place == "target" or (place == "call" and token is first):
            return None
        if declared is not None and place in ("entry", "choice"):
            return self._value(name_of(declared), name)
        is_bare = len(parent.children) == (3 if place == "amount" else 1)
        if token is declared or (place in _WITH_SUBJECT and token is first and not is_bare):
            return self.named(name)
        if place in _CONDITIONS or (place in _WITH_SUBJECT and token is first):
            return self.alone(name)
        if place in _WITH_SUBJECT and first is not None:
            owner = self._owners.get(name_of(first))
            if isinstance(owner, Output) and owner.policy is Policy.LIST:
                return None  # a word in a list is text
            if value := self._value(name_of(first), name):
                return value
        is_text = token.type == "STRING" and spell(name) == name and token is not first
        return None if is_text else self.named(name)

    def _value(self, owner: str, name: str) -> Symbol | None:
        return Symbol("value", name, owner) if name in self._values.get(owner, ()) else None


def _word(part: Token | ParseTree) -> Token | None:
    """The token that a part is, if it is only one."""
    part = part.children[0] if isinstance(part, Tree) and part.data == "word" else part
    return part if isinstance(part, Token) else None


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
