"""The methods of `Model`, by topic."""
