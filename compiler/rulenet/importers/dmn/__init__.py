"""DMN decision tables to rule text."""

from rulenet.importers.dmn.document import read_tables, within
from rulenet.importers.dmn.writing import write_rules


def dmn_rules(content: bytes, filename: str) -> str:
    with within(filename):
        return write_rules(read_tables(content))
