"""Other formats to rule text, which then compiles as any other."""
