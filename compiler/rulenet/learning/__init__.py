"""Learning from labelled rows, and reading what was learned back as rules."""
