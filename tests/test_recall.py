import io
from pathlib import Path

import polars as pl
import pytest

from conftest import EXAMPLES

FAULTS, SYMPTOMS = EXAMPLES / "faults.csv", EXAMPLES / "symptoms.csv"
REFERENCE = "a,b,c,d\n0,0,1,0\n1,0,0,0\n0,1,0,1\n"


@pytest.fixture
def recall(run):
    def invoke(patterns, probes, *options, code=0):
        Path("patterns.csv").write_text(patterns)
        Path("probes.csv").write_text(probes)
        return run("recall", "patterns.csv", "probes.csv", *options, code=code)

    return invoke


def column(result, name):
    return pl.read_csv(io.StringIO(result.stdout))[name].to_list()


def test_the_reference_recalls(recall):
    result = recall(REFERENCE, REFERENCE + "0,1,1,1\n", "--rule", "hebbian")
    assert result.stdout.splitlines() == [
        "a,b,c,d,recall.distance,recall.status,recall.pattern",
        "0,0,1,0,0,stored,1",
        "1,0,0,0,0,stored,2",
        "0,1,0,1,0,stored,3",
        "0,1,0,1,1,stored,3",
    ]
    assert "crowded" in result.stderr


def test_it_repairs_fills_in_and_pipes_into_eval(run):
    result = run("recall", FAULTS, SYMPTOMS)
    assert column(result, "flow") == ["normal", "surging", "normal", "low", None]
    assert column(result, "recall.distance") == [1, 0, 1, 1, 0]
    assert column(result, "recall.pattern")[:2] == ["healthy", "cavitation"]
    assert result.stderr == "5 probes: 4 stored, 1 incomplete\n"
    decided = run("eval", EXAMPLES / "faults.rules", "-", "--keep", "id", stdin=result.stdout)
    assert column(decided, "id") == ["P1", "P2", "P3", "P4", "P5"]
    assert column(decided, "action") == ["run", "service", "service", "stop", None]


def test_spellings_order_and_other_columns(recall):
    patterns = "colour,big,n\nRed,TRUE,2\nblue,FALSE,4\nred ,TRUE,2\n"
    result = recall(patterns, "note,N,Big,colour\n007,2.0,?, RED\n,n/a,10%,blue\n")
    assert result.stdout.splitlines()[1:] == [
        "007,2,TRUE,Red,0,stored,1",
        ",4,FALSE,blue,0,stored,2",
    ]


def test_a_value_that_no_pattern_has_is_noise(recall):
    result = recall(FAULTS.read_text(), SYMPTOMS.read_text().replace("rattle", "clatter"))
    assert column(result, "noise")[1] == "rattle"
    assert column(result, "recall.distance")[1] == 1


def test_several_strays_in_a_row_do_not_mislead(recall):
    result = recall(
        FAULTS.read_text(), SYMPTOMS.read_text().replace("P1,normal,low,normal", "P1,ok,ok,ok")
    )
    assert (column(result, "recall.pattern")[0], column(result, "recall.distance")[0]) == (
        "healthy",
        3,
    )


def test_a_label_is_never_overwritten_by_strangers(recall):
    tables = [path.read_text().replace("id,", "pump,") for path in (FAULTS, SYMPTOMS)]
    assert "most values of `pump` are in no pattern" in recall(*tables, code=2).stderr
    assert column(recall(*tables, "--keep", "pump"), "pump") == ["P1", "P2", "P3", "P4", "P5"]


def test_weak_patterns_are_named(recall):
    patterns = FAULTS.read_text() + "leak,normal,normal,normal,hum,no,no,yes,no\n"
    assert "interfere: healthy with leak\n" in recall(patterns, patterns).stderr
    assert "not stable: healthy" in recall(patterns, patterns, "--rule", "hebbian").stderr


def test_typed_columns_keep_their_types(run):
    patterns = pl.DataFrame(
        {"on": [True, False], "doors": [2, 4], "lit": [1, 1], "car": ["a", "b"]}
    )
    patterns.write_parquet("patterns.parquet")
    patterns.with_columns(on=None).write_parquet("probes.parquet")
    run("recall", "patterns.parquet", "probes.parquet", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").select(patterns.columns).equals(patterns)


def test_no_probes_give_the_header(recall):
    assert recall(REFERENCE, "a,b,c,d\n").stdout.startswith("a,b,c,d,recall.distance")


def test_many_probes_keep_their_order(run):
    probes = pl.read_csv(FAULTS).sample(150_000, with_replacement=True, seed=0)
    probes.with_columns(vibration=None).write_parquet("probes.parquet")
    run("recall", FAULTS, "probes.parquet", "-o", "out.parquet")
    assert pl.read_parquet("out.parquet").select(probes.columns).equals(probes)


@pytest.mark.parametrize(
    ("patterns", "probes", "options", "message"),
    [
        ("a,b\n", "a,b\n1,0\n", [], "cannot remember 0 patterns"),
        ("a,b\n1,0\n0,\n", "a,b\n1,0\n", [], "pattern 2 is blank in column `b`"),
        ("a,colour\n1,0\n", "a,color\n1,0\n", [], "did you mean `color`?"),
        (REFERENCE, "a,b,c,d\n0,0,7,0\n", [], "column `c`: `7` is not a confidence"),
        (REFERENCE, REFERENCE, ["--keep", "e"], "no column `e` to keep"),
        (REFERENCE, REFERENCE, ["-o", "probes.csv"], "also an input"),
    ],
)
def test_bad_input(recall, patterns, probes, options, message):
    assert message in recall(patterns, probes, *options, code=2).stderr


def test_an_empty_column_of_the_patterns_is_not_remembered(recall):
    result = recall(REFERENCE.replace("\n", ",\n"), REFERENCE)
    assert column(result, "recall.pattern") == [1, 2, 3]
