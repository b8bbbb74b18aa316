import numpy as np
import polars as pl
import pytest

from rulenet import RulenetError
from rulenet.feedback import Hopfield

REFERENCE = [[0, 0, 1, 0], [1, 0, 0, 0], [0, 1, 0, 1]]


def random_bits(rows, columns, seed=0):
    return np.random.default_rng(seed).integers(2, size=(rows, columns))


def test_the_reference_matrix_and_its_four_recalls():
    memory = Hopfield(REFERENCE, "hebbian")
    assert memory.weights.tolist() == [
        [0, -1, -1, -1],
        [-1, 0, -1, 3],
        [-1, -1, 0, -1],
        [-1, 3, -1, 0],
    ]
    recall = memory.recall([*REFERENCE, [0, 1, 1, 1]])
    assert recall.states.tolist() == [*REFERENCE, [0, 1, 0, 1]]
    assert recall.distance.tolist() == [0, 0, 0, 1]
    assert recall.pattern.tolist() == [0, 1, 2, 2]
    assert set(recall.status) == {"stored"}


def test_projection_leaves_the_reference_probe_as_it_is():
    recall = Hopfield(REFERENCE).recall([0, 1, 1, 1])
    assert recall.states.tolist() == [[0, 1, 1, 1]]
    assert (recall.status[0], recall.pattern[0]) == ("spurious", -1)


@pytest.mark.parametrize("seed", range(4))
def test_hebbian_recall_is_the_textbook_loop(seed):
    patterns, probes = random_bits(4, 12, seed), random_bits(200, 12, seed + 100)
    bipolar = 2 * patterns - 1
    weights = bipolar.T @ bipolar - len(patterns) * np.eye(12, dtype=int)
    recall = Hopfield(patterns, "hebbian").recall(probes)
    for probe, state, status in zip(probes, recall.states, recall.status, strict=True):
        seen = [probe.tolist()]
        while (following := (seen[-1] @ weights >= 0).astype(int).tolist()) not in seen:
            seen.append(following)
        settled = "stored" if following in patterns.tolist() else "spurious"
        assert state.tolist() == following
        assert status == (settled if following == seen[-1] else "cycle")
    assert "cycle" in recall.status


@pytest.mark.parametrize(("count", "hebbian_holds"), [(5, True), (15, False), (80, False)])
def test_projection_holds_more_patterns(count, hebbian_holds):
    rng, patterns = np.random.default_rng(1), random_bits(count, 200)
    wanted = patterns[rng.integers(count, size=200)]
    probes = wanted ^ rng.permuted(np.tile(np.arange(200) < 20, (200, 1)), axis=1)

    def holds(rule):
        return (Hopfield(patterns, rule).recall(probes).states == wanted).all(axis=1).mean() >= 0.95

    assert holds("projection")
    assert holds("hebbian") == hebbian_holds


def test_blanks_are_filled_and_do_not_count_as_moves():
    patterns = random_bits(10, 60)
    probes = patterns.astype(float)
    probes[:, :30], probes[:, 30] = np.nan, 1 - probes[:, 30]
    recall = Hopfield(patterns).recall(probes)
    assert (recall.states == patterns).all()
    assert set(recall.distance) == {1}


def test_a_blank_between_equally_near_patterns_stays_open():
    recall = Hopfield(REFERENCE).recall([[np.nan, 0, np.nan, np.nan], [np.nan, 1, 0, 1]])
    np.testing.assert_array_equal(recall.states, [[np.nan, 0, np.nan, 0], [0, 1, 0, 1]])
    assert recall.status.tolist() == ["incomplete", "stored"]


@pytest.mark.parametrize("rule", ["projection", "hebbian"])
def test_one_neuron_of_a_wide_input_fires(rule):
    patterns = np.eye(3)[np.random.default_rng(0).integers(3, size=(4, 8))].reshape(4, 24)
    states = (
        Hopfield(patterns, rule, [3] * 8).recall(np.random.default_rng(1).random((50, 24))).states
    )
    assert (states.reshape(50, 8, 3).sum(axis=2) == 1).all()


def test_unstable_and_interfering_patterns():
    patterns = random_bits(30, 100)
    assert Hopfield(patterns).unstable() == []
    assert len(Hopfield(patterns, "hebbian").unstable()) > 20
    patterns[3, :90], patterns[5] = patterns[1, :90], 1 - patterns[4]
    assert Hopfield(patterns).interfering() == [(1, 3)]
    assert Hopfield(patterns, "hebbian").interfering() == [(1, 3), (4, 5)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hopfield([]), "cannot remember"),
        (lambda: Hopfield(np.zeros((1, 2001))), "2,000 neurons"),
        (lambda: Hopfield([[1, -1]]), "from 0 to 1"),
        (lambda: Hopfield([[1, 0.5]]), "only 0 and 1"),
        (lambda: Hopfield([[1, np.nan]]), "only 0 and 1"),
        (lambda: Hopfield([[1, 1]], widths=[2]), "one 1 for each"),
        (lambda: Hopfield([[1, 0]], widths=[3]), "add up to 2"),
        (lambda: Hopfield([[1, 0], [1]]), "rows of numbers"),
        (lambda: Hopfield(REFERENCE, "storkey"), "unknown rule"),
        (lambda: Hopfield(REFERENCE).recall([1, 0]), "needs 4 numbers"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(RulenetError, match=message):
        call()


def test_data_frames_are_matched_by_their_columns():
    patterns = pl.DataFrame(random_bits(3, 20))
    assert Hopfield(patterns).recall(patterns[:, ::-1]).pattern.tolist() == [0, 1, 2]
