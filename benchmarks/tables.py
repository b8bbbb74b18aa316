"""`Model.evaluate` on many certain rules under `auto`, beside numpy, Polars and DuckDB.

The rows are too varied for rulenet to remember them from one round to the next.
"""

from collections import defaultdict
from functools import partial

import duckdb
import numpy as np
import polars as pl

import rulenet
from benchmarks import workloads
from benchmarks.harness import race, section

ENGINES = ("in-memory", "streaming")


def run() -> None:
    threads = pl.thread_pool_size()
    section(f"evaluate on tree-shaped rules, {threads} threads each but numpy")
    compare(workloads.tree(1000), 1_000_000, (5, 2), threads)
    compare(workloads.tree(5), 1_000_000, (0, 0), threads)
    compare(workloads.tree(4000, inputs=40, width=9, decisions=6, seed=3), 200_000, (0, 0), threads)


def compare(workload: workloads.Workload, rows: int, goals: tuple, threads: int) -> None:
    """Each rival writes the decisions in the form in which its columns come, as rulenet does."""
    model, name = rulenet.compile(workload.text), workload.name
    enums, text = workload.frame(rows, enum=True), workload.frame(rows)
    pandas, expected = text.to_pandas(), model.evaluate(text)["decision"]
    to_enums, to_text = partial(model.evaluate, enums, enums=True), partial(model.evaluate, text)
    walks = [in_numpy(workload, enums, batch) for batch in (2**13, 2**16)]
    tuned = [tuned_polars(workload, enums.lazy(), engine) for engine in ENGINES]
    cast = [tuned_polars(workload, text.lazy().cast(enums.schema), x, pl.String) for x in ENGINES]
    duck = in_duckdb(workload, text, threads)
    for peer in (to_enums, walks[0], tuned[0], cast[0], duck):
        assert peer()["decision"].cast(pl.String).equals(expected)
    race(f"{name}, Enum / a walk in numpy", rows, to_enums, walks, goals[0])
    race(f"{name}, Enum / Polars", rows, to_enums, tuned, goals[1], rounds=2)
    race(f"{name}, text / Polars", rows, to_text, cast, goals[1], rounds=2)
    race(f"{name}, text / DuckDB", rows, to_text, [duck], goals[1], rounds=2)
    from_pandas = partial(model.evaluate, pandas)
    race(f"{name}, pandas text / DuckDB", rows, from_pandas, [duck], rounds=2)


def in_numpy(workload: workloads.Workload, frame: pl.DataFrame, batch: int):
    """All rows of a batch go down a level at a time. A leaf leads back to itself."""
    width, nodes, depth = max(workload.widths), [workload.tree], {0: 0}
    inputs, following, decisions = [], [], []
    for index, node in enumerate(nodes):
        input, branches = (0, {}) if isinstance(node, int) else node
        inputs.append(input)
        decisions.append(0 if branches else node)
        following.append(row := np.full(width, index))
        for values, branch in branches.items():
            row[list(values)], depth[len(nodes)] = len(nodes), depth[index] + 1
            nodes.append(branch)
    following, inputs = np.concatenate(following) * width, np.repeat(inputs, width)
    names = [f"d{decision}" for decision in range(workload.decision_count)]
    labels = pl.Series("decision", names, pl.Enum(names)).gather(np.repeat(decisions, width))

    def walk() -> pl.DataFrame:
        columns = [column.to_physical().to_numpy() for column in frame]
        leaves, starts = np.empty(len(frame), np.uint32), inputs * batch
        cells, rows = np.zeros((len(columns), batch), np.uint8), np.arange(batch)
        for start in range(0, len(frame), batch):
            count = min(batch, len(frame) - start)
            for own, column in zip(cells, columns, strict=True):
                own[:count] = column[start : start + count]
            at = following.take(cells[inputs[0]])
            for _ in range(max(depth.values()) - 1):
                states = cells.take(starts.take(at, mode="wrap") + rows, mode="wrap")
                at = following.take(at + states, mode="wrap")
            leaves[start : start + count] = at[:count]
        return labels[leaves].to_frame()

    return walk


def tuned_polars(workload: workloads.Workload, frame: pl.LazyFrame, engine: str, dtype=None):
    """Each event and each distinct disjunction is computed once, as a Boolean column."""
    sets = {item for conditions, _ in workload.rules for item in conditions.items()}
    events = {(i, v) for i, values in sets for v in values}
    query = frame.select((pl.col(f"x{i}").to_physical() == v).alias(f"{i}={v}") for i, v in events)
    query = query.select(
        pl.any_horizontal(f"{i}={v}" for v in values).alias(f"{i}{values}") for i, values in sets
    )
    query = first_match(workload, query, lambda i, values: pl.col(f"{i}{values}"))
    query = query.cast(dtype) if dtype else query
    return lambda: query.collect(engine=engine)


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

    def nested(node: workloads.Tree) -> str:
        if isinstance(node, int):
            return f"'d{node}'"
        input, branches = node
        *tested, last = sorted(branches, key=len)
        names = ([repr(workload.values(input)[v]) for v in values] for values in tested)
        cases = (
            f"when x{input} in ({', '.join(own)}) then {nested(branches[values])}"
            for own, values in zip(names, tested, strict=True)
        )
        return f"case {' '.join(cases)} else {nested(branches[last])} end"

    query = f"select {nested(workload.tree)} as decision from cases"
    return lambda: connection.sql(query).pl()
