"""The rules as one SELECT over a table `cases`, in SQL's logic of true, false and null."""

from functools import cache

import sqlglot
from sqlglot.errors import SqlglotError

from rulenet.compiled import Compiled
from rulenet.errors import RulenetError
from rulenet.exporters.sql.fields import SqlFields
from rulenet.exporters.sql.terms import Term, Terms, case, either, identifier, joined, term, text_of
from rulenet.exporters.sql.trees import Path, nested
from rulenet.expression import Type, tidied
from rulenet.rulebase import Op, RuleBase
from rulenet.schema import Output, Policy

_DIALECTS = (
    "duckdb",
    "postgres",
    "sqlite",
    "mysql",
    "snowflake",
    "bigquery",
    "databricks",
    "trino",
)


def to_sql(compiled: Compiled, dialect: str) -> str:
    if dialect not in _DIALECTS:
        raise RulenetError(f"unknown dialect `{dialect}`", f"there are {', '.join(_DIALECTS)}")
    if compiled.target.training:
        help = "export it as rules, and export those as SQL"
        raise RulenetError("SQL holds rules, and this network is trained", help)
    if vague := next((x for x in compiled.schema.inputs if x.error or x.smooth), None):
        message = f"SQL decides certain rows, and `{vague.name}` is never certain"
        raise RulenetError(message, "drop its `±` or `smooth`")
    select, columns = _Select(compiled.rulebase, dialect), ["cases.*"]
    barrier = "LIMIT 1" * (dialect != "duckdb")
    for index, output in enumerate(compiled.schema.outputs):
        for suffix, column in zip(("", ".status"), select.columns(index), strict=True):
            columns.append(f"{text_of(column, barrier)} AS {identifier(output.name + suffix)}")
    try:
        tree = sqlglot.parse_one(f"SELECT {', '.join(columns)} FROM cases", read="duckdb")
        return (
            tree.sql(dialect, copy=False, pretty=True, unsupported_level=sqlglot.ErrorLevel.RAISE)
            + "\n"
        )
    except SqlglotError as error:
        raise RulenetError(f"these rules have no SQL in {dialect}: {error}") from None


class _Select:
    def __init__(self, rulebase: RuleBase, dialect: str) -> None:
        self._rulebase, self._schema = rulebase, rulebase.schema
        self._fields = fields = SqlFields(rulebase.schema, dialect)
        self._test = cache(lambda input, states: fields.test(self._schema.inputs[input], states))
        self._invalid = joined("OR", fields.faults(), False)
        self._nodes: dict[int, Term] = {}
        for node in sorted(rulebase.behind(rulebase.decisions, rulebase.tests)):
            self._nodes[node] = self._node(node)

    def columns(self, index: int) -> tuple[Term, Term]:
        """An output's value and its status."""
        output = self._schema.outputs[index]
        decisions = self._rulebase.decisions[self._schema.output_slices[index]]
        holding = [self._nodes[node] for node in decisions]
        if output.amounts:
            value, status = self._amounts(output, holding)
        elif output.yes_no:
            value, status = holding[0], either(holding[0], "certain", "none")
        else:
            value, status = self._tree(output, decisions) or _values(output, holding)
        status = Term("COALESCE({0}, 'incomplete')", status)
        return case([(self._invalid, None)], value), case([(self._invalid, "invalid")], status)

    def _node(self, node: int) -> Term:
        if test := self._rulebase.tests.get(node):
            return self._test(test.input, test.states)
        op, operands, quorum, weights = self._rulebase.nodes[node]
        parts = [self._nodes[operand] for operand in operands]
        if op is Op.ATLEAST:
            weighted = list(zip(parts, weights, strict=True))
            least = joined("+", (case([(x, w)], 0) for x, w in weighted), 0)
            most = joined("+", (case([(~x, 0)], w) for x, w in weighted), 0)
            return case([(least >= quorum, True), (most < quorum, False)])
        if op is Op.AND:
            return joined("AND", parts, True)
        return ~joined("OR", parts, False) if op is Op.NOT else joined("OR", parts, False)

    def _tree(self, output: Output, decisions: tuple[int, ...]) -> tuple[Term, Term] | None:
        rulebase, paths, default = self._rulebase, [], None
        for value, node in zip(output.values, decisions, strict=True):
            for rule in (rulebase.rules[i] for i in rulebase.support.get(node, ())):
                if rule.otherwise:
                    default = value
                elif (states := rulebase.states_of([rule.node])) is None:
                    return None
                else:
                    paths.append(Path(states, value))
        tree = nested(paths, default, self._test) if paths else None
        if tree is None:
            return None
        if default is not None:
            return tree, case([(~tree.is_null, "certain")])
        status = nested([x._replace(leaf="certain") for x in paths], "none", self._test)
        assert status is not None
        return tree, status

    def _amounts(self, output: Output, holding: list[Term]) -> tuple[Term, Term]:
        pairs = list(zip(holding, map(self._fields.amount, output.amounts), strict=True))
        computed = (
            pair for pair, x in zip(pairs, output.amounts, strict=True) if not x.is_constant
        )
        lacking = joined("OR", (holds & amount.is_null for holds, amount in computed), False)
        unknown = joined("OR", (holds.is_null for holds in holding), False) | lacking
        value = case(pairs)
        some = joined("OR", holding, False)
        status = case([(some, "certain")], "none")
        if output.policy is Policy.LIST:
            texts = (
                Term("('|' || COALESCE({0}, ''))", self._fields.text(x, output.type))
                for _, x in pairs
            )
            value, status = _listed(holding, list(texts)), term("certain")
        elif output.adds:
            terms = [case([pair], 0) for pair in pairs]
            value = tidied(Terms, joined("+", terms, 0), joined("+", map(abs, terms), 0))
            status = term("certain")
        elif output.gathers:
            name, end = ("LEAST", 1e308) if output.policy is Policy.MIN else ("GREATEST", -1e308)
            terms = [Term("COALESCE({0}, {1})", case([pair]), end) for pair in pairs]
            value = Term("NULLIF({0}, {1})", joined(",", terms, None, name), end)
        elif len(pairs) > 1:
            count = joined("+", (case([(holds, 1)], 0) for holds in holding), 0)
            agreeing = (case([(holds & (amount == value), 1)], 0) for holds, amount in pairs)
            conflict = (count > 1) & (joined("+", agreeing, 0) < count)
            value, status = case([(~conflict, value)]), case([(conflict, "conflict")], status)
        if output.type is Type.INTEGER:
            value = Term("CAST({0} AS BIGINT)", value)
        return case([(~unknown, value)]), case([(~unknown, status)])


def _values(output: Output, holding: list[Term]) -> tuple[Term, Term]:
    count = joined("+", (either(holds, 1, 0) for holds in holding), 0)
    status = Term(
        "CASE SIGN({0} - 1) WHEN -1 THEN 'none' WHEN 0 THEN 'certain' WHEN 1 THEN 'conflict' END",
        count,
    )
    return Term("NULLIF({0}, '')", _listed(holding, [term(f"|{x}") for x in output.values])), status


def _listed(holding: list[Term], entries: list[Term]) -> Term:
    """Each entry starts with the `|` that joins it to the one before."""
    parts = (either(holds, entry, "") for holds, entry in zip(holding, entries, strict=True))
    return Term("SUBSTRING({0}, 2)", joined("||", parts, ""))
