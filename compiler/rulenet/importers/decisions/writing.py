"""Decisions as rule text, with a named rule for each row."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cache
from typing import NamedTuple

from rulenet.errors import RulenetError, printable
from rulenet.expression import Type
from rulenet.importers import OVERLAP, SUPPLIED, Imported, TableRow, WrittenTable
from rulenet.importers.decisions.columns import DecisionOutput, InputData, Written, among
from rulenet.importers.decisions.entries import Entry, constant_of, entry_of
from rulenet.importers.decisions.feel import NULL, Node
from rulenet.importers.decisions.model import (
    LISTING,
    SINGLE_HIT,
    Decision,
    DecisionRule,
    Decisions,
    DecisionTable,
    InputClause,
    OutputClause,
    in_order,
    refuse_cycles,
    within,
)
from rulenet.importers.decisions.scopes import Bound, Scope, Scopes, result
from rulenet.importers.decisions.spelling import Speller
from rulenet.importers.decisions.translation import Fields, Translator
from rulenet.importers.decisions.values import YES, Value
from rulenet.language.unparse import equality, field_line, output_lines, quote, spell
from rulenet.rulebase import abridged
from rulenet.schema import Field, Output, Policy


def rule_text(decisions: Decisions, blank_is_null: bool) -> Imported:
    """It is written again until the types of the fields have settled."""
    refuse_cycles(decisions.decisions)
    fields, scopes = Fields(), Scopes(decisions)
    while True:
        before = deepcopy(fields)
        writer = _Writer(decisions, scopes, fields, blank_is_null)
        text = writer.text()
        if fields == before:
            return Imported(text, writer.written)


class _Conclusion(NamedTuple):
    text: str  # none where a plain output is null
    null: str = ""  # the test under which `instead` takes its place
    instead: str = ""


class _Branch(NamedTuple):
    name: str
    tests: list[Written]  # none of them True
    conclusions: list[_Conclusion]
    row: TableRow


class _Writer:
    def __init__(
        self, decisions: Decisions, scopes: Scopes, fields: Fields, blank_is_null: bool
    ) -> None:
        self._scopes, self._fields, self._declared = scopes, fields, decisions.types
        self._entry = cache(entry_of)
        listed = [x for x in decisions.decisions if x.logic.kind not in ("function", "data")]
        self._tables = dict(map(self._as_table, listed))
        self._inputs = self._input_data(blank_is_null)
        data = {*self._inputs, *fields.read, *self._unread()}
        uses = Counter([*data, *(clause.name for t in self._tables for clause in t.outputs)])
        self._names: dict[Node, str] = {}
        self._plain: dict[Node, DecisionOutput] = {}
        self._taken = data
        for table in self._tables:
            for position, (name, allowed, default, computed) in enumerate(table.outputs):
                key = result(table, position)
                self._names[key] = name = self._fresh(name if uses[name] == 1 else key.text)
                cells = dict.fromkeys([*(row.results[position] for row in table.rules), default])
                constants = [constant_of(cell) for cell in cells if cell != NULL]
                if table.policy in SINGLE_HIT and all(constants) and not computed:
                    values = [*allowed.texts, *(x.text for x in constants if x)]
                    self._plain[key] = DecisionOutput(name, values)
        outputs = {*self._names.values(), *self._inputs}
        self._translator = Translator(scopes, decisions, fields, outputs, blank_is_null)
        self._speller = Speller(self._translator.lets, {*self._inputs, *fields.read})
        self._taken.update(*(x.values for x in self._inputs.values()))
        self._taken.update(*(x.values for x in self._plain.values()))
        self._null = self._fresh("null")
        self.written: list[WrittenTable] = []

    def text(self) -> str:
        rules = []
        for table, scope in self._tables.items():
            rules += [
                "",
                f"# {printable(table.name)}" + f" (hit policy {table.policy})" * bool(table.inputs),
            ]
            rules += self._table(table, scope)
        lines = [input.declaration for input in self._inputs.values()]
        supplied = self._translator.supplied
        for name in dict.fromkeys([*self._fields.read, *self._unread()]):
            is_stale = name in supplied and name not in self._speller.used
            if name not in self._inputs and not is_stale:
                kind = self._translator.type_of(name)
                line = field_line(Field(name, kind, verbatim=kind is Type.TEXT))
                places = printable("; ".join(supplied.get(name, ())))
                lines.append(f"{line} optional  {SUPPLIED}{places}" if name in supplied else line)
        return "\n".join([*lines, *self._speller.let_lines, *rules]).lstrip() + "\n"

    def _unread(self) -> list[str]:
        """Input data that a case may well hold, though no rule reads it."""
        outputs = {clause.name for table in self._tables for clause in table.outputs}
        names = [*(x for x in self._declared if "." not in x), *self._fields.mentioned]
        roots = {x.partition(".")[0] for x in (*self._fields.read, *self._inputs) if "." in x}
        return [x for x in names if x not in outputs and x not in roots]

    def _as_table(self, decision: Decision) -> tuple[DecisionTable, Scope]:
        """An expression is a table of one row, and a context has an output for each entry."""
        scope = self._scopes.of(decision)
        if decision.logic.kind == "table":
            return decision.logic.parts[0], scope
        with within(f"decision `{decision.name}`"):
            node, home = self._scopes.resolve(decision.logic, scope)
        whole = Node("name", (decision.name,), decision.name)
        cells = {decision.name: decision.logic}
        if node.kind in ("context", "table"):
            scope = Scope({decision.name: [Bound(decision.logic, scope)]})
            cells = dict(self._members(whole, Bound(node, home)))
        outputs = [OutputClause(name) for name in cells]
        row = DecisionRule(0, [], list(cells.values()))
        return DecisionTable(decision.name, "ANY", [], outputs, [row]), scope

    def _members(self, path: Node, bound: Bound, prefix: str = "") -> Iterator[tuple[str, Node]]:
        node = bound.node
        is_table = node.kind == "table"
        for key in (
            [x.name for x in node.parts[0].outputs] if is_table else self._scopes.entries(*bound)
        ):
            member = Node("path", (path, key), f"{path.text}.{key}")
            inner = None if is_table else self._scopes.resolve(*self._scopes.entries(*bound)[key])
            if inner and inner.node.kind in ("context", "table"):
                yield from self._members(member, inner, f"{prefix}{key}.")
            elif not inner or inner.node.kind != "function":
                yield prefix + key, member

    def _entries(self, table: DecisionTable, position: int) -> dict[Node, Entry | None]:
        entries: dict[Node, Entry | None] = {}
        for row in table.rules:
            if (cell := row.tests[position]) not in entries:
                with within(_place(table, row, table.inputs[position].expression.text, cell)):
                    entries[cell] = self._entry(cell)
        return entries

    def _input_data(self, blank_is_null: bool) -> dict[str, InputData]:
        entries: dict[str, list[Entry | None]] = defaultdict(list)
        allowed: dict[str, list[Entry]] = defaultdict(list)
        for table, scope in self._tables.items():
            for position, clause in enumerate(table.inputs):
                with within(f"table `{table.name}`"):
                    node = self._scopes.resolve(clause.expression, scope).node
                if node.kind == "data":
                    entries[node.text] += self._entries(table, position).values()
                    allowed[node.text].append(clause.allowed)
        inputs = {}
        for name, cells in entries.items():
            if all(cells) and name not in self._fields.read:
                with within(f"input `{name}`"):
                    known = [cell for cell in cells if cell]
                    inputs[name] = InputData(name, known, allowed[name], blank_is_null)
            else:
                self._fields.read[name] = None
        return inputs

    def _table(self, table: DecisionTable, scope: Scope) -> Iterator[str]:
        rows = in_order(table)
        columns = [self._tests(table, i, rows, scope) for i in range(len(table.inputs))]
        kinds, results = zip(
            *(self._results(table, i, rows, scope) for i in range(len(table.outputs))), strict=True
        )
        branches = [
            _Branch(
                f"{table.name} row {row.number}".removesuffix(" row 0"),
                [test for column in columns if (test := column[i]) is not True],
                [column[i] for column in results],
                TableRow(str(row.number), row.cells, row.remark, []),
            )
            for i, row in enumerate(rows)
        ]
        default = _Branch(
            f"{table.name} default", [], [column[-1] for column in results], _default_row(table)
        )
        if table.inputs:
            self.written.append(_as_written(table, [x.row for x in branches], default.row))
        keys = [result(table, i) for i in range(len(table.outputs))]
        has_nulls = [not all(x.text for x in column[:-1]) for column in results]
        policies = [Policy.ANY] * len(keys)
        # One output is enough for `check`. A default beside nulls takes a rule that overlaps.
        plain = [
            i
            for i, key in enumerate(keys)
            if key in self._plain and not (has_nulls[i] and default.conclusions[i].text)
        ]
        if table.policy == "UNIQUE" and plain:
            policies[min(plain, key=has_nulls.__getitem__)] = Policy.UNIQUE
        if table.policy == "PRIORITY" and plain and has_nulls == [False]:
            policies = [Policy.RANKED]
        in_turn = table.policy in ("FIRST", "PRIORITY") and policies != [Policy.RANKED]
        for key, kind, policy, null in zip(keys, kinds, policies, has_nulls, strict=True):
            if output := self._plain.get(key):
                values = (*output.values, *[self._null] * (null and not in_turn)) or ("null",)
                yield next(output_lines(Output(output.name, values, policy)))
            else:
                yield f"output {spell(self._names[key])}: {kind}"
        if in_turn:
            yield from self._in_turn([*branches, default], keys)
        else:
            yield from self._side_by_side(table, branches, default, keys)

    def _tests(
        self, table: DecisionTable, position: int, rows: list[DecisionRule], scope: Scope
    ) -> list[Written]:
        clause: InputClause = table.inputs[position]
        node, entries = (
            self._scopes.resolve(clause.expression, scope).node,
            self._entries(table, position),
        )
        subject = self._inputs.get(node.text) if node.kind == "data" else self._plain.get(node)
        self._translator.mention(clause.expression, scope)
        written: dict[Node, Written] = {}
        for row in rows:
            if (cell := row.tests[position]) not in written:
                self._translator.place = table.place(row, abridged(clause.expression.text))
                with within(_place(table, row, clause.expression.text, cell)):
                    if subject and (entry := entries[cell]):
                        written[cell] = subject.test(entry)
                    else:
                        written[cell] = self._speller.condition(
                            self._translator.test(clause, cell, scope)
                        )
        return [written[row.tests[position]] for row in rows]

    def _results(
        self, table: DecisionTable, position: int, rows: list[DecisionRule], scope: Scope
    ) -> tuple[str, list[_Conclusion]]:
        """The word that declares a computed output, and what each row and the default conclude."""
        key, clause = result(table, position), table.outputs[position]
        name, cells = self._names[key], [*(row.results[position] for row in rows), clause.default]
        distinct = list(dict.fromkeys(cells))
        if key in self._plain:
            texts = {x: equality(name, c.text) if (c := constant_of(x)) else "" for x in distinct}
            return "", [_Conclusion(texts[cell]) for cell in cells]
        for row, cell in zip(rows, cells, strict=False):
            if cell.kind != "constant":
                place = table.place(row, clause.name) if row.number else f"decision `{table.name}`"
                self._translator.place = place
                with within(place):
                    self._translator.value(cell, scope)
        adds_numbers = table.policy in ("SUM", "MIN", "MAX")
        bounds = [Bound(cell, scope) for cell in distinct]
        values = self._translator.alike(bounds, Type.NUMBER if adds_numbers else None)
        kind = next(
            (x.type for x in values if x.null != YES), Type.NUMBER if adds_numbers else Type.TEXT
        )
        if adds_numbers and kind is not Type.NUMBER:
            raise RulenetError(f"table `{table.name}`: {table.policy} takes numbers, not {kind}")
        if kind is Type.FLAG or any(value.unit == "days" for value in values):
            kind, values = Type.TEXT, list(map(self._translator.text, bounds, values))
        written = {
            x: self._conclusion(name, table.policy, v)
            for x, v in zip(distinct, values, strict=True)
        }
        conclusions = [written[cell] for cell in cells]
        if clause.default == NULL and table.policy != "SUM":
            conclusions[-1] = _Conclusion("")
        word = (
            kind
            if table.policy in SINGLE_HIT
            else "list"
            if table.policy in LISTING
            else table.policy
        )
        return word.lower(), conclusions

    def _conclusion(self, name: str, policy: str, value: Value) -> _Conclusion:
        head = f"{spell(name)} {'=' if policy in SINGLE_HIT else '+='} "
        if policy == "COUNT":
            return _Conclusion(f"{head}1")
        if value.null == YES:
            return _Conclusion(f"{head}?")
        spelled = self._speller.entry if policy in LISTING else self._speller.expression
        text = spelled(value.expression)
        text = f"({text})" if text.startswith("if ") else text
        return _Conclusion(head + text, str(self._speller.condition(value.null) or ""), f"{head}?")

    def _side_by_side(
        self, table: DecisionTable, branches: list[_Branch], default: _Branch, keys: list[Node]
    ) -> Iterator[str]:
        """Rows that do not mask each other. Where two disagree, the result is a conflict."""
        nulls = {
            key: spell(self._fresh(f"{self._names[key]} is null"))
            for i, key in enumerate(keys)
            if not all(branch.conclusions[i].text for branch in branches)
        }
        for branch in branches:
            given = zip(keys, branch.conclusions, strict=True)
            conclusions = [x if x.text else _Conclusion(nulls[key]) for key, x in given]
            yield from self._rules(branch._replace(conclusions=conclusions), keys)
        for key, conclusion in zip(keys, default.conclusions, strict=True):
            name, row = default.name + f", {self._names[key]}" * (len(keys) > 1), default.row
            if key in nulls:
                own = _Branch(name, [], [conclusion], row)
                yield from self._null_rules(self._plain[key], own, nulls[key])
            elif conclusion.text and table.policy in SINGLE_HIT and not conclusion.null:
                yield f"{self._heading(name, row)} otherwise {conclusion.text}"
            elif conclusion.text and all(branch.tests for branch in branches):
                unmatched: list[Written] = [f"!({_all(branch.tests)})" for branch in branches]
                yield from self._rules(_Branch(name, unmatched, [conclusion], row), [key])

    def _rules(self, branch: _Branch, keys: list[Node]) -> Iterator[str]:
        """A result that may be null has a rule of its own."""
        name, tests, conclusions, row = branch
        if sure := ", ".join(x.text for x in conclusions if not x.null):
            yield f"{self._heading(name, row)} if {_all(tests)} then {sure}"
        for key, (text, null, instead) in zip(keys, conclusions, strict=True):
            if null:
                heading = self._heading(name + f", {self._names[key]}" * (len(keys) > 1), row)
                outer = f"if {_all(tests)} then " * bool(tests)
                yield f"{heading} {outer}if {null} then {instead} else {text}"

    def _null_rules(self, output: DecisionOutput, branch: _Branch, null: str) -> Iterator[str]:
        """A row that gives null still keeps the default away, and still conflicts."""
        if default := branch.conclusions[0].text:
            others = [x for x in output.values if equality(output.name, x) != default]
            unmatched = _all([f"!{null}", among(output.name, others, negated=True)])
            yield f"{self._heading(branch.name, branch.row)} if {unmatched} then {default}"
        both = _all([null, among(output.name, output.values)])
        heading = self._heading(OVERLAP + output.name, TableRow("", (), "", []))
        yield f"{heading} if {both} then {equality(output.name, self._null)}"

    def _in_turn(self, branches: list[_Branch], keys: list[Node]) -> Iterator[str]:
        """Chains in which the first row that matches decides."""
        apart = [i for i in range(len(keys)) if any(x.conclusions[i].null for x in branches)]
        together = [i for i in range(len(keys)) if i not in apart]
        yield from self._chain(
            [x._replace(conclusions=[x.conclusions[i] for i in together]) for x in branches]
        )
        for i in apart:
            chain = []
            for name, tests, conclusions, row in branches:
                name += f", {self._names[keys[i]]}" * (len(keys) > 1)
                if null := conclusions[i].null:
                    instead = [_Conclusion(conclusions[i].instead)]
                    chain.append(_Branch(f"{name} (null)", [*tests, null], instead, row))
                chain.append(_Branch(name, tests, [conclusions[i]], row))
            yield from self._chain(chain)

    def _chain(self, branches: list[_Branch]) -> Iterator[str]:
        while branches and not any(x.text for x in branches[-1].conclusions):
            branches.pop()
        keyword = ""
        for branch in branches:
            conclusions = ", ".join(x.text for x in branch.conclusions if x.text)
            if keyword and not branch.tests and branch is branches[-1]:
                line = f"otherwise {conclusions}"
            elif conclusions:
                line = f"if {_all(branch.tests)} then {conclusions}"
            else:
                line = f"if !({_all(branch.tests)}) then"
            yield f"{keyword}{self._heading(branch.name, branch.row)} {line}"
            keyword = "else " if conclusions else ""

    def _heading(self, name: str, row: TableRow) -> str:
        row.rules.append(name := self._fresh(f"rule {name}").removeprefix("rule "))
        title = f" {quote(printable(row.remark))}" if row.remark.strip(" ?.") else ""
        return f"rule {quote(name)}{title}:"

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _default_row(table: DecisionTable) -> TableRow:
    defaults = (clause.default for clause in table.outputs)
    cells = [c.text if (c := constant_of(x)) else x.text * (x != NULL) for x in defaults]
    return TableRow("default", [""] * len(table.inputs) + cells, "", [])


def _as_written(table: DecisionTable, rows: list[TableRow], default: TableRow) -> WrittenTable:
    rows = sorted(rows, key=lambda row: int(row.label)) + [default] * any(default.cells)
    inputs = [clause.label or clause.expression.text for clause in table.inputs]
    return WrittenTable(table.name, table.policy, inputs, [x.name for x in table.outputs], rows)


def _all(tests: Sequence[Written]) -> str:
    return " & ".join(test or "0 = 1" for test in tests if test is not True) or "1 = 1"


def _place(table: DecisionTable, row: DecisionRule, column: str, cell: Node) -> str:
    return f"{table.place(row, abridged(column))}, cell `{abridged(cell.text)}`"
