"""What the parser makes of the text, and the problems found in it.

Names are Lark tokens, which know their position.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from lark import Token

from rulenet import limits
from rulenet.errors import Problem, RuleError
from rulenet.rulebase import Span
from rulenet.schema import Policy, Range


class OneOf(NamedTuple):
    subject: Token
    values: tuple[Token, ...]
    last: Token


class Within(NamedTuple):
    subject: Token
    range: Range
    last: Token


class Logic(NamedTuple):
    operator: str  # and, or, xor, not, atleast; or else, which holds wherever its operand fails
    operands: list["Condition"]
    quorum: int = 0


Atom = Token | OneOf | Within
Condition = Atom | Logic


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


class Entry(NamedTuple):
    """A value in a declaration, with the number after its `~` or its `at`."""

    value: Token
    range: Range | None = None
    chance: Token | None = None


class InputDeclaration(NamedTuple):
    name: Token
    entries: tuple[Entry, ...] = ()
    others: Entry | None = None  # the `...` of an open group
    smooth: Token | None = None
    error: Token | None = None
    chance: Token | None = None  # of a yes/no input


class OutputDeclaration(NamedTuple):
    name: Token
    policy: Policy
    entries: tuple[Entry, ...]


class Payoffs(NamedTuple):
    amounts: list[tuple[Conclusion, Token]]


class TargetLine(NamedTuple):
    name: Token


Statement = TargetLine | If | Otherwise | InputDeclaration | OutputDeclaration | Payoffs


class Branch(NamedTuple):
    """One arm of an `if`. It holds where its parent and its own condition do."""

    keyword: Token
    parent: int | None
    condition: Condition
    conclusions: list[Conclusion]  # none if it only encloses another `if`


@dataclass
class RuleFile:
    """The statements by kind, with nested rules laid out flat."""

    targets: list[Token] = field(default_factory=list)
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
                case TargetLine():
                    file.targets.append(statement.name)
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
                arms.append((rule.else_keyword, Logic("else", [rule.condition]), rule.otherwise))
            for keyword, condition, body in arms:
                if isinstance(body, If):
                    pending.append((body, len(self.branches)))
                conclusions = [] if isinstance(body, If) else body
                self.branches.append(Branch(keyword, parent, condition, conclusions))


def span_of(atom: Atom) -> Span:
    first, last = (atom, atom) if isinstance(atom, Token) else (atom.subject, atom.last)
    return first.start_pos or 0, last.end_pos or 0


def atoms_in(conditions: Iterable[Condition]) -> list[Atom]:
    tests: list[Atom] = []
    parts = list(conditions)
    for part in parts:
        if isinstance(part, Logic):
            parts += part.operands
        else:
            tests.append(part)
    return tests


class Mistake(Exception):
    """A problem at a token, or from it to `last`, on its way to `Problems`."""

    def __init__(
        self, token: Token, message: str, help: str = "", last: Token | None = None, fix: str = ""
    ) -> None:
        end = (token if last is None else last).end_pos
        self.problem = Problem(message, token.start_pos or 0, end or 0, help, fix)


@dataclass
class Problems:
    """As a context manager, it notes a `Mistake` and carries on after the block."""

    text: str
    filename: str
    found: dict[int, Problem] = field(default_factory=dict)

    def add(self, problem: Problem) -> None:
        self.found.setdefault(problem.start, problem)
        if len(self.found) >= limits.PROBLEMS_REPORTED:
            self.raise_any()

    def raise_any(self) -> None:
        if self.found:
            raise RuleError.of(self.found.values(), self.text, self.filename) from None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Mistake):
            self.add(error.problem)
        return isinstance(error, Mistake)
