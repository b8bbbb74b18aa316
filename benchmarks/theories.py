"""Learning without rules, from damaged ones, and reading the result back, on rows held out."""

import re
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
import polars as pl

import rulenet
from benchmarks.harness import section

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
DRAWS = 5
OURS = "network {:.1%}, its rules {:.1%} ({:.0f}), without DATA {:.1%} ({:.0f})"


def run() -> None:
    section(f"Learning from no rules: held-out accuracy (and conditions), over {DRAWS} draws")
    for name, table, rows in data_sets():
        draws = [split(table, rows, seed) for seed in range(DRAWS)]
        ours = np.mean([read_back(rulenet.learn(a, "label", cv=0), a, b) for a, b in draws], axis=0)
        nested, flat, *scores = np.mean([peers(*draw) for draw in draws], axis=0)
        print(
            f"{name}, {rows} rows: {OURS.format(*ours)}; scikit-learn's best {max(scores):.1%}, "
            f"its tree {scores[0]:.1%} ({nested:.0f} nested, {flat:.0f} flat)"
        )
    section("Tic-tac-toe, with a third of the rules damaged")
    for seed in range(DRAWS):
        theory, (seen, unseen) = damaged(seed), split(endgames(), 640, seed)
        ours = read_back(theory.refine(seen, cv=0), seen, unseen)
        print(f"theory {accuracy(theory, unseen):.1%}, {OURS.format(*ours)}")


def data_sets() -> Iterator[tuple[str, pl.DataFrame, int]]:
    from sklearn import datasets

    yield "tic-tac-toe", endgames(), 640
    yield "MONK-1", monk(lambda case: case[0] == case[1] or case[4] == "a"), 200
    yield "MONK-2", monk(lambda case: case.count("a") == 2), 200
    for name in ("iris", "wine", "breast_cancer"):
        table = labelled(*getattr(datasets, f"load_{name}")(return_X_y=True))
        yield name, table, len(table) * 2 // 3
    # The defaults were not compared on these.
    x, y = datasets.load_digits(return_X_y=True)
    yield "digits 1, 5 and 8", labelled(x, y).filter(np.isin(y, (1, 5, 8))), 360
    yield "circles", labelled(*datasets.make_circles(1200, noise=0.1, random_state=0)), 400
    x, y = datasets.make_classification(1500, n_informative=4, flip_y=0.1, random_state=0)
    yield "make_classification", labelled(x, y), 500


def labelled(x: np.ndarray, y: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(x).with_columns(label=pl.Series([f"c{value}" for value in y]))


def endgames() -> pl.DataFrame:
    boards, finished = {"b" * 9}, {}
    for mark in "xoxoxoxox":
        boards = {b[:i] + mark + b[i + 1 :] for b in boards for i in range(9) if b[i] == "b"}
        won = {b for b in boards if any(all(b[i] == mark for i in line) for line in LINES)}
        finished |= dict.fromkeys(won, "win" if mark == "x" else "other")
        boards -= won
    rows = [(*b, label) for b, label in sorted((finished | dict.fromkeys(boards, "other")).items())]
    return pl.DataFrame(rows, [*(f"s{i}" for i in range(9)), "label"], orient="row")


def monk(holds: Callable[[tuple[str, ...]], bool]) -> pl.DataFrame:
    cases = product(*("abcd"[:count] for count in (3, 3, 2, 3, 4, 2)))
    rows = [(*case, "in" if holds(case) else "out") for case in cases]
    return pl.DataFrame(rows, [*(f"a{i}" for i in range(1, 7)), "label"], orient="row")


def split(table: pl.DataFrame, rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    table = table[np.random.default_rng(seed).permutation(len(table))]
    return table[:rows], table[rows:]


def accuracy(model: rulenet.Model, table: pl.DataFrame) -> float:
    return model.evaluate(table)["label"].eq_missing(table["label"]).mean()


def read_back(model: rulenet.Model, seen: pl.DataFrame, unseen: pl.DataFrame) -> list[float]:
    figures = [accuracy(model, unseen)]
    for extraction in (model.extract(seen), model.extract()):
        figures += [accuracy(rulenet.compile(extraction.text), unseen), conditions(extraction.text)]
    return figures


def conditions(text: str) -> int:
    """Each comparison with one value or one bound, as often as it is written."""
    tests = " & ".join(re.findall(r"^if (.*) then ", text, re.MULTILINE))
    return len(re.split("[&|,]", re.sub(r"atleast\(\d+,", "", tests)))


def tree_conditions(tree) -> tuple[int, int]:
    """Nested, each split is written once. Flat, a rule has the bounds on the way to its leaf.

    The class whose rules would be longest is left to `otherwise`.
    """
    by_class, pending = np.zeros(tree.n_classes[0], int), [(0, frozenset())]
    for node, bounds in pending:
        if tree.children_left[node] < 0:
            by_class[tree.value[node].argmax()] += len(bounds)
            continue
        for side, children in enumerate((tree.children_left, tree.children_right)):
            pending.append((children[node], bounds | {(tree.feature[node], side)}))
    return tree.n_leaves - 1, by_class.sum() - by_class.max()


def peers(seen: pl.DataFrame, unseen: pl.DataFrame) -> tuple[float, ...]:
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    both = pl.concat([seen, unseen]).drop("label")
    x = (both.to_dummies() if both.dtypes[0] == pl.String else both).to_numpy()
    rivals = [
        DecisionTreeClassifier(random_state=0),
        RandomForestClassifier(random_state=0),
        HistGradientBoostingClassifier(),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ]
    fitted = [rival.fit(x[: len(seen)], seen["label"]) for rival in rivals]
    scores = [rival.score(x[len(seen) :], unseen["label"]) for rival in fitted]
    return *tree_conditions(rivals[0].tree_), *scores


def damaged(seed: int) -> rulenet.Model:
    """One rule is dropped, one loses a condition, and one tests a wrong square."""
    random, lines = np.random.default_rng(seed), [list(line) for line in LINES]
    dropped, shortened, wrong = random.permutation(8)[:3]
    lines[dropped], lines[shortened] = [], lines[shortened][1:]
    lines[wrong][0] = random.choice([i for i in range(9) if i not in lines[wrong]])
    text = "".join(f"input s{i}: x, o, b\n" for i in range(9)) + "output label: win, other\n"
    text += "".join(f"if {' & '.join(f's{i} = x' for i in x)} then win\n" for x in lines if x)
    return rulenet.compile(text + "otherwise other")
