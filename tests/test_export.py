import itertools
import json
import re
import shutil
import subprocess
import sys

import networkx as nx
import numpy as np
import onnx
import onnxruntime
import pytest

import rulenet
from conftest import EXAMPLES
from oracle import RandomRules
from rulenet.compiled import Compiled
from rulenet.exporters.onnx import to_onnx
from rulenet.lowering import Lowered
from rulenet.network import Combine, NetworkBuilder, Transfer
from rulenet.schema import Input, Output, Schema
from rulenet.target import TARGETS, Target

AWKWARD = r"""
input "a <b> & \"c\"": "module", "*/ x", "größe\\"
input "// synthesis translate_off"
output "end; é": "1 + 1", "😀"
if "module" & "// synthesis translate_off" then "1 + 1"
if "*/ x" | "größe\\" then "😀"
"""

needs_icarus = pytest.mark.skipif(not shutil.which("iverilog"), reason="iverilog is not installed")


def onnx_scores(compiled, x):
    content = to_onnx(compiled)
    onnx.checker.check_model(content, full_check=True)
    return onnxruntime.InferenceSession(content).run(["decisions"], {"receptors": x})[0]


def assert_onnx_agrees(model):
    r = np.random.default_rng(0)
    x = r.random((200, len(model.receptors)), np.float32)
    x[:100] = r.choice([0, 0.5, 1], x[:100].shape)
    np.testing.assert_allclose(onnx_scores(model.compiled, x), model.scores(x), 1e-5, 1e-6)


@pytest.mark.parametrize("target", TARGETS)
def test_onnx_runtime_gives_the_engines_scores(target):
    assert_onnx_agrees(rulenet.load(EXAMPLES / "five.rules", target))
    for seed in range(15 * (target != "uniform")):
        assert_onnx_agrees(rulenet.compile(RandomRules(seed).text, target))


@pytest.mark.parametrize("options", [{"floor": 0, "delta": 0.4}, {"fan_in": 5, "delta": 0.1}])
def test_onnx_with_other_conjunctors(options):
    assert_onnx_agrees(rulenet.load(EXAMPLES / "diagnosis.rules", **options))


@pytest.mark.parametrize("method", ["refine", "hebb", "teach"])
def test_trained_networks(method, run, tmp_path):
    model, rows = rulenet.compile("if a & (b | c) then go otherwise stop"), "rows.csv"
    cases = [*itertools.product([0, 1], repeat=3)] * 5
    labelled = (f"{a},{b},{c},{'go' if a and b else 'stop'}\n" for a, b, c in cases)
    (tmp_path / rows).write_text("a,b,c,decision\n" + "".join(labelled))
    trained = getattr(model, method)(rows)
    assert_onnx_agrees(trained)
    trained.save("net.rnet")
    assert "this one is trained" in run("export", "net.rnet", "-o", "x.v", code=2).stderr
    run("export", "net.rnet", "-o", "x.graphml")
    assert len(nx.read_graphml("x.graphml")) == trained.compiled.size[0]
    if method == "refine":
        run("export", "net.rnet", rows, "-o", "cli.rules")
        with pytest.warns(UserWarning, match="real rows"):
            trained.export("api.rules")
        assert rulenet.load("cli.rules").decisions == rulenet.load("api.rules").decisions


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize(("combine", "transfer"), [*itertools.product(Combine, Transfer)])
def test_onnx_has_every_kind_of_neuron(combine, transfer, precise):
    r, inputs = np.random.default_rng(0), [Input(f"x{i}") for i in range(90)]
    builder = NetworkBuilder([input.name for input in inputs])
    kind = {"combine": combine, "transfer": transfer, "threshold": 0.4, "bias": 0.1}
    neurons = [
        builder.add(f"n{i}", r.integers(90, size=i % 4).tolist(), r.random(i % 4).tolist(), **kind)
        for i in range(80)
    ]
    network = builder.build(neurons, [0], precise=precise)
    schema = Schema(tuple(inputs), (Output("y", tuple(map(str, neurons))),))
    assert_onnx_agrees(
        rulenet.Model(Compiled(schema, Lowered(network), Target.of().trained("by hand"), ""))
    )


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_onnx_of_rules_that_read_nothing(rows):
    compiled = rulenet.compile("output y: a, b otherwise b").compiled
    assert onnx_scores(compiled, np.zeros((rows, 0), np.float32)).tolist() == [[0, 1]] * rows


