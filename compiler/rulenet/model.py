"""The Python interface. Each feature is imported when it is first used, to keep start-up short."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from rulenet.compiled import Compiled
from rulenet.description import Descriptions, inputs_of, outputs_of
from rulenet.errors import CellError, RulenetError
from rulenet.evidence.batch import Evidence
from rulenet.evidence.case import Given
from rulenet.files import PathLike
from rulenet.network import Array, Network
from rulenet.rulebase import RuleBase
from rulenet.runtime.evaluator import Evaluator
from rulenet.runtime.precedents import Precedents
from rulenet.runtime.results import Options, Row
from rulenet.sources import compile_text, open_source

if TYPE_CHECKING:
    import networkx as nx

    from rulenet.checking import Report
    from rulenet.diagnosis.causes import Causes
    from rulenet.diagnosis.diagnoser import Diagnoser
    from rulenet.diagnosis.effect import Conclusions, Importances
    from rulenet.diagnosis.questions import Question
    from rulenet.explain.explanation import Explainer, Explanation
    from rulenet.explain.ticks import Pipeline, Tick
    from rulenet.explain.view import Names, NetworkView
    from rulenet.learning.examples import Data
    from rulenet.learning.extraction import Extraction
    from rulenet.learning.training import Training
    from rulenet.render.display import Diagram, ShownMatrix, ShownPath


def compile(text: str, target: str | None = None, **options: float | None) -> Model:
    """Compile rule text. The options are `floor`, `delta`, `fan_in`, `weight` and `threshold`."""
    if not isinstance(text, str):
        raise RulenetError("`compile` takes rule text", "`load` takes the name of a file")
    return Model(compile_text(text, target, **options))


def load(
    source: PathLike,
    target: str | None = None,
    *,
    blank_is_null: bool = False,
    **options: float | None,
) -> Model:
    """Open rules, a spreadsheet, DMN, Open-PSA, or a saved network, which keeps its target.

    With `blank_is_null`, a decision table takes every blank for DMN's null.
    """
    return Model(open_source(source, target, blank_is_null, **options))


def from_sklearn(tree: Any, feature_names: Sequence[str] | None = None) -> Model:
    """A fitted decision tree as a model whose output `decision` is the tree's prediction."""
    from rulenet.importers.tree import tree_rules

    return compile(tree_rules(tree, feature_names))


def learn(
    data: Any,
    label: str,
    use: str | Sequence[str] = (),
    *,
    cv: int = 5,
    steps: int = 300,
    pull: float | None = None,
    seed: int = 0,
    progress: bool = False,
) -> Model:
    """A network that learns the column `label` without rules, from all others or those in `use`."""
    from rulenet.learning import refine

    return _trained(refine.learn(_data(data, use), label, cv, steps, pull, seed, progress))


