"""Saved networks: those of every release open, and damaged ones are refused."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import rulenet
from fuzz.saved_network import members_of, zipped
from rulenet import limits
from rulenet.lowering.gates import Gates
from rulenet.target import TARGETS

# Never write these files again: they stand for what users have saved.
FIXTURES = Path(__file__).parent / "fixtures"
MEMBERS = members_of((FIXTURES / "v1/speeding-gates.rnet").read_bytes())


@pytest.fixture
def load(tmp_path):
    def opened(content):
        (tmp_path / "n.rnet").write_bytes(content)
        return rulenet.load(tmp_path / "n.rnet")

    return opened


@pytest.mark.parametrize(("target", "score"), [("gates", 0.85), ("probability", 0.7)])
def test_version_1_opens_whole(target, score):
    model = rulenet.load(FIXTURES / f"v1/speeding-{target}.rnet")
    assert model.target == target
    assert [rule.line for rule in model.rulebase.rules] == [10, 11, 12, 13]
    case = {"car": "sedan", "tier": "gold", "raining": 0.7, "speed": 120, "load": 0.5}
    row = model.decide(case)
    assert (row["action"], row["inspect"]) == ("fine", False)
    assert model.scores([[1, 0, 0, 1, 0, 0, 0.7, 0, 0, 1, 1, 0]])[0, 0] == pytest.approx(score)
    row = model.decide(case | {"car": "coupé", "tier": None, "speed": 95})
    assert (row["action"], row["inspect"], row["payoff"] > 0) == ("warn", True, True)


RELEASED = json.loads((FIXTURES / "v1" / "expected.json").read_text("utf-8"))


def figures(lines):
    """The mark and score of each decision, and each line of scores. A plain 0 or 1 is left out."""
    told = (line for line in lines if re.match(r"  ([✓✗]|scores:) ", line))
    return [re.sub(r"  [01]$", "", line) for line in told]


@pytest.mark.parametrize("name", RELEASED)
@pytest.mark.parametrize("saved_again", [False, True])
def test_version_1_has_the_releases_rows_and_explanations(name, saved_again, tmp_path):
    model = rulenet.load(FIXTURES / "v1" / f"{name}.rnet")
    if saved_again:
        model.save(tmp_path / "again.rnet")
        model = rulenet.load(tmp_path / "again.rnet")
    assert model.target == RELEASED[name]["target"]
    for known in RELEASED[name]["cases"]:
        row, expected = model.decide(known["case"], scores=True), known["row"]
        explanation = repr(model.explain(known["case"], model.decisions[0])).split("\n")
        if name == "probability":  # its conditions have gained their chances, and false its score
            expected = expected | {"inspect.score": expected["inspect=true"]}
        # The wording has changed since, but not the answers or the decisions' scores.
        assert explanation[1] == known["explanation"][0]
        if name not in ("probability", "reworded"):
            assert figures(explanation) == figures(known["explanation"])
        assert row == pytest.approx(expected)


@pytest.mark.parametrize("name", ["gates", "auto"])
def test_version_2_is_explained_without_wiring_its_rules_again(name, monkeypatch):
    monkeypatch.delattr(Gates, "conjunction")
    model = rulenet.load(FIXTURES / "v2" / f"{name}.rnet")
    explanation = model.explain({"car": "sedan", "raining": 0.7, "speed": 115, "load": 0.5})
    score = {"gates": 0.85, "auto": 0.7}[name]
    assert model.target == name
    assert explanation.outputs[0].grounds[0].parts[0].excitation == pytest.approx(score)


def test_version_2_keeps_computed_fields_and_amounts():
    case = {"fico": 650, "debt": 30, "income": 50, "housing": "renter"}
    case |= {"born": "2003-06-02", "applied": "2026-06-01"}
    row = rulenet.load(FIXTURES / "v2" / "credit.rnet").decide(case)
    assert (row["reasons"], row["points"], row["dti"]) == (["high_dti", "several_risks"], 6, 0.6)


@pytest.mark.parametrize("target", TARGETS)
def test_saving_loses_nothing_and_is_repeatable(tmp_path, target):
    model = rulenet.compile(
        "input x: a, b\ninput y: c, d\nif a & c then p\nif b & d then q", target
    )
    model.save(tmp_path / "1.rnet")
    again = rulenet.load(tmp_path / "1.rnet")
    again.save(tmp_path / "2.rnet")
    assert (tmp_path / "1.rnet").read_bytes() == (tmp_path / "2.rnet").read_bytes()
    x = np.random.default_rng(0).random((50, 4))
    assert np.array_equal(again.scores(x), model.scores(x))


def with_header(**changes):
    header = json.loads(MEMBERS["header.json"])
    changed = {key: change(header[key]) for key, change in changes.items()}
    return zipped(MEMBERS | {"header.json": json.dumps(header | changed)})


def with_last(name, value, dtype="<i8"):
    return zipped(MEMBERS | {name: MEMBERS[name][:-8] + np.array(value, dtype).tobytes()})


def overlapping(inputs):
    inputs[-1]["ranges"][0][1] = "5.0"
    return inputs


DAMAGE = {
    "not a rulenet network": b"if a then b",
    "File is not a zip file": zipped(MEMBERS)[:-30],
    "Bad CRC": zipped(MEMBERS).replace(b"otherwise", b"OTHERWISE"),
    "lacks 'weights'": zipped({n: m for n, m in MEMBERS.items() if n != "weights"}),
    "another method": zipped(MEMBERS, zipfile.ZIP_BZIP2),
    "recursion": zipped(MEMBERS | {"header.json": "[" * 100_000}),
    "upgrade rulenet": with_header(version=lambda _: 1000),
    "differ in length": with_header(names=lambda names: names[:-1]),
    "share a name": with_header(names=lambda names: ["x"] * len(names)),
    "surrogate": with_header(names=lambda names: ["\ud800", *names[1:]]),
    "a line that the rules lack": with_header(lines=lambda lines: [*lines[:-1], [99]]),
    "`load` is inconsistent": with_header(inputs=overlapping),
    "does not fit": with_header(outputs=lambda outputs: outputs[:1]),
    "earlier neuron": with_last("sources", 2**32 + 1),
    "miscounted": with_last("offsets", 2**40),
    "a neuron that it lacks": with_last("decisions", -1),
    "unknown kind": with_last("transfers", 99),
    "quorum": with_last("quorums", 99),
    "not a finite number": with_last("weights", np.nan, "<f8"),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_refused(load, message):
    with pytest.raises(rulenet.RulenetError, match=message):
        load(DAMAGE[message])


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_other_rules_than_the_networks_are_not_used_to_explain_it(load, version):
    members = members_of((FIXTURES / version / "gates.rnet").read_bytes())
    with pytest.raises(rulenet.RulenetError, match="does not fit its rules"):
        _ = load(zipped(members | {"rules.txt": "\n" * 20 + "if a then b"})).rulebase


def test_a_map_of_other_nodes_is_not_used(load):
    members = members_of((FIXTURES / "v2" / "gates.rnet").read_bytes())
    reworded = members["rules.txt"].replace(b"(raining | heavy)", b"(raining | light)")
    with pytest.raises(rulenet.RulenetError, match="does not fit its rules"):
        _ = load(zipped(members | {"rules.txt": reworded})).rulebase


@pytest.mark.parametrize("limit", ["SAVED_NETWORK_BYTES", "SAVED_HEADER_BYTES"])
def test_what_is_too_large_to_open_is_not_saved_either(load, tmp_path, monkeypatch, limit):
    model = rulenet.compile("\n".join(f"if a{i} then r" for i in range(1000)))
    monkeypatch.setattr(limits, limit, 20_000)
    with pytest.raises(rulenet.RulenetError, match="unpacks to more than"):
        load(zipped(MEMBERS | {"header.json": " " * 10**6}, zipfile.ZIP_DEFLATED))
    with pytest.raises(rulenet.RulenetError, match="too large to save"):
        model.save(tmp_path / "large.rnet")
