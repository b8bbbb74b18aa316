"""Fuzzes the DMN cell parser, and the rules written from its cells. It needs atheris.

python tests/fuzz/dmn_cells.py -max_total_time=180 -max_len=80
"""

import sys
from pathlib import Path

import atheris

sys.path.insert(0, str(Path(__file__).parent.parent))

with atheris.instrument_imports(include=["rulenet.importers", "rulenet.language"]):
    from dmn_files import PIECES, check_cell


def one_input(data):
    """Most bytes stand for a piece of the syntax, so that few inputs stop at the lexer."""
    check_cell(data.decode("utf-8", "ignore"))
    check_cell("".join(PIECES[b % len(PIECES)] if b > 127 else chr(b) for b in data))


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()
