"""The scikit-learn classifier."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, cross_val_score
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
