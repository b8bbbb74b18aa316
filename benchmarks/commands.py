"""The `rulenet` command as a whole process."""

import os
import subprocess
import sys
import tempfile
from compileall import compile_dir
from pathlib import Path

import polars as pl

from benchmarks import workloads
from benchmarks.harness import ROOT, duration, report, seconds, section

RULENET = Path(sys.executable).parent / "rulenet"

COPY_WITH_POLARS = """
import sys, polars as pl
cases = pl.scan_csv(sys.argv[1], infer_schema=False)
# Every column is parsed, and a result of rulenet's size is written.
score = pl.all_horizontal(pl.all().is_not_null()).cast(pl.Float32)
cases.select(d=pl.nth(0).str.head(3), s=score, t=pl.lit("certain")).sink_csv(sys.argv[2])
"""


def run() -> None:
    compile_dir(ROOT / "compiler", quiet=1)  # as an installer does, whatever the environment says
    section("rulenet eval -e beside importing numpy, lark and click")
    case = [ROOT / "examples/five.rules", "-e", "A1", "-e", "B2=0.8", "-e", "C4"]
    ours, theirs = seconds(
        lambda: call(RULENET, "eval", *case),
        lambda: call(sys.executable, "-c", "import numpy, lark, click"),
        rounds=15,
    )
    report("5 rules", ours / theirs, f"{duration(ours)} / {duration(theirs)}", at_most=1.5)

    section("rulenet eval, CSV to CSV, beside Polars only reading and writing")
    for workload in (workloads.five(), workloads.tree(1000)):
        with tempfile.TemporaryDirectory() as folder:
            csv_to_csv(workload, Path(folder))


def csv_to_csv(workload: workloads.Workload, folder: Path, rows: int = 5_000_000) -> None:
    rules, small, large, output = (folder / n for n in ("x.rules", "s.csv", "l.csv", "out.csv"))
    rules.write_text(workload.text)
    frame = workload.frame(rows, enum=True)
    frame.write_csv(large)
    frame.head(rows // 4).write_csv(small)
    theirs, ours = seconds(
        lambda: call(sys.executable, "-c", COPY_WITH_POLARS, large, output),
        lambda: call(RULENET, "eval", rules, large, "-o", output),
        rounds=3,
    )
    assert pl.scan_csv(output).drop_nulls().select(pl.len()).collect().item() == rows
    name = f"{workload.name}, {rows:,} rows"
    report(name, ours / theirs, f"{duration(ours)} / {duration(theirs)}", at_most=1.3)
    less, more = (peak_megabytes(RULENET, "eval", rules, t, "-o", output) for t in (small, large))
    report("  peak memory, beside a quarter of the rows", more / less, f"{more} MB / {less} MB")


def call(*command: object) -> None:
    subprocess.run([*map(str, command)], check=True, stdout=subprocess.DEVNULL)


def peak_megabytes(*command: object) -> int:
    """Measured from a small process, since a child starts with its parent's peak."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    printed = subprocess.check_output([sys.executable, "-c", measure, *map(os.fspath, command)])
    return int(printed.split()[-1]) // (2**20 if sys.platform == "darwin" else 2**10)