class Model:
    """A compiled rule base. It pickles, and is safe to share between threads.

    A `case` is a mapping, as for `decide`, or a table of one row. `data` is a file's name or a
    table, with a column for the output.
    """

    def __init__(self, compiled: Compiled, training: Training | None = None) -> None:
        self.compiled, self.evaluator = compiled, Evaluator(compiled)
        self.training = training  # the report, if this model has just been trained

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.compiled,)

    def __repr__(self) -> str:
        neurons, synapses, _ = self.compiled.size
        return f"<Model {self.target}: {neurons:,} neurons, {synapses:,} synapses>"

    @property
    def inputs(self) -> Descriptions:
        """The name, type and range of each field that a case gives."""
        return inputs_of(self.compiled.schema)

    @property
    def outputs(self) -> Descriptions:
        return outputs_of(self.compiled.schema)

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
    def exact(self) -> bool:
        """No score is an estimate."""
        return not self.estimated

    @property
    def estimated(self) -> tuple[str, ...]:
        """The outputs whose scores on uncertain rows are estimates."""
        return self.compiled.estimated

    @property
    def network(self) -> Network:
        """Under `probability`, the products and sums that give its scores."""
        compiled = self.compiled
        return compiled.chances.network if compiled.target.chances == "exact" else compiled.network

    @property
    def rulebase(self) -> RuleBase:
        return self.compiled.rulebase

    def scores(self, x: ArrayLike, threads: int | None = None) -> Array:
        """(rows, receptors) confidences to (rows, decisions) float32 scores."""
        if hasattr(type(x), "columns"):
            from rulenet.tables.frames import in_order

            x = in_order(x, self.compiled.schema)
        return self.evaluator.scores(x, threads)

    def evaluate(
        self,
        frame: Any,
        scores: bool = False,
        *,
        why: bool = False,
        guess: bool = False,
        possible: bool = False,
        keep: str | Sequence[str] = (),
        on_error: str = "raise",
        enums: bool = False,
        threads: int | None = None,
    ) -> Any:
        """The result table of a polars, pandas or Arrow table, as one of the same kind.

        With `on_error="mark"`, a bad row gets the status `invalid` and a column `error`.
        With `enums`, values and statuses are Enums, and a conflict has only its status.
        """
        import polars as pl

        from rulenet.runtime.table import Evaluation
        from rulenet.tables.frames import headers_of, like, to_polars

        if on_error not in ("raise", "mark"):
            raise RulenetError(f'`on_error` is "raise" or "mark", not {on_error!r}')
        options = Options(scores, why, guess, possible, mark=on_error == "mark", enums=enums)
        kept = [keep] if isinstance(keep, str) else keep
        evaluation = Evaluation(
            self.evaluator, headers_of(frame), options, kept, threads=threads, tallied=False
        )
        if isinstance(frame, pl.LazyFrame):
            return evaluation.lazily(frame)
        try:
            results = evaluation.run(to_polars(frame, evaluation.read))
        except CellError as error:
            raise error.advised('on_error="mark" marks bad rows and goes on') from None
        return like(frame, results, evaluation.kept(results))

    def decide(
        self,
        case: Given,
        scores: bool = False,
        *,
        why: bool = False,
        guess: bool = False,
        possible: bool = False,
        rest_absent: bool = False,
        ignore_unknown: bool = False,
    ) -> Row:
        """One row of the result table, for a mapping from inputs or events to what is known."""
        if ignore_unknown:
            case = self.evaluator.cases.known(case)
        return self._precedents.decide(case, (scores, why, guess, possible, rest_absent))

    def save(self, path: PathLike) -> None:
        from rulenet.rnet import save

        save(self.compiled, path)

    def export(self, path: PathLike, dialect: str | None = None) -> None:
        """Write SQL (.sql), ONNX (.onnx), Verilog (.v), GraphML (.graphml) or rules (.rules)."""
        from rulenet.exporters import export

        export(self.compiled, path, dialect)

    def matrix(self) -> ShownMatrix:
        """The successor matrix and its closure, as numpy arrays."""
        from rulenet.render.display import ShownMatrix

        return ShownMatrix(self.compiled.network)

    def graph(self) -> nx.DiGraph[str]:
        """The network in networkx."""
        from rulenet.explain.view import network_graph

        return network_graph(self._view)

    def paths(
        self,
        to: Names | None = None,
        sources: Names | None = None,
        case: Any = None,
        *,
        rest_absent: bool = False,
    ) -> ShownPath:
        """The static excitation path or, for a case, the dynamic one."""
        from rulenet.render.display import ShownPath

        return ShownPath(
            self._view, to, sources, None if case is None else self._read(case, rest_absent)
        )

    def explain(
        self,
        case: Any,
        why_not: Names | None = None,
        *,
        guess: bool = False,
        rest_absent: bool = False,
    ) -> Explanation:
        """Why each output was decided as it was, and why the decisions in `why_not` were not."""
        from rulenet.render.display import ShownExplanation

        evidence = self._read(case, rest_absent)
        return ShownExplanation(**vars(self._explainer.explain(evidence, why_not, guess)))

    def ticks(self, case: Any, to: Names | None = None, *, rest_absent: bool = False) -> list[Tick]:
        """The wave of excitation, in the whole network or on its way to some neurons.

        Time runs on the network's own neurons, which are those of `gates` where scores are chances.
        """
        from rulenet.explain.ticks import wave

        return wave(self._view, self._read(case, rest_absent), to)

    def pipeline(self) -> Pipeline:
        """The network as a pipeline that takes a new case on each tick. It runs as `ticks` does."""
        from rulenet.explain.ticks import Pipeline

        return Pipeline(self.evaluator)

    def draw(
        self,
        case: Any = None,
        to: Names | None = None,
        sources: Names | None = None,
        *,
        rules: bool = False,
        rest_absent: bool = False,
    ) -> Diagram:
        """A diagram of the network or, with `rules`, of the rules' DAG."""
        from rulenet.explain.paths import ExcitationPath
        from rulenet.explain.view import RulesView
        from rulenet.render.diagram import diagram
        from rulenet.render.display import Diagram

        evidence = None if case is None else self._read(case, rest_absent)
        view = RulesView(self.evaluator) if rules else self._view
        answers = None if evidence is None else self.evaluator.answers(evidence)
        return Diagram(diagram(ExcitationPath(view, to, sources, evidence), answers))

    def causes(
        self,
        given: Conclusions = None,
        case: Any = None,
        cut_sets: int = 0,
        *,
        rest_absent: bool = False,
    ) -> Causes:
        """What probably brought the conclusions `given` about, and the likeliest `cut_sets`."""
        return self._diagnoser.causes(given, case, cut_sets, rest_absent)

    def importances(
        self, given: Conclusions, cases: Any, threads: int | None = None
    ) -> Importances:
        """The figures of `causes` as arrays, for a table or for (rows, receptors) confidences."""
        return self._diagnoser.importances(given, cases, threads)

    def draw_causes(
        self, causes: Causes, to: Names | None = None, sources: Names | None = None
    ) -> Diagram:
        """A diagram of the network, shaded by the posteriors."""
        from rulenet.render.posteriors import posterior_diagram

        return posterior_diagram(self.compiled, causes, to, sources)

    def next_question(self, case: Given | None = None) -> Question | None:
        """The input that is expected to settle most, or None. A blank in `case` is "don't know"."""
        return self._diagnoser.next_question(case)

    def check(
        self,
        against: Model | None = None,
        *,
        allow: Iterable[str] = (),
        budget: float = 10,
        limit: int = 100,
    ) -> Report:
        """Find gaps, conflicts and waste in the rules, or their differences from an older model.

        Each kind not in `allow` gets `budget` seconds, and lists up to `limit` findings.
        """
        from rulenet.checking import check

        if against is not None and not isinstance(against, Model):
            raise RulenetError("`against` takes a model", "open it with `rulenet.load`")
        return check(self.compiled, against.compiled if against else None, allow, budget, limit)

    def refine(
        self,
        data: Any,
        use: str | Sequence[str] = (),
        *,
        cv: int = 5,
        steps: int = 300,
        pull: float | None = None,
        seed: int = 0,
        progress: bool = False,
    ) -> Model:
        """The rules, corrected by gradient descent. `use` names further columns to learn from."""
        from rulenet.learning.refine import refine

        rows = _data(data, use)
        return _trained(refine(self.compiled, rows, cv, steps, pull, seed, progress))

    def hebb(self, data: Any, use: str | Sequence[str] = (), *, progress: bool = False) -> Model:
        """A single layer, learned from nothing by Hebb's rule."""
        from rulenet.learning.hebb import hebb

        return _trained(hebb(self.compiled, _data(data, use), progress))

    def teach(
        self,
        data: Any = None,
        use: str | Sequence[str] = (),
        *,
        hidden: Sequence[int] = (),
        policy: str = "reference",
        step: float = 0.25,
        decay: float = 0.1,
        epochs: int = 8,
        seed: int = 0,
        progress: bool = False,
    ) -> Model:
        """A ready-made network, taught the rows or else the rules by reinforcing paths."""
        from rulenet.learning.teaching import teach

        rows = None if data is None else _data(data, use)
        options = hidden, policy, step, decay, epochs, seed, progress
        return _trained(teach(self.compiled, rows, *options))

    def extract(self, data: Any = None) -> Extraction:
        """A trained network as rules, with their changes and their agreement with it on `data`."""
        from rulenet.learning.extraction import extract

        return extract(self.compiled, None if data is None else _data(data, ()))

    def _repr_svg_(self) -> str | None:
        return self.paths()._repr_svg_()

    @cached_property
    def _view(self) -> NetworkView:
        from rulenet.explain.view import NetworkView

        return NetworkView(self.evaluator)

    @cached_property
    def _explainer(self) -> Explainer:
        from rulenet.explain.explanation import Explainer

        return Explainer(self._view)

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        from rulenet.diagnosis.diagnoser import Diagnoser

        return Diagnoser(self.evaluator)

    def _read(self, case: Any, rest_absent: bool) -> Evidence:
        from rulenet.explain.stated import stated

        if isinstance(case, Evidence):
            return case
        if not hasattr(case, "columns"):
            return stated(self.evaluator, self.evaluator.read(case, rest_absent).evidence, case)
        from rulenet.runtime.table import row_evidence

        return stated(self.evaluator, row_evidence(self.evaluator, case), case)

    @cached_property
    def _precedents(self) -> Precedents:
        return Precedents(self.evaluator)


def _trained(training: Training) -> Model:
    return Model(training.compiled, training)


def _data(table: Any, use: str | Sequence[str]) -> Data:
    from rulenet.learning.examples import Data

    if isinstance(table, Data):
        return table
    return Data(table, [use] if isinstance(use, str) else use)
