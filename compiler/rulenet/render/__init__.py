"""Diagrams and text for people to read."""
