"""The decision tables of a spreadsheet, one to a sheet."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import cache, partial

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.importers import checked_name
from rulenet.importers.decisions import feel
from rulenet.importers.decisions.feel import NULL, Node, tidy
from rulenet.importers.decisions.grids import Grid, read_grids
from rulenet.importers.decisions.model import (
    AGGREGATORS,
    LISTING,
    SINGLE_HIT,
    Decision,
    DecisionRule,
    Decisions,
    DecisionTable,
    InputClause,
    OutputClause,
    within,
)
from rulenet.importers.decisions.typed_cells import cell_result, cell_test
from rulenet.rulebase import abridged
from rulenet.words import TRUTH, fold

_OUTPUT = re.compile(r"(?:then |out ?: ?)(.+)", re.IGNORECASE)
_POLICY = re.compile(r"hit[ _-]?policy\b ?[:=]? ?(.*)", re.IGNORECASE)
_REMARKS = ("#", "rule", "note", "notes", "description")
_LAYOUTS = {
    "a Drools template": re.compile(r"RuleSet$|RuleTable\b"),
    "an OpenL template": re.compile(r"(Simple|Smart)?(Rules|Lookup|Spreadsheet) [\w\[\]]+ \w+ ?\("),
    "a glossary of pyDMNrules": re.compile(r"Business Concept$"),
}
_ONE_HEADER = "a sheet has one table: a row of headers, and below it a rule in each row"


def read_sheets(content: bytes, filename: str) -> Decisions:
    tables: list[DecisionTable] = []
    for grid in read_grids(content, filename):
        with within(f"sheet `{grid.name}`"):
            tables += filter(None, [_table(grid)])
    if not tables:
        raise RulenetError("it has no decision table", _ONE_HEADER)
    decisions = {x: Decision(x.name, _chained(x, tables).node) for x in tables}
    for table, decision in decisions.items():
        read = {fold(clause.expression.text) for clause in table.inputs}
        giving = (x for x in tables if any(fold(output.name) in read for output in x.outputs))
        decision.requires += [decisions[other] for other in giving if other is not table]
    return Decisions(list(decisions.values()), {})


def _table(grid: Grid) -> DecisionTable | None:
    """None for a sheet of notes, in which no row has two cells."""
    width = max(map(len, grid.rows), default=0)
    rows = [[tidy(cell) for cell in row] + [""] * (width - len(row)) for row in grid.rows]
    for layout, mark in _LAYOUTS.items():
        if any(mark.match(cell) for row in rows[: limits.HEADER_ROW] for cell in row):
            raise RulenetError(f"this is {layout}, which is not read", _ONE_HEADER)
    if (top := _header_row(rows)) is None:
        return None
    policy = _policy(rows[:top])
    for (first, left), (last, right) in grid.merges:
        for row in rows[first : last + 1] if first <= last and last >= top and left < width else ():
            row[left : right + 1] = [rows[first][left]] * len(row[left : right + 1])
    headers = rows[top]
    body = [(number, row) for number, row in enumerate(rows[top + 1 :], top + 2) if any(row)]
    if not body:
        raise RulenetError(f"no rule stands below the headers in row {top + 1}", _ONE_HEADER)
    for column, header in enumerate(headers):
        if not header and (cell := next((row[column] for _, row in body if row[column]), "")):
            message = f"the column of `{abridged(cell)}` has no header in row {top + 1}"
            raise RulenetError(message, f"{_ONE_HEADER}; head a column of remarks `note`")
    remarks = [i for i, header in enumerate(headers) if header.lower() in _REMARKS]
    columns = [i for i, header in enumerate(headers) if header and i not in remarks]
    outputs = [i for i in columns if _OUTPUT.match(headers[i])] or columns[-1:]
    inputs = [i for i in columns if i not in outputs]
    names = {i: checked_name(_OUTPUT.sub(r"\1", headers[i])) for i in columns}
    uses = Counter(headers[i] for i in columns)
    if twice := next((headers[i] for i in outputs if uses[headers[i]] > 1), None):
        raise RulenetError(f"two columns are headed `{twice}`", _ONE_HEADER)
    if not inputs:
        raise RulenetError("it has no column of tests", _ONE_HEADER)
    test, result = cache(partial(cell_test, parser=feel.Parser(names.values()))), cache(cell_result)

    def cells(
        number: int, row: list[str], some: list[int], read: Callable[[str], Node]
    ) -> list[Node]:
        nodes = []
        for i in some:
            try:
                nodes.append(read(row[i]))
            except RulenetError as error:
                place = f"row {number}, column `{names[i]}`, cell `{abridged(row[i])}`"
                raise RulenetError(f"{place}: {error}") from None
        return nodes

    banners = {
        first
        for (first, left), (_, right) in grid.merges
        if left <= inputs[-1] < outputs[0] <= right
    }
    rules = []
    for number, row in body:
        if not any(row[i] for i in columns):
            continue
        is_heading = len(set(filter(None, row))) == 1 and not any(rows[number - 2])
        is_header = any(_OUTPUT.match(row[i]) for i in outputs) or row == headers
        if is_header or number - 1 in banners or (is_heading and not row[outputs[0]]):
            raise RulenetError(f"row {number} is no rule", f"{_ONE_HEADER}; notes go above it")
        remark = " ".join(row[i] for i in remarks if row[i])
        tests, results = cells(number, row, inputs, test), cells(number, row, outputs, result)
        typed = tuple(row[i] for i in (*inputs, *outputs))
        rules.append(DecisionRule(number, tests, results, remark, typed))
    clauses = [InputClause(feel.name(names[i])) for i in inputs]
    name = checked_name(tidy(grid.name))
    return DecisionTable(name, policy, clauses, [OutputClause(names[i]) for i in outputs], rules)


def _header_row(rows: list[list[str]]) -> int | None:
    """The first that marks an output, or else the first with two cells and a row below it."""
    wide = [
        number
        for number, row in enumerate(rows[: limits.HEADER_ROW])
        if sum(map(bool, row)) > 1 and not any(map(_POLICY.match, row))
    ]
    marked = (number for number in wide if any(map(_OUTPUT.match, rows[number])))
    followed = (number for number in wide if any(map(any, rows[number + 1 : number + 2])))
    return next(marked, next(followed, wide[0] if wide else None))


def _policy(above: list[list[str]]) -> str:
    known = (*SINGLE_HIT, *LISTING, *AGGREGATORS)
    for row in above:
        for column, cell in enumerate(row):
            if found := _POLICY.search(cell):
                word = found[1] or next(filter(None, row[column + 1 :]), "")
                if (policy := re.sub(r"^COLLECT\W+", "", word.upper().rstrip(".)"))) not in known:
                    help = f"there are {', '.join(known).lower()}"
                    raise RulenetError(f"there is no hit policy `{word}`", help)
                return policy
    return "UNIQUE"


def _chained(table: DecisionTable, tables: list[DecisionTable]) -> DecisionTable:
    """A column that reads another table takes that table's spelling of the name and values."""
    inputs, rules = list(table.inputs), table.rules
    for other in (x for x in tables if x is not table):
        for position, output in enumerate(other.outputs):
            given = {_meaning(row.results[position]): row.results[position] for row in other.rules}
            for column, clause in enumerate(inputs):
                if fold(clause.expression.text) == fold(output.name):
                    inputs[column] = InputClause(feel.name(output.name))
                    for row in rules:
                        row.tests[column] = _respelled(row.tests[column], given)
    read = {fold(x.expression.text) for other in tables if other is not table for x in other.inputs}
    outputs = [
        x._replace(
            computed=fold(x.name) not in read and _is_amount([row.results[i] for row in rules])
        )
        for i, x in enumerate(table.outputs)
    ]
    return replace(table, inputs=inputs, outputs=outputs)


def _is_amount(cells: list[Node]) -> bool:
    """Numbers stay numbers, and a cell that is empty on purpose is no gap."""
    return NULL in cells or all(isinstance(cell.parts[0], Decimal) for cell in cells)


def _respelled(test: Node, given: dict[object, Node]) -> Node:
    if test.kind == "constant":
        return test if test in given.values() else given.get(_meaning(test), test)
    parts = (_respelled(x, given) if isinstance(x, Node) else x for x in test.parts)
    return test._replace(parts=tuple(parts))


def _meaning(cell: Node) -> object:
    word = fold(str(cell.parts[0]))
    return TRUTH.get(word, word)
