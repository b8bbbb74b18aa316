"""`python -m benchmarks [TOPIC…]` runs the benchmarks, all of them by default."""

import sys
from importlib import import_module

TOPICS = "scores tables cases commands compiling inspecting checking probability learning feedback exchange exploring"

for topic in sys.argv[1:] or TOPICS.split():
    import_module(f"benchmarks.{topic}").run()
