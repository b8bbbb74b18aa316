"""Collects the problems of one rule file, so that a run shows several."""

from dataclasses import dataclass, field

from lark import Token

from rulenet import limits
from rulenet.errors import Problem, RuleError


class Mistake(Exception):
    """A problem at a token, or from it to `last`, on its way to the report."""

    def __init__(self, token: Token, message: str, help: str = "", last: Token | None = None):
        end = (token if last is None else last).end_pos
        self.problem = Problem(message, token.start_pos or 0, end or 0, help)


@dataclass
class Report:
    """As a context manager, it notes a `Mistake` and carries on after the block."""

    text: str
    filename: str
    problems: dict[int, Problem] = field(default_factory=dict)

    def add(self, problem: Problem) -> None:
        self.problems.setdefault(problem.start, problem)
        if len(self.problems) >= limits.PROBLEMS_REPORTED:
            self.raise_any()

    def raise_any(self) -> None:
        if self.problems:
            raise RuleError.of(self.problems.values(), self.text, self.filename) from None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, Mistake):
            self.add(error.problem)
        return isinstance(error, Mistake)
