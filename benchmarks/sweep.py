"""Each feature through each interface, at three sizes, to find the worst gap.

A figure is the time for a row once the model has seen the table.
"""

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
from benchmarks.harness import duration, seconds, section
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


def interfaces(text: str, frame: pl.DataFrame, folder: Path, options: dict[str, bool]) -> dict:
    """The command runs in this process, so it compiles the rules but does not start up."""
    evaluate = partial(rulenet.compile(text).evaluate, **options)
    rules, csv, parquet = (folder / name for name in ("x.rules", "x.csv", "x.parquet"))
    rules.write_text(text)
    frame.write_csv(csv)
    frame.write_parquet(parquet)

    def command(table: Path) -> None:
        words = ["eval", rules, table, "-o", table.with_stem("out"), *(f"--{x}" for x in options)]
        assert not cli([*map(str, words)], standalone_mode=False)

    return {
        "polars": partial(evaluate, frame),
        "lazy": lambda: evaluate(frame.lazy()).collect(),
        "pandas": partial(evaluate, frame.to_pandas()),
        "Arrow": partial(evaluate, frame.to_arrow()),
        "CSV": partial(command, csv),
        "Parquet": partial(command, parquet),
    }


def run() -> None:
    section(f"ns for a row at {', '.join(f'{rows:,}' for rows in SIZES)} rows, and a new case")
    for name, text, frame, options in features():
        times: dict[str, list[str]] = {}
        for rows in SIZES:
            with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
                for interface, call in interfaces(text, frame(rows), Path(folder), options).items():
                    [taken] = seconds(call, rounds=2)
                    times.setdefault(interface, []).append(f"{taken * 1e9 / rows:,.0f}")
        case = unseen(rulenet.compile(text), frame(1200).to_dicts(), **options)
        figures = (f"{interface} {' / '.join(own)}" for interface, own in times.items())
        print(f"{name:<40}", *figures, f"decide {duration(case)}", sep=" | ", flush=True)
