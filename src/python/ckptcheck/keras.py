"""For Keras 3: `model.fit(..., callbacks=[ckptcheck.keras.ModelCheckpoint("{epoch}.keras")])`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

import keras

from ._guard import GuardOptions, for_every_rank, normalised
from ._landing import Landing


class _Diverted:
    """A model whose saves go through `divert`."""

    def __init__(self, model: Any, divert: Callable[..., None]) -> None:
        self._model = model
        self.save = partial(divert, model.save)
        self.save_weights = partial(divert, model.save_weights)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)


class ModelCheckpoint(keras.callbacks.ModelCheckpoint):
    """Keras's own callback, except that a save gets its name only once it is found usable.

    It takes the arguments of that callback, and those of ckptcheck.Guard.
    """

    best: Any

    def __init__(self, *arguments: Any, **options: Any) -> None:
        ours: Any = {n: options.pop(n) for n in list(options) if n in GuardOptions.__annotations__}
        super().__init__(*arguments, **options)
        self.guard = for_every_rank(ours)
        self._best_usable = self.best

    @property
    def model(self) -> Any:
        model = super().model
        return None if model is None else _Diverted(model, self._save_checked)

    def _save_checked(self, save: Callable[..., None], path: str, **options: Any) -> None:
        self.guard.wait()
        landing = Landing(normalised(path), self.guard.ranks())
        fixed, _, rest = os.fspath(self.filepath).partition("{")
        if os.sep in rest:  # Each save has a folder of its own, as in "run/{epoch}/model.keras".
            landing.run = normalised(os.path.dirname(fixed))
        with self.guard.writing(landing, aside=True) as destination:
            if landing.ranks.is_leader:
                save(destination, **options)
            else:  # Saving may gather weights from every rank, but one copy is enough.
                with tempfile.TemporaryDirectory() as folder:
                    save(os.path.join(folder, os.path.basename(path)), **options)

    def _should_save_model(self, *arguments: Any, **options: Any) -> Any:
        # The score of a rejected save must not stand in the way of later ones.
        if self.save_best_only:
            self.guard.wait()
            if self.guard.report is None or self.guard.is_accepted:
                self._best_usable = self.best
            self.best = self._best_usable
        return super()._should_save_model(*arguments, **options)

    def on_train_end(self, logs: Any = None) -> None:
        super().on_train_end(logs)
        self.guard.finish()
