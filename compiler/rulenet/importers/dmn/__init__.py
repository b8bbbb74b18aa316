"""DMN decision tables as rule text, a line for each row."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from rulenet.errors import RulenetError, printable
from rulenet.importers.dmn.document import (
    DecisionRule,
    DecisionTable,
    FixedClause,
    InputClause,
    read_tables,
    within,
)
from rulenet.importers.dmn.entries import Entry
from rulenet.language.unparse import (
    comparison,
    either,
    equality,
    input_line,
    one_of,
    output_lines,
    spell,
)
from rulenet.schema import Input, Kind, Output, Policy, Range, cut_at
from rulenet.words import as_number

# Rule text, or what a test comes to where it cannot go both ways.
_Written = str | bool

_EXACT_DIGITS = 15  # a longer number that is only matched, never compared, is a code


def dmn_rules(content: bytes, filename: str) -> str:
    with within(filename):
        return _Writer(read_tables(content)).text()


class InputData:
    """Files often declare no type or a wrong one, so the entries decide."""

    def __init__(self, name: str, entries: Sequence[Entry], allowed: Sequence[Entry]) -> None:
        self.name = name
        self._nullable = any(entry.null for entry in entries)
        constants = [constant for entry in (*allowed, *entries) for constant in entry.constants]
        self.values = list(dict.fromkeys(constant.text for constant in constants))
        self._bare = {text for text, kind in constants if kind is not Kind.GROUP}
        self._closed = any(entry.constants for entry in allowed)
        bounded, kinds = any(entry.ranges for entry in allowed), {kind for _, kind in constants}
        numbers = kinds == {Kind.NUMBER} and max(map(len, self.values)) <= _EXACT_DIGITS
        if bounded or (not self._closed and (numbers or any(entry.ranges for entry in entries))):
            self._kind = Kind.NUMBER
        else:
            self._kind = Kind.FLAG if kinds == {Kind.FLAG} else Kind.GROUP
        self._bands = _bands(entries, allowed) if bounded else []

    @property
    def declaration(self) -> str:
        if self._kind is Kind.FLAG:
            return input_line(Input(self.name))
        if self._kind is Kind.NUMBER and not self._bands:
            return input_line(Input.number(self.name, ()))
        if self._kind is Kind.NUMBER:
            bands = tuple(self._bands)
            return input_line(Input(self.name, Kind.NUMBER, tuple(map(str, bands)), bands))
        # With no value to list, the rules can only ask whether it is blank.
        values = tuple(self.values or ["given"])
        texts = tuple(value for value in values if value not in self._bare)
        return input_line(Input(self.name, Kind.GROUP, values, open=not self._closed, quoted=texts))

    def test(self, entry: Entry) -> _Written:
        # A comparison with null is neither true nor false, so its negation fails too.
        blank = entry.null or (entry.negated and bool(entry.ranges) and self._nullable)
        if self._kind is not Kind.NUMBER:
            return _one_of(self.name, _matched(entry, self.values), entry.negated, blank)
        points = [value for value in entry.texts if self._admits(_point(value))]
        tests = [comparison(self.name, span) for span in entry.ranges if self._admits(span)]
        if not tests:
            return _one_of(self.name, points, entry.negated, blank)
        if points or blank:
            tests.append(str(_one_of(self.name, points, blank=blank)))
        return f"!({' | '.join(tests)})" if entry.negated else either(tests)

    def _admits(self, span: Range) -> bool:
        meeting = (band.first <= span.last and span.first <= band.last for band in self._bands)
        return not self._bands or any(meeting)


class DecisionOutput:
    """It is null where none of its values holds."""

    def __init__(self, name: str, values: Iterable[str]) -> None:
        self.name, self.values = name, list(dict.fromkeys(values))
        self._known = frozenset(self.values)

    def test(self, entry: Entry) -> _Written:
        matched = [value for value in _matched(entry, self.values) if value in self._known]
        if not (entry.null or (entry.negated and entry.ranges)):
            return _one_of(self.name, matched, entry.negated)
        return _one_of(self.name, self.other_than(*matched), negated=not entry.negated)

    def other_than(self, *values: str) -> list[str]:
        excluded = set(values)
        return [value for value in self.values if value not in excluded]


def _one_of(name: str, values: list[str], negated: bool = False, blank: bool = False) -> _Written:
    words = [spell(value, value=True) for value in values] + ["?"] * blank
    return one_of(spell(name), words, negated) if words else negated


def _matched(entry: Entry, values: list[str]) -> list[str]:
    """The entry's constants, and those of the values that lie in its ranges."""
    inside = (value for span in entry.ranges for value in values if _holds(span, _point(value)))
    return list(dict.fromkeys([*entry.texts, *inside]))


