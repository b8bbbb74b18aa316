import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier

import rulenet


def probes(tree, x):
    """Rows that reach each split, with its feature on and around the threshold, or missing."""
    nodes, reached, rows = tree.tree_, tree.decision_path(x).toarray(), [x]
    for node in np.flatnonzero(np.isfinite(nodes.threshold) & (nodes.feature >= 0)):
        single = np.float32(nodes.threshold[node])
        steps = np.array(
            [np.nextafter(single, np.float32(end)) for end in (-np.inf, np.inf)], float
        )
        near = np.array([nodes.threshold[node], single, *steps, *(steps + float(single)) / 2])
        values = [*near, *np.nextafter(near, -np.inf), *np.nextafter(near, np.inf), np.nan]
        rows.append(np.repeat(x[[reached[:, node].argmax()]], len(values), axis=0))
        rows[-1][:, nodes.feature[node]] = values
    return np.concatenate(rows)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize(
    "kind", [DecisionTreeClassifier, ExtraTreeClassifier, DecisionTreeRegressor]
)
def test_it_predicts_as_the_tree_does_on_thresholds_and_missing_values(kind, missing):
    r = np.random.default_rng(0)
    x = r.normal(size=(200, 4)) * [1, 1e-3, 1e9, 5]
    x[:, 3] = x[:, 3].round()
    x[r.random(x.shape) < missing] = np.nan
    tree = kind(random_state=0).fit(x, r.integers(3, size=len(x)) - np.isnan(x[:, 0]) * 3)
    rows = probes(tree, x)
    results = rulenet.from_sklearn(tree).evaluate(pl.DataFrame(rows, ["x0", "x1", "x2", "x3"]))
    assert results["decision"].cast(float).to_list() == tree.predict(rows).tolist()
    assert set(results["decision.status"]) == {"certain"}


@pytest.mark.parametrize("scale", [1e-30, 1e-3, 1, 3e7, 1e30])
def test_float32_rows_go_the_trees_way_as_they_are_and_as_they_print(scale):
    r = np.random.default_rng(0)
    x = (r.integers(-99, 99, size=(100, 1)) / 10 * scale).astype(np.float32)
    x[50:] = np.nextafter(x[:50], np.float32(np.inf))
    tree = DecisionTreeClassifier(random_state=0).fit(x, r.integers(3, size=len(x)))
    rows = np.concatenate([x, probes(tree, x).astype(np.float32)])
    model, expected = rulenet.from_sklearn(tree), tree.predict(rows).astype(str).tolist()
    printed = [float(str(cell)) for cell in rows[:, 0]]
    for column in (rows[:, 0], printed):
        assert model.evaluate(pl.DataFrame({"x0": column}))["decision"].to_list() == expected
    assert [model.decide({"x0": cell})["decision"] for cell in rows[:, 0]] == expected


def test_a_tree_fitted_on_dummies_takes_them():
    frame = pd.get_dummies(pd.DataFrame({"colour": [*"rgbrgb"], "size": [1, 1, 1, 2, 2, 2]}))
    labels = [*"xyzyyx"]
    model = rulenet.from_sklearn(DecisionTreeClassifier().fit(frame, labels))
    assert model.evaluate(frame)["decision"].tolist() == labels


def test_no_tree_of_a_forest_is_advised_since_it_has_lost_the_labels():
    with pytest.raises(rulenet.RulenetError, match=r"help: fit a DecisionTree\w+ or a \w+$"):
        rulenet.from_sklearn(RandomForestClassifier(1).fit([[0], [1]], [1, 2]))


def test_names_come_from_the_frame_and_may_be_awkward():
    frame = pd.DataFrame({'width "cm"': [1, 2, 3, 4], "if": [0, 1, 0, 1]})
    labels = ["else", "a b", "007", "é\\"]
    tree = DecisionTreeClassifier().fit(frame, labels)
    assert rulenet.from_sklearn(tree).evaluate(frame)["decision"].tolist() == labels
    assert rulenet.from_sklearn(tree, ["a", "b"]).decide({"a": 4, "b": 1})["decision"] == "é\\"


def test_a_single_leaf_and_a_very_deep_tree():
    leaf = DecisionTreeClassifier().fit([[0], [1]], ["a", "a"])
    assert rulenet.from_sklearn(leaf).decide({})["decision"] == "a"
    x = np.arange(1200.0)[:, None]
    deep = DecisionTreeClassifier().fit(x, np.arange(1200) % 2)
    assert deep.get_depth() > 1000
    results = rulenet.from_sklearn(deep).evaluate(pl.DataFrame(x, ["x0"]))
    assert results["decision"].cast(int).to_list() == deep.predict(x).tolist()


@pytest.mark.parametrize(
    ("tree", "names", "message"),
    [
        (DecisionTreeClassifier(), None, "not a fitted decision tree"),
        (RandomForestClassifier(1).fit([[0], [1]], [0, 1]), None, "not a fitted decision tree"),
        (DecisionTreeClassifier().fit([[0], [1]], [[0, 1], [1, 0]]), None, "2 outputs"),
        (DecisionTreeClassifier().fit([[0], [1]], [0, 1]), ["a", "b"], "but 2 names"),
        (DecisionTreeClassifier().fit([[0], [1]], [0, 1]), ["decision"], "used twice"),
        (DecisionTreeClassifier().fit([[0], [1]], ["", "a"]), None, "cannot be a name"),
    ],
)
def test_refusals(tree, names, message):
    with pytest.raises(rulenet.RulenetError, match=message):
        rulenet.from_sklearn(tree, names)
