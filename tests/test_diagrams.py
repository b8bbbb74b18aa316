import json
from xml.etree import ElementTree

import pytest

import rulenet
from conftest import EXAMPLES
from rulenet.feedback.drawing import draw
from rulenet.feedback.selfwiring import SelfWiring
from rulenet.target import TARGETS

FIVE = EXAMPLES / "five.rules"
NAMES = ['say "hi"', "a\\N\\", "<b>x</b>", "&amp;", "дождь"]


def elements(svg, kind):
    return {
        e.get("id")
        for e in ElementTree.fromstring(svg).iter()
        if kind in e.get("class", "").split()
    }


def test_each_neuron_and_synapse_has_its_id():
    model = rulenet.load(FIVE)
    svg, index = model.draw({"A1": 1, "B3": 1, "C4": 1}).svg, model.network.names.index
    assert (len(elements(svg, "neuron")), len(elements(svg, "synapse"))) == (24, 29)
    assert f"n{index('B2|B3')}" in elements(svg, "disjunctor")
    synapses = model.paths(case={"A1": 1, "B3": 1, "C4": 1}).synapses
    assert elements(svg, "lit") == {f"s{index(a)}-{index(b)}" for a, b in synapses}


def test_models_and_paths_show_themselves_in_jupyter():
    model = rulenet.load(FIVE)
    assert len(elements(model._repr_svg_(), "neuron")) == 24
    assert len(elements(model.paths("R1", "A1,B1,C1")._repr_svg_(), "neuron")) == 7


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<?xml"), ("PNG", b"\x89PNG"), ("pdf", b"%PDF"), ("dot", b"digraph")],
)
def test_formats_need_no_system_graphviz(run, tmp_path, monkeypatch, suffix, start):
    monkeypatch.setenv("PATH", "")
    for command in ("draw", "matrix"):
        run(command, FIVE, "-o", f"{command}.{suffix}")
        assert (tmp_path / f"{command}.{suffix}").read_bytes().startswith(start)


@pytest.mark.parametrize("target", TARGETS)
def test_every_target_and_its_dag_can_be_drawn(target):
    model = rulenet.load(FIVE, target)
    for rules in (False, True):
        svg = model.draw({"A1": 1, "B3": 1, "C4": 1}, "R3", rules=rules).svg
        assert len(elements(svg, "decision")) == 1
        assert elements(svg, "lit")


def test_inhibitory_synapses_are_marked():
    svg = rulenet.compile("if a & !b then c", "threshold").draw().svg
    assert [name.partition("-")[0] for name in elements(svg, "inhibitory")] == ["s1"]


@pytest.mark.parametrize("name", NAMES)
def test_names_appear_literally(run, tmp_path, name):
    quoted = json.dumps(name, ensure_ascii=False)
    (tmp_path / "odd.rules").write_text(f"input g: {quoted}, y\nif {quoted} then z", "utf-8")
    for command in ("draw", "matrix"):
        run(command, "odd.rules", "-o", "odd.svg")
        texts = ElementTree.parse(tmp_path / "odd.svg").iterfind(".//{*}text")
        assert name in [text.text.strip().removeprefix("g=") for text in texts]
    path = json.loads(run("paths", "odd.rules", "--from", name, "--json").stdout)
    assert path["neurons"][0].removeprefix("g=") == name
    assert name in run("matrix", "odd.rules").stdout
    assert f"✓ {quoted}" in run("explain", "odd.rules", "-e", name).stdout


def test_a_large_network_is_refused_but_can_be_cut(run):
    text = "\n".join(f"if a{i} & b{i} then d{i}" for i in range(200))
    assert "--to and --from" in run("draw", "-", stdin=text, code=2).stderr
    assert "d7" in run("draw", "-", "--to", "d7", stdin=text).stdout
    assert rulenet.compile(text)._repr_svg_() is None


def test_an_unknown_format_writes_nothing(run, tmp_path):
    assert ".svg" in run("draw", FIVE, "-o", "five.gif", code=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", NAMES)
def test_names_appear_literally_in_tooltips(name):
    svg = rulenet.compile(f"if {json.dumps(name, ensure_ascii=False)} then z").draw().svg
    links = ElementTree.fromstring(svg).iterfind(".//{*}a")
    assert f"{name}: receptor" in [
        link.get("{http://www.w3.org/1999/xlink}title") for link in links
    ]


def test_a_long_formula_is_shown_as_its_outermost_operator():
    model = rulenet.compile("if atleast(2, first, second, third) & fourth | fifth then y")
    dot = model.draw().dot
    assert (dot.count("<at least 2 of …>"), dot.count("<… &amp; …>")) == (1, 1)


def test_a_diagram_has_the_authors_words_and_the_cases_numbers():
    dot = rulenet.compile("if a | n >= 5 & b then x\nif a & b then y").draw({"n": 7}).dot
    assert "n &gt;= 5 &amp; b" in dot
    assert "n </b>= 7" in dot


def test_weights_that_are_all_alike_are_stated_once():
    dot = rulenet.load(FIVE).teach().draw().dot
    assert "every weight" in dot
    assert 'label=" 1 "' not in dot


@pytest.mark.parametrize(
    "name",
    ["x" * 20_000, "'" * 20_000, "a&" * 10_000, "\\😀" * 10_000, "a\ufffe\uffff\x01\x0b", "a--]]>"],
    ids=["long", "escaped", "operators", "wide", "forbidden", "markup"],
)
def test_any_name_gives_a_well_formed_picture(run, tmp_path, name):
    a, b, c = ('"' + name.replace("\\", "\\\\") + f'{end}"' for end in range(3))
    (tmp_path / "odd.rules").write_text(f"input {a}: {b}, y\nif {b} then {c}", "utf-8")
    run("draw", "odd.rules", "-o", "network.svg")
    run("draw", "odd.rules", "--rules", "-o", "rules.svg")
    run("matrix", "odd.rules", "-o", "matrix.svg")
    brain = SelfWiring()
    brain.sensor(f"{name}2", (0, 0))
    draw(brain, tmp_path / "brain.svg")
    for picture in ("network", "rules", "matrix", "brain"):
        texts = ElementTree.parse(tmp_path / f"{picture}.svg").iterfind(".//{*}text")
        assert any(text.text.strip().endswith("2") and len(text.text) <= 201 for text in texts)