def _point(value: str) -> Range:
    number = as_number(value)
    if number is None or math.isinf(number):
        message = f"the column is compared with numbers, but `{value}` is not one"
        raise RulenetError(message)
    return Range(number, number, True, True)


def _holds(span: Range, part: Range) -> bool:
    return span.first <= part.first and part.last <= span.last


def _bands(entries: Sequence[Entry], allowed: Sequence[Entry]) -> list[Range]:
    """The allowed numbers, cut wherever an entry's answer changes."""

    def spans(entries: Sequence[Entry]) -> set[Range]:
        return {span for entry in entries for span in (*entry.ranges, *map(_point, entry.texts))}

    domain = spans(allowed)
    pieces = cut_at(domain | spans(entries))
    return [piece for piece in pieces if any(_holds(span, piece) for span in domain)]


class _Branch(NamedTuple):
    tests: list[_Written]  # none of them True
    results: list[str | None]
    comment: str


class _Writer:
    def __init__(self, tables: list[DecisionTable]) -> None:
        self._inputs = _input_data(tables)
        uses = Counter([*self._inputs, *(clause.name for t in tables for clause in t.outputs)])
        self._outputs = {table: list(_outputs(table, uses)) for table in tables}
        named: list[InputData | DecisionOutput] = [*self._inputs.values()]
        named += chain(*self._outputs.values())
        self._taken = {word for subject in named for word in (subject.name, *subject.values)}
        self._null, self._always = self._fresh("null"), ""

    def text(self) -> str:
        lines = [input.declaration for input in self._inputs.values()]
        for table, outputs in self._outputs.items():
            lines += ["", f"# {printable(table.name)} (hit policy {table.policy})"]
            lines += self._table(table, outputs)
        if self._always:
            lines += ["", f"otherwise {self._always}  # so it holds in every case"]
        return "\n".join(lines).lstrip() + "\n"

    def _table(self, table: DecisionTable, outputs: list[DecisionOutput]) -> Iterator[str]:
        rows = _by_priority(table) if table.policy == "PRIORITY" else table.rules
        branches = list(self._branches(table, rows))
        defaults = [clause.default for clause in table.outputs]
        nullable = [any(row.results[i] is None for row in rows) for i in range(len(outputs))]
        if not any(defaults) and not any(any(row.results) for row in rows):
            raise RulenetError(f"table `{table.name}`: no row gives a value")
        if table.policy in ("UNIQUE", "ANY"):
            policies = [Policy.ANY] * len(outputs)
            # One output is enough for `check`. A default beside nulls takes a rule that overlaps.
            plain = [i for i, null in enumerate(nullable) if not (null and defaults[i])]
            if table.policy == "UNIQUE" and plain:
                policies[min(plain, key=nullable.__getitem__)] = Policy.UNIQUE
            return self._side_by_side(branches, outputs, defaults, nullable, policies)
        if table.policy == "PRIORITY" and nullable == [False]:
            return self._side_by_side(branches, outputs, defaults, nullable, [Policy.RANKED])
        return self._in_turn([*branches, _Branch([], defaults, "default")], outputs)

    def _branches(self, table: DecisionTable, rows: list[DecisionRule]) -> Iterator[_Branch]:
        for row in rows:
            tests = []
            for clause, entry in zip(table.inputs, row.entries, strict=True):
                try:
                    tests.append(self._test(clause, entry))
                except RulenetError as error:
                    place = f"table `{table.name}`: row {row.number}, column `{clause.name}`"
                    raise RulenetError(f"{place}: {error}") from None
            comment = f"row {row.number}: {printable(row.remark)}".removesuffix(": ")
            yield _Branch([test for test in tests if test is not True], row.results, comment)

    def _test(self, clause: InputClause | FixedClause, entry: Entry) -> _Written:
        if isinstance(clause, FixedClause):
            return entry.matches(clause.value)
        if clause.origin:
            return self._outputs[clause.origin[0]][clause.origin[1]].test(entry)
        if clause.computed and entry.null:
            message = "this input is computed, and would count as null wherever it is left out"
            raise RulenetError(message, "put a name in its place, and give that the value")
        return self._inputs[clause.name].test(entry)

    def _side_by_side(
        self,
        branches: list[_Branch],
        outputs: list[DecisionOutput],
        defaults: list[str | None],
        nullable: list[bool],
        policies: list[Policy],
    ) -> Iterator[str]:
        """Rows that do not mask each other. Where two disagree, the result is a conflict."""
        nulls = {o: self._fresh(f"{o.name} is null") for i, o in enumerate(outputs) if nullable[i]}
        for output, policy in zip(outputs, policies, strict=True):
            yield _declaration(output, policy, [self._null] * (output in nulls))
        for tests, results, comment in branches:
            conclusions = [
                spell(nulls[output]) if value is None else equality(output.name, value)
                for output, value in zip(outputs, results, strict=True)
            ]
            yield f"if {self._all(tests)} then {', '.join(conclusions)}  # {comment}"
        for output, default in zip(outputs, defaults, strict=True):
            if output in nulls:
                yield from self._null_rules(output, default, nulls[output])
            elif default is not None:
                yield f"otherwise {equality(output.name, default)}"

    def _null_rules(self, output: DecisionOutput, default: str | None, null: str) -> Iterator[str]:
        """A row that gives null still keeps the default away, and still conflicts."""
        name = spell(null)
        if default is not None:
            no_other = _one_of(output.name, output.other_than(default), negated=True)
            unmatched = self._all([f"!{name}", no_other])
            yield f"if {unmatched} then {equality(output.name, default)}  # default"
        both = self._all([name, _one_of(output.name, output.values)])
        yield f"if {both} then {equality(output.name, self._null)}  # only where rows overlap"

    def _in_turn(self, branches: list[_Branch], outputs: list[DecisionOutput]) -> Iterator[str]:
        """One chain, in which the first row that matches decides."""
        yield from (_declaration(output, Policy.ANY) for output in outputs)
        while not any(branches[-1].results):
            branches.pop()
        keyword = ""
        for branch in branches:
            given = zip(outputs, branch.results, strict=True)
            conclusions = ", ".join(
                equality(output.name, value) for output, value in given if value
            )
            if keyword and not branch.tests and branch is branches[-1]:
                line = conclusions
            elif conclusions:
                line = f"if {self._all(branch.tests)} then {conclusions}"
            else:
                line = f"if !({self._all(branch.tests)}) then"
            yield f"{keyword}{line}  # {branch.comment}"
            keyword = "else " if conclusions else ""

    def _all(self, tests: list[_Written]) -> str:
        return " & ".join(map(self._spelled, tests or [True]))

    def _spelled(self, condition: _Written) -> str:
        if isinstance(condition, str):
            return condition
        self._always = self._always or spell(self._fresh("always"))
        return self._always if condition else f"!{self._always}"

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _input_data(tables: list[DecisionTable]) -> dict[str, InputData]:
    entries: dict[str, list[Entry]] = defaultdict(list)
    allowed: dict[str, list[Entry]] = defaultdict(list)
    for table in tables:
        for position, clause in enumerate(table.inputs):
            if isinstance(clause, InputClause) and not clause.origin:
                entries[clause.name] += dict.fromkeys(row.entries[position] for row in table.rules)
                allowed[clause.name].append(clause.allowed)
    inputs = {}
    for name in entries:
        with within(f"input `{name}`"):
            inputs[name] = InputData(name, entries[name], allowed[name])
    return inputs


