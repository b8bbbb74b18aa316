"""`causes` beside SCRAM on the Aralia fault trees, by the processor's time."""

import csv
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import numpy as np

import rulenet
from benchmarks.harness import DATA, duration, report, section
from tests.open_psa import exported, opposed, scram

CASES = 256
LISTED_BY_SCRAM = 500_000  # cut sets; it cannot count them without writing each one out
SECOND_RUN_SECONDS = 15


def run() -> None:
    section("causes: speed over SCRAM's, on the Aralia fault trees")
    if (DATA / "aralia").is_dir() and which("scram"):
        _fault_trees()
    else:
        print("skipped: it needs scram, and the trees in ../shared/data")


def _fault_trees() -> None:
    """SCRAM reports importances only for the events of the cut sets that it lists. Listing those
    of one event alone is its quickest run, so that is timed; a longer one is compared with.
    """
    expected = csv.DictReader((DATA / "aralia" / "expected.csv").read_text().splitlines())
    counts = dict(csv.reader((DATA / "aralia" / "cut-sets.csv").read_text().splitlines()))
    times = []
    with TemporaryDirectory() as folder:
        path = Path(folder) / "tree.xml"
        _write(rulenet.compile("if a & b | b & c | c & d | d & e | e & f | f & a then top"), path)
        start_up = min(scram(path).seconds for _ in range(5))
        rulenet.load(path).causes(cut_sets=1).to_dict()
        for row in expected:
            model = rulenet.load(DATA / "aralia" / f"{row['tree']}.rules")
            _write(model, path)
            quickest = scram(path, order=1)
            own, model = _timed(partial(_diagnosed, path))
            causes = model.causes()
            assert abs(causes.chance / float(row["probability"]) - 1) < 1e-5

            cases = np.random.default_rng(0).uniform(0, 0.02, (CASES, len(model.receptors)))
            model.importances(None, cases, threads=1)
            further = _timed(partial(model.importances, None, cases, threads=1))[0] / CASES
            alone = _timed(partial(model.importances, None, cases[:1]))[0]
            counting, count = _timed(partial(getattr, causes, "cut_set_count"))

            listable = count <= LISTED_BY_SCRAM
            shortest = len(model.causes(cut_sets=1).cut_sets[0].events)
            theirs = quickest
            if quickest.seconds < SECOND_RUN_SECONDS:
                theirs = scram(path) if listable else scram(path, order=shortest + 3)
            assert count == theirs.cut_sets or not listable, row["tree"]
            signs, published = len(opposed(causes, theirs)), int(counts[row["tree"]])
            times.append((own, (taken := max(quickest.seconds - start_up, 0)), further, alone))
            print(
                f"{row['tree']:<9} {duration(own):>8}, SCRAM {duration(taken):>8}; "
                f"a further case {duration(further):>8}; {len(theirs.events):>3} events compared; "
                f"{count:>14,} cut sets in {duration(counting):>8}"
                + ", as SCRAM" * listable
                + f", published {published:,}" * (count != published)
                + f"; {signs} signs differ" * bool(signs),
                flush=True,
            )
    own, theirs, further, alone = np.sum(times, axis=0)
    detail = f"{duration(own)}, SCRAM {duration(theirs)}"
    report("from the file to the chance and importances", theirs / own, detail, at_least=1)
    own_rest, rest, *_ = np.sum(sorted(times, key=lambda row: row[1])[:-1], axis=0)
    detail = f"{duration(own_rest)}, SCRAM {duration(rest)}"
    report("the same without the tree that takes SCRAM longest", rest / own_rest, detail)
    report("each further case of a table", theirs / further, duration(further), at_least=100)
    report("a further case alone", theirs / alone, duration(alone), at_least=100)


def _write(model: rulenet.Model, path: Path) -> None:
    path.write_text(exported(model.rulebase, [0.01] * len(model.receptors)))


def _timed(work: Callable) -> tuple:
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def _diagnosed(path: Path) -> rulenet.Model:
    model = rulenet.load(path)
    model.causes()
    return model
