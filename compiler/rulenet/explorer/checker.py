"""Runs `rulenet check` in a process of its own, so that a long search holds up no slider."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE
from typing import Any

# -P keeps the working directory off the import path.
COMMAND = (sys.executable, "-P", "-X", "utf8", "-m", "rulenet", "check", "-", "--json")


class Checker:
    """One search at a time: newer rules end the search of older ones."""

    def __init__(self) -> None:
        self._rules = ""
        self._search: asyncio.Task[dict[str, Any]] | None = None

    def report(self, rules: str) -> dict[str, Any] | None:
        """None while the search runs."""
        if self._search is None or rules != self._rules:
            if self._search is not None:
                self._search.cancel()
            self._rules, self._search = rules, asyncio.create_task(_check(rules))
        return self._search.result() if self._search.done() else None


async def _check(rules: str) -> dict[str, Any]:
    process = await asyncio.create_subprocess_exec(*COMMAND, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    try:
        report, complaint = await process.communicate(rules.encode())
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    failure = {"status": "undecided", "error": complaint.decode(errors="replace")}
    return json.loads(report) if report else failure
