"""A running `rulenet explore`, for the tests of its server and of its page."""

import subprocess
import sys
from contextlib import contextmanager
from subprocess import PIPE


@contextmanager
def exploring(*arguments, stdin="", cwd=None):
    """Yields the page's address. The server must end without a traceback."""
    command = [sys.executable, "-m", "rulenet", "explore", *map(str, arguments), "--no-browser"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, cwd=cwd) as server:
        try:
            server.stdin.write(stdin.encode())
            server.stdin.close()
            yield server.stdout.readline().decode().strip()
        finally:
            server.terminate()
        assert "Traceback" not in server.stderr.read().decode()
