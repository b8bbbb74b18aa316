"""`Model.evaluate` on certain rows, beside the same rules written for Polars and DuckDB."""

from collections import defaultdict

import duckdb
import polars as pl

import rulenet
from benchmarks import workloads
from benchmarks.harness import rate, report, seconds, section


def run() -> None:
    threads = pl.thread_pool_size()
    section(f"evaluate beside Polars and DuckDB, {threads} threads each")
    for workload, rows, goals in [
        (workloads.tree(1000), 2_000_000, (2, 10, 30)),
        (workloads.tree(5), 10_000_000, (0, 0, 0)),
        (workloads.tree(1000), 1000, (0, 0, 0)),
        (workloads.tree(4000, inputs=40, width=9, decisions=6, seed=3), 500_000, (0, 0, 0)),
    ]:
        compare(workload, rows, goals, threads)


def compare(workload: workloads.Workload, rows: int, goals: tuple, threads: int) -> None:
    model, name = rulenet.compile(workload.text), f"{workload.name}, {rows:,} rows"
    enums, text = workload.frame(rows, enum=True), workload.frame(rows)
    pandas, few = text.to_pandas(), text.head(max(1000, rows // 20))
    expected = model.evaluate(text)["decision"]

    def line(what: str, ours: float, theirs: float, their_rows: int, goal: float) -> None:
        detail = f"{rate(rows, ours)} / {rate(their_rows, theirs)}"
        report(f"{name}, {what}", theirs / their_rows / (ours / rows), detail, goal)

    tuned = [tuned_polars(workload, enums.lazy(), engine) for engine in ("in-memory", "streaming")]
    plain, duck = plain_polars(workload, few.lazy()), in_duckdb(workload, few, threads)
    for peer in (*tuned, plain, duck):
        answer = peer()["decision"].cast(pl.String)
        assert answer.equals(expected.head(len(answer)))
    ours, *theirs = seconds(lambda: model.evaluate(enums), *tuned, rounds=3)
    line("Enum / tuned Polars", ours, min(theirs), rows, goals[0])
    times = seconds(
        lambda: model.evaluate(text), lambda: model.evaluate(pandas), plain, duck, rounds=3
    )
    for kind, ours in zip(("polars", "pandas"), times, strict=False):
        line(f"{kind} text / is_in", ours, times[2], len(few), goals[1])
        line(f"{kind} text / DuckDB", ours, times[3], len(few), goals[2])


def tuned_polars(workload: workloads.Workload, frame: pl.LazyFrame, engine: str):
    """Each event and each distinct disjunction is computed once, as a Boolean column."""
    sets = {item for conditions, _ in workload.rules for item in conditions.items()}
    events = {(i, v) for i, values in sets for v in values}
    query = frame.select((pl.col(f"x{i}").to_physical() == v).alias(f"{i}={v}") for i, v in events)
    query = query.select(
        pl.any_horizontal(f"{i}={v}" for v in values).alias(f"{i}{values}") for i, values in sets
    )
    query = first_match(workload, query, lambda i, values: pl.col(f"{i}{values}"))
    return lambda: query.collect(engine=engine)


def plain_polars(workload: workloads.Workload, frame: pl.LazyFrame):
    def test(input: int, values: tuple) -> pl.Expr:
        return pl.col(f"x{input}").is_in([workload.values(input)[v] for v in values])

    return first_match(workload, frame, test).collect


def first_match(workload: workloads.Workload, frame: pl.LazyFrame, test) -> pl.LazyFrame:
    rules = defaultdict(list)
    for conditions, decision in workload.rules:
        rules[decision].append(pl.all_horizontal(test(*item) for item in conditions.items()))
    names = pl.Enum([f"d{decision}" for decision in rules])
    choice = pl
    for decision, alternatives in rules.items():
        choice = choice.when(pl.any_horizontal(alternatives)).then(pl.lit(f"d{decision}", names))
    return frame.select(choice.alias("decision"))


def in_duckdb(workload: workloads.Workload, frame: pl.DataFrame, threads: int):
    connection = duckdb.connect(config={"threads": threads})
    connection.register("given", frame.to_arrow())
    connection.execute("create table cases as from given")

    def test(input: int, values: tuple) -> str:
        return f"x{input} in ({', '.join(repr(workload.values(input)[v]) for v in values)})"

    branches = " ".join(
        f"when {' and '.join(test(*item) for item in conditions.items())} then 'd{decision}'"
        for conditions, decision in workload.rules
    )
    return lambda: connection.sql(f"select case {branches} end as decision from cases").pl()
