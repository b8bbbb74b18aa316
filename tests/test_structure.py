"""The successor matrix, paths and ticks."""

import csv
import json
import random
from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

import rulenet
from conftest import EXAMPLES
from oracle import RandomRules, neuron_values
from rulenet import RulenetError
from rulenet.explain import matrix as matrices
from rulenet.explain.paths import MOST_COUNTED
from rulenet.target import TARGETS

FIVE = EXAMPLES / "five.rules"


def random_dag(seed):
    r, lines, names = random.Random(seed), [], [f"x{i}" for i in range(5)]
    for i in range(12):
        operands = [r.choice(["", "", "!"]) + name for name in r.sample(names, r.randint(2, 3))]
        lines.append(f"if {r.choice('&|').join(operands)} then h{i}")
        names.append(f"h{i}")
    model = rulenet.compile("\n".join(lines), r.choice(["gates", "fuzzy", "threshold"]))
    network, graph = model.network, nx.DiGraph()
    for neuron in np.flatnonzero(network.visible):
        graph.add_node(network.names[neuron])
        graph.add_edges_from(
            (network.names[s], network.names[neuron]) for s in network.inputs[neuron]
        )
    return model, graph, r


def test_the_reference_matrix():
    model = rulenet.load(FIVE)
    matrix, graph = model.matrix(), model.graph()
    weights = np.asarray(matrix)
    assert (weights.shape, np.count_nonzero(weights)) == ((24, 24), 29)
    assert ((~weights.any(axis=1)).sum(), (~weights.any(axis=0)).sum()) == (10, 5)
    assert weights[matrix.names.index("A1&B1"), matrix.names.index("A1")] == 0.5
    assert (weights == nx.to_numpy_array(graph, matrix.names).T).all()


@pytest.mark.parametrize("target", ["gates", "uniform", "threshold", "fuzzy"])
def test_roles_do_not_depend_on_the_target(target):
    roles = rulenet.load(FIVE, target).graph().nodes(data="role")
    assert [roles[n] for n in ("A1", "B2|B3", "R3")] == ["receptor", "disjunctor", "conjunctor"]


def test_the_reference_path(run):
    for to, sources in (("R1", "A1,B1,C1"), ("decision=R1", "A=A1, b1, C = C1")):
        path = json.loads(run("paths", FIVE, "--to", to, "--from", sources, "--json").stdout)
        hidden = {"A1&B1", "C1|C2|C3", "(C1|C2|C3)|(C4|C5)"}
        assert set(path["neurons"]) == {"A1", "B1", "C1", "R1"} | hidden
    critical = json.loads(run("paths", FIVE, "--critical", "--json").stdout)
    assert {len(chain) for chain in critical["chains"]} == {4}


