"""The Python interface. Each feature is imported when it is first used, to keep start-up short."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from rulenet.errors import RulenetError
from rulenet.evidence.case import Given
from rulenet.facade.checking import Checking
from rulenet.facade.exchanging import Exchanging
from rulenet.facade.inspecting import Inspecting
from rulenet.facade.learning import Learning
from rulenet.files import PathLike
from rulenet.lowering import Target
from rulenet.network import Array, Network
from rulenet.rulebase import RuleBase
from rulenet.runtime.clerk import Clerk, Row
from rulenet.runtime.sources import compile_text, open_source
from rulenet.tables.forks import require_polars


def compile(text: str, target: str = "gates", **options: float | None) -> "Model":
    """Compile rule text. The options are `floor`, `delta`, `fan_in`, `weight` and `threshold`."""
    if not isinstance(text, str):
        raise RulenetError("`compile` takes rule text", "`load` takes the name of a file")
    return Model(compile_text(text, Target.of(target, **options)))


def load(source: PathLike, target: str | None = None, **options: float | None) -> "Model":
    """Open a rule file, a saved network or a DMN file. A saved network keeps its own target."""
    return Model(open_source(source, target, **options))


def from_sklearn(tree: Any, feature_names: Sequence[str] | None = None) -> "Model":
    """A fitted decision tree as a model whose output `decision` is the tree's prediction."""
    from rulenet.importers.tree import tree_rules

    return compile(tree_rules(tree, feature_names))


class Model(Inspecting, Checking, Learning, Exchanging):
    """A compiled rule base. It pickles, and is safe to share between threads."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.compiled,)

    def __repr__(self) -> str:
        neurons, synapses, _ = self.compiled.size
        return f"<Model {self.target}: {neurons:,} neurons, {synapses:,} synapses>"

    @property
    def receptors(self) -> tuple[str, ...]:
        """The columns that `scores` takes."""
        return self.compiled.schema.receptors

    @property
    def decisions(self) -> tuple[str, ...]:
        """The columns that `scores` gives."""
        return self.compiled.schema.decisions

    @property
    def target(self) -> str:
        return self.compiled.target.name

    @property
    def network(self) -> Network:
        return self.compiled.network

    @property
    def rulebase(self) -> RuleBase:
        return self.compiled.rulebase

    def scores(self, x: ArrayLike, threads: int | None = None) -> Array:
        """(rows, receptors) confidences to (rows, decisions) float32 scores."""
        return self.decider.scores(x, threads)

    def evaluate(
        self,
        frame: Any,
        scores: bool = False,
        *,
        why: bool = False,
        guess: bool = False,
        keep: str | Sequence[str] = (),
        threads: int | None = None,
    ) -> Any:
        """The result table of a polars, pandas or Arrow table, as one of the same kind."""
        from rulenet.runtime.evaluation import Evaluation, Options
        from rulenet.tables.frames import headers_of, like, to_polars

        require_polars()
        kept = [keep] if isinstance(keep, str) else keep
        options = Options(scores, why, guess, kept, threads=threads)
        evaluation = Evaluation(self.decider, headers_of(frame), options)
        return like(frame, evaluation.run(to_polars(frame, evaluation.columns)))

    def decide(self, case: Given, scores: bool = False, *, guess: bool = False) -> Row:
        """One row of the result table, for a mapping from inputs or events to what is known."""
        return self._clerk.decide(case, scores, guess)

    @cached_property
    def _clerk(self) -> Clerk:
        return Clerk(self.decider)

    def save(self, path: PathLike) -> None:
        from rulenet.runtime.rnet import save

        save(self.compiled, path)
