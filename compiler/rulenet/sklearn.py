"""A scikit-learn classifier that starts from rules and refines them."""

import re
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from rulenet.errors import RulenetError, listing
from rulenet.evidence.cells import InputReader
from rulenet.extras import needing
from rulenet.files import PathLike
from rulenet.learning.examples import Data, label_input, receptors
from rulenet.model import Model, compile, load
from rulenet.network import Array
from rulenet.schema import Output
from rulenet.words import fold

with needing("sklearn"):
    import pandas as pd
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import check_is_fitted

_RULE = re.compile(r"\b(if\b.*\bthen|otherwise\s)", re.IGNORECASE | re.DOTALL)


class RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`rules` is rule text, a file's name or a model. `output` picks one of several outputs.

    X is a table with named columns. An array has a column for each input and then for each name
    in `use`, or else one for each receptor. The refined model is `model_`.
    """

    def __init__(
        self,
        rules: str | PathLike | Model,
        output: str | None = None,
        use: Sequence[str] = (),
        steps: int = 300,
        pull: float = 1.0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.rules, self.output, self.use = rules, output, use
        self.steps, self.pull, self.random_state = steps, pull, random_state

    def fit(self, X: Any, y: Any) -> Self:
        source = self._source()
        output = self._output(source)
        self._schema = source.compiled.schema
        table, labels = self._table(X), np.asarray(y).ravel()
        if len(labels) != len(table):
            raise RulenetError(f"X has {len(table):,} rows and y has {len(labels):,}")
        names = {fold(output.name) for output in self._schema.outputs}
        labelled = table[[column for column in table if fold(str(column)) not in names]].copy()
        labelled[output.name] = labels
        seed = self.random_state or 0
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        self.model_ = source.refine(
            labelled, self.use, cv=0, steps=self.steps, pull=self.pull, seed=seed
        )

        self.n_features_in_ = table.shape[1]
        classes = np.unique(labels[~pd.isna(labels)])
        levels = np.array([InputReader(label_input(output)).level(label) for label in classes])
        self.classes_, self._levels = classes[~np.isnan(levels)], levels[~np.isnan(levels)]
        return self

    def predict_proba(self, X: Any) -> Array:
        """The scores of `classes_`, scaled to sum to 1."""
        check_is_fitted(self)
        schema, output = self.model_.compiled.schema, self._output(self.model_)
        with Data(self._table(X)).frame(schema) as frame:
            scores = self.model_.scores(receptors(schema, frame)).astype(float)
        scores = scores[:, schema.output_slices[schema.outputs.index(output)]]
        if output.yes_no:
            scores = np.hstack([1 - scores, scores])
        scores = scores[:, self._levels.round().astype(int)] + np.finfo(float).tiny
        shares: Array = scores / scores.sum(axis=1, keepdims=True)
        return shares

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        classes: Array = self.classes_[best]
        return classes

    def _source(self) -> Model:
        if isinstance(self.rules, Model):
            return self.rules
        if isinstance(self.rules, str) and _RULE.search(self.rules):
            return compile(self.rules)
        return load(self.rules)

    def _output(self, model: Model) -> Output:
        outputs = model.compiled.schema.outputs
        chosen = [output for output in outputs if self.output in (None, output.name)]
        if len(chosen) != 1:
            names = listing([output.name for output in outputs])
            raise RulenetError("`output` must name the output to predict", f"there are {names}")
        return chosen[0]

    def _table(self, X: Any) -> Any:
        if hasattr(X, "to_pandas"):
            return X.to_pandas()
        table = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X)
        if all(isinstance(column, str) for column in table):
            return table
        inputs = [input.name for input in self._schema.inputs]
        use = [self.use] if isinstance(self.use, str) else self.use
        for names in ([*inputs, *use], [*self._schema.receptors, *use]):
            if len(names) == table.shape[1]:
                return table.set_axis(names, axis=1)
        raise RulenetError(
            f"X has {table.shape[1]:,} unnamed columns, and the rules have {len(inputs):,} inputs",
            "pass a table with named columns",
        )
