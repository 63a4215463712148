"""For TensorFlow: `manager = ckptcheck.tensorflow.CheckedManager(manager)`."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from . import _files, _old_seal, _ranks
from ._guard import GuardOptions, for_every_rank, normalised, together
from ._landing import Landing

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
        landing = Landing("", self._ranks, checks_here=True, written=self.manager.sync)
        with together(self._ranks):
            prefix = self._write(landing, checkpoint_number, check_interval, options)
        if prefix is not None:
            landing.path = normalised(prefix)
            landing.accepted = lambda: self._record(prefix, callbacks)
            self.guard.submit(landing, background=options.experimental_enable_async_checkpoint)
        return prefix

    def _next_prefix(self, number: Any) -> str | None:
        """None in a graph, where the manager's counter may not exist before it saves."""
        import tensorflow as tf

        if number is None and tf.executing_eagerly():
            number = self.checkpoint.save_counter.numpy() + 1
        if tf.is_tensor(number):
            number = tf.compat.v1.train.global_step(tf.compat.v1.get_default_session(), number)
        return None if number is None else f"{self.manager._prefix}-{int(number)}"

    def _write(self, landing: Landing, number: Any, *arguments: Any) -> str | None:
        """Has the manager save, and aside if the number may be that of an existing save."""
        stem, expected = self.manager._prefix, self._next_prefix(number)
        prefix: str | None = None
        if _files.is_url(normalised(stem)) or expected and not _files.files_of(expected):
            prefix = self.manager.save(number, *arguments)
            return prefix
        aside = _files.new_aside(_files.located(normalised(stem)))
        self.manager._checkpoint_prefix = aside
        try:
            prefix = landing.aside = self.manager.save(number, *arguments)
        finally:
            self.manager._checkpoint_prefix = stem
            if prefix is None:
                _files.discard_aside(aside)
        return prefix and stem + prefix.removeprefix(aside)

    def _record(self, prefix: str, callbacks: _WriteCallbacks) -> None:
        before = self.manager.checkpoints
        # The manager deletes the oldest that it lists, and leaves alone what it does not list.
        surplus = len({*before, prefix}) - (self.manager._max_to_keep or len(before) + 1)
        for older in [other for other in before if other != prefix][: max(surplus, 0)]:
            if not self.guard.may_delete(older):
                self.manager._maybe_delete.pop(older, None)
        for callback in callbacks.held:
            callback(prefix)
        for older in before:
            if not _files.files_of(older):
                _old_seal.discard(older)

    def sync(self) -> None:
        """Waits for the verdict on the last save, and acts on it."""
        self.guard.wait()
