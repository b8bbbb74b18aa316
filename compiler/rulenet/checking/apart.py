"""`rulenet check` in a process of its own, which ends as soon as its task is cancelled."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE
from typing import Any

# -P keeps the working directory off the import path.
COMMAND = (sys.executable, "-P", "-X", "utf8", "-m", "rulenet", "check", "-", "--json")


async def check_apart(rules: str) -> dict[str, Any]:
    process = await asyncio.create_subprocess_exec(*COMMAND, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    try:
        report, complaint = await process.communicate(rules.encode())
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    failure = {"status": "undecided", "error": complaint.decode(errors="replace")}
    return json.loads(report) if report else failure
