"""A network together with the rules and the schema that give it meaning."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from rulenet import limits
from rulenet.errors import RulenetError
from rulenet.lowering import Chances, Lowered, fuzzy, lower
from rulenet.network import Network
from rulenet.rulebase import RuleBase
from rulenet.schema import Schema
from rulenet.target import Target


@dataclass(frozen=True, eq=False, repr=False)
class Compiled:
    """All that a `.rnet` file holds. What follows from the text is worked out when first needed."""

    schema: Schema
    lowered: Lowered  # the network that people see, and the neuron of each node of the rules
    target: Target
    text: str
    # Of the rules that `lowered.neurons` is about, if they must be parsed again
    saved_fingerprint: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        self.require_fit(self.network)
        if not all(0 <= neuron < len(self.network) for neuron in self.lowered.neurons.tolist()):
            raise RulenetError("the network does not fit its rules")

    def require_fit(self, network: Network) -> None:
        schema = self.schema
        expected = len(schema.receptors), len(schema.decisions), len(schema.outputs)
        if (network.receptor_count, len(network.decisions), len(network.undecided)) != expected:
            raise RulenetError("the network does not fit its inputs and outputs")

    @classmethod
    def of(cls, rulebase: RuleBase, target: Target, chances: Chances | None = None) -> "Compiled":
        levels = [(min(out.levels), out.name) for out in rulebase.schema.outputs if out.levels]
        if levels and not target.crisp:
            message = f"`{target.name}` cannot carry the levels of `{levels[0][1]}`"
            raise RulenetError(message, "its scores are not shares of 1; use `auto`")
        computed = [output.name for output in rulebase.schema.outputs if output.gathers]
        if computed and not target.crisp:
            message = f"`{target.name}` cannot carry what `{computed[0]}` gathers"
            raise RulenetError(message, "its neurons do not say which rules hold; use `auto`")
        compiled = cls(rulebase.schema, lower(rulebase, target), target, rulebase.text)
        compiled.know(rulebase=rulebase, chances=chances)
        small = [(level, name) for level, name in levels if level < limits.LEAST_ESTIMATED_LEVEL]
        # These may be refused, which should not wait for the first uncertain row.
        if target.chances == "exact" or small:
            estimated = compiled.estimated
            for level, name in small:
                if name in estimated:
                    raise RulenetError(
                        f"the chances of `{name}` are estimated, and its level {level:g} is too "
                        f"small for that: the least is {limits.LEAST_ESTIMATED_LEVEL:g}",
                        "raise the level, or ask for exact chances with the target `probability`",
                    )
        return compiled

    def know(self, **worked_out: object) -> None:
        """Take what would otherwise be worked out when first needed."""
        vars(self).update((name, part) for name, part in worked_out.items() if part is not None)

    def trained(self, method: str, schema: Schema, network: Network) -> "Compiled":
        """A network that has learned from these rules. It may read more inputs than they do."""
        return Compiled(schema, Lowered(network), self.target.trained(method), self.text)

    def __getstate__(self) -> dict[str, Any]:
        """The rules are quicker to parse again than to pickle."""
        return {k: v for k, v in vars(self).items() if k not in ("rulebase", "logic")}

    @property
    def network(self) -> Network:
        return self.lowered.network

    @cached_property
    def rulebase(self) -> RuleBase:
        from rulenet.language import parse

        rulebase = parse(self.text)
        fits = rulebase.schema == self.schema and self.saved_fingerprint in (
            None,
            rulebase.fingerprint,
        )
        if len(self.lowered.neurons) not in (0, len(rulebase.nodes)) or not (
            fits or self.target.training
        ):
            raise RulenetError("the network does not fit its rules", "compile the rules again")
        return rulebase

    @cached_property
    def logic(self) -> Lowered:
        """The rules as minimum, maximum and 1 − x, which also runs on one bit a row."""
        return fuzzy.logic(self.rulebase)

    @property
    def conditions(self) -> Lowered:
        """A network that says whether each condition holds: this one, or else the logic."""
        if self.target.training:
            raise RulenetError("a trained network has left its rules behind", "export it as rules")
        return self.logic if self.target.bar is None else self.lowered

    @cached_property
    def chances(self) -> Chances:
        """What scores uncertain rows, under a target whose scores are chances."""
        from rulenet.lowering.chances import of_decisions

        return of_decisions(self.rulebase, self.target)

    @property
    def estimated(self) -> tuple[str, ...]:
        """The outputs whose scores on uncertain rows are estimates."""
        if not self.target.chances:
            return ()
        flags = self.chances.estimated[len(self.schema.decisions) :]
        return tuple(out.name for out, flag in zip(self.schema.outputs, flags, strict=True) if flag)

    @property
    def size(self) -> tuple[int, int, int]:
        """Neurons, synapses and the neurons on a longest chain, "no decision" left out."""
        network, visible = self.network, self.network.visible
        depth = int(network.levels[visible].max()) + 1
        return int(visible.sum()), int(visible[network.targets].sum()), depth
