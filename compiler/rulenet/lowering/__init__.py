"""`RuleBase` to `Network`, one target to a file."""

from importlib import import_module
from typing import cast

from rulenet.collector import collector_paused
from rulenet.lowering.target import TARGETS, Target
from rulenet.network import Network
from rulenet.rulebase import RuleBase

__all__ = ["TARGETS", "Target", "lower"]


@collector_paused()
def lower(rulebase: RuleBase, target: Target) -> Network:
    """A network that agrees with the rules on every certain row, or else a refusal."""
    module = import_module(f"{__name__}.{target.name.replace('-', '_')}")
    return cast(Network, module.lower(rulebase, target))
