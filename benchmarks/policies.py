"""`Model.evaluate` on ordinary rule bases under `auto`, beside Polars, DuckDB and scikit-learn."""

from collections.abc import Callable
from functools import partial
from timeit import timeit

import duckdb
import numpy as np
import polars as pl
from sklearn.tree import DecisionTreeClassifier

import rulenet
from benchmarks import ordinary
from benchmarks.harness import duration, race, rate, report, seconds, section
from rulenet.engine import in_parallel

ENGINES = ("in-memory", "streaming")


def run() -> None:
    section(f"evaluate on ordinary rule bases, {pl.thread_pool_size()} threads each")
    credit(2_000_000)
    scorecard(500_000)
    lookup(1_000_000)
    trees(1_000_000)


def in_polars(frame: pl.DataFrame, *columns: pl.Expr) -> list[Callable[[], pl.DataFrame]]:
    query = frame.lazy().select(columns)
    return [partial(query.collect, engine=engine) for engine in ENGINES]


def merely(frame: pl.DataFrame, dtype: pl.DataType) -> list[Callable[[], object]]:
    """Each thread reads its share of the columns' buffers, and writes its share of the labels."""
    labels, picks = pl.Series(ordinary.VERDICTS, dtype=dtype), frame["defaulted"].cast(pl.UInt32)
    views = frame["housing"].to_arrow(compat_level=pl.CompatLevel.newest()).buffers()[1]
    buffers = [x.to_numpy().view(np.uint64) for x in frame.select(pl.col(pl.Float64))]
    buffers.append(np.frombuffer(views, np.uint64))

    def part(index: int, count: int) -> None:
        for words in buffers:
            np.array_split(words, count)[index].max()
        labels[picks.slice(index * len(picks) // count, len(picks) // count)]

    counts = 1, pl.thread_pool_size()
    return [partial(in_parallel, partial(part, count=n), range(n), n) for n in counts]


def credit(rows: int) -> None:
    model, frame = rulenet.compile(ordinary.CREDIT), ordinary.applicants(rows)
    for form, dtype in (("text", pl.String), ("Enum", pl.Enum(ordinary.VERDICTS))):
        ours, chain = (
            partial(model.evaluate, enums=form == "Enum"),
            ordinary.credit_in_polars(dtype),
        )
        assert ours(frame)["decision"].equals(frame.select(chain).to_series(), check_dtypes=True)
        name = f"credit policy to {form}"
        race(f"{name} / Polars", rows, partial(ours, frame), in_polars(frame, chain), 2, rounds=15)
        few = frame.head(100)
        rivals = [*in_polars(few, chain), partial(few.select, chain)]
        calls = [partial(timeit, call, number=50) for call in (partial(ours, few), *rivals)]
        own, *theirs = seconds(*calls, rounds=15)
        detail = f"{duration(own / 50)} / {duration(min(theirs) / 50)}"
        report(f"{name}, 100 rows / Polars", min(theirs) / own, detail, 1)

        own, *least = seconds(partial(ours, frame), *merely(frame, dtype), rounds=15)
        report(
            f"{name}, time over merely reading and writing",
            own / min(least),
            rate(rows, min(least)),
            at_most=1.3,
        )

    gapped = ordinary.applicants(rows, blank=0.05)
    plain, blanks, why = seconds(
        partial(model.evaluate, frame),
        partial(model.evaluate, gapped),
        partial(model.evaluate, frame, why=True),
        rounds=15,
    )
    report("credit policy, time with 5% blanks", blanks / plain, rate(rows, blanks), at_most=1.5)
    report("credit policy, time with why", why / plain, rate(rows, why), at_most=2)
    [first] = seconds(lambda: rulenet.Model(model.compiled).evaluate(frame))
    report("credit policy, time of a model's first call", first / plain, rate(rows, first))


def scorecard(rows: int) -> None:
    card = ordinary.Scorecard.of(100)
    model, frame = rulenet.compile(card.text), card.frame(rows)
    connection = duckdb.connect(config={"threads": pl.thread_pool_size()})
    connection.register("given", frame.to_arrow())
    connection.execute("create table cases as from given")
    polars = [partial(card.in_polars, frame, engine) for engine in ENGINES]
    duck = partial(lambda query: connection.sql(query).pl(), card.sql)
    expected = model.evaluate(frame)["decision", "points", "reasons"]
    for rival in (*polars, duck):  # DuckDB may give the rows in any order
        assert rival().cast(expected.schema).hash_rows().sort().equals(expected.hash_rows().sort())
    ours = partial(model.evaluate, frame)
    race("100 rules with let, a sum and a list / Polars", rows, ours, polars, 2)
    race("100 rules with let, a sum and a list / DuckDB", rows, ours, [duck], 2, rounds=3)


def lookup(rows: int) -> None:
    table = ordinary.Lookup.of(16_000)
    model, frame = rulenet.compile(table.text), table.frame(rows)
    enums = {key: pl.Enum(table.table[key].unique()) for key in table.keys}
    joins = [
        left.join(right, table.keys, "left", maintain_order="left").drop(table.keys)
        for left, right in [
            (frame.lazy(), table.table.lazy()),
            (frame.lazy().cast(enums), table.table.cast(enums).lazy()),
        ]
    ]
    rivals = [partial(join.collect, engine=engine) for join in joins for engine in ENGINES]
    [first] = seconds(partial(model.evaluate, frame), rounds=1, warm=False)
    expected = rivals[0]()
    assert model.evaluate(frame)[expected.columns].equals(expected)
    race(
        "lookup table of 16,000 rows / Polars join", rows, partial(model.evaluate, frame), rivals, 2
    )
    print(f"  its first call took {duration(first)}")


def trees(rows: int) -> None:
    draw = np.random.default_rng(0)
    x = draw.normal(size=(rows, 10)).astype(np.float32)  # what `predict` would first convert to
    labels = (x[:, 0] * x[:, 1] + x[:, 2] + draw.normal(size=len(x)) > 0).astype(int)
    frame = pl.DataFrame(x, [f"x{i}" for i in range(10)])
    for leaves in (10, 100, 1_000):
        tree = DecisionTreeClassifier(max_leaf_nodes=leaves).fit(x[:20_000], labels[:20_000])
        ours = partial(rulenet.from_sklearn(tree).evaluate, frame)
        assert (ours()["decision"].cast(int).to_numpy() == tree.predict(x)).all()
        name = f"scikit-learn tree of {leaves:,} leaves / predict on one thread"
        race(name, rows, ours, [partial(tree.predict, x)], 2)