def _outputs(table: DecisionTable, uses: Counter[str]) -> Iterator[DecisionOutput]:
    """An output whose name is not its own alone is called TABLE.OUTPUT."""
    for position, (name, allowed, default) in enumerate(table.outputs):
        values = [*allowed.texts, *(row.results[position] for row in table.rules), default]
        full_name = name if uses[name] == 1 else f"{table.name}.{name}"
        yield DecisionOutput(full_name, filter(None, values))


def _declaration(output: DecisionOutput, policy: Policy, extra: Sequence[str] = ()) -> str:
    return next(output_lines(Output(output.name, (*output.values, *extra) or ("null",), policy)))


def _by_priority(table: DecisionTable) -> list[DecisionRule]:
    """By the place of their results among the listed values, the leftmost output first."""
    ranks = {
        position: {value: rank for rank, value in enumerate([*clause.allowed.texts, None])}
        for position, clause in enumerate(table.outputs)
        if clause.allowed.constants
    }
    place = f"table `{table.name}`"
    if not ranks:
        message = f"{place}: the hit policy PRIORITY needs output values"
        raise RulenetError(message, "list an output's values, the highest priority first")
    for row in table.rules:
        for position in ranks:
            if (value := row.results[position]) not in ranks[position]:
                cell = f"column `{table.outputs[position].name}`, cell `{value}`"
                message = f"{place}: row {row.number}, {cell}: this value has no priority"
                raise RulenetError(message, "add it to the output's values")
    return sorted(table.rules, key=lambda row: [rank[row.results[i]] for i, rank in ranks.items()])
