"""What a check finds, as plain data."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

FAILING = ("gap", "conflict", "difference")

Cell = str | float | bool | None


@dataclass(frozen=True)
class Finding:
    kind: str
    message: str
    help: str = ""
    lines: tuple[int, ...] = ()
    places: tuple[str, ...] = ()  # each of them as `line 3`, or as the row of a table
    rules: tuple[str, ...] = ()  # the wording of the rule on each of `lines`
    output: str | None = None
    values: tuple[str, ...] = ()  # of `output`
    old_values: tuple[str, ...] = ()  # that the older version decides
    inputs: tuple[str, ...] = ()  # that matter
    condition: str | None = None  # rule text; the finding stands wherever it holds
    situation: dict[str, Cell] | None = None  # a value for every input
    may_be_out_of_reach: bool = False  # no fields were found that give its computed values
    covered_by: tuple[int, ...] = ()  # the lines of the rules that make this one redundant


class Undecided(NamedTuple):
    """A question that the budget left open."""

    subject: str


Search = Iterator[Finding | Undecided]


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    checked: tuple[str, ...]  # the kinds that were looked for
    undecided: dict[str, str]  # for each kind whose budget ran out, what was left open
    unlisted: tuple[str, ...]  # the kinds that have more findings than the limit
    trained: bool  # so only the rules before training were checked, not the network

    @property
    def status(self) -> str:
        if any(finding.kind in FAILING for finding in self.findings):
            return "failed"
        return "undecided" if self.undecided else "passed"

    @property
    def ok(self) -> bool:
        return self.status == "passed"

    def to_dict(self) -> dict[str, Any]:
        return {"status": self.status, **asdict(self)}