def test_onnx_grows_with_the_layers_and_not_with_the_neurons():
    r = np.random.default_rng(0)
    rules = (f"if a{a} & b{b} & c{c} then d{a % 3}" for a, b, c in r.integers(99, size=(3000, 3)))
    model = rulenet.compile("\n".join(rules), "gates")
    content = to_onnx(model.compiled)
    assert len(onnx.load_from_string(content).graph.node) < 60
    assert len(content) < 16 * len(model.network.sources)
    assert_onnx_agrees(model)


def simulated(model, x, folder):
    model.export(folder / "my net.v")
    inputs, outputs = len(model.receptors), len(model.decisions)
    rows = ("".join(map(str, row[::-1])) for row in x)
    steps = "\n".join(f'x = {inputs}\'b{row}; #1 $display("%b", y);' for row in rows)
    (folder / "bench.v").write_text(
        f"module bench; reg [{inputs - 1}:0] x; wire [{outputs - 1}:0] y;\n"
        f"rules_my_net net(.receptors(x), .decisions(y)); initial begin\n{steps}\nend endmodule\n"
    )
    subprocess.run(["iverilog", "-g2001", "my net.v", "bench.v"], cwd=folder, check=True)
    printed = subprocess.check_output(["vvp", "a.out"], cwd=folder, text=True)
    return [[int(bit) for bit in line[::-1]] for line in printed.split()]


def assert_verilog_agrees(text, folder):
    model = rulenet.compile(text, "threshold")
    count = len(model.receptors)
    x = np.random.default_rng(0).integers(2, size=(500, count))
    x = np.array([*itertools.product([0, 1], repeat=count)]) if count <= 10 else x
    assert simulated(rulenet.compile(text), x, folder) == model.scores(x).tolist()


@needs_icarus
def test_icarus_gives_the_engines_answers(tmp_path):
    texts = [RandomRules(seed).text for seed in range(20)]
    for text in [(EXAMPLES / "five.rules").read_text(), AWKWARD, *texts]:
        assert_verilog_agrees(text, tmp_path)


@needs_icarus
def test_icarus_simulates_c432(data, tmp_path):
    assert_verilog_agrees((data / "iscas85" / "c432.rules").read_text(), tmp_path)


def test_awkward_names_survive_every_format(run, tmp_path):
    model = rulenet.compile(AWKWARD)
    for suffix in ("onnx", "v", "graphml", "rules"):
        run("export", "-", "-o", f"x.{suffix}", stdin=AWKWARD)
    metadata = onnxruntime.InferenceSession("x.onnx").get_modelmeta().custom_metadata_map
    assert tuple(json.loads(metadata["receptors"])) == model.receptors
    assert tuple(json.loads(metadata["decisions"])) == model.decisions
    verilog = (tmp_path / "x.v").read_text("ascii")
    ports = re.findall(r"(?:receptors|decisions)\[\d+\].*?// (.*)", verilog)
    assert tuple(map(json.loads, ports)) == model.receptors + model.decisions
    graph = nx.read_graphml("x.graphml")
    labels = {label for _, label in graph.nodes("label")}
    assert labels == {model.network.names[i] for i in np.flatnonzero(model.network.visible)}
    assert {name for _, name in graph.nodes(data="decision") if name} == set(model.decisions)
    assert rulenet.load("x.rules").receptors == model.receptors


def test_graphml_has_the_networks_synapses(tmp_path):
    rulenet.compile('if "a\x01" & b then c').export(tmp_path / "x.graphml")
    graph = nx.read_graphml(tmp_path / "x.graphml")
    graph = nx.relabel_nodes(graph, dict(graph.nodes("label")))
    assert set(graph.edges(data="weight")) == {("a\\u0001", "c", 0.5), ("b", "c", 0.5)}
    assert graph.nodes["c"]["lines"] == "1"


def test_graphml_ids_are_the_name_tokens_that_its_schema_asks_for(tmp_path):
    model = rulenet.compile('if ("a b" | "a\ufffe" | "a\\\\ufffe") & x > 1 then "c d"')
    model.export(tmp_path / "x.graphml")
    graph = nx.read_graphml(tmp_path / "x.graphml")
    assert list(graph) == [f"n{index}" for _, index in graph.nodes("index")]
    labels = [label for _, label in graph.nodes("label")]
    assert "a b" in labels and labels.count("a\\ufffe") == 2


def test_refusals_leave_no_file(run, tmp_path, monkeypatch):
    five = EXAMPLES / "five.rules"
    assert ".graphml" in run("export", five, "-o", "x.png", code=2).stderr
    assert "DATA" in run("export", five, EXAMPLES / "five.csv", "-o", "x.v", code=2).stderr
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "rulenet.exporters.onnx")
    assert 'pip install ".[onnx]"' in run("export", five, "-o", "x.onnx", code=2).stderr
    assert not list(tmp_path.iterdir())
