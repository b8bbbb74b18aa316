"""Sizes past which rulenet refuses at once. docs/limits.md lists them for users."""

RULE_FILE_BYTES = 64 * 2**20
RULES = 1_000_000
NESTING = 200
EXPRESSION_NESTING = 100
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

# Ways to fill in the blanks of a row with confidences that are tried one by one
FILLINGS = 4096
# The solver's conflicts, for each question about a row that is certain but for its blanks
BLANK_CONFLICTS = 20_000

# `at`, on an output whose chances are estimated
LEAST_ESTIMATED_LEVEL = 0.02

# `causes`
CUT_SETS_LISTED = 100_000
