"""`python -m benchmarks [TOPIC…]` runs the benchmarks, all of them by default."""

import sys
from importlib import import_module

CORE = ["scores", "chances", "policies", "tables", "cases", "sweep", "commands", "compiling"]
FEATURES = [
    "inspecting",
    "checking",
    "probability",
    "causes",
    "learning",
    "theories",
    "feedback",
    "exchange",
    "exploring",
]

for topic in sys.argv[1:] or CORE + FEATURES:
    import_module(f"benchmarks.{topic}").run()
