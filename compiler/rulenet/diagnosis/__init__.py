"""Reasoning from effects back to causes, and choosing what to ask next."""