def test_the_reference_ticks(run):
    output = run("paths", FIVE, "-e", "A1", "-e", "B3", "-e", "C4", "--ticks", "--json").stdout
    assert [set(tick["excited"]) for tick in json.loads(output)["ticks"]] == [
        {"A1", "B3", "C4"},
        {"B2|B3", "C4|C5"},
        {"A1&(B2|B3)", "(C1|C2|C3)|(C4|C5)"},
        {"R3"},
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_closure_equals_networkx(seed, monkeypatch):
    monkeypatch.setattr(matrices, "_CELLS_PER_BATCH", 200)
    model, graph, _ = random_dag(seed)
    matrix, expected = model.matrix(), set(nx.transitive_closure_dag(graph).edges)
    names = matrix.names
    assert {(names[j], names[i]) for i, j in np.argwhere(matrix.closure)} == expected
    links = [link for batch in matrix.links(True) for link in zip(*batch, strict=True)]
    assert {(names[j], names[i]) for j, i, _ in links} == expected
    assert {(names[j], names[i]) for j, i, w in links if not np.isnan(w)} == set(graph.edges)


@pytest.mark.parametrize("seed", range(12))
def test_paths_equal_networkx(seed):
    model, graph, r = random_dag(seed)
    starts, ends = r.sample(model.receptors, 3), ["h11"]
    case = {name: r.choice([0, 0.7, 1]) for name in model.receptors}
    levels = neuron_values(model.network, list(case.values()))
    excited = {name for name, x in zip(model.network.names, levels, strict=True) if x > 1e-6}

    static = [chain for start in starts for chain in nx.all_simple_paths(graph, start, ends)]
    dynamic = [chain for chain in static if excited.issuperset(chain)]
    for path, chains in (
        (model.paths(ends, starts), static),
        (model.paths(ends, starts, case), dynamic),
    ):
        assert set(path.neurons) == {name for chain in chains for name in chain}
        longest = max(map(len, chains), default=0)
        for critical in (False, True):
            wanted = sorted(chain for chain in chains if not critical or len(chain) == longest)
            found = path.chains(10**5, critical)
            assert (found.total, found.longest, sorted(found.listed)) == (
                len(wanted),
                longest,
                wanted,
            )

    beginnings = {tuple(chain[:n]) for chain in static for n in range(2, len(chain) + 1)}
    died = {c for c in beginnings if excited.issuperset(c[:-1]) and c[-1] not in excited}
    found = path.degenerate(10**5)
    assert (found.total, set(map(tuple, found.listed))) == (len(died), died)


@pytest.mark.parametrize(("rungs", "total"), [(80, 2**81), (1100, MOST_COUNTED)])
def test_chains_are_counted_without_being_listed(rungs, total):
    rules = (f"if a{i} & b{i} then a{i + 1}; if a{i} | b{i} then b{i + 1}" for i in range(rungs))
    chains = rulenet.compile("\n".join(rules)).paths().chains(limit=3)
    assert (chains.total, chains.longest, len(chains.listed)) == (total, rungs + 1, 3)


def test_the_multiplier_has_about_ten_to_the_twenty_chains(data):
    assert 5e19 < rulenet.load(data / "iscas85" / "c6288.rules").paths().chains().total < 5e20


@pytest.mark.parametrize("seed", range(10))
def test_frames_come_whole_out_of_the_pipeline(seed):
    rules = RandomRules(seed)
    model = rulenet.compile(rules.text, ["gates", "threshold", "probability"][seed % 3])
    pipeline, cases = model.pipeline(), rules.random.choices(rules.situations(), k=8)
    answers = [pipeline.tick(case) for case in [*cases, *[None] * (pipeline.delay + 1)]]
    assert answers[: pipeline.delay] + answers[-1:] == [None] * (pipeline.delay + 1)
    for case, answer in zip(cases, answers[pipeline.delay :], strict=False):
        row = model.decide(case, scores=True)
        assert answer == pytest.approx({name: row[name] for name in model.decisions})


@pytest.mark.parametrize("target", TARGETS)
def test_the_wave_ends_at_the_scores(target):
    model, case = rulenet.load(FIVE, target), {"A1": 0.9, "B2": 0.6, "B3": 0.4, "C4": 1}
    levels = {}
    for tick in model.ticks(case):
        levels |= tick.excited | tick.changed | dict.fromkeys(tick.silenced, 0)
        assert max(levels.values()) < 10
    if target in ("auto", "probability"):  # their ticks run `gates`
        model = rulenet.load(FIVE, "gates")
    row, names = model.decide(case, scores=True), ["R1", "R2", "R3", "R4", "R5"]
    assert [levels.get(n, 0) for n in names] == pytest.approx([row[f"decision={n}"] for n in names])


def test_a_negation_is_reported_apart():
    path = rulenet.compile("if a & !b then c").paths(case={"a": 1, "b": 0})
    assert (path.neurons, path.negations) == (["a", "c"], ["!b"])


def test_the_matrix_as_csv(run, tmp_path):
    run("matrix", FIVE, "--closure", "-o", "s.csv")
    header, *rows = csv.reader((tmp_path / "s.csv").read_text().splitlines())
    assert header[1:] == [row[0] for row in rows]
    r1 = dict(zip(header, rows[header.index("R1") - 1], strict=True))
    assert (r1["A1&B1"], r1["A1"], r1["A2"]) == ("0.5", "*", "0")
    assert len(run("matrix", FIVE, "--edges").stdout.splitlines()) == 1 + 29


def test_a_spreadsheet_gets_no_formula_but_keeps_negative_weights(run):
    output = run("matrix", "-", "-o", "-", stdin='if !"=1+1" then neuron').stdout
    assert [*csv.reader(output.splitlines())] == [
        ["neuron_", "'=1+1", "neuron"],
        ["'=1+1", "0", "0"],
        ["neuron", "-1", "0"],
    ]


def test_a_synapse_of_weight_zero_is_still_direct():
    network = rulenet.compile("if a & b then c").network
    matrix = matrices.SuccessorMatrix(replace(network, weights=network.weights * 0))
    assert (matrix.direct.sum(), matrix.transitive.sum()) == (2, 0)


def test_names_with_commas_and_unknown_names():
    model = rulenet.load(EXAMPLES / "speeding.rules")
    assert model.paths("fine", "speed=[130, inf),raining").chains().total == 3
    with pytest.raises(RulenetError, match="did you mean `fine`"):
        model.paths("fien")
