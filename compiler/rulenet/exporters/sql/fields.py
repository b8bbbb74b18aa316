"""Fields, and the tests of inputs, as SQL. A date is its days since 1970, as elsewhere."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from rulenet.errors import RulenetError
from rulenet.evidence.cells import BadCell, FieldReader
from rulenet.exporters.sql.terms import Term, Terms, among, double, either, identifier, joined, term
from rulenet.expression import CONSTANT, FIELD, Expression, Type, overload, tidied
from rulenet.schema import Field, Input, Kind, Range, Schema
from rulenet.words import as_number

_TEMPLATES = {
    "not": "(NOT {0})",
    "blank": "({0} IS NULL)",
    "/": "({0} / NULLIF({1}, 0))",
    "power": (
        "CASE WHEN {0} > 0 OR ({1} = FLOOR({1}) AND ({0} < 0 OR {1} >= 0)) THEN POWER({0}, {1}) END"
    ),
    "lower": "LOWER({0})",
    "upper": "UPPER({0})",
    "length": "CAST(LENGTH({0}) AS DOUBLE)",
    "starts_with": "(SUBSTRING({0}, 1, LENGTH({1})) = {1})",
    "ends_with": "(SUBSTRING({0}, LENGTH({0}) - LENGTH({1}) + 1) = {1})",
    "contains": "(STRPOS({0}, {1}) > 0)",
}
_DATES = {
    "days": "CAST(DATE_DIFF('day', DATE '1970-01-01', CAST({0} AS DATE)) AS DOUBLE)",
    "date": "(DATE '1970-01-01' + CAST({0} AS INT))",
    "year": "CAST(EXTRACT(YEAR FROM {0}) AS DOUBLE)",
    "month": "CAST(EXTRACT(MONTH FROM {0}) AS DOUBLE)",
    "day": "CAST(EXTRACT(DAY FROM {0}) AS DOUBLE)",
}
# SQLite keeps a date as text.
_SQLITE_DATES = {
    "days": "(JULIANDAY(SUBSTRING({0}, 1, 10)) - 2440587.5)",
    "date": "CAST({0} + 2440587.5 AS DATE)",
    "year": "CAST(SUBSTRING({0}, 1, 4) AS DOUBLE)",
    "month": "CAST(SUBSTRING({0}, 6, 2) AS DOUBLE)",
    "day": "CAST(SUBSTRING({0}, 9, 2) AS DOUBLE)",
}
_TRUTHS = ("true", "false", "1", "0", "1.0", "0.0")
_OTHER_SPELLINGS = (*_TRUTHS, "yes", "no", "y", "n", "t", "f")


class SqlFields:
    def __init__(self, schema: Schema, dialect: str) -> None:
        self._schema, self._is_sqlite = schema, dialect == "sqlite"
        self._dates = _SQLITE_DATES if self._is_sqlite else _DATES
        self._raw = {x.name: self._given(x) for x in schema.fields if not x.expression}
        self._values = dict(self._raw)
        for field in (schema.fields[index] for index in schema.sources):
            assert field.expression is not None
            own = self._raw[field.name] = self._computed(field.expression)
            self._values[field.name] = tidied(Terms, own) if field.type is Type.NUMBER else own

    def amount(self, amount: Expression) -> Term:
        """As a result shows it."""
        value = (
            self._values[str(amount.value)] if amount.function == FIELD else self._computed(amount)
        )
        return Term(self._dates["date"], value) if amount.type is Type.DATE else value

    def text(self, value: Term, kind: Type) -> Term:
        text = Term("CAST({0} AS TEXT)", value)
        if kind is Type.FLAG:
            return either(value, "true", "false")
        if not kind.is_number:
            return text
        whole = Term("CAST(CAST({0} AS BIGINT) AS TEXT)", value)
        return Terms.where((value == Terms.floor(value)) & (abs(value) < 1e18), whole, text)

    def test(self, input: Input, states: int) -> Term:
        """That the input is in one of the states. It is null for a blank that is no state."""
        value, others = self._values[input.name], states ^ (1 << input.states) - 1
        if not (states and others):
            return term(bool(states))
        if input.kind is Kind.FLAG:
            test = [value & ~value, value, ~value, value | ~value][states & 3]
        elif input.kind is Kind.NUMBER:
            test = joined("OR", self._runs(input, states), False)
        else:
            is_open = input.open and states >> len(input.values) & 1
            test = self._among(input, others if is_open else states)
            test = ~test if is_open else test
        if not input.blank_is_value:
            return test
        return value.is_null | test if states >> input.states - 1 else ~value.is_null & test

    def faults(self) -> Iterator[Term]:
        """Each holds where a cell is bad input."""
        for index in sorted(self._schema.wanted):
            field = self._schema.fields[index]
            value, cell = self._values[field.name], _column(field)
            if field.type is Type.FLAG:
                spelled = Term("LOWER(CAST({0} AS TEXT))", cell)
                yield ~(among(cell, (0, 1)) if self._is_sqlite else among(spelled, _TRUTHS))
            elif self._is_sqlite and field.type.is_number:
                yield Term("(TYPEOF({0}) = 'text' AND {0} <> '')", cell)
            elif self._is_sqlite and field.type is Type.DATE:
                yield value.is_null & (cell != "")
            if field.type is Type.INTEGER:
                yield value != Terms.floor(value)
            if field.range:
                yield ~_within(value, field.range)
            if index < len(self._schema.inputs):
                input = self._schema.inputs[index]
                every = (1 << len(input.values)) - 1
                if input.kind is Kind.GROUP and not input.open:
                    yield ~self._among(input, every)
                elif input.ranges and not input.source:
                    yield ~joined("OR", self._runs(input, every), False)

    def _given(self, field: Field) -> Term:
        cell = _column(field)
        if field.type is Type.FLAG:
            return Term("({0} <> 0)" if self._is_sqlite else "CAST({0} AS BOOLEAN)", cell)
        if field.type is Type.DATE:
            return Term(self._dates["days"], cell)
        if field.type.is_number:
            return double(Term("NULLIF({0}, '')", cell) if self._is_sqlite else cell)
        text = Term("CAST({0} AS TEXT)", cell)
        return text if field.verbatim else Term("NULLIF(TRIM({0}), '')", text)

    def _runs(self, input: Input, states: int) -> Iterator[Term]:
        runs: list[Range] = []
        for inside, positions in groupby(input.ascending, lambda state: states >> state & 1):
            for rank, span in enumerate(input.ranges[i] for i in positions if inside):
                touches = input.is_cut and input.source
                if rank and (touches or math.nextafter(runs[-1].last, math.inf) == span.first):
                    runs[-1] = runs[-1]._replace(high=span.high, high_closed=span.high_closed)
                else:
                    runs.append(span)
        return (_within(self._values[input.name], span) for span in runs)

    def _among(self, input: Input, states: int) -> Term:
        """A group's values are found in the other spellings that `FieldReader` takes, too."""
        value, reader = self._values[input.name], FieldReader.of(input)

        def means(spelling: str) -> int | None:
            with suppress(BadCell):
                if input.field.type is Type.GROUP and (found := reader.value(spelling)) < len(
                    input.values
                ):
                    return int(found)
            return None

        exact: list[Any] = []
        folded: list[Any] = [
            x for x in _OTHER_SPELLINGS if (i := means(x)) is not None and states >> i & 1
        ]
        for position, word in enumerate(input.values):
            if states >> position & 1:
                if means(word.swapcase()) != position:
                    exact.append(word)
                elif word.lower() not in [x for x in folded if isinstance(x, str)]:
                    folded.append(word.lower() if word.isascii() else Term("LOWER({0})", word))
                if (number := as_number(word)) is not None and means(repr(number)) == position:
                    exact += [repr(number)] * (repr(number) != word)
        tests = [
            among(x, listed)
            for x, listed in ((value, exact), (Term("LOWER({0})", value), folded))
            if listed
        ]
        return joined("OR", tests, value != value)

    def _computed(self, part: Expression) -> Term:
        name, kinds = part.function, [operand.type for operand in part.operands]
        if name == FIELD:
            return self._raw[str(part.value)]
        if name == CONSTANT:
            if part.value is None:
                kind = {Type.TEXT: "TEXT", Type.FLAG: "BOOLEAN"}.get(part.type, "DOUBLE")
                return Term(f"CAST(NULL AS {kind})")
            if part.type is Type.FLAG or isinstance(part.value, str):
                return term(part.value if isinstance(part.value, str) else bool(part.value))
            return double(part.value)
        if name == "=" and Type.GROUP in kinds:
            group, value = part.operands
            if not value.is_constant:
                raise RulenetError("SQL cannot compare two groups", "declare them as text")
            input = self._schema.inputs[self._schema.positions[str(group.value)]]
            return self._among(input, 1 << int(value.value or 0))
        return self._applied(name, kinds, [self._computed(operand) for operand in part.operands])

    def _applied(self, name: str, kinds: list[Type], operands: list[Term]) -> Term:
        first, last = operands[0], operands[-1]
        if name in _TEMPLATES:
            return Term(_TEMPLATES[name], *operands)
        if name == "if":
            return either(*operands)
        if name in ("and", "or", "xor", "atleast"):
            count = joined("+", (either(x, 1, 0) for x in operands[name == "atleast" :]), 0)
            if name == "xor":
                return Term("({0} % 2 = 1)", count)
            return count >= {"and": len(operands), "or": 1}.get(name, first)
        if kinds[0] in (Type.TEXT, Type.FLAG):
            return first == last if name == "=" else Term("({0} || {1})", first, last)
        if name == "text":
            is_date = kinds[0] is Type.DATE
            shown = Term(self._dates["date"], first) if is_date else tidied(Terms, first)
            return self.text(shown, kinds[0])
        if name in ("year", "month"):
            return self._of_date(name, first)
        if name == "weekday":
            return first + 3 - 7 * Terms.floor((first + 3) / 7) + 1
        if name == "years":
            span = self._stamp(last) - self._stamp(first)
            return Term("(SIGN({0}) * FLOOR(ABS({0}) / 10000))", span)
        function = overload(name, kinds)
        assert function is not None
        return term(function.compute(Terms, *operands))

    def _of_date(self, part: str, days: Term) -> Term:
        return Term(self._dates[part], Term(self._dates["date"], days))

    def _stamp(self, days: Term) -> Term:
        year, month, day = (self._of_date(part, days) for part in ("year", "month", "day"))
        return year * 10_000 + month * 100 + day


def _column(field: Field) -> Term:
    return Term(f"cases.{identifier(field.name)}")


def _within(value: Term, span: Range) -> Term:
    if span.low == span.high:
        return value == span.low
    tests = []
    if math.isfinite(span.low):
        tests.append(value >= span.low if span.low_closed else value > span.low)
    if math.isfinite(span.high):
        tests.append(value <= span.high if span.high_closed else value < span.high)
    return joined("AND", tests, value == value)
