"""Solvers over a `RuleBase`."""
