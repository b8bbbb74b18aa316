"""Learning without rules, from damaged ones, and reading the result back, on rows held out."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import polars as pl

import rulenet
from benchmarks.harness import section

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
DRAWS = 5


def run() -> None:
    section(f"Learning from no rules: held-out accuracy, the mean of {DRAWS} draws")
    for name, table, rows in data_sets():
        figures = np.mean(
            [from_nothing(*split(table, rows, seed)) for seed in range(DRAWS)], axis=0
        )
        network, rules, conditions, splits, *peers = figures
        print(
            f"{name}: network {network:.1%}, its rules {rules:.1%} with {conditions:.0f} conditions"
            f"; scikit-learn's best {max(peers):.1%}, its tree has {splits:.0f} conditions"
        )
    section("Tic-tac-toe, with a third of the rules damaged")
    for seed in range(DRAWS):
        print("theory {:.1%}, network {:.1%}, its rules {:.1%} in {} lines".format(*damaged(seed)))


def data_sets() -> Iterator[tuple[str, pl.DataFrame, int]]:
    from sklearn import datasets

    yield "tic-tac-toe", endgames(), 640
    yield "MONK-1", monk(), 200
    for name in ("iris", "wine", "breast_cancer"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        table = pl.DataFrame(x).with_columns(label=pl.Series([f"c{value}" for value in y]))
        yield name, table, len(table) * 2 // 3


def endgames() -> pl.DataFrame:
    boards, finished = {"b" * 9}, {}
    for mark in "xoxoxoxox":
        boards = {b[:i] + mark + b[i + 1 :] for b in boards for i in range(9) if b[i] == "b"}
        won = {b for b in boards if any(all(b[i] == mark for i in line) for line in LINES)}
        finished |= dict.fromkeys(won, "win" if mark == "x" else "other")
        boards -= won
    rows = [(*b, label) for b, label in sorted((finished | dict.fromkeys(boards, "other")).items())]
    return pl.DataFrame(rows, [*(f"s{i}" for i in range(9)), "label"], orient="row")


def monk() -> pl.DataFrame:
    cases = product(*("abcd"[:count] for count in (3, 3, 2, 3, 4, 2)))
    rows = [(*case, "in" if case[0] == case[1] or case[4] == "a" else "out") for case in cases]
    return pl.DataFrame(rows, [*(f"a{i}" for i in range(1, 7)), "label"], orient="row")


def split(table: pl.DataFrame, rows: int, seed: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    table = table[np.random.default_rng(seed).permutation(len(table))]
    return table[:rows], table[rows:]


def accuracy(model: rulenet.Model, table: pl.DataFrame) -> float:
    return model.evaluate(table)["label"].eq_missing(table["label"]).mean()


def from_nothing(seen: pl.DataFrame, unseen: pl.DataFrame) -> tuple[float, ...]:
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    model = rulenet.learn(seen, "label", cv=0)
    text = model.extract(seen).text
    conditions = sum(1 + x.count(" & ") + x.count(" | ") + x.count("atleast") * x.count(",")
                     for x in text.split("\n") if x.startswith("if"))  # fmt: skip
    both = pl.concat([seen, unseen]).drop("label")
    x = (both.to_dummies() if both.dtypes[0] == pl.String else both).to_numpy()
    peers = [DecisionTreeClassifier(random_state=0), RandomForestClassifier(random_state=0)]
    peers += [
        HistGradientBoostingClassifier(),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ]
    fitted = [peer.fit(x[: len(seen)], seen["label"]) for peer in peers]
    scores = [peer.score(x[len(seen) :], unseen["label"]) for peer in fitted]
    rules = accuracy(rulenet.compile(text), unseen)
    return accuracy(model, unseen), rules, conditions, peers[0].get_n_leaves() - 1, *scores


def damaged(seed: int) -> tuple[float, float, float, int]:
    """One rule is dropped, one loses a condition, and one tests a wrong square."""
    random, lines = np.random.default_rng(seed), [list(line) for line in LINES]
    dropped, shortened, wrong = random.permutation(8)[:3]
    lines[dropped], lines[shortened] = [], lines[shortened][1:]
    lines[wrong][0] = random.choice([i for i in range(9) if i not in lines[wrong]])
    text = "".join(f"input s{i}: x, o, b\n" for i in range(9)) + "output label: win, other\n"
    text += "".join(f"if {' & '.join(f's{i} = x' for i in x)} then win\n" for x in lines if x)
    theory, (seen, unseen) = rulenet.compile(text + "otherwise other"), split(endgames(), 640, seed)
    model = theory.refine(seen, cv=0)
    text = model.extract(seen).text
    scores = (accuracy(each, unseen) for each in (theory, model, rulenet.compile(text)))
    return *scores, text.count("\n")
