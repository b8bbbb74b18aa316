"""Open-PSA fault trees as a source, and their figures beside SCRAM's."""

import csv
import math
import shutil

import numpy as np
import pytest

import rulenet
from open_psa import exported, opposed, scram

EVENTS = "".join(
    f'<define-basic-event name="{name}"><float value="{chance}"/></define-basic-event>'
    for name, chance in (("a", 0.1), ("b", 0.2), ("c", 0.3))
)
A, B, C = (f'<basic-event name="{name}"/>' for name in "abc")


def document(formula, data=""):
    gate = f'<define-gate name="top"><label>It fails</label>{formula}</define-gate>'
    tree = f'<define-fault-tree name="tree">{gate}</define-fault-tree>'
    return f"<opsa-mef>{tree}<model-data>{EVENTS}{data}</model-data></opsa-mef>"


def event(expression):
    definition = f'<define-basic-event name="e">{expression}</define-basic-event>'
    rate = '<define-parameter name="rate" unit="hours-1"><float value="1e-5"/></define-parameter>'
    return document('<event name="e"/>', definition + rate)


@pytest.fixture
def load(tmp_path):
    def loaded(text, encoding="utf-8"):
        (tmp_path / "tree.xml").write_text(text, encoding)
        return rulenet.load(tmp_path / "tree.xml")

    return loaded


@pytest.mark.parametrize(
    ("text", "chance"),
    [
        (document(f"<and>{A}<or>{B}{C}</or></and>"), 0.1 * 0.44),
        (document(f"<and>{A}<not><or>{B}{C}</or></not></and>"), 0.1 * 0.56),
        (document(f"<nand>{A}{B}</nand>"), 0.98),
        (document(f"<nor>{A}{B}</nor>"), 0.72),
        (document(f"<xor>{A}{B}</xor>"), 0.26),
        (document(f"<iff>{A}{B}</iff>"), 0.74),
        (document(f"<imply><and>{A}{B}</and>{C}</imply>"), 1 - 0.02 * 0.7),
        (document(f'<atleast min="2">{A}{B}{C}</atleast>'), 0.098),
        (document(f'<or>{A}<constant value="false"/></or>'), 0.1),
        (event('<exponential><float value="1e-20"/><int value="10"/></exponential>'), 1e-19),
        (
            event('<exponential><parameter name="rate"/><system-mission-time/></exponential>'),
            1 - math.exp(-0.0876),
        ),
    ],
)
def test_gates_and_basic_events(load, text, chance):
    assert load(text).causes().chance == pytest.approx(chance, rel=1e-12, abs=0)


def test_a_house_event_is_known_unless_evidence_says_otherwise(load):
    house = '<define-house-event name="h"><constant value="true"/></define-house-event>'
    model = load(document(f'<or><and>{A}<house-event name="h"/></and>{B}</or>', house))
    assert [cut.events for cut in model.causes(cut_sets=9).cut_sets] == [["b"], ["a"]]
    assert model.causes("top", {"h": False}).chance == pytest.approx(0.2)


def test_names_stay_apart_and_stay_text(load):
    gates = (
        '<define-gate name="if"><and><gate name="part.A"/><gate name="A"/></and></define-gate>'
        f'<define-gate name="A">{A}</define-gate>'
        '<define-component name="part" role="private">'
        '<define-gate name="A"><gate name="x&quot; then y"/></define-gate>'
        f'<define-gate name="x&quot; then y">{B}</define-gate></define-component>'
    )
    text = (
        f'<define-fault-tree name="t">{gates}</define-fault-tree><model-data>{EVENTS}</model-data>'
    )
    model = load(f"<?xml version='1.0'?><!DOCTYPE opsa-mef><opsa-mef>{text}</opsa-mef>", "utf-16")
    assert model.causes({"if": True}).chance == pytest.approx(0.02)
    assert model.causes({"A": True}).chance == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (event("<Weibull/>"), "basic-event `e` has a `Weibull`"),
        (event('<float value="1.5"/>'), "has the chance 1.5"),
        (event('<float value="nan"/>'), "has `nan` for a float"),
        (event('<parameter name="other"/>'), "parameter `other`, which is not defined"),
        (
            event(
                '<exponential><parameter name="rate"/>'
                '<system-mission-time unit="years"/>'
                "</exponential>"
            ),
            "rate in hours-1 and a time in years",
        ),
        (document(A, '<define-CCF-group name="pumps"/>'), "`define-CCF-group` `pumps`"),
        (document(f"<cardinality>{A}</cardinality>"), "gate `top` has a `cardinality`"),
        (document('<gate name="a"/>'), "gate `a`, which is not defined"),
        (document(A, EVENTS), "`a` is defined twice"),
        (document(f"{'<not>' * 5000}{A}{'</not>' * 5000}"), "nests more than"),
        (document(f'<or>{A}<gate name="top"/></or>'), "cycle"),
        ('<!DOCTYPE x [<!ENTITY e "a">]>' + document('<event name="&e;"/>'), "entities are not"),
        ('<!DOCTYPE x SYSTEM "x.dtd">' + document(A), "entities are not read"),
        (document(A)[:-3], "not well-formed"),
    ],
    ids=lambda part: part[:30],
)
def test_the_rest_is_refused_by_name(load, text, message):
    with pytest.raises(rulenet.RulenetError, match=message):
        load(text)


@pytest.mark.skipif(not shutil.which("scram"), reason="scram is not installed")
@pytest.mark.parametrize("tree", ["baobab1", "das9201", "das9601", "ftr10", "isp9605", "isp9606"])
def test_fault_trees_give_the_figures_of_scram(tree, data, tmp_path):
    rulebase = rulenet.load(data / "aralia" / f"{tree}.rules").rulebase
    chances = np.random.default_rng(0).uniform(0.001, 0.1, len(rulebase.schema.inputs))
    (path := tmp_path / "tree.xml").write_text(exported(rulebase, chances))
    causes, theirs = rulenet.load(path).causes(), scram(path)
    assert len(theirs.events) > 20
    for event in opposed(causes, theirs)[:3]:
        sure = np.where(np.array(rulebase.schema.receptors) == event.name, 1, chances)
        path.write_text(exported(rulebase, sure))
        assert scram(path, order=1).chance == pytest.approx(event.raw * causes.chance, rel=1e-5)
    assert causes.cut_set_count == theirs.cut_sets


@pytest.mark.parametrize("tree", ["das9207", "edf9202", "edfpa15b", "elf9601", "isp9602"])
def test_fault_trees_have_their_published_cut_sets(tree, data):
    counts = dict(csv.reader((data / "aralia" / "cut-sets.csv").read_text().splitlines()))
    assert rulenet.load(data / "aralia" / f"{tree}.rules").causes().cut_set_count == int(
        counts[tree]
    )
