"""Proofs about a rule base on all certain rows."""

from collections.abc import Iterable
from numbers import Real

from rulenet.checking import waste
from rulenet.checking.differences import differences
from rulenet.checking.faults import conflicts, gaps
from rulenet.checking.report import Finding, Report, Search
from rulenet.checking.search import Searcher
from rulenet.compiled import Compiled
from rulenet.errors import RulenetError, listing, suggestion

__all__ = ["BUDGET", "KINDS", "LIMIT", "Finding", "Report", "check"]

BUDGET = 10.0  # seconds of processor time for each kind
LIMIT = 100  # findings of each kind

_SEARCHES = {
    "gap": gaps,
    "conflict": conflicts,
    "dead": waste.dead,
    "redundant": waste.redundant,
    "unused": waste.unused,
    "unreachable": waste.unreachable,
}
KINDS = tuple(_SEARCHES)


def check(
    compiled: Compiled,
    against: Compiled | None = None,
    allow: Iterable[str] = (),
    budget: float = BUDGET,
    limit: int = LIMIT,
) -> Report:
    """Looks for each kind that is not allowed or, `against` an older version, for differences."""
    allowed = [allow] if isinstance(allow, str) else list(allow)
    _validate(allowed, budget, limit)
    searcher = Searcher(compiled, budget)
    if against is None:
        searches = {kind: _SEARCHES[kind](searcher) for kind in KINDS if kind not in allowed}
    elif allowed:
        raise RulenetError("a comparison looks only for differences, so it has nothing to allow")
    else:
        searches = {"difference": differences(searcher, against.rulebase)}

    findings, undecided, unlisted = [], {}, []
    for kind, search in searches.items():
        found, left_open = _gather(search, limit + 1)
        findings += sorted(found[:limit], key=lambda finding: sorted(finding.lines))
        if left_open:
            undecided[kind] = listing(left_open)
        if len(found) > limit:
            unlisted.append(kind)
    trained = any(version.target.training for version in (compiled, against) if version)
    return Report(tuple(findings), tuple(searches), undecided, tuple(unlisted), trained)


def _gather(search: Search, most: int) -> tuple[list[Finding], list[str]]:
    found, left_open = [], []
    for result in search:
        if isinstance(result, Finding):
            found.append(result)
        else:
            left_open.append(result.subject)
        if len(found) == most:
            break
    return found, left_open


def _validate(allowed: list[str], budget: float, limit: int) -> None:
    for kind in allowed:
        if kind not in KINDS:
            help = suggestion(str(kind), KINDS, f"choose from {', '.join(KINDS)}")
            raise RulenetError(f"unknown kind of finding `{kind}`", help)
    if not isinstance(budget, Real) or not budget > 0:
        raise RulenetError(f"the budget must be a number of seconds above 0, not {budget!r}")
    if not isinstance(limit, int) or limit < 1:
        raise RulenetError(f"the limit must be a whole number above 0, not {limit!r}")
