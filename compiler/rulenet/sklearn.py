"""A scikit-learn classifier that starts from rules and refines them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from itertools import permutations
from typing import Any, Self

import numpy as np

from rulenet.errors import RulenetError, listing, needing
from rulenet.evidence.cells import BadCell, FieldReader
from rulenet.files import PathLike
from rulenet.learning.examples import Data, label_input, receptors
from rulenet.model import Model, compile, load
from rulenet.network import Array
from rulenet.schema import Output
from rulenet.words import as_number, fold, natural_order

with needing("sklearn"):
    import pandas as pd
    from scipy.optimize import linear_sum_assignment
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import check_is_fitted

_RULE = re.compile(r"\b(if\b.*\bthen|otherwise\s)", re.IGNORECASE | re.DOTALL)
_ORDERED_COLUMNS, _ORDERED_ROWS = 6, 500  # every order of that many is tried, on that many rows
_ROUNDING = 1e-4
_NAME_THEM = 'pass `feature_names`, or call `set_output(transform="pandas")` on the pipeline'
_LIST_THEM = "pass `classes`: the values that 0, 1, … stand for"


class RuleClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """`rules` is rule text, a file's name or a model. `output` picks one of several outputs.

    `feature_names` names the columns of an array, and `classes` the values that the labels 0, 1, …
    stand for. The refined model is `model_`: the rules as they were, if `cv` folds show no gain.
    """

    def __init__(
        self,
        rules: str | PathLike | Model,
        output: str | None = None,
        use: Sequence[str] = (),
        steps: int = 300,
        pull: float = 1.0,
        random_state: int | np.random.RandomState | None = None,
        feature_names: Sequence[str] | None = None,
        classes: Sequence[str] | None = None,
        cv: int = 5,
    ) -> None:
        self.rules, self.output, self.use = rules, output, use
        self.steps, self.pull, self.random_state = steps, pull, random_state
        self.feature_names, self.classes, self.cv = feature_names, classes, cv

    def fit(self, X: Any, y: Any) -> Self:
        source = self._source()
        output = self._output(source)
        self._schema = source.compiled.schema
        (table, assumed), labels = self._table(X), np.asarray(y).ravel()
        if len(labels) != len(table):
            raise RulenetError(f"X has {len(table):,} rows and y has {len(labels):,}")
        self._columns, self.n_features_in_ = list(table), table.shape[1]
        names = {fold(output.name) for output in self._schema.outputs}
        table = table[[column for column in table if fold(str(column)) not in names]]

        classes = np.unique(labels[~pd.isna(labels)])
        values, doubtful = self._values(classes, output)
        reader = FieldReader.of(label_input(output))
        try:
            levels = np.array([reader.value(value) for value in values])
        except BadCell as bad:
            raise bad.at("y") from None
        known = ~np.isnan(levels)
        self.classes_, self._levels = classes[known], levels[known].round().astype(int)
        positions = pd.Index(self.classes_).get_indexer(labels)
        rows = np.flatnonzero(positions >= 0)
        if assumed:
            sample = rows[:: len(rows) // _ORDERED_ROWS + 1]
            self._confirm_order(source, table.iloc[sample], self._levels[positions[sample]])
        if doubtful:
            self._confirm_classes(source, table.iloc[rows], positions[rows])

        labelled = table.copy()
        labelled[output.name] = pd.Series(labels).map(dict(zip(classes, values, strict=True))).array
        seed = self.random_state or 0
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31)
        self.model_ = source.refine(
            labelled, self.use, cv=self.cv, steps=self.steps, pull=self.pull, seed=seed
        )
        return self

    def predict_proba(self, X: Any) -> Array:
        """The scores of `classes_`, scaled to sum to 1."""
        check_is_fitted(self, "model_")
        table, assumed = self._table(X)
        if assumed and list(table) != self._columns:
            message = f"X has no column names, but was fitted with {listing(self._columns)}"
            raise RulenetError(message, _NAME_THEM)
        return self._shares(self.model_, table, self._levels)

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

    def _shares(self, model: Model, table: Any, levels: Array | slice = slice(None)) -> Array:
        schema, output = model.compiled.schema, self._output(model)
        with Data(table).frame(schema) as frame:
            scores = model.scores(receptors(schema, frame)).astype(float)
        scores = scores[:, schema.output_slices[schema.outputs.index(output)]]
        if output.yes_no:
            scores = np.hstack([1 - scores, scores])
        scores = scores[:, levels] + np.finfo(float).tiny
        shares: Array = scores / scores.sum(axis=1, keepdims=True)
        return shares

    def _table(self, X: Any) -> tuple[Any, bool]:
        """X with named columns, and whether the names are only assumed from their positions."""
        if hasattr(X, "to_pandas"):
            return X.to_pandas(), False
        table = pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X)
        if all(isinstance(column, str) for column in table):
            return table, False
        inputs = [input.name for input in self._schema.inputs]
        use = [self.use] if isinstance(self.use, str) else self.use
        assumed = self.feature_names is None
        orders = [[*inputs, *use], [*self._schema.receptors, *use]]
        for names in orders if self.feature_names is None else [list(self.feature_names)]:
            if len(names) == table.shape[1]:
                return table.set_axis(names, axis=1), assumed
        wanted = f"the rules have {len(inputs):,} inputs" if assumed else f"{len(names):,} names"
        message = f"X has {table.shape[1]:,} unnamed columns, and {wanted}"
        raise RulenetError(message, _NAME_THEM)

    def _confirm_order(self, source: Model, table: Any, levels: Array) -> None:
        """A pipeline hands on an array in its user's order, so y must bear the positions out."""

        def agreement(names: Sequence[str]) -> float:
            shares = self._shares(source, table.set_axis(list(names), axis=1))
            return float(shares[np.arange(len(levels)), levels].sum())

        if (own := agreement(table.columns) + _ROUNDING) >= len(levels):
            return
        if table.shape[1] > _ORDERED_COLUMNS:
            raise RulenetError(
                "X has too many unnamed columns to be sure of their order", _NAME_THEM
            )
        for names in permutations(table.columns):
            other = 0.0
            with suppress(RulenetError):  # the columns cannot be read in that order
                other = agreement(names)
            if other > own:
                message = f"X has no column names, and y suggests the order {listing(names)}"
                raise RulenetError(f"{message} more than {listing(list(table))}", _NAME_THEM)

    def _values(self, classes: Array, output: Output) -> tuple[list[Any], bool]:
        """What each class stands for, and whether that needs confirming.

        Ensembles and `cross_val_predict` replace each label by its place among the sorted labels.
        """
        count = len(output.values) + output.yes_no if self.classes is None else len(self.classes)
        if (
            classes.dtype.kind not in "iu"
            or not len(classes)
            or not set(classes) <= set(range(count))
        ):
            return list(classes), False
        if self.classes is not None:
            return [self.classes[code] for code in classes], False
        readable, reader = set(), FieldReader.of(label_input(output))
        for code in range(count):
            with suppress(BadCell):
                reader.value(code)
                readable.add(code)
        if readable >= set(classes):  # though codes for some values can look like others of them
            return list(classes), not (output.yes_no or len(readable) == classes[-1] + 1 == count)
        if classes[-1] + 1 < count:
            message = f"y has the codes {listing(classes.astype(str).tolist())}"
            raise RulenetError(f"{message}, but `{output.name}` has {count} values", _LIST_THEM)
        numbers = all(as_number(value) is not None for value in output.values)
        ordered = natural_order(output.values) if numbers else sorted(output.values)
        return [ordered[code] for code in classes], True

    def _confirm_classes(self, source: Model, table: Any, positions: Array) -> None:
        """No other pairing of the codes with the values may suit the rules better."""
        shares = self._shares(source, table)
        agreements = np.array([shares[positions == i].sum(0) for i in range(len(self.classes_))])
        best = agreements[linear_sum_assignment(agreements, maximize=True)].sum()
        if best > agreements[np.arange(len(agreements)), self._levels].sum() + _ROUNDING:
            values = listing([self._output(source).values[level] for level in self._levels])
            raise RulenetError(
                f"y has codes, and the rules do not fit them as {values}", _LIST_THEM
            )
