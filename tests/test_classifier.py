"""The scikit-learn classifier."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import rulenet
from conftest import EXAMPLES
from rulenet.sklearn import RuleClassifier

RULES = EXAMPLES / "loans.rules"
ROWS = pd.read_csv(EXAMPLES / "loans.csv").dropna()
X, Y = ROWS.drop(columns="loan"), ROWS["loan"]


def test_cross_validation_and_grid_search():
    classifier = RuleClassifier(RULES, use=["homeowner"])
    assert cross_val_score(classifier, X, Y, cv=3, scoring="roc_auc").min() > 0.99
    search = GridSearchCV(classifier, {"pull": [1000, 1]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"pull": 1}


def test_a_pipeline_that_hands_on_an_array():
    classifier = RuleClassifier(RULES.read_text(), use=["homeowner"])
    pipeline = make_pipeline(SimpleImputer(strategy="most_frequent"), classifier).fit(X, Y)
    assert pickle.loads(pickle.dumps(pipeline)).score(X, Y) == 1


def test_predictions_are_those_of_the_refined_model():
    table = pl.read_csv(EXAMPLES / "loans.csv")
    classifier = RuleClassifier(rulenet.load(RULES)).fit(table, table["loan"])
    assert classifier.classes_.tolist() == ["approve", "decline"]
    assert classifier.predict(table).tolist() == classifier.model_.evaluate(table)["loan"].to_list()
    np.testing.assert_allclose(classifier.predict_proba(table).sum(axis=1), 1)


@pytest.mark.parametrize("classes", [(False, True), (0, 1), ("no", "yes")])
def test_a_yes_no_output_answers_in_the_labels_own_terms(classes):
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 10)
    y = np.array(classes)[x[:, 0] | x[:, 1]]
    classifier = RuleClassifier("output y output z if a & b then y if a then z", output="y")
    assert classifier.fit(x, y).predict(x).tolist() == y.tolist()


def test_rules_that_refining_does_not_better_are_kept():
    x = pd.DataFrame(np.random.default_rng(0).integers(2, size=(60, 8)), columns=[*"abcdefgh"])
    truth = x["a"] & x["b"]
    noisy = truth ^ (np.arange(60) % 5 == 0)
    rules = "".join(f"input {name} " for name in "abcdefgh") + "output y if a & b then y"
    assert RuleClassifier(rules, pull=0).fit(x, noisy).score(x, truth) == 1
    assert RuleClassifier(rules, pull=0, cv=0).fit(x, noisy).score(x, truth) < 1


def test_misuse_is_named():
    with pytest.raises(NotFittedError):
        RuleClassifier(RULES).predict(X)
    with pytest.raises(rulenet.RulenetError, match="2 unnamed columns"):
        RuleClassifier(RULES).fit(np.zeros((len(Y), 2)), Y)
    with pytest.raises(rulenet.RulenetError, match="there are action, inspect"):
        RuleClassifier(EXAMPLES / "speeding.rules").fit(X, Y)


def test_a_generator_as_the_random_state():
    classifier = RuleClassifier(RULES, use="homeowner", random_state=np.random.RandomState(0))
    assert classifier.fit(X, Y).score(X, Y) == 1


def cuts(names, values="high, low"):
    """Rules, and rows in the order of `names` that they label. `a` is declared first."""
    inputs = " ".join(f"input {name}: number" for name in sorted(names))
    first, *_, last = values.split(", ")
    rules = f"{inputs} output y: {values} if a > 5 & b < 8 then y = {first} otherwise y = {last}"
    x = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (120, len(names))), columns=[*names])
    return rules, x, np.where((x["a"] > 5) & (x["b"] < 8), first, last)


@pytest.mark.parametrize("names", ["ba", "cab", "bcdefga"])
def test_columns_that_lose_their_names_in_another_order_are_refused_until_named(names):
    rules, x, y = cuts(names)
    pipeline = make_pipeline(SimpleImputer(), RuleClassifier(rules))
    with pytest.raises(rulenet.RulenetError, match="feature_names"):
        pipeline.fit(x, y)
    assert pipeline.fit(x[sorted(names)], y).score(x[sorted(names)], y) == 1
    assert pipeline.set_output(transform="pandas").fit(x, y).score(x, y) == 1
    named = make_pipeline(SimpleImputer(), RuleClassifier(rules, feature_names=x.columns))
    assert named.fit(x, y).score(x, y) == 1


def test_an_array_is_not_read_in_another_order_than_was_fitted():
    rules, x, y = cuts("ba")
    with pytest.raises(rulenet.RulenetError, match="was fitted with b, a"):
        RuleClassifier(rules).fit(x, y).predict(x.to_numpy())
    x = x[["a", "b"]]
    assert RuleClassifier(rules).fit(x, y).score(x.to_numpy(), y) == 1


@pytest.mark.parametrize("values", ["high, low", "pass, fail", "10, 2", "2, 1", "yes, no"])
def test_estimators_that_encode_the_labels(values):
    rules, x, y = cuts("ab", values)
    y = y.astype(int) if values[0].isdigit() else y
    classifier = RuleClassifier(rules, steps=20)
    shares = cross_val_predict(classifier, x, y, cv=2, method="predict_proba")
    assert np.unique(y)[shares.argmax(axis=1)].tolist() == y.tolist()
    voting = VotingClassifier([("rules", classifier)], voting="soft").fit(x, y)
    assert (
        voting.score(x, y)
        == StackingClassifier([("rules", classifier)], cv=2).fit(x, y).score(x, y)
        == 1
    )
    assert voting.estimators_[0].model_.decide({"a": 9, "b": 1})["y"] == values.split(",")[0]


@pytest.mark.parametrize(
    ("values", "classes"),
    [("high, low", ["low", "high"]), ("a1, a2, a3", ["a3", "a1"]), ("2, 0, 1", ["1", "2"])],
)
def test_codes_that_may_mean_other_values_are_refused_until_listed(values, classes):
    rules, x, y = cuts("ab", values)
    codes = (y == classes[1]).astype(int)
    with pytest.raises(rulenet.RulenetError, match="pass `classes`"):
        RuleClassifier(rules).fit(x, codes)
    classifier = RuleClassifier(rules, classes=classes).fit(x, codes)
    assert classifier.score(x, codes) == 1
    assert classifier.model_.evaluate(x)["y"].tolist() == y.tolist()
