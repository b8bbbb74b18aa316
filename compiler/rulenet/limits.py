"""Sizes past which rulenet refuses at once. docs/limits.md lists them for users."""

RULE_FILE_BYTES = 64 * 2**20
RULES = 1_000_000
NESTING = 200
PROBLEMS_REPORTED = 10

SYNAPSES = 20_000_000
SAVED_NETWORK_BYTES = 2**30
SAVED_HEADER_BYTES = 2**27

# Tables
HEADER_ROW = 100
LINE_BYTES = 2**24
WORKBOOK_BYTES = 2**30
SHEET_CELLS = 50_000_000

# `atleast` as minimum and maximum: k · (n − k + 1), over all such conditions
COUNTING_STEPS = 250_000

# `single-layer`
PRODUCTS = 200_000
EXPANSION_STEPS = 3_000_000

# Comparing a network with its rules on every certain row
COMPARED_ROWS = 2**22
COMPARED_SYNAPSE_ROWS = 2**34

# Ways to fill in one row's blanks that are tried one by one
FILLINGS = 64
