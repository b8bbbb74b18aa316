"""Rule bases of the kinds that most people have, and the same logic written for the rivals."""

import random
from typing import NamedTuple

import numpy as np
import polars as pl

HOUSING = ["owner", "renter", "family", "other"]
VERDICTS = ["decline", "refer", "approve"]

CREDIT = """
input score: number
input dti: number
input income: number
input age: number
input housing: owner, renter, family, other
input defaulted
output decision: decline > refer > approve
if age < 18 then decline
if score < 560 then decline
if defaulted & score < 680 then decline
if dti > 0.55 then decline
if income < 15000 & !owner then decline
if dti > 0.43 then refer
if score < 620 then refer
if age < 23 & renter then refer
if defaulted | (income < 30000 & other) then refer
otherwise approve
"""
CREDIT_FOR_ZEN = [
    {"age": "< 18", "decision": '"decline"'},
    {"score": "< 560", "decision": '"decline"'},
    {"defaulted": "true", "score": "< 680", "decision": '"decline"'},
    {"dti": "> 0.55", "decision": '"decline"'},
    {"income": "< 15000", "housing": '!= "owner"', "decision": '"decline"'},
    {"dti": "> 0.43", "decision": '"refer"'},
    {"score": "< 620", "decision": '"refer"'},
    {"age": "< 23", "housing": '"renter"', "decision": '"refer"'},
    {"defaulted": "true", "decision": '"refer"'},
    {"income": "< 30000", "housing": '"other"', "decision": '"refer"'},
    {"decision": '"approve"'},
]


def applicants(rows: int, blank: float = 0) -> pl.DataFrame:
    draw = np.random.default_rng(1)
    numbers = {
        "score": draw.normal(690, 80, rows).round(),
        "dti": draw.uniform(0, 0.65, rows).round(3),
        "income": draw.lognormal(10.7, 0.6, rows).round(),
        "age": draw.uniform(16, 80, rows).round(),
    }
    frame = pl.DataFrame(numbers).with_columns(
        housing=pl.Series(HOUSING).gather(draw.integers(4, size=rows)),
        defaulted=draw.random(rows) < 0.1,
    )
    gaps = (pl.when(pl.lit(draw.random(rows) >= blank)).then(name) for name in numbers)
    return frame.with_columns(gaps).rechunk() if blank else frame


def credit_in_polars(dtype: pl.DataType) -> pl.Expr:
    score, dti, income, age, housing, defaulted = map(pl.col, applicants(1).columns)
    decline = (age < 18) | (score < 560) | defaulted & (score < 680) | (dti > 0.55)
    decline |= (income < 15000) & (housing != "owner")
    refer = (dti > 0.43) | (score < 620) | (age < 23) & (housing == "renter") | defaulted
    refer |= (income < 30000) & (housing == "other")
    first, second, third = (pl.lit(verdict, dtype) for verdict in VERDICTS)
    return pl.when(decline).then(first).when(refer).then(second).otherwise(third).alias("decision")


