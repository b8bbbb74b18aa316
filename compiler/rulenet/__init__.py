"""Compile if-then rules to a network of neurons that ranks decisions on uncertain inputs."""

from rulenet.engine import Engine
from rulenet.errors import RuleError, RulenetError
from rulenet.model import Model, compile, from_sklearn, learn, load
from rulenet.network import Network

__all__ = [
    "Engine",
    "Model",
    "Network",
    "RuleError",
    "RulenetError",
    "compile",
    "from_sklearn",
    "learn",
    "load",
]
