"""The core of every callback: judge a save, act on the verdict, and tell every rank."""

from __future__ import annotations

import logging
import os
import pickle
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from . import _exit, _files, _push, _ranks, _seal
from ._landing import History, Lander, Landing, Verdict
from ._library import StrPath, escaped
from ._options import Options, absolute, reusable
from ._report import Error, IncompleteError, Report

if TYPE_CHECKING:
    from typing_extensions import Unpack

log = logging.getLogger("ckptcheck")


class GuardOptions(Options, total=False):
    """What every callback takes."""

    on_unusable: Literal["raise", "warn"] | Callable[[Error], object]
    background: bool
    seal: bool | _seal.SealOptions
    push: StrPath | None
    distributed: bool


@dataclass
class _Pending:
    ranks: _ranks.Ranks
    is_logged: bool  # A background check logs its error at once.
    verdict: Future[Verdict] = field(default_factory=Future)


def _portable(error: Exception) -> Exception:
    """An error that other ranks can be sent."""
    try:
        return pickle.loads(pickle.dumps(error))  # type: ignore[no-any-return]
    except Exception:
        return IncompleteError(f"{type(error).__name__}: {error}")


@contextmanager
def together(ranks: _ranks.Ranks) -> Iterator[None]:
    """Waits until every rank has left the block. If one raises, all do, so that none hangs."""
    try:
        yield
    except Exception as error:
        ranks.gather(_portable(error))
        raise
    for rank, failure in enumerate(ranks.gather(None)):
        if failure is not None:
            raise IncompleteError(f"rank {rank} could not save: {failure}") from failure


class Guard:
    """Checks a series of saves. See ckptcheck-python(7).

    With `distributed`, every rank must make the same calls.
    """

    def __init__(self, **options: Unpack[GuardOptions]) -> None:
        self.on_unusable = options.pop("on_unusable", "raise")
        self.background = options.pop("background", False)
        self.distributed = options.pop("distributed", False)
        url = options.pop("push", None)
        seal = options.pop("seal", False)
        how: Any = dict(seal) if isinstance(seal, dict) else {} if seal else None
        self._lander = Lander(reusable(options), how, normalised(url) if url else None)
        self._pending: _Pending | None = None
        self._last_ranks = _ranks.ALONE
        _guards.add(self)
        self.is_accepted = False  # whether the save of `report` took its place in the run
        self.report: Report | None = None  # of the last save whose verdict is in
        # A mistake must show now, and not at the first save, hours later.
        if self.on_unusable not in ("raise", "warn") and not callable(self.on_unusable):
            raise ValueError("on_unusable is 'raise', 'warn' or a function")
        _seal.validate(how or {})
        if how and how.get("sign"):
            how["sign"] = absolute(how["sign"])
        if options.get("quick") and (seal or url):
            raise ValueError("seal and push read every byte, so quick does not apply")
        if url and self._will_lead():
            # As it was given: made absolute, a mistyped URL would pass for a folder.
            self._try_destination(os.fsdecode(url))

    def _will_lead(self) -> bool:
        """Only the leader needs credentials, and the ranks may not have met yet."""
        is_first = os.environ.get("RANK", "0") == "0"
        return not self.distributed or (is_first and self.ranks().is_leader)

    def _try_destination(self, url: str) -> None:
        trial = _push.try_destination(url, self._lander.options)
        if trial.exit_status == 1:
            raise IncompleteError(escaped(f"saves cannot be pushed to {trial.failure}"))
        if not trial:
            log.warning("%s; saves are pushed once it answers", escaped(str(trial.failure)))

    def __enter__(self) -> Guard:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.finish()
        else:
            self.join()

    def ranks(self) -> _ranks.Ranks:
        return _ranks.current() if self.distributed else _ranks.ALONE

    @property
    def is_waiting(self) -> bool:
        """Whether `wait` has yet to take the verdict on the last save."""
        return self._pending is not None

    def may_delete(self, path: StrPath) -> bool:
        """Whether rotation may take an older save: not if it is better than the newest."""
        return self._lander.may_delete(normalised(path))

    def check(self, path: StrPath) -> None:
        """Checks a save that has been written in place."""
        self.wait()
        self.submit(Landing(normalised(path), self.ranks()))

    @contextmanager
    def saving(self, path: StrPath, *, overwrite: bool = False) -> Iterator[str]:
        """Yields a path to write to, which becomes `path` once it is synced and found usable.

        A folder that is not empty is replaced only with `overwrite`.
        """
        self.wait()
        landing = Landing(normalised(path), self.ranks(), overwrite=overwrite)
        with together(landing.ranks):
            if _files.is_url(landing.path):
                raise ValueError("nothing can be renamed in a bucket: save to disk, and use push")
            if not overwrite and os.path.isdir(landing.path) and os.listdir(landing.path):
                raise FileExistsError(f"{landing.path} is not empty; overwrite=True replaces it")
        with self.writing(landing, aside=True) as destination:
            yield destination

    @contextmanager
    def writing(self, landing: Landing, aside: bool) -> Iterator[str]:
        """Yields where every rank writes, and then submits that. The leader decides on `aside`."""
        ranks = landing.ranks
        with together(ranks):
            if aside and ranks.is_leader and not _files.is_url(landing.path):
                beside_target = Path(_files.new_aside(landing.target()))
                landing.aside = str(beside_target.with_name(os.path.basename(landing.path)))
        landing.aside = next(filter(None, ranks.gather(landing.aside)), None)
        folder = os.path.dirname(landing.aside or "")
        is_apart = not os.path.isdir(folder)
        try:
            with together(ranks):
                yield landing.aside or landing.path
        except BaseException:
            if landing.aside and ranks.is_leader:
                _files.discard_aside(landing.aside)
            raise
        if folder:
            landing.strays = ranks.gather(_files.any_file_in(folder) if is_apart else None)
        self.submit(landing)

    def submit(self, landing: Landing, background: bool = False) -> None:
        """Takes over a save that this rank has written, after `wait` has dealt with the last."""
        landing.ranks.gather(None)
        background = background or self.background
        pending = _Pending(landing.ranks, is_logged=background)
        if not landing.ranks.is_leader and not landing.checks_here:
            pending.verdict.set_result(Verdict())
        elif background:
            # Python waits for this thread before it exits, so no save is left half landed.
            executor = ThreadPoolExecutor(1, "ckptcheck")
            if threading.main_thread().is_alive():
                pending.verdict = executor.submit(self._land_aloud, landing)
            else:  # In an atexit handler, it is too late for that.
                pending.verdict.set_result(self._land_aloud(landing))
            executor.shutdown(wait=False)
        else:
            pending.verdict.set_result(self._lander.land(landing))
        self._pending, self._last_ranks = pending, landing.ranks
        _exit.unfinished.add(self._finish_at_exit)
        try:
            if not background:
                self.wait()
        finally:
            # An exit handler is saving, and ours may have run already.
            if not threading.main_thread().is_alive() and _exit.has_run:
                _exit.finish_all()

    def join(self) -> None:
        """Lets this rank's background work end. It raises nothing and waits for no other rank."""
        if pending := self._pending:
            pending.verdict.exception()

    def wait(self) -> None:
        """Takes the verdict on the last save, if it is still out, and acts on it."""
        self.join()
        pending, self._pending = self._pending, None
        if pending is None:
            return
        if not self._lander.history.backlog.tasks:
            _exit.unfinished.discard(self._finish_at_exit)
        verdicts: list[Verdict] = pending.ranks.gather(pending.verdict.result())
        worst = min(verdicts, key=lambda verdict: (verdict.error is None, verdict.report is None))
        self.report, self.is_accepted = worst.report, worst.error is None
        self._act(worst.error, logs=pending.ranks.is_leader and not pending.is_logged)

    def finish(self) -> None:
        """Ends training: waits, tries failed seals and uploads again, and acts on what remains."""
        self.wait()
        ranks, self._last_ranks = self._last_ranks, _ranks.ALONE
        errors = ranks.gather(self._lander.history.backlog.finish())
        _exit.unfinished.discard(self._finish_at_exit)
        self._act(next(filter(None, errors), None), logs=ranks.is_leader)

    def _act(self, error: Error | None, logs: bool) -> None:
        if error is None:
            return
        if callable(self.on_unusable):
            self.on_unusable(error)
        elif self.on_unusable == "raise":
            raise error
        elif logs:
            log.error("%s", error)

    def _finish_at_exit(self) -> bool:
        """The other ranks may be gone by now."""
        self._last_ranks = _ranks.ALONE
        if self._pending:
            self._pending.ranks = _ranks.ALONE
        is_well = True
        for step in self.wait, self.finish:
            try:
                step()
            except (Exception, SystemExit) as error:
                log.error("this job fails, because %s", error)
                is_well = False
        return is_well

    def _land_aloud(self, landing: Landing) -> Verdict:
        """The next save, which raises the error, may be hours away or never come."""
        verdict = self._lander.land(landing)
        if verdict.error:
            log.error("%s", verdict.error)
        return verdict


