"""Each feature through each interface, at three sizes, to find the worst gap."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import rulenet
from benchmarks import workloads
from benchmarks.cases import unseen
from benchmarks.harness import duration, race, seconds, section
from benchmarks.policies import in_polars
from rulenet.cli import cli

SIZES = 3_000, 30_000, 300_000

CLAIMS = """
input amount: number; input excess: integer; input opened: date; input filed: date
input kind: theft, flood, fire, collision, ...
input postcode: text; input witnessed; input police
let net = max(amount - excess, 0)
let wait = days(opened, filed)
output route: reject > inspect > pay
output payout: number
output risk: sum
output flags: list
if wait < 30 then risk += 3, flags += early
if theft & !police then risk += 4, flags += unreported
if amount > 20000 & !witnessed then risk += 2, flags += large
if starts_with(postcode, "E1") & flood then risk += 1
if net = 0 then reject
if risk >= 5 then inspect else payout = net * 0.9
otherwise pay
"""
SENSORS = """
input heat: cool [0, 40), warm [40, 70), hot [70, 120] smooth
input pressure: number ± 0.2
input leak; input vibrating
output action: stop > slow > run
if hot & pressure > 4 | leak & pressure > 2 then stop
if warm & vibrating | pressure > 5 then slow
otherwise run
"""
SHIPPING = """
input zone: "Northern Highlands", "Central Lowlands", "Southern Uplands", "Outer Islands"
input weight: number; input express; input member
output band: a, b, c, d
if weight > 30 | zone = "Outer Islands" & express then d
else if weight > 10 & !member then c
else if express | zone = "Northern Highlands" then b
else a
"""


def claims(rows: int) -> pl.DataFrame:
    draw, start = np.random.default_rng(rows), np.datetime64(date(2024, 1, 1))
    opened = start + draw.integers(300, size=rows)
    return pl.DataFrame(
        {
            "amount": draw.lognormal(8, 1.2, rows).round(2),
            "excess": draw.choice([100, 250, 500], rows),
            "opened": opened,
            "filed": opened + draw.integers(400, size=rows),
            "kind": draw.choice(["theft", "flood", "fire", "collision", "hail"], rows),
            "postcode": np.char.add("E", draw.integers(999, size=rows).astype(str)),
            "witnessed": draw.random(rows) < 0.5,
            "police": draw.random(rows) < 0.5,
        }
    )


def sensors(rows: int) -> pl.DataFrame:
    heat, pressure, leak, vibrating = np.random.default_rng(rows).random((4, rows)).round(3)
    return pl.DataFrame(
        {"heat": heat * 120, "pressure": pressure * 6, "leak": leak**4, "vibrating": vibrating}
    )


def parcels(rows: int) -> pl.DataFrame:
    draw = np.random.default_rng(rows)
    zones = ["Northern Highlands", "Central Lowlands", "Southern Uplands", "Outer Islands"]
    flags = {name: draw.random(rows) < 0.3 for name in ("express", "member")}
    weights = draw.exponential(9, rows).round(1)
    return pl.DataFrame({"zone": draw.choice(zones, rows), "weight": weights} | flags)


def with_blanks(frame: pl.DataFrame) -> pl.DataFrame:
    kept = np.random.default_rng(0).random((frame.width, frame.height)) >= 0.02
    return frame.select(pl.when(pl.lit(own)).then(x) for own, x in zip(kept, frame, strict=True))


def features() -> Iterator[tuple[str, str, Callable[[int], pl.DataFrame], dict[str, bool]]]:
    overlapping = workloads.overlapping(60)
    for name, text, frame in [
        ("bands over long texts", SHIPPING, parcels),
        ("claims with let, dates, sums and lists", CLAIMS, claims),
        ("60 overlapping rules", overlapping.text, overlapping.frame),
        ("uncertain sensors", SENSORS, sensors),
    ]:
        yield name, text, frame, {}
        yield "  with why", text, frame, {"why": True}
        yield "  with 2% blanks", text, lambda rows, frame=frame: with_blanks(frame(rows)), {}


def best_times(text: str, frames: list[pl.DataFrame], options: dict[str, bool]) -> dict[str, float]:
    """By interface. Each has a model of its own, which meets each frame once."""

    def in_python(convert: Callable, finish: Callable = lambda results: results) -> float:
        evaluate, tables = partial(rulenet.compile(text).evaluate, **options), map(convert, frames)
        return min(
            seconds(lambda t=t: finish(evaluate(t)), rounds=1, warm=False)[0] for t in tables
        )

    def by_command(suffix: str, write: Callable) -> float:
        """It runs in this process, so it compiles the rules but does not start up."""
        with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
            rules, table, results = (
                Path(folder, x) for x in ("x.rules", f"x{suffix}", f"y{suffix}")
            )
            rules.write_text(text)
            write(frames[0], table)
            words = [*map(str, ("eval", rules, table, "-o", results)), *(f"--{x}" for x in options)]
            [taken] = seconds(partial(cli, words, standalone_mode=False), rounds=2)
            assert results.exists()
        return taken

    return {
        "polars": in_python(pl.DataFrame),
        "lazy": in_python(pl.DataFrame.lazy, pl.LazyFrame.collect),
        "pandas": in_python(pl.DataFrame.to_pandas),
        "Arrow": in_python(pl.DataFrame.to_arrow),
        "CSV": by_command(".csv", pl.DataFrame.write_csv),
        "Parquet": by_command(".parquet", pl.DataFrame.write_parquet),
    }


def one_rule(rows: int) -> None:
    """Polars at its best: one test, on columns of each type, and one column of results."""
    draw, (x, y, t) = np.random.default_rng(0), map(pl.col, "xyt")
    frame = pl.DataFrame(draw.uniform(1, 100, (rows, 2)).round(2), ["x", "y"])
    frame = frame.with_columns(t="K" + (x * y).cast(int).cast(str))
    days = x.cast(int).cast(pl.Date)

    def either(test: pl.Expr) -> pl.Expr:
        return pl.when(test).then(pl.lit("p")).otherwise(pl.lit("q"))

    for name, rule, columns, rival in [
        ("an unlisted text", 't = "K77"', t, either(t == "K77")),
        ("a Categorical", 't = "K77"', t.cast(pl.Categorical), either(t == "K77")),
        (
            "Y and N",
            "t",
            pl.when(x > y).then(pl.lit("Y")).otherwise(pl.lit("N")).alias("t"),
            either(t == "Y"),
        ),
        ("a Decimal", "x > 50", x.cast(pl.Decimal(9, 2)), either(x > 50)),
        ("a timestamp", "x < 1970-02-01", days.cast(pl.Datetime), either(x < date(1970, 2, 1))),
        ("a ratio", "x / y > 1", [x, y], either(x / y > 1)),
        ("a ratio of float32", "x / y > 1", pl.col("x", "y").cast(pl.Float32), either(x / y > 1)),
        ("starts_with", 'starts_with(t, "K1")', t, either(t.str.starts_with("K1"))),
        ("an amount", "x > 50 then fee = x * 0.1", x, pl.when(x > 50).then(x * 0.1)),
    ]:
        text = f"if {rule}" if "then" in rule else f"if {rule} then p otherwise q"
        ours, own = rulenet.compile(text).evaluate, frame.select(columns)
        race(f"one rule on {name} / Polars", rows, partial(ours, own), in_polars(own, rival))


def run() -> None:
    section(f"ns for a row at {', '.join(f'{rows:,}' for rows in SIZES)} rows, and a new case")
    for name, text, frame, options in features():
        times = [best_times(text, [*frame(4 * n).iter_slices(n)], options) for n in SIZES]
        figures = (
            f"{interface} "
            + " / ".join(
                f"{x[interface] * 1e9 / n:,.0f}" for x, n in zip(times, SIZES, strict=True)
            )
            for interface in times[0]
        )
        case = unseen(rulenet.compile(text), frame(1200).to_dicts(), **options)
        print(f"{name:<40}", *figures, f"decide {duration(case)}", sep=" | ", flush=True)
    section("one rule, on columns of several types")
    one_rule(1_000_000)
