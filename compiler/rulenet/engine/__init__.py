"""Runs a `Network` as vector code for the host CPU, and picks the winners."""

from rulenet.engine.engine import Engine, OutOfRange
from rulenet.engine.threads import core_count, in_parallel

__all__ = ["Engine", "OutOfRange", "core_count", "in_parallel"]
