"""For Hugging Face: `Trainer(..., callbacks=[ckptcheck.transformers.CheckSaves()])`."""

from __future__ import annotations

import re
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from transformers import TrainerCallback

from . import _files, _replace
from ._guard import GuardOptions, for_every_rank, normalised, together
from ._landing import Landing
from ._report import Error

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
        self._is_training = False
        self._displaced: tuple[str, str] | None = None  # where a checkpoint lies, and its name
        self._remains: str | None = None  # of a bad checkpoint of the step that is being saved

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._put_back()
        self._is_training = True
        # It is still None if the last training ended in an error elsewhere.
        if args.save_total_limit is not None:
            self._limit, args.save_total_limit = args.save_total_limit, None

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._put_back()
        if control.should_save and not control.should_evaluate:
            self._make_room(args, state)

    on_epoch_end = on_step_end

    def on_evaluate(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._put_back()
        if self._is_training and (control.should_save or args.save_strategy == "best"):
            self._make_room(args, state)

    def _make_room(self, args: Any, state: Any) -> None:
        """The Trainer writes over a checkpoint of the same step, so move that out of its way."""
        if state.is_hyper_param_search:
            return
        with together(self.guard.ranks()):
            save = _newest_save(args, state)
            if args.should_save and save.exists():
                self.guard.join()
                # Under another name, one that a kill has cut short would pass for a whole model.
                is_finished = (save / "trainer_state.json").exists()
                if not is_finished or self.guard._lander.verdict_on(str(save)) == "unusable":
                    self._remains = _files.quarantine(str(save))
                elif displaced := _replace.displace(str(save)):
                    self._displaced = displaced, str(save)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._put_back()

    def _put_back(self) -> None:
        """For when the save that was announced did not come."""
        if self._displaced:
            _replace.put_back(*self._displaced)
        self._displaced = self._remains = None

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        try:
            try:
                self.guard.wait()
            except Error:
                # This checkpoint is written too, and a restart would take it unchecked.
                with suppress(Error):
                    self._submit(args, state)
                    self.guard.wait()
                raise
            self._submit(args, state)
        except BaseException:
            self._put_back()
            self._end(args)
            raise

    def _submit(self, args: Any, state: Any) -> None:
        with together(self.guard.ranks()):
            landing = self._landing(args, state)
        self.guard.submit(landing)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        try:
            self._put_back()
            self.guard.finish()
            best = _best_save(state)
            is_kept_alone = self._limit == 1 and args.should_save
            if best and is_kept_alone and best.is_dir():
                others = set(saves := _saves_in(best.parent)) - {best}
                # It may stem from an earlier process, and nothing else will be left.
                if others and self.guard._lander.verdict_on(str(best)) == "usable":
                    self._rotate(saves, {best})
        finally:
            self._end(args)

    def _end(self, args: Any) -> None:
        self._is_training = False
        if self._limit is not None:
            args.save_total_limit, self._limit = self._limit, None

    def _landing(self, args: Any, state: Any) -> Landing:
        save = _newest_save(args, state)
        landing = Landing(str(save), self.guard.ranks(), checks_here=args.should_save)
        landing.run = normalised(args.output_dir)
        landing.is_renamed_if_bad = True
        if args.should_save:
            # Listed now: by the time of a background verdict, the next save may have begun.
            saves = _saves_in(save.parent) if save.is_dir() else []
            remains, self._remains = self._remains, None
            landing.accepted = partial(self._accept, remains, saves, {save, _best_save(state)})
        if self._displaced:
            landing.displaced, self._displaced = self._displaced[0], None
        return landing

    def _accept(self, remains: str | None, saves: list[Path], protected: set[Path | None]) -> None:
        if remains:
            shutil.rmtree(Path(remains).parent, ignore_errors=True)
        self._rotate(saves, protected)

    def _rotate(self, saves: list[Path], protected: set[Path | None]) -> None:
        if not self._limit or self._limit < 0:
            return
        counted = [save for save in saves if save.is_dir()]
        spare = [save for save in counted if save not in protected]
        for save in spare[: max(len(counted) - self._limit, 0)]:
            if self.guard.may_delete(save):
                shutil.rmtree(save, ignore_errors=True)
