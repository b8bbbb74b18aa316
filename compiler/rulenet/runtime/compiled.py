"""A network together with the rules and the schema that give it meaning."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rulenet.errors import RulenetError
from rulenet.lowering import Target, fuzzy, lower
from rulenet.network import Network
from rulenet.rulebase import RuleBase
from rulenet.schema import Schema


@dataclass(frozen=True, eq=False, repr=False)
class Compiled:
    """All that a `.rnet` file holds."""

    schema: Schema
    network: Network
    target: Target
    text: str
    trained: str | None = None  # the method, if the network no longer is just the rules

    def __post_init__(self) -> None:
        schema, network = self.schema, self.network
        expected = len(schema.receptors), len(schema.decisions), len(schema.outputs)
        if (network.receptor_count, len(network.decisions), len(network.undecided)) != expected:
            raise RulenetError("the network does not fit its inputs and outputs")

    @classmethod
    def of(cls, rulebase: RuleBase, target: Target) -> "Compiled":
        compiled = cls(rulebase.schema, lower(rulebase, target), target, rulebase.text)
        vars(compiled)["rulebase"] = rulebase
        return compiled

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self.schema, self.network, self.target, self.text, self.trained)

    @cached_property
    def rulebase(self) -> RuleBase:
        from rulenet.language import parse

        rulebase = parse(self.text)
        fits = len(self.network.rules) in (0, len(rulebase.rules))
        if not self.trained and not (fits and rulebase.schema == self.schema):
            raise RulenetError("the network does not fit its rules", "compile the rules again")
        return rulebase

    @cached_property
    def logic(self) -> Network:
        """The rules as minimum, maximum and 1 − x."""
        is_logic = self.target.name == "fuzzy" and not self.trained
        return self.network if is_logic else fuzzy.lower(self.rulebase)

    @property
    def size(self) -> tuple[int, int, int]:
        """Neurons, synapses and the neurons on a longest chain, "no decision" left out."""
        network, visible = self.network, self.network.visible
        depth = int(network.levels[visible].max()) + 1
        return int(visible.sum()), int(visible[network.targets].sum()), depth
