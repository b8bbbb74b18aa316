"""Nothing lost, nothing injected: outputs, signals, spreadsheets, threads and forks."""

import csv
import io
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import rulenet
from rulenet.tables import table

RULES = "if a & x > 5 then r"
ROWS = "a,x\n" + "1,7\n0.5,\n" * 50_000
RULENET = [sys.executable, "-m", "rulenet"]

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads the threads from /proc")
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, forks and resource limits")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("r.rules").write_text(RULES)
    Path("t.csv").write_text(ROWS)
    Path("out").mkdir()


def outputs():
    return {path.name: path.read_text() for path in Path("out").iterdir()}


def shell(command):
    """Runs `command`, in which "$@" is rulenet."""
    return subprocess.run(["sh", "-c", command, "sh", *RULENET], capture_output=True, text=True)


@pytest.mark.parametrize("name", ["o.csv", "o.parquet"])
def test_a_bad_last_row_leaves_the_earlier_output(run, monkeypatch, name):
    monkeypatch.setattr(table, "_ROWS_PER_READ", 30_000)
    Path("t.csv").write_text(ROWS + "1,fast\n")
    Path("out", name).write_text("earlier")
    result = run("eval", "r.rules", "t.csv", "-o", f"out/{name}", code=2)
    assert "row 100001 (line 100002 of t.csv), column `x`" in result.stderr
    assert outputs() == {name: "earlier"}


@posix
def test_a_full_disk_leaves_the_earlier_output():
    Path("out/o.csv").write_text("earlier")
    result = shell('ulimit -f 100; "$@" eval r.rules t.csv -o out/o.csv')
    assert (result.returncode, result.stderr) == (
        2,
        "error: cannot write out/o.csv: File too large\n",
    )
    assert outputs() == {"o.csv": "earlier"}


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["eval r.rules t.csv", "compile r.rules"])
def test_a_full_disk_behind_standard_output_is_an_error(command):
    result = shell(f'"$@" {command} > /dev/full')
    assert result.returncode == 2
    assert result.stderr.endswith("No space left on device\n") and "Traceback" not in result.stderr


@posix
def test_a_closed_pipe_is_quiet():
    result = shell('"$@" eval r.rules t.csv | head -n 1')
    assert (result.stdout, result.stderr) == ("decision,decision.score,decision.status\n", "")


@posix
@pytest.mark.parametrize("command", ["eval r.rules t.csv", "import r.rules"])
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_standard_output_by_name_is_appended_to(command, name):
    Path("log.txt").write_text("earlier\n")
    assert shell(f'"$@" {command} -o {name} >> log.txt').returncode == 0
    assert Path("log.txt").read_text() == "earlier\n" + shell(f'"$@" {command}').stdout


@pytest.mark.parametrize(
    "command",
    [
        "eval r.rules t.csv -o",
        "eval r.rules *.csv -o",
        "compile r.rules -o",
        "import r.rules -o",
        "train r.rules t.csv -o",
        "recall t.csv t.csv -o",
    ],
)
def test_a_url_is_refused_as_an_output(run, command):
    assert "it is a URL" in run(*command.split(), "s3://bucket/out", code=2).stderr
    with pytest.raises(rulenet.RulenetError, match="it is a URL"):
        rulenet.compile(RULES).save(Path("s3://bucket/out.rnet"))
    assert not Path("s3:").exists()


@posix
@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("eval r.rules - <&-", 2, "error: cannot read <stdin>: Bad file descriptor\n"),
        ("compile - <&-", 2, "error: cannot read -: Bad file descriptor\n"),
        ("eval r.rules t.csv >&-", 2, "error: standard output is closed\n"),
        ("compile r.rules >&-", 2, "error: standard output is closed\n"),
        ("eval r.rules t.csv -o out/o.csv <&- >&- 2>&-", 0, ""),
    ],
)
def test_a_closed_stream_fails_only_if_it_is_needed(command, code, message):
    result = shell(f'"$@" {command}')
    assert (result.returncode, result.stderr) == (code, message)