class _OneSave(Guard):
    """The guard of one call of `saving`. All such calls of a process are one training."""

    history = History()
    tried: ClassVar[set[str]] = set()

    def __init__(self, **options: Unpack[GuardOptions]) -> None:
        super().__init__(**options)
        self._lander.history = self.history

    def _try_destination(self, url: str) -> None:
        if url not in self.tried:
            super()._try_destination(url)
            self.tried.add(url)


_guards: weakref.WeakSet[Guard] = weakref.WeakSet()


def _leave_work_to_parent() -> None:
    """A forked child, such as a data loader's, has neither the thread that checks nor a rank."""
    _OneSave.history.backlog.tasks.clear()
    for guard in _guards:
        guard._pending, guard._last_ranks = None, _ranks.ALONE
        guard._lander.history.backlog.tasks.clear()


os.register_at_fork(after_in_child=_leave_work_to_parent)


def normalised(path: StrPath) -> str:
    """A path that outlasts a change of directory, and ends in a name."""
    text = os.fsdecode(path).removeprefix("file://")
    return text if _files.is_url(text) else absolute(text)


def for_every_rank(options: GuardOptions) -> Guard:
    """The guard of a framework whose ranks all run its callbacks."""
    options.setdefault("distributed", True)
    return Guard(**options)


@contextmanager
def saving(
    path: StrPath, *, overwrite: bool = False, **options: Unpack[GuardOptions]
) -> Iterator[str]:
    """Yields a path to write to, which becomes `path` once it is synced and found usable.

    with ckptcheck.saving("run/step_900.pt") as aside:
        torch.save(state, aside)
    """
    if options.get("background"):
        raise ValueError(
            "a verdict needs someone to wait for it: use Guard(background=True).saving"
        )
    with _OneSave(**options).saving(path, overwrite=overwrite) as aside:
        yield aside
