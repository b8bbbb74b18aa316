"""Imports point down, and the package starts light."""

import ast
import subprocess
import sys

from conftest import ROOT

PACKAGE = ROOT / "compiler" / "rulenet"

# Each part may import only the parts before it.
ORDER = """
    limits errors collector files words expression schema rulebase network target description
    language engine logic evidence tables
    lowering importers
    compiled rnet sources
    runtime
    checking explain diagnosis render
    learning exporters feedback
    model sklearn cluster __init__
    explorer editor cli __main__
"""


def parts_imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        yield from (name.split(".")[1] for name in names if name.startswith("rulenet."))


def test_imports_point_down():
    rank, upward = ORDER.split().index, []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        upward += [
            (path.name, own, part) for part in parts_imported(path) if rank(part) > rank(own)
        ]
    assert upward == []


def test_deciding_one_case_imports_no_heavy_library():
    program = "import sys, rulenet; rulenet.compile('if a then R').decide({}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"polars", "networkx", "pandas", "rich", "pysat"} & set(loaded)