def test_redirected_output_is_utf8_whatever_the_code_page():
    command = [*RULENET, "eval", "r.rules", "-e", "a", "-e", "x=7"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "█" in printed.decode()


def test_a_quoted_pattern_is_not_expanded_on_windows():
    Path("u.csv").write_text(ROWS)
    program = (
        "import types, click.core, os, rulenet.cli;"
        "click.core.os = types.SimpleNamespace(**vars(os) | {'name': 'nt'}); rulenet.cli.main()"
    )
    command = [sys.executable, "-c", program, "eval", "r.rules", "*.csv", "-o", "out"]
    subprocess.run(command, check=True)
    assert set(outputs()) == {"t.csv", "u.csv"}


STALLING = """
import signal, time
from rulenet import cli
from rulenet.tables import writing

def stall(batches, file, *_):
    for batch in batches:
        batch.write_csv(file)
    time.sleep(60)

signal.signal(signal.SIGINT, signal.default_int_handler)
writing._write_text = stall
cli.main()
"""


@posix
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_nothing(ending):
    command = [sys.executable, "-c", STALLING, "eval", "r.rules", "t.csv", "-o", "out/o.csv"]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        while process.poll() is None and len("".join(outputs().values())) < len(ROWS):
            time.sleep(0.05)
        process.send_signal(ending)
        assert (process.communicate()[1], process.returncode) == (b"", 128 + ending)
    assert outputs() == {}


@posix
def test_an_output_never_overwrites_an_input(run):
    Path("soft.csv").symlink_to("t.csv")
    Path("hard.csv").hardlink_to("t.csv")
    for name in ("t.csv", "out/../t.csv", "soft.csv", "hard.csv", "r.rules"):
        assert "also an input" in run("eval", "r.rules", "t.csv", "-o", name, code=2).stderr
    assert "also an input" in run("compile", "r.rules", "-o", "r.rules", code=2).stderr
    assert "also an input" in shell('"$@" eval r.rules - -o t.csv < t.csv').stderr
    assert (Path("t.csv").read_text(), Path("r.rules").read_text()) == (ROWS, RULES)


@posix
def test_a_replaced_output_keeps_its_permissions_and_links(run):
    Path("out/o.csv").touch(0o600)
    Path("link.csv").symlink_to("out/o.csv")
    run("eval", "r.rules", "t.csv", "-o", "link.csv")
    assert Path("link.csv").is_symlink() and outputs()["o.csv"].startswith("decision,")
    assert Path("out/o.csv").stat().st_mode & 0o777 == 0o600


def test_names_stay_text_in_a_spreadsheet(run):
    formulas = ["=cmd()", "+A1", "-2+3", "@SUM(A1)", " =1", "-1|cmd!A0"]
    harmless = ["-5", "-1.5e3", "+7%", "A+", "-", "a=b"]
    values = formulas + harmless
    rules = [f'if x = v{i} then "=out" = "{value}"' for i, value in enumerate(values)]
    Path("r.rules").write_text("\n".join([*rules, 'if x = v6 then "=out" = -6']))
    Path("t.csv").write_text("x\n" + "".join(f"v{i}\n" for i in range(len(values))))
    headers, *rows = csv.reader(io.StringIO(run("eval", "r.rules", "t.csv", "--scores").stdout))
    assert all(header.startswith("'=out") for header in headers)
    assert [row[0] for row in rows] == [f"'{f}" for f in formulas] + ["-6|-5", *harmless[1:]]
    assert '"=out":"=cmd()"' in run("eval", "r.rules", "t.csv", "--json").stdout


def test_one_model_serves_many_threads():
    model, alone = rulenet.compile(RULES), rulenet.compile(RULES)

    def work(model, seed):
        x = np.random.default_rng(seed).random((300, len(model.receptors)))
        cases = [{"a": a, "x": x} for a in x[:50, 0].tolist() for x in (2, 7, None)]
        decided = [model.decide(case) for case in cases]
        return model.scores(x).tolist(), decided, model.evaluate(pl.DataFrame(cases)).rows()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(8) as pool:
            together = list(pool.map(work, [model] * 16, range(16)))
    finally:
        sys.setswitchinterval(interval)
    assert together == [work(alone, seed) for seed in range(16)]


FORKING = """
import os, signal, numpy as np, polars as pl, rulenet

model = rulenet.load("r.rules")
uses = [
    lambda: model.decide({"a": 1, "x": 7})["decision"],
    lambda: model.scores(np.ones((100_000, 3)), threads=2).sum(),
    lambda: model.evaluate(pl.DataFrame({"a": [1], "x": [7]}))["decision"][0],
]

def in_child():
    if os.fork() == 0:
        signal.alarm(60)
        try:
            for use in uses:
                print(use(), flush=True)
        except rulenet.RulenetError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()

in_child()
for use in uses:
    use()
in_child()
"""


FORKING_FIRST = """
import os, signal, polars as pl

frame = pl.read_csv("t.csv").head(1)
for use in ("evaluate(frame)", "explain(frame)", "refine(frame)", "refine('t.csv')"):
    if os.fork() == 0:
        signal.alarm(60)
        import rulenet
        try:
            eval(f"rulenet.load('r.rules').{use}")
        except rulenet.RulenetError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()
"""


@linux
def test_a_fork_before_rulenet_is_imported_is_noticed_too():
    result = subprocess.run([sys.executable, "-c", FORKING_FIRST], capture_output=True, text=True)
    assert result.stdout.count("forked after polars had run") == 4


@linux
def test_after_a_fork_a_model_works_or_says_why_not():
    result = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True)
    *answers, refusal, help = result.stdout.splitlines()
    assert answers == ["r", "50000.0", "r", "r", "50000.0"]
    assert "forked after polars had run" in refusal and "spawn" in help
