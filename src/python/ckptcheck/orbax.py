"""For Orbax: `manager = ckptcheck.orbax.CheckedManager(manager)`."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ._guard import GuardOptions, for_every_rank, normalised
from ._landing import Landing

if TYPE_CHECKING:
    from typing_extensions import Unpack


class CheckedManager:
    """A CheckpointManager, or the Checkpointer of Orbax's v1 API, that keeps a step listed, and
    deletes older ones, only if it is usable. Its methods are the manager's own.

    Orbax has no callbacks, so this replaces some methods of the CheckpointManager, which a
    Checkpointer has within it.
    """

    def __init__(self, manager: Any, **options: Unpack[GuardOptions]) -> None:
        self.manager = manager
        self.guard = for_every_rank(options)
        self._core = core = getattr(manager, "_manager", manager)
        self._write, self._wait_for_writer = core.save, core.wait_until_finished
        self._read, self._close_core = core.restore, core.close
        self._surplus_steps = core._get_old_steps_to_remove
        # The step whose verdict is out, and those that rotation takes if it is usable.
        self._unsettled: tuple[int, list[int]] | None = None
        self._trainer = threading.current_thread()  # the last to call `save`
        core.save, core.restore, core.close = self._save, self._restore, self._close
        # A cancelled save might be deleted after it has displaced older ones.
        core.wait_until_finished = core.cancel = self._wait
        core._get_old_steps_to_remove = list

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "manager"), name)

    def __enter__(self) -> CheckedManager:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is not None:  # Other ranks may be gone, so nothing may wait for them.
            self.guard.join()
            self._core.close = self._close_core
        self.manager.close()

    def _save(
        self,
        step: int,
        items: Any = None,
        save_kwargs: Any = None,
        metrics: Any = None,
        force: bool = False,
        *arguments: Any,
        **options: Any,
    ) -> bool:
        # Loops call this at every step, which must not wait for a check or for other ranks.
        if not force and not self._core.should_save(step):
            return False
        self._trainer = threading.current_thread()
        self._wait()
        if not self._write(step, items, save_kwargs, metrics, True, *arguments, **options):
            return False
        surplus = self._surplus_steps()
        primary = self._core._multiprocessing_options.primary_host
        ranks = self.guard.ranks()
        if primary and self.guard.distributed:
            import jax

            ranks = replace(ranks, is_leader=jax.process_index() == primary)
        landing = Landing(self._folder(step), ranks, normalised(self._core.directory))
        landing.checks_here = primary is None  # Each host has a disk of its own.
        landing.is_renamed_if_bad = True
        landing.written = self._wait_for_writer
        landing.accepted = lambda: self._rotate(surplus)
        self._unsettled = step, surplus
        if self._core._options.enable_async_checkpointing or self.guard.background:
            self.guard.submit(landing, background=True)
        else:
            with self._settling():
                self.guard.submit(landing)
        return True

    def _folder(self, step: int) -> str:
        return normalised(self._core._get_write_step_directory(step, self._core.directory))

    def _rotate(self, steps: list[int]) -> None:
        steps = [step for step in steps if self.guard.may_delete(self._folder(step))]
        self._core._checkpoint_deleter.delete_steps(steps)

    @contextmanager
    def _settling(self) -> Iterator[None]:
        """Unlists what the verdict took. All ranks do so at once, or they would save unalike."""
        try:
            yield
        finally:
            if self._unsettled and not self.guard.is_waiting:
                (step, surplus), self._unsettled = self._unsettled, None
                gone = surplus if self.guard.is_accepted else [step]
                self._core._checkpoints.delete_if(lambda info: info.step in gone)

    def _wait(self) -> None:
        # A Checkpointer waits in a thread of its own, from which the ranks must not talk.
        if threading.current_thread() is self._trainer:
            with self._settling():
                self.guard.wait()
        self.guard.join()
        self._wait_for_writer()

    def _restore(self, *arguments: Any, **options: Any) -> Any:
        self._wait()
        return self._read(*arguments, **options)

    def _close(self) -> None:
        try:
            with self._settling():
                self.guard.finish()
        finally:
            self._close_core()
