"""What every method of learning reports, and how it is measured."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import NamedTuple, TypeVar

import numpy as np

from rulenet.compiled import Compiled
from rulenet.engine import Engine
from rulenet.engine.judge import Judge
from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence
from rulenet.files import PathLike
from rulenet.learning.examples import Examples
from rulenet.learning.sigmoids import own_receptors
from rulenet.network import Array, Network
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.results import Options
from rulenet.schema import Schema
from rulenet.target import TARGETS

T = TypeVar("T")


class Score(NamedTuple):
    """Of the rows that have a label for one output, how many are decided rightly."""

    output: str
    rows: int
    before: int
    after: int


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    compiled: Compiled
    scores: tuple[Score, ...]
    unlabelled: int = 0  # rows that were left out
    folds: int = 0  # if 0, the scores are on the rows that were learned from

    def __repr__(self) -> str:
        return f"<Training: {self.before:.1%} right before, {self.after:.1%} after>"

    @property
    def before(self) -> float:
        return sum(score.before for score in self.scores) / self._labels

    @property
    def after(self) -> float:
        return sum(score.after for score in self.scores) / self._labels

    @property
    def _labels(self) -> int:
        return sum(score.rows for score in self.scores)

    def plot(self, path: PathLike) -> None:
        raise RulenetError(
            f"`{self.compiled.target.training}` has nothing to plot", "draw the network"
        )


def winners(schema: Schema, network: Network, x: Array) -> Array:
    """A (rows, decisions) mask. Where there are blanks it holds the best guess."""
    judge = Judge(schema, TARGETS["gates"])
    return judge.all_winners(
        judge.findings(Engine(network, network.scored).run(x, dtype=np.float32))
    )


def rightly(examples: Examples, won: Array) -> Array:
    """(outputs, rows): 1 where the winners are the label, which a row without one never is."""
    right = np.where(np.isnan(examples.y), False, won == (examples.y >= 0.5))
    return np.array([right[:, at].all(axis=1) for at in examples.schema.output_slices], int)


def scores(source: Compiled, examples: Examples, after: Array) -> tuple[Score, ...]:
    """Compares the labels with what `source` decides, and with the winners `after`."""
    own = examples.x[:, own_receptors(source.schema, examples.schema)]
    if source.rulebase.computed:
        before = winners(source.schema, source.network, own)
    else:
        evidence = Evidence.weigh(source.schema, own.T.copy())
        before = Evaluator(source).answers(evidence, Options(guess=True)).all_winners()
    names = [output.name for output in source.schema.outputs]
    rows = [int(np.isfinite(examples.y[:, at.start]).sum()) for at in source.schema.output_slices]
    right = (rightly(examples, won).sum(axis=1).tolist() for won in (before, after))
    return tuple(score for score in map(Score, names, rows, *right) if score.rows)


def require_trainable(source: Compiled, amounts: bool = False) -> None:
    """A trained network has only neurons, which say which value wins."""
    lost = [f"the levels of `{output.name}`" for output in source.schema.outputs if output.levels]
    lost += [f"the amounts of `{name}`" for name in source.rulebase.computed if not amounts]
    if lost:
        help = "train without them, and add them to the exported rules"
        raise RulenetError(f"a trained network cannot carry {lost[0]}", help)


def require(name: str, value: object, low: float, high: float, whole: bool = False) -> None:
    if not (isinstance(value, Integral if whole else Real) and low <= float(value) <= high):
        kind = "a whole number" if whole else "a number"
        raise RulenetError(f"`{name}` must be {kind} from {low:,} to {high:,}, not {value!r}")


def tracked(rounds: Sequence[T], shown: bool) -> Iterable[T]:
    """With a progress bar, which shows on stderr, and only on a terminal."""
    if not shown:
        return rounds
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    quiet = not (console.is_terminal or console.is_jupyter)
    return track(rounds, "training", console=console, transient=True, disable=quiet)
