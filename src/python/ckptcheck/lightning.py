"""For Lightning: `Trainer(callbacks=[ckptcheck.lightning.CheckSaves()])`."""

from __future__ import annotations

import importlib.util
import os
import sys
import threading
from functools import partial
from typing import TYPE_CHECKING, Any

from . import _files, _old_seal
from ._guard import Guard, GuardOptions, for_every_rank, normalised
from ._landing import Landing

if TYPE_CHECKING:
    from typing_extensions import Unpack

# Lightning is published under two names, whose classes differ.
if "lightning" in sys.modules or (
    "pytorch_lightning" not in sys.modules and importlib.util.find_spec("lightning")
):
    from lightning.pytorch import Callback
else:
    from pytorch_lightning import Callback  # type: ignore[no-redef]


class _Interception:
    """Stands in for the two methods of a strategy through which every save and deletion goes.

    Lightning has no hook between the two, and calls a callback before it writes.
    """

    def __init__(self, trainer: Any, guard: Guard) -> None:
        strategy = trainer.strategy
        self._trainer, self._strategy, self._guard = trainer, strategy, guard
        self._save, self._remove = strategy.save_checkpoint, strategy.remove_checkpoint
        strategy.save_checkpoint, strategy.remove_checkpoint = self.save, self.remove
        self._lock = threading.Lock()
        self._is_newest_usable = True
        self._doomed: set[str] = set()
        self._rejected: set[str] = set()

    def end(self) -> None:
        del self._strategy.save_checkpoint, self._strategy.remove_checkpoint

    def save(self, checkpoint: Any, filepath: Any, *arguments: Any, **options: Any) -> None:
        self._guard.wait()
        path = normalised(filepath)
        self._is_newest_usable = False
        self._doomed.discard(path)
        landing = Landing(path, self._guard.ranks(), accepted=partial(self._accept, path))
        landing.rejected = partial(self._reject, landing)
        landing.run = self._run()
        # save_last="link" points at another save of the run, which must not be written over.
        beside = os.path.dirname(_files.located(path))
        landing.follows_link = os.path.dirname(os.path.realpath(path)) != beside
        # Loggers and links expect a new save under its own name at once.
        with self._guard.writing(landing, aside=os.path.lexists(path)) as destination:
            self._save(checkpoint, destination, *arguments, **options)
            # AsyncCheckpointIO has one thread, so this ends after the write.
            if writer := getattr(self._strategy.checkpoint_io, "_executor", None):
                landing.written = writer.submit(int).result

    def _run(self) -> str | None:
        folders = (getattr(saver, "dirpath", None) for saver in self._trainer.checkpoint_callbacks)
        local = [normalised(f) for f in folders if f and not _files.is_url(normalised(f))]
        return os.path.commonpath(local) if local else None

    def remove(self, filepath: Any) -> None:
        with self._lock:
            self._doomed.add(normalised(filepath))
            if self._is_newest_usable:
                self._sweep()

    def _accept(self, path: str) -> None:
        with self._lock:
            self._is_newest_usable = True
            self._rejected.discard(path)
            self._sweep()

    def _reject(self, landing: Landing) -> None:
        if not landing.aside:
            self._rejected.add(landing.path)

    def _sweep(self) -> None:
        for path in filter(self._guard.may_delete, self._doomed - self._rejected):
            self._remove(path)
            if not os.path.lexists(path):
                _old_seal.discard(path)
        self._doomed.clear()


class CheckSaves(Callback):
    """Checks every checkpoint that a Trainer saves, before it replaces or deletes another."""

    def __init__(self, **options: Unpack[GuardOptions]) -> None:
        self.guard = for_every_rank(options)
        self._interception: _Interception | None = None

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        self._end_interception()  # After an error, Lightning calls no teardown.
        self._interception = _Interception(trainer, self.guard)

    def on_fit_end(self, trainer: Any, pl_module: Any) -> None:
        self.guard.finish()

    def on_exception(self, trainer: Any, pl_module: Any, exception: BaseException) -> None:
        self.guard.join()

    def teardown(self, trainer: Any, pl_module: Any, stage: str) -> None:
        self._end_interception()
        self.guard.finish()

    def _end_interception(self) -> None:
        if self._interception:
            self._interception.end()
        self._interception = None
