"""Seals and uploads that a guard still owes. One that fails is no reason to stop training."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field
from typing import Any

from . import _files, _keys, _push, _seal
from ._library import escaped
from ._options import Options
from ._report import IncompleteError

log = logging.getLogger("ckptcheck")


@dataclass
class Task:
    """What is left to do for a save that has its name."""

    path: str
    run: str | None
    options: Options
    seal: dict[str, Any] | None  # the arguments of `seal`, until that has worked
    url: str | None
    failure: str | None = None


@dataclass
class Backlog:
    tasks: dict[str, Task] = field(default_factory=dict)  # by path, the oldest first
    pushed: set[tuple[str, str]] = field(default_factory=set)  # each path with its URL

    def add(self, task: Task) -> None:
        self.drop(task.path)
        if task.seal is not None or task.url:
            self.tasks[task.path] = task

    def drop(self, path: str) -> None:
        self.tasks.pop(path, None)

    def work(self) -> None:
        """The newest first, until one fails: the rest would only wait for the same bucket."""
        for task in reversed(list(self.tasks.values())):
            if not self._attempt(task):
                log.warning("%s\nThis will be tried again.", task.failure)
                return

    def finish(self) -> IncompleteError | None:
        """Tries each for the last time."""
        failed = [task for task in reversed(list(self.tasks.values())) if not self._attempt(task)]
        self.tasks.clear()
        if not failed:
            return None
        others = [escaped(f"nor was {task.path}") for task in failed[1:]]
        return IncompleteError("\n".join([str(failed[0].failure), *others]))

    def _attempt(self, task: Task) -> bool:
        failures = []
        if _files.is_url(task.path) or _files.files_of(task.path):
            # A save that cannot be sealed is still safer in the bucket.
            for step, done in (self._seal, "sealed"), (self._push, "pushed"):
                try:
                    step(task)
                except Exception as error:
                    failures.append(f"{escaped(task.path)} is saved, but was not {done}: {error}")
        else:
            log.warning("%s was removed before it could be sealed or pushed", escaped(task.path))
        task.failure = "\n".join(failures)
        if not failures:
            self.drop(task.path)
        return not failures

    def _seal(self, task: Task) -> None:
        if task.seal is not None:
            _seal.seal(task.path, **task.seal, **task.options).raise_for_damage()
            task.seal = None

    def _push(self, task: Task) -> None:
        if task.url:
            url = _keys.claim(task.path, task.run, task.url)
            flags = _push.FORCE if (task.path, url) in self.pushed else _push.KEEP
            transfer = _push.with_flags(task.path, url, flags, task.options)
            for notice in transfer.report.notices:
                log.warning("%s", escaped(notice))
            transfer.raise_for_damage()
            self.pushed.add((task.path, url))
