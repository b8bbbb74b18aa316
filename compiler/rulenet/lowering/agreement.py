"""Compares a network with its rules on every certain row, where that cannot be taken on trust."""

import math
from collections.abc import Iterator

import numpy as np

from rulenet import limits
from rulenet.engine import Engine
from rulenet.engine.judge import Judge
from rulenet.errors import RulenetError
from rulenet.evidence.batch import Evidence, Readings, rows_per_batch
from rulenet.lowering import fuzzy
from rulenet.network import Array, Network
from rulenet.rulebase import RuleBase
from rulenet.target import Target


class Comparison:
    """Where the rows are too many, it looks at a sample, which can refuse but not accept."""

    def __init__(self, rulebase: RuleBase, target: Target, network: Network, help: str) -> None:
        self._schema, self._target, self._help = rulebase.schema, target, help
        self._logic, neurons = fuzzy.logic(rulebase)
        self._gaps = neurons[list(rulebase.unmatched)].tolist()
        self._states = {i: x.states for i, x in enumerate(self._schema.inputs) if x.read}
        self._count = math.prod(self._states.values())
        work = self._count * len(network.sources)
        self._complete = (
            self._count <= limits.COMPARED_ROWS and work <= limits.COMPARED_SYNAPSE_ROWS
        )

    def levels(self, network: Network) -> list[float]:
        """For each output, halfway between its worst full match and its best partial one."""
        parts = self._schema.output_slices
        full, partial = np.full(len(parts), np.inf), np.full(len(parts), -np.inf)
        for _, gaps, scores in self._rows(network, self._gaps):
            for index, part in enumerate(parts):
                matched, best = gaps[:, index] == 0, scores[:, part].max(axis=1)
                full[index] = best[matched].min(initial=full[index])
                partial[index] = best[~matched].max(initial=partial[index])
        full = np.where(np.isinf(full), partial + 1, full)
        return [(f + p) / 2 if p >= 0 else 0.0 for f, p in zip(full, partial, strict=True)]

    def require_agreement(self, network: Network) -> None:
        judge = Judge(self._schema, self._target)
        for readings, truth, scores in self._rows(network, self._logic.scored):
            agreed = judge.agree(judge.findings(truth), judge.findings(scores))
            for index, wrong in enumerate(~agreed.T):
                if wrong.any():
                    row = int(wrong.argmax())
                    raise self._refusal(readings, row, index, truth[row], scores[row])
        if not self._complete:
            raise RulenetError(
                f"`{self._target.name}` must be compared with the rules on every certain row, "
                f"and there are too many: about 10^{math.log10(self._count):.0f}",
                self._help,
            )

    def _rows(self, network: Network, truths: list[int]) -> Iterator[tuple[Readings, Array, Array]]:
        """Batches of certain rows, with the logic's neurons `truths` and the network's scores."""
        engines = Engine(self._logic, truths), Engine(network, network.scored)
        size, random = rows_per_batch(self._schema), np.random.default_rng(0)
        for start in range(0, self._count if self._complete else 1, size):
            if self._complete:
                rows = np.arange(start, min(start + size, self._count))
                readings, rest = {}, rows
                for input, states in reversed(self._states.items()):
                    rest, readings[input] = np.divmod(rest, states)
            else:
                rows = np.arange(min(size, 4096))
                readings = {i: random.integers(n, size=len(rows)) for i, n in self._states.items()}
            receptors = Evidence.of(self._schema, readings, len(rows), np.float32).receptors
            yield readings, engines[0].run(receptors), engines[1].run(receptors)

    def _refusal(
        self, readings: Readings, row: int, index: int, truth: Array, scores: Array
    ) -> RulenetError:
        schema, situation = self._schema, []
        for position, states in sorted(readings.items()):
            input = schema.inputs[position]
            situation.append(f"{input.name}={input.state_names[states[row]]}")
        part = schema.output_slices[index]
        names = [schema.short_names[name] for name in schema.decisions[part]]
        ruled = " and ".join(name for name, holds in zip(names, truth[part], strict=True) if holds)
        ranking = [*zip(scores[part], names, strict=True)]
        ranking.append((scores[len(schema.decisions) + index], "no decision"))
        scored = ", ".join(f"{name} {score:.4g}" for score, name in sorted(ranking)[:-4:-1])
        return RulenetError(
            f"`{self._target.name}` disagrees with the rules. Counterexample: with "
            f"{', '.join(situation)} the rules give {ruled or 'no decision'}, "
            f"but the network scores {scored}",
            self._help,
        )
