"""For Hugging Face: `Trainer(..., callbacks=[ckptcheck.transformers.CheckSaves()])`."""

from __future__ import annotations

import re
import shutil
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformers import TrainerCallback

from ._guard import GuardOptions, Landing, for_every_rank, normalised, together

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _saves_in(run: Path) -> list[Path]:
    """The oldest first; by time, as the Trainer has it, since a run may start over."""
    saves = [p for p in run.iterdir() if re.fullmatch(r"checkpoint-\d+", p.name) and p.is_dir()]
    return sorted(saves, key=lambda save: (save.stat().st_mtime, len(save.name), save.name))


def _newest_save(args: Any, state: Any) -> Path:
    output, name = Path(normalised(args.output_dir)), f"checkpoint-{state.global_step}"
    if not state.is_hyper_param_search:
        return output / name
    # No callback is told the number of its trial.
    trials = output.glob(f"{state.trial_name or '*'}/{name}")
    return max(trials, key=lambda save: save.stat().st_mtime, default=output / name)


def _best_save(state: Any) -> Path | None:
    return Path(normalised(state.best_model_checkpoint)) if state.best_model_checkpoint else None


class CheckSaves(TrainerCallback):
    """Checks each checkpoint of a Trainer.

    The Trainer deletes old checkpoints before it tells a callback of the new one. So this takes
    `save_total_limit` away from it during training, and applies that itself after the verdict.
    """

    def __init__(self, **options: Unpack[GuardOptions]) -> None:
        self.guard = for_every_rank(options)
        self._limit: int | None = None
        self._rejected: set[Path] = set()

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # It is still None if the last training ended in an error elsewhere.
        if args.save_total_limit is not None:
            self._limit, args.save_total_limit = args.save_total_limit, None

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        try:
            self.guard.wait()
            with together(self.guard.ranks()):
                landing = self._landing(args, state)
            self.guard.submit(landing)
        except BaseException:
            self._give_limit_back(args)
            raise

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        try:
            self.guard.wait()
            best = _best_save(state)
            is_best_usable = best and best.is_dir() and best not in self._rejected
            if best and is_best_usable and self._limit == 1 and args.should_save:
                self._rotate(_saves_in(best.parent), {best})
        finally:
            self._give_limit_back(args)

    def _give_limit_back(self, args: Any) -> None:
        if self._limit is not None:
            args.save_total_limit, self._limit = self._limit, None

    def _landing(self, args: Any, state: Any) -> Landing:
        save = _newest_save(args, state)
        self._rejected.discard(save)
        landing = Landing(str(save), self.guard.ranks(), checks_here=args.should_save)
        landing.rejected = partial(self._rejected.add, save)
        if args.should_save:
            # Listed now: by the time of a background verdict, the next save may have begun.
            saves = _saves_in(save.parent) if save.is_dir() else []
            landing.accepted = partial(self._rotate, saves, {save, _best_save(state)})
        return landing

    def _rotate(self, saves: list[Path], protected: set[Path | None]) -> None:
        if not self._limit or self._limit < 0:
            return
        counted = [save for save in saves if save not in self._rejected]
        spare = [save for save in counted if save not in protected]
        for save in spare[: max(len(counted) - self._limit, 0)]:
            shutil.rmtree(save, ignore_errors=True)
