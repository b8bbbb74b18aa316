"""Every error that a user can cause, and how it reads."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from unicodedata import east_asian_width

_EXCERPT_WIDTH = 100
_NAMES_LISTED = 8
# Controls, line separators, overrides of the writing direction, and halves of characters
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class RulenetError(Exception):
    """Bad input: a message, and optionally one line that says what to do about it."""

    def __init__(self, message: str, help: str = "") -> None:
        text = f"{message}\nhelp: {help}" if help else message
        super().__init__("\n".join(map(printable, text.split("\n"))))


class CellError(RulenetError):
    """A fault in a table's `row`, counted from 1 below the header."""

    row: int
    _fault: str
    _help: str

    @classmethod
    def of(cls, row: int, fault: str, help: str, place: str = "") -> "CellError":
        error = cls(f"row {row}{place and f' ({place})'}, {fault}", help)
        error.row, error._fault, error._help = row, fault, help
        return error

    def advised(self, help: str) -> "CellError":
        """The same error, with one more line of help."""
        return self.of(self.row, self._fault, f"{self._help}\nhelp: {help}" if self._help else help)

    def at(self, place: str) -> "CellError":
        """The same error, which also says where the row stands in its file."""
        return self.of(self.row, self._fault, self._help, place)


@dataclass(frozen=True)
class Problem:
    """A fault in rule text, between two character offsets."""

    message: str
    start: int
    end: int
    help: str = ""
    fix: str = ""  # what to write there, to keep the plainest reading

    def render(self, text: str, filename: str) -> str:
        line_start = text.rfind("\n", 0, self.start) + 1
        line = text[line_start:].partition("\n")[0].replace("\t", " ")
        number = str(text.count("\n", 0, self.start) + 1)
        column = self.start - line_start
        left = max(0, column - _EXCERPT_WIDTH * 3 // 4)
        excerpt = printable(line[left : left + _EXCERPT_WIDTH])
        indent = " " * _cells(excerpt[: column - left])
        carets = "^" * max(1, _cells(excerpt[column - left : self.end - line_start - left]))
        gutter = " " * len(number)
        return (
            f"{printable(self.message)}\n"
            f"{gutter}--> {filename}:{number}:{column + 1}\n"
            f"{gutter} |\n"
            f"{number} | {excerpt}\n"
            f"{gutter} | {indent}{carets} {printable(self.help)}"
        ).rstrip()


class RuleError(RulenetError):
    """One or more problems in rule text."""

    problems: tuple[Problem, ...] = ()

    @classmethod
    def of(cls, problems: Iterable[Problem], text: str, filename: str) -> "RuleError":
        ordered = tuple(sorted(problems, key=lambda problem: problem.start))
        error = cls("\n\nerror: ".join(problem.render(text, filename) for problem in ordered))
        error.problems = ordered
        return error


def printable(text: str) -> str:
    """Users' text with control characters made harmless to a terminal."""
    return text if text.isprintable() else _CONTROLS.sub("\ufffd", text)


def listing(names: Sequence[str]) -> str:
    """Names for a message, cut short if there are many."""
    shown = ", ".join(names[:_NAMES_LISTED])
    hidden = len(names) - _NAMES_LISTED
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` is most likely a slip for."""
    from difflib import get_close_matches

    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(name.casefold()[:200], by_folded, n=1, cutoff=0.5)
    return by_folded[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str], otherwise: str = "") -> str:
    match = closest(name, known)
    return f"did you mean `{match}`?" if match else otherwise


def _cells(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Wraps the imports of an optional extra, to say how to install it if they fail."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RulenetError(
            f"this needs the package `{error.name}`, which is not installed",
            f'in a clone of rulenet, run: pip install ".[{extra}]"',
        ) from None
