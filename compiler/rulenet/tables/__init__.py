"""Tables in files and data frames, and their columns as evidence."""
