"""The kernel against a naive evaluator, in every layout and for other CPUs."""

import pickle

import numpy as np
import pytest

import rulenet
from oracle import neuron_values
from rulenet import Engine, Network
from rulenet.engine.bounds import bounding
from rulenet.engine.jit import Cpu
from rulenet.network import Combine, NetworkBuilder, Transfer


def random_network(seed, receptors=6, size=40, kinds=tuple(Transfer)):
    r = np.random.default_rng(seed)
    builder = NetworkBuilder([f"x{i}" for i in range(receptors)])
    for neuron in range(receptors, receptors + size):
        sources = r.integers(neuron, size=r.choice([0, 1, 2, 2, 3, 12])).tolist()
        combine = r.choice([Combine.SUM, Combine.SUM, Combine.MINIMUM, Combine.MAXIMUM])
        quorum = r.integers(len(sources) + 1) if combine == Combine.SUM and r.random() < 0.4 else 0
        weights = r.uniform(0 if quorum else -1, 1, len(sources))
        builder.add(
            f"n{neuron}",
            sources,
            weights.tolist(),
            combine=combine,
            transfer=r.choice(kinds),
            bias=0 if quorum else r.normal(),
            threshold=r.random(),
            floor=r.random(),
            quorum=quorum,
        )
    return builder.build(range(receptors + size - 4, receptors + size))


def repetitive_rules():
    """Large and regular enough for phrases and the total register."""
    r = np.random.default_rng(0)
    pairs = [r.integers(6, size=(r.integers(2, 5), 2)) for _ in range(300)]
    conditions = [" & ".join(f"(a{i}|b{j})" for i, j in rule) for rule in pairs]
    return "\n".join(f"if {condition} then d{n % 3}" for n, condition in enumerate(conditions))


def naive(network, x, keep=None):
    return np.array(
        [neuron_values(network, row)[network.decisions if keep is None else keep] for row in x]
    )


@pytest.mark.parametrize("seed", range(15))
def test_every_kind_of_neuron(seed):
    network = random_network(seed)
    x = np.random.default_rng(seed).random((70, 6))
    for keep in (None, np.arange(len(network))):
        found = Engine(network, keep, np.float64).run(x)
        np.testing.assert_allclose(found, naive(network, x, keep), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("target", ["gates", "fuzzy", "threshold"])
@pytest.mark.parametrize("cpu", [None, Cpu("generic", "", 16), Cpu("generic", "", 32)])
def test_a_repetitive_network_on_this_cpu_and_on_generic_ones(target, cpu):
    network = rulenet.compile(repetitive_rules(), target).network
    x = np.random.default_rng(1).random((150_000, 12)) ** 3
    engine = Engine(network, cpu=cpu)
    plain = engine.run(x[:140])
    np.testing.assert_allclose(plain[-9:], naive(network, x[131:140]), atol=1e-6)
    # This many rows are run in phrases, which must not change a bit.
    np.testing.assert_array_equal(engine.run(x)[:140], plain)


@pytest.mark.parametrize("receptors", [1, 3, 8, 16, 37])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_any_row_count_and_layout(receptors, dtype):
    weights = np.random.default_rng(0).normal(size=(3, receptors))
    engine = Engine(Network.from_layers([(weights, 0.25)], "linear"))
    for rows in (0, 1, 4, 5, 127, 128, 129, 1000):
        x = np.random.default_rng(rows).random((2 * rows, 2 * receptors)).astype(dtype)
        part = x[:rows, :receptors]
        views = (
            part,
            part.copy("C"),
            part.copy("F"),
            x[::2, ::2],
            part[::-1],
            part.copy("F")[:, ::-1],
        )
        for view in views:
            np.testing.assert_allclose(engine.run(view), view @ weights.T - 0.25, atol=1e-5)


def test_threads_give_the_same_scores():
    model = rulenet.compile(repetitive_rules())
    x = np.random.default_rng(0).random((250_003, 12), np.float32) * 0.4
    np.testing.assert_array_equal(model.scores(x, threads=3), model.scores(x, threads=1))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_sigmoid_is_accurate_and_saturates(dtype):
    x = np.r_[np.linspace(-30, 30, 601), -1e30, 1e30][:, None]
    found = Engine(Network.from_layers([([1], 0)], "sigmoid"), dtype=dtype).run(x)
    expected = 1 / (1 + np.exp(-x.clip(-700, 700)))
    np.testing.assert_allclose(found, expected, rtol=100 * np.finfo(dtype).eps, atol=1e-37)


def test_a_sum_that_equals_its_threshold_in_decimals_reaches_it():
    engine = Engine(Network.from_layers([([1, 1], 0.8)], "bipolar"))
    assert engine.run([[0.7, 0.1], [0.7, 0.0999]])[:, 0].tolist() == [1, -1]


def test_new_weights_need_no_new_schedule():
    engine = Engine(Network.from_layers([([1, 1], 0)], "linear"))
    engine.reweight(np.array([2.0, -3.0]), np.array([0, 0, 10.0]))
    assert engine.run([[1, 2]]).tolist() == [[6]]


@pytest.mark.parametrize("seed", range(8))
def test_bounds_contain_every_value_between(seed):
    network, r = random_network(seed), np.random.default_rng(seed)
    ends = np.sort(r.random((6, 2)), axis=1)
    low, high = (
        Engine(bounding(network), dtype=np.float64).run(ends.reshape(1, -1)).reshape(-1, 2).T
    )
    values = Engine(network, dtype=np.float64).run(r.uniform(*ends.T, (500, 6)))
    assert (values >= low - 1e-9 * abs(low)).all()
    assert (values <= high + 1e-9 * abs(high)).all()


def test_an_engine_pickles():
    engine, x = Engine(random_network(0)), np.full((1, 6), 0.5)
    assert pickle.loads(pickle.dumps(engine)).run(x).tolist() == engine.run(x).tolist()


@pytest.mark.parametrize(
    ("x", "fragment"),
    [
        ([[0.5]], "shape"),
        ([0.5, 0.5], "shape"),
        ([["a", "b"]], "numbers"),
        ([[0, 1]] * 200 + [[0.5, 1.5]], "row 201, receptor `b`: `1.5`"),
        ([[-np.inf, 0]], "row 1, receptor `a`"),
    ],
)
def test_scores_refuses_what_is_not_confidences(x, fragment):
    with pytest.raises(rulenet.RulenetError, match=fragment):
        rulenet.compile("if a & b then R").scores(x)


def test_scores_spreads_a_nan_as_a_blank():
    model = rulenet.compile("input g: p, q, r, s; input b; if p then P; if b then B")
    x = [[np.nan] * 5, [0, 0, 0, 0, np.nan], [1, 0, 0, 0, 0]]
    assert model.scores(x).tolist() == [[0.5, 0.25], [0.5, 0], [0, 1]]
