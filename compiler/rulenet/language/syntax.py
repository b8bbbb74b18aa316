"""What the parser makes of the text. Names are Lark tokens, which know their position."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lark import Token

from rulenet.schema import Range


class OneOf(NamedTuple):
    subject: Token
    values: tuple[Token, ...]


class Within(NamedTuple):
    subject: Token
    range: Range
    last: Token


class Logic(NamedTuple):
    operator: str  # and, or, xor, not, atleast
    operands: list["Condition"]
    quorum: int = 0


Test = Token | OneOf | Within
Condition = Test | Logic


class Conclusion(NamedTuple):
    subject: Token | None
    value: Token


class If(NamedTuple):
    keyword: Token
    condition: Condition
    then: "If | list[Conclusion]"
    else_keyword: Token | None = None
    otherwise: "If | list[Conclusion] | None" = None


class Otherwise(NamedTuple):
    keyword: Token
    conclusions: list[Conclusion]


class InputDeclaration(NamedTuple):
    name: Token
    values: tuple[Token, ...] = ()
    ranges: tuple[Range, ...] = ()
    open: bool = False
    smooth: Token | None = None


class OutputDeclaration(NamedTuple):
    name: Token
    values: tuple[Token, ...]
    ranked: bool


class Payoffs(NamedTuple):
    amounts: list[tuple[Conclusion, Token]]


Statement = If | Otherwise | InputDeclaration | OutputDeclaration | Payoffs


class Branch(NamedTuple):
    """One arm of an `if`. It holds where its parent and its own condition do."""

    keyword: Token
    parent: int | None
    condition: Condition
    conclusions: list[Conclusion]  # none if it only encloses another `if`


@dataclass
class RuleFile:
    """The statements by kind, with nested rules laid out flat."""

    inputs: list[InputDeclaration] = field(default_factory=list)
    outputs: list[OutputDeclaration] = field(default_factory=list)
    payoffs: list[tuple[Conclusion, Token]] = field(default_factory=list)
    defaults: list[Otherwise] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)

    @classmethod
    def of(cls, statements: Iterable[Statement]) -> "RuleFile":
        file = cls()
        for statement in statements:
            match statement:
                case If():
                    file._add_branches(statement)
                case Otherwise():
                    file.defaults.append(statement)
                case InputDeclaration():
                    file.inputs.append(statement)
                case OutputDeclaration():
                    file.outputs.append(statement)
                case Payoffs():
                    file.payoffs += statement.amounts
        return file

    def _add_branches(self, outermost: If) -> None:
        pending: list[tuple[If, int | None]] = [(outermost, None)]
        while pending:
            rule, parent = pending.pop()
            arms = [(rule.keyword, rule.condition, rule.then)]
            if rule.else_keyword is not None and rule.otherwise is not None:
                arms.append((rule.else_keyword, Logic("not", [rule.condition]), rule.otherwise))
            for keyword, condition, body in arms:
                if isinstance(body, If):
                    pending.append((body, len(self.branches)))
                conclusions = [] if isinstance(body, If) else body
                self.branches.append(Branch(keyword, parent, condition, conclusions))


def tests_in(conditions: Iterable[Condition]) -> list[Test]:
    tests: list[Test] = []
    parts = list(conditions)
    for part in parts:
        if isinstance(part, Logic):
            parts += part.operands
        else:
            tests.append(part)
    return tests
