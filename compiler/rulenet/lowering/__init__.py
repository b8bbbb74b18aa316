"""`RuleBase` to `Network`, one kind of wiring to a file."""

from importlib import import_module
from typing import cast

from rulenet.collector import collector_paused
from rulenet.lowering.wiring import Chances, Lowered
from rulenet.rulebase import RuleBase
from rulenet.target import Target

__all__ = ["Chances", "Lowered", "lower"]


@collector_paused()
def lower(rulebase: RuleBase, target: Target) -> Lowered:
    """A network that agrees with the rules on every certain row, or else a refusal."""
    return cast(Lowered, import_module(f"{__name__}.{target.wiring}").lower(rulebase, target))
