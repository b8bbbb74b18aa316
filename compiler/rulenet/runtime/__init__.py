"""A compiled rule base at work: from evidence to decisions."""
