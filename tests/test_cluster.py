import os
import signal
import socket
import sys
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client, WorkerPlugin
from polars.testing import assert_frame_equal

import rulenet
from conftest import EXAMPLES
from rulenet.cluster import connected

LOAN = EXAMPLES / "loan.dmn"


@pytest.fixture(scope="module")
def client():
    with connected("local", workers=2) as client:
        yield client


@pytest.fixture
def parts(tmp_path):
    r, frames = np.random.default_rng(0), {}
    for index in range(6):
        path = tmp_path / "parts" / f"day={index % 2}" / f"{index // 2}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        columns = {
            "score": r.integers(500, 800, 50 * index),
            "employed": r.choice([0, 0.8, 1, np.nan], 50 * index),
            "purpose": r.choice(["car", "travel"], 50 * index),
        }
        frames[path.relative_to(tmp_path / "parts")] = frame = pl.DataFrame(columns)
        frame.write_parquet(path)
    return frames


def assert_one_machines_results(parts, **options):
    model = rulenet.load(LOAN)
    assert {p.relative_to("out") for p in Path("out").rglob("*") if p.is_file()} == set(parts)
    for name, frame in parts.items():
        assert_frame_equal(pl.read_parquet("out" / name), model.evaluate(frame, **options))


def test_a_pattern_needs_no_cluster(run, parts):
    result = run("eval", LOAN, "parts/**/*.parquet", "-o", "out", "--keep", "score", "--scores")
    assert "750 rows in 6 files" in result.stderr
    assert_one_machines_results(parts, keep="score", scores=True)


def test_two_workers_give_one_machines_results_and_summary(run, parts, client):
    arguments = "eval", LOAN, "parts/*/*", "--summary", "--why"
    result = run(*arguments, "-o", "out", "--cluster", client.scheduler.address)
    assert_one_machines_results(parts, why=True)
    assert result.stdout == run(*arguments).stdout
    assert "750 rows" in result.stdout


def test_a_worker_is_killed_while_writing(run, parts, client, tmp_path):
    class Killer(WorkerPlugin):
        def setup(self, worker):
            write = pl.DataFrame.write_parquet

            def write_and_die_once(*arguments, **options):
                write(*arguments, **options)
                try:
                    (tmp_path / "killed").touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

            pl.DataFrame.write_parquet = write_and_die_once

    client.register_plugin(Killer())
    run("eval", LOAN, "parts/*/*", "-o", "out", "--cluster", client.scheduler.address)
    assert (tmp_path / "killed").exists()
    assert_one_machines_results(parts)


def test_a_local_cluster_listens_on_loopback_only(client):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    sockets = [s for p in processes if p.status() != "zombie" for s in p.net_connections()]
    assert {s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN} == {"127.0.0.1"}


@pytest.mark.parametrize("clustered", [False, True])
def test_a_bad_file_is_named_and_no_result_is_written(clustered, run, parts, client, tmp_path):
    (tmp_path / "parts/day=1/bad.csv").write_text("score,employed,purpose\n1,yes,car\n1,no,boat\n")
    cluster = ["--cluster", client.scheduler.address] * clustered
    error = run("eval", LOAN, "parts/*/*", "-o", "out", *cluster, code=2).stderr
    assert all(word in error for word in ("bad.csv", "row 2", "`boat`"))
    assert not list(tmp_path.glob("out/[!.]*"))


def test_a_scheduler_with_no_workers_is_refused(run, parts, monkeypatch):
    with connected("local", workers=0) as idle:
        monkeypatch.setattr("rulenet.cluster._CONNECTING_SECONDS", 1)
        arguments = "parts/*/*", "-o", "out", "--cluster", idle.scheduler.address
        assert "has no workers" in run("eval", LOAN, *arguments, code=2).stderr


def test_another_version_of_dask_is_refused(run, parts, client, monkeypatch):
    versions = client.get_versions()
    versions["scheduler"]["packages"]["distributed"] = "2024.1.0"
    monkeypatch.setattr(Client, "get_versions", lambda _: versions)
    arguments = "parts/*/*", "-o", "out", "--cluster", client.scheduler.address
    assert "runs Dask 2024.1.0" in run("eval", LOAN, *arguments, code=2).stderr


def test_formats_and_encodings(run, tmp_path):
    (tmp_path / "a.rules").write_text("if x = é then y", "utf-8")
    (tmp_path / "[1].txt").write_text("x\né\n", "cp1252")
    assert "y,1.0,certain" in run("eval", "a.rules", "[1].txt", "--encoding", "cp1252").stdout
    for flags, name in [([], "[1].csv"), (["--json"], "[1].jsonl")]:
        run("eval", "a.rules", "*.txt", "--encoding", "cp1252", "-o", "out", *flags)
        assert "certain" in (tmp_path / "out" / name).read_text()


def test_refusals(run, parts, tmp_path, monkeypatch):
    def error(*arguments):
        return run("eval", LOAN, *arguments, code=2).stderr

    assert "is also an input" in error("parts/*/*", "-o", "parts")
    assert "no file matches" in error("none/*.csv", "-o", "out")
    assert "-o FOLDER" in error("parts/*/*")
    assert "cannot write" in error("parts/*/*", "-o", "parts/day=0/0.parquet")
    assert "--cluster is for a table" in error("-e", "employed", "--cluster", "local")
    for name in ("a.csv", "a.txt"):
        (tmp_path / name).touch()
    assert "2 files' results" in error("a.*", "-o", "out")

    monkeypatch.setattr("rulenet.cluster._CONNECTING_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "cannot reach" in error("parts/*/*", "-o", "out", "--cluster", address)

    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "rulenet.cluster")
    assert 'pip install ".[dask]"' in error("parts/*/*", "-o", "out", "--cluster", "local")
