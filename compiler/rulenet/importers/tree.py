"""A fitted scikit-learn decision tree as nested rules."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rulenet.errors import RulenetError
from rulenet.importers import checked_name
from rulenet.language.unparse import comparison, equality, input_line, one_of, output_lines, spell
from rulenet.schema import BLANK, Input, Output, Range, cut_at, format_number
from rulenet.words import natural_order

_OUTPUT = "decision"
_DEEPEST_INDENT = 40


def tree_rules(tree: Any, feature_names: Sequence[str] | None = None) -> str:
    if not hasattr(tree, "tree_"):
        help = "fit a DecisionTreeClassifier or a DecisionTreeRegressor"
        raise RulenetError(f"this {type(tree).__name__} is not a fitted decision tree", help)
    if tree.n_outputs_ != 1:
        raise RulenetError(f"the tree has {tree.n_outputs_} outputs", "fit one tree for each")
    features = _feature_names(tree, feature_names)
    values, predictions = _predictions(tree)
    lines = [input_line(Input.number(feature, ())) for feature in features]
    lines += [*output_lines(Output(_OUTPUT, tuple(values))), ""]
    return "\n".join([*lines, *_branches(tree.tree_, features, predictions)]) + "\n"


def _feature_names(tree: Any, given: Sequence[str] | None) -> list[str]:
    count = tree.n_features_in_
    own = getattr(tree, "feature_names_in_", [f"x{i}" for i in range(count)])
    names = [checked_name(str(name)) for name in (own if given is None else given)]
    if len(names) != count:
        raise RulenetError(f"the tree has {count} features, but {len(names)} names are given")
    name, uses = Counter([*names, _OUTPUT]).most_common(1)[0]
    if uses > 1:
        raise RulenetError(f"the name `{name}` is used twice", "pass other `feature_names`")
    return names


def _predictions(tree: Any) -> tuple[list[str], list[str]]:
    """The output's values, and the one that each node predicts."""
    estimates = tree.tree_.value[:, 0]
    if hasattr(tree, "classes_"):
        classes = [checked_name(str(label)) for label in tree.classes_]
        return classes, [classes[best] for best in estimates.argmax(axis=1)]
    means = [format_number(mean) for mean in estimates[:, 0]]
    leaves = np.flatnonzero(tree.tree_.children_left < 0)
    return natural_order({means[leaf] for leaf in leaves}), means


def _branches(nodes: Any, features: list[str], predictions: list[str]) -> Iterator[str]:
    """Each test names the side that a missing value takes, as the tree sends it there too."""
    lefts, rights, read = nodes.children_left, nodes.children_right, nodes.feature
    thresholds, blank_left = nodes.threshold, nodes.missing_go_to_left
    pending = [(0, 0, "" if lefts[0] >= 0 else "otherwise ")]
    while pending:
        node, depth, keyword = pending.pop()
        start = "  " * min(depth, _DEEPEST_INDENT) + keyword
        if lefts[node] < 0:
            yield start + equality(_OUTPUT, predictions[node])
            continue
        feature, left = features[read[node]], blank_left[node]
        tests = [one_of(spell(feature), [BLANK])]
        # An infinite threshold parts the missing values from all the others.
        if math.isfinite(thresholds[node]):
            sides = cut_at([Range(-math.inf, _last_left(thresholds[node]), False, True)])
            tests.insert(0, comparison(feature, sides[0 if left else 1]))
        yield f"{start}if {' | '.join(tests)} then"
        then, otherwise = (lefts[node], rights[node]) if left else (rights[node], lefts[node])
        pending += [(otherwise, depth, "else "), (then, depth + 1, "")]


def _last_left(threshold: float) -> float:
    """The greatest float64 that goes left, given that the tree first rounds it to float32."""
    below = np.float32(threshold)
    if float(below) > threshold:
        below = np.nextafter(below, np.float32(-np.inf))
    halfway = (float(below) + float(np.nextafter(below, np.float32(np.inf)))) / 2
    return halfway if np.float32(halfway) == below else math.nextafter(halfway, -math.inf)
