"""What the parser makes of the text, and the problems found in it.

Names are Lark tokens, which know their position.
"""

from collections.abc import Container, Iterable, Sequence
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
    keyword: Token | None = None  # that it starts with: a negation's sign, or `atleast`


class Call(NamedTuple):
    """Any other part of an expression. `language.fields` turns those in conditions into atoms."""

    function: Token
    operands: list["Condition"]
    last: Token


Atom = Token | OneOf | Within
Condition = Atom | Logic | Call


class Conclusion(NamedTuple):
    subject: Token | None
    value: Token  # for an expression, a token that spans it
    expression: Condition | None = None  # unless it is one token
    adds: bool = False


class If(NamedTuple):
    keyword: Token
    condition: Condition
    then: "If | Named | list[Conclusion]"
    else_keyword: Token | None = None
    otherwise: "If | Named | list[Conclusion] | None" = None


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
    verbatim: Token | None = None
    optional: Token | None = None


class OutputDeclaration(NamedTuple):
    name: Token
    policy: Policy
    entries: tuple[Entry, ...]


class Payoffs(NamedTuple):
    amounts: list[tuple[Conclusion, Token]]


class Let(NamedTuple):
    name: Token
    expression: Condition


class Named(NamedTuple):
    name: Token
    title: str
    statement: If | Otherwise


class TargetLine(NamedTuple):
    name: Token


Statement = (
    TargetLine | Let | Named | If | Otherwise | InputDeclaration | OutputDeclaration | Payoffs
)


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
    lets: list[Let] = field(default_factory=list)
    outputs: list[OutputDeclaration] = field(default_factory=list)
    payoffs: list[tuple[Conclusion, Token]] = field(default_factory=list)
    defaults: list[Otherwise] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    named: list[Named] = field(default_factory=list)
    headings: dict[int | None, Named] = field(default_factory=dict)  # by where a keyword starts

    @classmethod
    def of(cls, statements: Iterable[Statement]) -> "RuleFile":
        file = cls()
        for statement in statements:
            heading = None
            if isinstance(statement, Named):
                file.named.append(heading := statement)
                statement = statement.statement
            match statement:
                case If():
                    file._add_branches(statement, heading)
                case Let():
                    file.lets.append(statement)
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
            if heading:
                file.headings[heading.statement.keyword.start_pos] = heading
        return file

    @property
    def conclusions(self) -> list[Conclusion]:
        """In the order of the text."""
        parts: list[Branch | Otherwise] = [*self.branches, *self.defaults]
        found = (conclusion for part in parts for conclusion in part.conclusions)
        return sorted(found, key=lambda conclusion: conclusion.value.start_pos or 0)

    def _add_branches(self, outermost: If, heading: Named | None) -> None:
        pending: list[tuple[If, int | None, Named | None]] = [(outermost, None, heading)]
        while pending:
            rule, parent, outer = pending.pop()
            arms = [(rule.keyword, rule.condition, rule.then)]
            if rule.else_keyword is not None and rule.otherwise is not None:
                arms.append((rule.else_keyword, Logic("else", [rule.condition]), rule.otherwise))
            for keyword, condition, body in arms:
                heading = outer
                if isinstance(body, Named):
                    self.named.append(heading := body)
                    inner = body.statement
                    body = inner if isinstance(inner, If) else inner.conclusions
                if heading:
                    self.headings[keyword.start_pos] = heading
                if isinstance(body, If):
                    pending.append((body, len(self.branches), heading))
                conclusions = [] if isinstance(body, If) else body
                self.branches.append(Branch(keyword, parent, condition, conclusions))


def ends_of(part: Condition) -> tuple[Token, Token]:
    """Its first and last tokens, parentheses aside."""
    first = last = part
    while not isinstance(first, Token):
        if isinstance(first, Call) and not (first.operands and _is_infix(first)):
            first = first.function
        else:
            first = first.subject if isinstance(first, OneOf | Within) else first.operands[0]
    while not isinstance(last, Token):
        last = last.operands[-1] if isinstance(last, Logic) else last.last
    return first, last


def _is_infix(call: Call) -> bool:
    return call.function.type == "INFIX"


def span_of(part: Condition) -> Span:
    first, last = ends_of(part)
    return first.start_pos or 0, last.end_pos or 0


def spanning(part: Condition, kind: str, text: str) -> Token:
    """A token that stands for the part, where it stands."""
    first, last = ends_of(part)
    return Token(kind, text, first.start_pos, first.line, end_pos=last.end_pos)


def type_name(entries: Sequence[Entry], names: Container[str]) -> str | None:
    """Only a lone value without quotes names a type."""
    value = entries[0].value if len(entries) == 1 and not entries[0].chance else None
    return value.lower() if value and value.type == "NAME" and value.lower() in names else None


def atoms_in(conditions: Iterable[Condition]) -> list[Atom]:
    tests: list[Atom] = []
    parts = list(conditions)
    for part in parts:
        if isinstance(part, Logic):
            parts += part.operands
        elif not isinstance(part, Call):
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