class Scorecard(NamedTuple):
    """Each rule tests two or three fields. Some add points, some list a reason, and some decide."""

    points: list[tuple[str, int]]
    reasons: list[tuple[str, str]]
    verdicts: list[tuple[str, str]]

    @classmethod
    def of(cls, count: int, seed: int = 0) -> "Scorecard":
        r = random.Random(seed)

        def condition(share: float) -> str:
            """In words that are also SQL, but for `&`."""
            tests = [f"n{i} > {round(1 - share * r.random(), 2)}" for i in r.sample(range(8), 2)]
            tests[1] = r.choice([tests[1], f"ratio > {r.randint(5, 30) / 10}"])
            region = [f"region = 'r{r.randrange(6)}'"] * (r.random() < 0.4)
            return " & ".join(tests + region)

        return cls(
            [(condition(1), r.randint(1, 9)) for _ in range(count // 2)],
            [(condition(0.3), f"reason_{i}") for i in range(count // 5)],
            [(condition(0.2), r.choice(VERDICTS[:2])) for _ in range(count * 3 // 10)],
        )

    @property
    def text(self) -> str:
        lines = [f"input n{i}: number" for i in range(8)]
        lines += ["input debt: number", "input income: number", "let ratio = debt / income"]
        lines += [
            "input region: r0, r1, r2, r3, r4, r5",
            f"output decision: {' > '.join(VERDICTS)}",
        ]
        lines += ["output points: sum", "output reasons: list"]
        lines += [f"if {test} then points += {amount}" for test, amount in self.points]
        lines += [f"if {test} then reasons += {reason}" for test, reason in self.reasons]
        lines += [f"if {test} then {verdict}" for test, verdict in self.verdicts]
        return "\n".join([*lines, "otherwise approve"]).replace("'", "")

    def frame(self, rows: int) -> pl.DataFrame:
        draw = np.random.default_rng(1)
        return pl.DataFrame({f"n{i}": draw.random(rows) for i in range(8)}).with_columns(
            debt=draw.uniform(0, 3000, rows),
            income=draw.uniform(500, 3000, rows),
            region=pl.Series([f"r{i}" for i in range(6)]).gather(draw.integers(6, size=rows)),
        )

    def _either(self, verdict: str) -> str:
        return " or ".join(f"({test})" for test, own in self.verdicts if own == verdict)

    @property
    def _columns(self) -> list[str]:
        """The decision, the points, and a bit for each reason."""
        cases = " ".join(f"when {self._either(v)} then '{v}'" for v in VERDICTS[:2])
        columns = [
            f"case {cases} else 'approve' end",
            " + ".join(f"cast({test} as smallint) * {amount}" for test, amount in self.points),
            " + ".join(f"cast({x} as integer) * {2**i}" for i, (x, _) in enumerate(self.reasons)),
        ]
        return [column.replace("&", "and") for column in columns]

    def in_polars(self, frame: pl.DataFrame, engine: str) -> pl.DataFrame:
        """Each distinct set of reasons becomes a list once, which beats a list for each row."""
        decision, points, bits = map(pl.sql_expr, self._columns)
        query = frame.lazy().with_columns(
            pl.col("region").cast(pl.Enum([f"r{i}" for i in range(6)])),
            ratio=pl.col("debt") / pl.col("income"),
        )
        found = query.select(decision=decision, points=points, bits=bits).collect(engine=engine)
        names = (
            pl.when(pl.col("bits") & 2**i > 0).then(pl.lit(reason))
            for i, (_, reason) in enumerate(self.reasons)
        )
        sets = found.select(pl.col("bits").unique())
        lists = sets.select(pl.concat_list(names).list.drop_nulls()).to_series()
        places = np.zeros(2 ** len(self.reasons), np.uint32)
        places[sets["bits"].to_numpy()] = np.arange(len(sets))
        reasons = lists[places.take(found["bits"].to_numpy())]
        return found.drop("bits").with_columns(reasons=reasons)

    @property
    def sql(self) -> str:
        decision, points, bits = self._columns
        names = (f"if(bits & {2**i} > 0, '{x}', null)" for i, (_, x) in enumerate(self.reasons))
        return f"""
            with found as materialized (
                select {decision} as decision, {points} as points, {bits} as bits
                from (select *, debt / income as ratio from cases)
            ), lists as (
                select bits, list_filter([{", ".join(names)}], lambda x: x is not null) as reasons
                from (select distinct bits from found)
            )
            select decision, points, reasons from found join lists using (bits)"""


class Lookup(NamedTuple):
    """A table with a rule for each of its rows."""

    table: pl.DataFrame

    @classmethod
    def of(cls, rows: int) -> "Lookup":
        draw = np.random.default_rng(0)
        digits = np.unravel_index(draw.choice(6**8, rows, replace=False), [6] * 8)
        keys = {f"k{i}": [f"k{i}_{x}" for x in column] for i, column in enumerate(digits)}
        outputs = {f"o{i}": [f"o{i}_{x}" for x in draw.integers(12, size=rows)] for i in range(4)}
        return cls(pl.DataFrame(keys | outputs))

    @property
    def keys(self) -> list[str]:
        return self.table.columns[:8]

    @property
    def text(self) -> str:
        lines = [
            f"{'input' if x.name in self.keys else 'output'} {x.name}: {', '.join(sorted(set(x)))}"
            for x in self.table
        ]
        rules = (f"if {' & '.join(x[:8])} then {', '.join(x[8:])}" for x in self.table.iter_rows())
        return "\n".join([*lines, *rules])

    def frame(self, rows: int) -> pl.DataFrame:
        return self.table[np.random.default_rng(1).integers(len(self.table), size=rows), self.keys]
