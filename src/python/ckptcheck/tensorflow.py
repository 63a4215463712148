"""For TensorFlow: `manager = ckptcheck.tensorflow.CheckedManager(manager)`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from . import _files, _ranks
from ._guard import GuardOptions, Landing, for_every_rank, normalised, together

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _WriteCallbacks(list[Callable[..., object]]):
    """The user's write callbacks. The manager appends the one that records a save and deletes old
    ones; that is held back until the verdict is in."""

    def __init__(self, callbacks: Iterable[Callable[..., object]]) -> None:
        super().__init__(callbacks)
        self.held: list[Callable[..., object]] = []

    def __copy__(self) -> _WriteCallbacks:
        return self

    def append(self, callback: Callable[..., object]) -> None:
        self.held.append(callback)


def _workers(checkpoint: Any) -> _ranks.Ranks:
    """Those of a MultiWorkerMirroredStrategy that is in scope or holds the variables."""
    import tensorflow as tf

    strategies = [tf.distribute.get_strategy()]
    if tf.executing_eagerly():
        parts = tf.train.TrackableView(checkpoint).descendants()
        strategies += [getattr(part, "distribute_strategy", None) for part in parts]
    kind = tf.distribute.MultiWorkerMirroredStrategy
    strategy = next((strategy for strategy in strategies if isinstance(strategy, kind)), None)
    if strategy is None:
        return _ranks.ALONE

    def concatenate(items: Any) -> Any:
        values = strategy.experimental_distribute_values_from_function(lambda _: tf.constant(items))
        return strategy.gather(values, axis=0)

    return _ranks.over_arrays(strategy.extended.should_checkpoint, concatenate)


class CheckedManager:
    """A tf.train.CheckpointManager that lists a save, and deletes older ones, only if it is usable.

    All but `save` and `sync` is the manager's own.
    """

    def __init__(self, manager: Any, **options: Unpack[GuardOptions]) -> None:
        self.manager = manager
        self.guard = for_every_rank(options)
        self._ranks: _ranks.Ranks | None = None

    def __getattr__(self, name: str) -> Any:
        if name in ("latest_checkpoint", "checkpoints", "restore_or_initialize"):
            self.guard.join()
        return getattr(object.__getattribute__(self, "manager"), name)

    def _is_due(self, check_interval: bool) -> bool:
        """Loops call `save` at every step, which must not wait for a check or for other workers."""
        last = getattr(self.manager, "_last_checkpoint_step", None)
        if self.manager.checkpoint_interval is None or last is None:
            return True
        import tensorflow as tf

        if not tf.executing_eagerly():
            return True
        step = int(self.manager._step_counter.numpy())
        return step != last and not (check_interval and step < last + self.checkpoint_interval)

    def save(
        self, checkpoint_number: Any = None, check_interval: bool = True, options: Any = None
    ) -> str | None:
        import tensorflow as tf

        if not self._is_due(check_interval):
            return None
        self.guard.wait()
        if self._ranks is None:
            self._ranks = _workers(self.checkpoint) if self.guard.distributed else _ranks.ALONE
        options = copy.copy(options or tf.train.CheckpointOptions())
        callbacks = _WriteCallbacks(options.experimental_write_callbacks or ())
        options.experimental_write_callbacks = callbacks
        with together(self._ranks):
            prefix: str | None = self.manager.save(checkpoint_number, check_interval, options)
        if prefix is not None:
            landing = Landing(normalised(prefix), self._ranks, checks_here=True)
            landing.written = self.manager.sync
            landing.accepted = lambda: self._record(prefix, callbacks)
            self.guard.submit(landing, background=options.experimental_enable_async_checkpoint)
        return prefix

    def _record(self, prefix: str, callbacks: _WriteCallbacks) -> None:
        before = self.manager.checkpoints
        for callback in callbacks.held:
            callback(prefix)
        for older in before:
            if not _files.files_of(older):
                _files.discard_seal(older)

    def sync(self) -> None:
        """Waits for the verdict on the last save, and acts on it."""
        self.guard.wait()
