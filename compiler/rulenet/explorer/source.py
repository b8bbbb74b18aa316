"""The file being explored: compiled again, and checked again, whenever it has changed."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any

from rulenet.checking.apart import check_apart
from rulenet.compiled import Compiled
from rulenet.errors import RulenetError
from rulenet.explorer.scene import Scene
from rulenet.files import STDIN
from rulenet.importers import WrittenTable
from rulenet.sources import open_with_tables
from rulenet.target import TARGETS, Target


class Source:
    """Keeps each target's last good scene. The options belong to the first target."""

    def __init__(self, path: str, target: str | None = None, **options: Any) -> None:
        self.name = "standard input" if path == STDIN else Path(path).name
        self._path, self._is_file = path, path != STDIN and Path(path).is_file()
        revision = self.revision()
        self._first, self._first_tables = open_with_tables(path, target, **options)
        self._newest = Scene(self._first, revision, self._first_tables)
        self._first_target, self._options = target, options
        self._scenes = {self._first.target.name: self._newest}
        self._compiling = {name: Lock() for name in TARGETS}

    def revision(self) -> str:
        """Changes whenever the file is saved."""
        if not self._is_file:
            return "fixed"
        try:
            status = Path(self._path).stat()
        except OSError:
            return "missing"
        return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"

    def scene(self, id: str) -> Scene | None:
        return next((scene for scene in list(self._scenes.values()) if scene.id == id), None)

    def open(self, target: str | None, revision: str) -> tuple[Scene, str | None]:
        """The scene for a target or, with the reason why there is none, the last good one."""
        name = Target.of(target or self._first.target.name).name
        with self._compiling[name]:
            scene = self._scenes.get(name)
            if scene is None or scene.revision != revision:
                try:
                    compiled, tables = self._compile(name)
                except RulenetError as error:
                    return self._newest, str(error)
                scene = Scene(compiled, revision, tables)
            self._newest = self._scenes[name] = scene
            return scene, None

    def _compile(self, target: str) -> tuple[Compiled, Sequence[WrittenTable]]:
        if not self._is_file:  # a pipe can be read only once
            return Compiled.of(self._first.rulebase, Target.of(target)), self._first_tables
        if target == self._first.target.name:
            return open_with_tables(self._path, self._first_target, **self._options)
        return open_with_tables(self._path, target, self._options.get("blank_is_null", False))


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
            self._rules, self._search = rules, asyncio.create_task(check_apart(rules))
        return self._search.result() if self._search.done() else None
