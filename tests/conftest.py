from pathlib import Path

import pytest
from click.testing import CliRunner

from rulenet.cli import cli

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
REFERENCE = ROOT / "tests" / "reference"


@pytest.fixture(scope="session")
def data():
    """The folder of public rule bases and data sets, which is not part of the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the CLI in a scratch folder. It fails on a traceback, or on another exit code."""
    monkeypatch.chdir(tmp_path)

    def invoke(*arguments, code=0, stdin=None):
        result = CliRunner().invoke(cli, [*map(str, arguments)], stdin, catch_exceptions=False)
        assert code in (None, result.exit_code), result.output
        return result

    return invoke
