"""A blank never decides: which answers no filling could change, and what the others need."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from heapq import heappop, heappush
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np

from rulenet import limits
from rulenet.engine.judge import TIE
from rulenet.evidence.batch import Evidence, rows_per_batch
from rulenet.network import Array
from rulenet.runtime.engines import Engines
from rulenet.schema import Policy

if TYPE_CHECKING:
    from rulenet.logic.sat import Encoding

_WORD = 64  # fillings that are tried at once on a row that is certain but for its blanks
_STRIDE = 4_294_967_311  # a prime, so that stepping by it meets every filling and varies all blanks


class Blanks:
    """Takes rows that have blanks. `findings_of` judges any evidence as it stands."""

    def __init__(self, engines: Engines, findings_of: Callable[[Evidence], Array]) -> None:
        self._engines, self._findings_of, self._schema = engines, findings_of, engines.schema
        self._states = np.array([input.states for input in self._schema.inputs])
        self._firsts = [values.start for values in self._schema.output_slices]
        # The expected total of a sum moves with any blank that reaches it.
        self._adding = np.array([output.adds for output in self._schema.outputs])
        self._solving = Lock()

    def _by_output(self, decisions: Array) -> Array:
        """Whether any of each output's decisions is marked."""
        return np.logical_or.reduceat(decisions, self._firsts, axis=1)

    def _by_decision(self, outputs: Array) -> Array:
        return np.repeat(outputs, [len(output.values) for output in self._schema.outputs], axis=1)

    def _batches(self, rows: Array, columns: int) -> Iterator[Array]:
        size = rows_per_batch(self._schema, columns)
        return (rows[start : start + size] for start in range(0, len(rows), size))

    def settle_definite(self, evidence: Evidence, in_full: bool) -> tuple[Array, Array]:
        """The (rows, outputs) that stand, and the (rows, decisions) that some filling gives.

        Unless asked for `in_full`, the second may lack some.
        """
        outputs = zip(self._schema.outputs, self._schema.output_slices, strict=True)
        extremes = [
            (out, values) for out, values in outputs if out.policy in (Policy.MIN, Policy.MAX)
        ]
        holds, fails = self.outcomes(evidence, in_full or bool(extremes))
        open_ = holds & fails
        for output, values in extremes:  # what cannot pass an amount that is sure does not matter
            amounts = np.array([x.value if x.is_constant else None for x in output.amounts], float)
            amounts *= 1 if output.policy is Policy.MAX else -1
            reached = np.fmax.reduce(np.where(fails[:, values], np.nan, amounts), axis=1)
            open_[:, values] &= ~(amounts <= reached[:, None])
        return ~self._by_output(open_), holds

    def outcomes(self, evidence: Evidence, in_full: bool) -> tuple[Array, Array]:
        """For definite rows: the decisions that can hold, and those that can fail.

        Bounds rule some out, a word of fillings shows most of the others, and a solver the rest.
        """
        count = len(self._schema.decisions)
        bounds = self._engines.condition_bounds.run(evidence.bounds(), threads=1)[:, : 2 * count]
        holds, fails = bounds[:, 0::2] > 0.5, bounds[:, 1::2] < 0.5
        open_ = ~(holds | fails)
        for rows in self._batches(
            np.flatnonzero(open_.any(axis=1)), 3 * len(self._schema.receptors)
        ):
            words, every = self._fillings(evidence.take(rows))
            held = self._engines.bits.run(words, threads=1)[:, :count]
            holds[rows], fails[rows] = held != 0, ~held != 0
            open_[rows[every]] = False
        open_ &= ~(holds & fails)
        if not in_full:
            open_ &= ~self._by_decision(self._by_output(holds & fails))
        known: dict[bytes, int] = {}
        for row in np.flatnonzero(open_.any(axis=1)).tolist():
            states = np.where(evidence.unknown[row], -1, evidence.receptors[row]).astype(np.int8)
            if (first := known.setdefault(states.tobytes(), row)) == row:
                self._solve(states, np.flatnonzero(open_[row]), holds[row], fails[row])
            holds[row], fails[row] = holds[first], fails[first]
        return holds, fails

    def _fillings(self, evidence: Evidence) -> tuple[Array, Array]:
        """Receptors with a filling in each bit, and a mask of the rows that have no other."""
        radices = np.where(evidence.blank, self._states, 1)
        every = np.log2(radices).sum(axis=1) <= np.log2(_WORD) + 1e-9
        places = (
            np.cumprod(np.where(every[:, None], radices, 1), axis=1) // radices * every[:, None]
        )
        words = np.asfortranarray(-(evidence.receptors == 1).astype(np.int64)).view(np.uint64)
        for input in np.flatnonzero(evidence.blank.any(axis=0)).tolist():
            rows, at = np.flatnonzero(evidence.blank[:, input]), self._schema.input_slices[input]
            used, which = np.unique(places[rows, input], return_inverse=True)
            states = np.arange(_WORD) // np.maximum(used, 1)[:, None] % self._states[input]
            # A row with more fillings gets a sample of them.
            states[used == 0] = np.random.PCG64(input).random_raw(_WORD) % int(self._states[input])
            held = states[:, None] == np.arange(at.stop - at.start)[:, None]
            words[rows, at] = np.packbits(held, axis=2).view(np.uint64)[which, :, 0]
        return words, every

    @cached_property
    def _encoding(self) -> "Encoding":
        from rulenet.logic.sat import Encoding, Solver

        encoding = Encoding(self._engines.compiled.rulebase, Solver())
        for node in encoding.rulebase.decisions:
            encoding.literal(node)
        return encoding

    def _solve(self, receptors: Array, decisions: Array, holds: Array, fails: Array) -> None:
        """Marks what else the decisions can do. What the budget leaves open may happen."""
        with self._solving:
            encoding, given = self._encoding, []
            for input, literals in encoding.states.items():
                events = receptors[self._schema.input_slices[input]]
                if events[0] >= 0:
                    given.append(literals[int(events.argmax()) if events.any() else -1])
            for decision in decisions.tolist():
                literal = encoding.literal(encoding.rulebase.decisions[decision])
                unseen = -literal if holds[decision] else literal
                if encoding.solver.attempt([*given, unseen], limits.BLANK_CONFLICTS) is not False:
                    holds[decision] = fails[decision] = True

    def settle_hedged(
        self, evidence: Evidence, findings: Array, in_full: bool
    ) -> tuple[Array, Array]:
        """As `settle_definite`, for rows with confidences. It may leave open what would stand.

        `findings` are those of the even spread. Where all fillings agree on others, it takes those.
        """
        judge, outputs = self._engines.judge, len(self._schema.outputs)
        settled = np.zeros((len(evidence), outputs), bool)
        if not self._engines.target.chances:
            settled = self._bounded(evidence, findings)
        relevant = np.zeros_like(evidence.blank)
        for rows in self._batches(np.flatnonzero(~settled.all(axis=1)), self._bounds_width):
            part = evidence.take(rows)
            loose = self._loose(part) if self._engines.target.bar else None
            for output in range(outputs):
                reaching = part.blank if loose is None else self._reaching(part, loose, output)
                settled[rows, output] |= ~reaching.any(axis=1)
                relevant[rows] |= reaching & ~(settled[rows, output, None] | self._adding[output])

        radices = np.where(relevant, self._states, 1)
        few = np.log2(radices).sum(axis=1) <= np.log2(limits.FILLINGS) + 1e-9
        rows = np.flatnonzero(few & relevant.any(axis=1))
        first, standing, seen = self._tried(
            evidence.take(rows), radices[rows], ~settled[rows] & ~self._adding, in_full
        )
        differing = standing & ~judge.agree(first, findings[rows])
        findings[rows] = judge.merged(first, findings[rows], differing)
        settled[rows] |= standing

        possible = judge.all_winners(findings)
        if in_full:
            bounds = self._engines.condition_bounds.run(evidence.bounds(crisp=True), threads=1)
            open_ = (bounds[:, 1 : 2 * possible.shape[1] : 2] > 0) | self._leveled
            open_[rows] = seen
            possible = np.where(self._by_decision(settled), possible, open_)
        return settled, possible

    @cached_property
    def _leveled(self) -> Array:
        """A mask of the decisions that can win without holding."""
        outputs = self._schema.outputs
        return np.array([i < len(out.levels) for out in outputs for i in range(len(out.values))])

    def _bounded(self, evidence: Evidence, findings: Array) -> Array:
        """Whether the winners at their lowest still beat the others at their highest."""
        schema, judge = self._schema, self._engines.judge
        bounds = self._engines.bounds.run(evidence.bounds(), threads=1)
        low, high = bounds[:, 0::2], bounds[:, 1::2]
        worst, steady = high.copy("F"), []
        for output, values in enumerate(schema.output_slices):
            wins, undecided = judge.winners(findings, output), len(schema.decisions) + output
            np.copyto(worst[:, values], low[:, values], where=wins)
            np.copyto(worst[:, undecided], low[:, undecided], where=~wins.any(axis=1))
            # A tie could also be broken by one of the winners rising.
            rising = (wins & (high[:, values] * (1 - TIE / 2) > low[:, values])).any(axis=1)
            finite = np.isfinite(worst[:, values]).all(axis=1) & np.isfinite(worst[:, undecided])
            # The others help to reach a level, so their highest is not the worst for it.
            plain = not schema.outputs[output].levels and not schema.outputs[output].adds
            steady.append(finite & ~(rising & (wins.sum(axis=1) > 1)) & plain)
        settled: Array = judge.agree(judge.findings(worst), findings) & np.stack(steady, axis=1)
        return settled

    def _tried(
        self, evidence: Evidence, radices: Array, standing: Array, in_full: bool
    ) -> tuple[Array, Array, Array]:
        """The first filling's findings, the outputs on which all agree, and every winner seen.

        It tries more at a time as it goes, on the rows where an output has stood so far.
        """
        judge, counts = self._engines.judge, radices.prod(axis=1)
        places = np.cumprod(radices, axis=1) // radices

        def findings(rows: Array, fillings: Array) -> Array:
            states = (fillings * _STRIDE % counts[rows])[:, None] // places[rows] % radices[rows]
            return self._findings_of(evidence.take(rows).filled(self._schema, states))

        first, done = findings(np.arange(len(evidence)), np.zeros_like(counts)), 1
        seen = judge.all_winners(first)
        while len(going := np.flatnonzero((standing.any(axis=1) | in_full) & (counts > done))):
            step = max(1, min(4 * done, rows_per_batch(self._schema) // 4 // len(going)))
            rows, fillings = (
                np.repeat(going, step),
                np.tile(np.arange(done, done + step), len(going)),
            )
            filled = findings(rows, fillings)
            standing[going] &= (
                judge.agree(filled, first[rows]).reshape(len(going), step, -1).all(axis=1)
            )
            if in_full:
                seen[going] |= judge.all_winners(filled).reshape(len(going), step, -1).any(axis=1)
            done += step
        return first, standing, seen

    def needed(self, evidence: Evidence, outputs: Iterable[int]) -> dict[int, Array]:
        """For each output, a (rows, inputs) mask of the blanks that can reach it."""
        needs = {output: evidence.blank.copy() for output in outputs}
        for rows in self._batches(np.arange(len(evidence)), self._bounds_width):
            loose = self._loose(part := evidence.take(rows))
            for output, blanks in needs.items():
                reaching = self._reaching(part, loose, output)
                blanks[rows] &= reaching | ~reaching.any(axis=1, keepdims=True)
        return needs

    def undetermined(self, evidence: Evidence) -> Array:
        """For one case, a mask of the rules' nodes whose excitation depends on a blank."""
        network, neurons = self._engines.compiled.conditions
        found = [False] * len(network)
        if evidence.blank.any():
            found[: network.receptor_count] = evidence.unknown[0].tolist()
            for neuron, loose in enumerate(self._loose(evidence)):
                if loose and any(found[source] for source in network.inputs[neuron]):
                    found[neuron] = True
        return np.array(found)[neurons]

    @property
    def _bounds_width(self) -> int:
        return 2 * len(self._engines.compiled.conditions.network)

    def _loose(self, evidence: Evidence) -> list[int]:
        """For each neuron, a bit for each row on which a blank at its inputs could move it.

        A chance passes a change on unless it is 0 or 1 for sure.
        """
        receptors = evidence.bounds(crisp=bool(self._engines.target.chances))
        bounds = self._engines.neuron_bounds.run(receptors, threads=1).T
        return [int.from_bytes(row) for row in np.packbits(bounds[0::2] < bounds[1::2], axis=1)]

    def _reaching(self, evidence: Evidence, loose: list[int], output: int) -> Array:
        """A (rows, inputs) mask of the blanks that lead to the output through loose neurons."""
        schema, network = self._schema, self._engines.compiled.conditions.network
        ends = [
            *network.decisions[schema.output_slices[output]].tolist(),
            network.undecided[output],
        ]
        wanted = {int(neuron): loose[neuron] for neuron in ends}
        latest_first = sorted(-neuron for neuron in wanted)
        reaching = np.zeros_like(evidence.blank)
        while latest_first:
            rows = wanted[neuron := -heappop(latest_first)]
            if neuron < network.receptor_count:
                packed = np.frombuffer(rows.to_bytes(-(-len(evidence) // 8)), np.uint8)
                where = np.unpackbits(packed, count=len(evidence)).view(bool)
                reaching[where, schema.receptor_inputs[neuron]] = True
            for source in network.inputs[neuron]:
                if rows & loose[source]:
                    if source not in wanted:
                        heappush(latest_first, -source)
                    wanted[source] = wanted.get(source, 0) | rows & loose[source]
        mask: Array = reaching & evidence.blank
        return mask
