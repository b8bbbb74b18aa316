"""Decision tables as rule text, a line for each row."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from rulenet.errors import RulenetError, printable
from rulenet.importers.dmn.document import Row, Table
from rulenet.importers.dmn.linking import Links
from rulenet.importers.dmn.subjects import Condition, Input, Output, one_of
from rulenet.language.spelling import spell


class _Branch(NamedTuple):
    tests: list[Condition]  # none of them True
    results: list[str | None]
    comment: str


def write_rules(tables: list[Table]) -> str:
    return _Writer(Links(tables)).text()


class _Writer:
    def __init__(self, links: Links) -> None:
        self._links = links
        named: list[Input | Output] = [*links.inputs.values(), *chain(*links.outputs.values())]
        self._taken = {word for subject in named for word in (subject.name, *subject.values)}
        self._null, self._always = self._fresh("null"), ""

    def text(self) -> str:
        lines = [input.declaration for input in self._links.inputs.values()]
        for table, outputs in self._links.outputs.items():
            lines += ["", f"# {printable(table.name)} (hit policy {table.policy})"]
            lines += self._table(table, outputs)
        if self._always:
            lines += ["", f"otherwise {self._always}  # so it holds in every case"]
        return "\n".join(lines).lstrip() + "\n"

    def _table(self, table: Table, outputs: list[Output]) -> Iterator[str]:
        rows = _by_priority(table) if table.policy == "PRIORITY" else table.rows
        branches = list(self._branches(table, rows))
        defaults = [column.default for column in table.outputs]
        nullable = [any(row.results[i] is None for row in rows) for i in range(len(outputs))]
        if not any(defaults) and not any(any(row.results) for row in rows):
            raise RulenetError(f"table `{table.name}`: no row gives a value")
        if table.policy in ("UNIQUE", "ANY"):
            return self._side_by_side(branches, outputs, defaults, nullable, ", ")
        if table.policy == "PRIORITY" and nullable == [False]:
            return self._side_by_side(branches, outputs, defaults, nullable, " > ")
        return self._in_turn([*branches, _Branch([], defaults, "default")], outputs)

    def _branches(self, table: Table, rows: list[Row]) -> Iterator[_Branch]:
        subjects = self._links.subjects(table)
        for row in rows:
            tests = []
            for column, subject, cell in zip(table.inputs, subjects, row.cells, strict=True):
                try:
                    tests.append(subject.test(cell))
                except RulenetError as error:
                    place = f"table `{table.name}`: row {row.number}, column `{column.name}`"
                    raise RulenetError(f"{place}: {error}") from None
            comment = f"row {row.number}: {printable(row.remark)}".removesuffix(": ")
            yield _Branch([test for test in tests if test is not True], row.results, comment)

    def _side_by_side(
        self,
        branches: list[_Branch],
        outputs: list[Output],
        defaults: list[str | None],
        nullable: list[bool],
        separator: str,
    ) -> Iterator[str]:
        """Rows that do not mask each other. Where two disagree, the result is a conflict."""
        nulls = {o: self._fresh(f"{o.name} is null") for i, o in enumerate(outputs) if nullable[i]}
        for output in outputs:
            yield _declaration(output, separator, [self._null] * (output in nulls))
        for tests, results, comment in branches:
            conclusions = [
                spell(nulls[output]) if value is None else _conclusion(output, value)
                for output, value in zip(outputs, results, strict=True)
            ]
            yield f"if {self._all(tests)} then {', '.join(conclusions)}  # {comment}"
        for output, default in zip(outputs, defaults, strict=True):
            if output in nulls:
                yield from self._null_rules(output, default, nulls[output])
            elif default is not None:
                yield f"otherwise {_conclusion(output, default)}"

    def _null_rules(self, output: Output, default: str | None, null: str) -> Iterator[str]:
        """A row that gives null still keeps the default away, and still conflicts."""
        name = spell(null)
        if default is not None:
            no_other = one_of(output.name, output.other_than(default), negated=True)
            unmatched = self._all([f"!{name}", no_other])
            yield f"if {unmatched} then {_conclusion(output, default)}  # default"
        both = self._all([name, one_of(output.name, output.values)])
        yield f"if {both} then {_conclusion(output, self._null)}  # only where rows overlap"

    def _in_turn(self, branches: list[_Branch], outputs: list[Output]) -> Iterator[str]:
        """One chain, in which the first row that matches decides."""
        yield from (_declaration(output, ", ", []) for output in outputs)
        while not any(branches[-1].results):
            branches.pop()
        keyword = ""
        for branch in branches:
            given = zip(outputs, branch.results, strict=True)
            conclusions = ", ".join(_conclusion(output, value) for output, value in given if value)
            if keyword and not branch.tests and branch is branches[-1]:
                line = conclusions
            elif conclusions:
                line = f"if {self._all(branch.tests)} then {conclusions}"
            else:
                line = f"if !({self._all(branch.tests)}) then"
            yield f"{keyword}{line}  # {branch.comment}"
            keyword = "else " if conclusions else ""

    def _all(self, tests: list[Condition]) -> str:
        return " & ".join(map(self._spelled, tests or [True]))

    def _spelled(self, condition: Condition) -> str:
        if isinstance(condition, str):
            return condition
        self._always = self._always or spell(self._fresh("always"))
        return self._always if condition else f"!{self._always}"

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _declaration(output: Output, separator: str, extra: list[str]) -> str:
    values = output.values + extra or ["null"]
    return f"output {spell(output.name)}: {separator.join(spell(v, value=True) for v in values)}"


def _conclusion(output: Output, value: str) -> str:
    return f"{spell(output.name)} = {spell(value, value=True)}"


def _by_priority(table: Table) -> list[Row]:
    """By the place of their results among the listed values, the leftmost output first."""
    ranks = {
        position: {value: rank for rank, value in enumerate([*column.allowed.texts, None])}
        for position, column in enumerate(table.outputs)
        if column.allowed.literals
    }
    place = f"table `{table.name}`"
    if not ranks:
        message = f"{place}: the hit policy PRIORITY needs output values"
        raise RulenetError(message, "list an output's values, the highest priority first")
    for row in table.rows:
        for position in ranks:
            if (value := row.results[position]) not in ranks[position]:
                cell = f"column `{table.outputs[position].name}`, cell `{value}`"
                message = f"{place}: row {row.number}, {cell}: this value has no priority"
                raise RulenetError(message, "add it to the output's values")
    return sorted(table.rows, key=lambda row: [rank[row.results[i]] for i, rank in ranks.items()])
