"""The core of every callback: judge a save, act on the verdict, and tell every rank."""

from __future__ import annotations

import logging
import os
import pickle
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from . import _access, _files, _keys, _old_seal, _push, _ranks, _replace, _seal
from ._check import check_save, check_save_as
from ._library import StrPath, escaped
from ._options import Options, absolute, reusable
from ._report import DamageError, Error, IncompleteError, Report, explained, moved

if TYPE_CHECKING:
    from typing_extensions import Unpack

log = logging.getLogger("ckptcheck")


class GuardOptions(Options, total=False):
    """What every callback takes."""

    on_unusable: Literal["raise", "warn"] | Callable[[Error], object]
    background: bool
    seal: bool | _seal.SealOptions
    push: str | None
    distributed: bool


def _nothing() -> None:
    pass


@dataclass
class Landing:
    """A save on its way to `path`, and what its framework does about it.

    The hooks run only where the save is checked, and perhaps in the background.
    """

    path: str
    ranks: _ranks.Ranks
    run: str | None = None  # the folder of all saves, if the framework knows it
    aside: str | None = None
    follows_link: bool = True
    overwrite: bool = True
    displaced: str | None = None  # where the save lies that this one was written in place of
    like_old_seal: _seal.SealOptions = field(default_factory=_seal.SealOptions)
    seal_fate: int = _old_seal.STANDS
    strays: Sequence[str | None] = ()  # by rank: a file of each that could not see `aside`
    checks_here: bool = False  # The leader always does.
    written: Callable[[], object] = _nothing  # waits for an asynchronous writer
    accepted: Callable[[], object] = _nothing  # rotates, now that the save is usable and in place
    rejected: Callable[[], object] = _nothing

    def target(self) -> str:
        return os.path.realpath(self.path) if self.follows_link else _files.located(self.path)

    def whereabouts(self) -> str:
        return self.aside if self.aside and _files.files_of(self.aside) else self.path


@dataclass
class _Verdict:
    report: Report | None = None
    error: Error | None = None


@dataclass
class _Pending:
    ranks: _ranks.Ranks
    is_logged: bool  # A background check logs its error at once.
    verdict: Future[_Verdict] = field(default_factory=Future)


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
        self._url = options.pop("push", None)
        seal = options.pop("seal", False)
        self._seal: Any = dict(seal) if isinstance(seal, dict) else {} if seal else None
        self._options: Options = reusable(options)
        self._pending: _Pending | None = None
        self._pushed: set[str] = set()
        self.report: Report | None = None  # of the last save whose verdict is in
        # A mistake must show now, and not at the first save, hours later.
        if self.on_unusable not in ("raise", "warn") and not callable(self.on_unusable):
            raise ValueError("on_unusable is 'raise', 'warn' or a function")
        _seal.validate(self._seal or {})
        if self._seal and self._seal.get("sign"):
            self._seal["sign"] = absolute(self._seal["sign"])
        if self._url and not self._url.startswith(("s3://", "gs://")):
            raise ValueError("push takes an s3:// or gs:// URL")
        if options.get("quick") and (seal or self._url):
            raise ValueError("seal and push read every byte, so quick does not apply")

    def __enter__(self) -> Guard:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.wait()
        else:
            self.join()

    def ranks(self) -> _ranks.Ranks:
        return _ranks.current() if self.distributed else _ranks.ALONE

    def _is_usable(self, path: str) -> bool:
        return check_save(path, self._options).usable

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
            pending.verdict.set_result(_Verdict())
        elif background:
            # Python waits for this thread before it exits, so no save is left half landed.
            executor = ThreadPoolExecutor(1, "ckptcheck")
            if threading.main_thread().is_alive():
                pending.verdict = executor.submit(self._land_aloud, landing)
            else:  # In an atexit handler, it is too late for that.
                pending.verdict.set_result(self._land_aloud(landing))
            executor.shutdown(wait=False)
        else:
            pending.verdict.set_result(self._land(landing))
        self._pending = pending
        if not background:
            self.wait()

    def join(self) -> None:
        """Lets this rank's background work end. It raises nothing and waits for no other rank."""
        if self._pending:
            self._pending.verdict.exception()

    def wait(self) -> None:
        """Takes the verdict on the last save, if it is still out, and acts on it."""
        self.join()
        pending, self._pending = self._pending, None
        if pending is None:
            return
        verdicts: list[_Verdict] = pending.ranks.gather(pending.verdict.result())
        worst = min(verdicts, key=lambda verdict: (verdict.error is None, verdict.report is None))
        self.report = worst.report
        if worst.error is None:
            return
        if callable(self.on_unusable):
            self.on_unusable(worst.error)
        elif self.on_unusable == "raise":
            raise worst.error
        elif pending.ranks.is_leader and not pending.is_logged:
            log.error("%s", worst.error)

    def _land_aloud(self, landing: Landing) -> _Verdict:
        """The next save, which raises the error, may be hours away or never come."""
        verdict = self._land(landing)
        if verdict.error:
            log.error("%s", verdict.error)
        return verdict

    def _land(self, landing: Landing) -> _Verdict:
        verdict = _Verdict()
        try:
            verdict.report = self._examine(landing)
            if not verdict.report.usable:
                verdict.error = _rejection(landing, verdict.report)
                return _Verdict(verdict.error.report, verdict.error)
            if landing.aside:
                verdict.report = moved(verdict.report, landing.aside, landing.path)
            self._accept(landing)
        except Error as error:
            verdict.error = error
        except Exception as error:
            message = f"the save at {landing.whereabouts()} could not be completed: {error!r}"
            verdict.error = IncompleteError(escaped(message), verdict.report)
            verdict.error.__cause__ = error
        except BaseException:
            log.error("interrupted before finishing the save at %s", escaped(landing.whereabouts()))
            raise
        return verdict

    def _examine(self, landing: Landing) -> Report:
        landing.written()
        for rank, file in enumerate(landing.strays):
            if file and not os.path.exists(file):
                fault = f"rank {rank} wrote {file}, which rank 0 cannot see"
                raise IncompleteError(escaped(f"{fault}: all ranks need one file system"))
        if landing.aside:
            _files.sync(os.path.dirname(landing.aside))
        elif not _files.is_url(landing.path):
            _files.sync(landing.path)
        # A bucket's checksums say nothing of NaN.
        options: Options = {"deep": _files.is_url(landing.path), **self._options}
        landing.like_old_seal = _old_seal.options(landing.displaced or landing.path)
        written = landing.aside or landing.path
        report, landing.seal_fate = check_save_as(written, landing.path, options)
        return report

    def _accept(self, landing: Landing) -> None:
        path = landing.path
        # What replaces a save here may replace it in the bucket too.
        is_replacement = bool(landing.displaced or landing.aside and _files.files_of(path))
        if landing.aside:
            _replace.move_into_place(landing.aside, path, landing.target(), landing.overwrite)
        if landing.displaced:
            _access.keep(landing.displaced, landing.target())
            shutil.rmtree(landing.displaced, ignore_errors=True)
        landing.accepted()
        log.info("%s is usable", escaped(path))
        self._renew_seal(landing)
        if landing.ranks.is_leader and self._url:
            url = _keys.claim(path, landing.run, self._url)
            force = is_replacement or path in self._pushed
            _push.push(path, url, force=force, **self._options).raise_for_damage()
            self._pushed.add(path)

    def _renew_seal(self, landing: Landing) -> None:
        is_outdated = landing.seal_fate != _old_seal.STANDS
        is_wanted = landing.ranks.is_leader and self._seal is not None
        # Files that the save left alone must not lose their checksums and parity.
        if is_wanted or landing.seal_fate == _old_seal.PARTLY_OUTDATED:
            how: Any = {**landing.like_old_seal, **(self._seal or {})}
            how["fast"] = how.get("fast", False) and not how.get("sums")
            if is_outdated:
                _old_seal.discard_signature(landing.path)
            options: Options = {**self._options, "quick": False}
            _seal.seal(landing.path, force=is_outdated, **how, **options).raise_for_damage()
        elif is_outdated:
            _old_seal.discard(landing.path)


def _rejection(landing: Landing, report: Report) -> Error:
    if not landing.displaced:
        landing.rejected()
    if landing.aside and not os.listdir(os.path.dirname(landing.aside)):
        _files.discard_aside(landing.aside)
        hint = "if other ranks write it, use distributed=True"
        return IncompleteError(escaped(f"nothing was written for {landing.path}; {hint}"), report)
    kept = None
    if landing.aside:
        kept = _files.keep_unusable(landing.aside, landing.target())
    elif landing.displaced:
        kept = _replace.put_back(landing.displaced, landing.path)
    if kept:
        report = moved(report, landing.aside or landing.path, kept)
    is_bad = report.verdict == "unusable"
    text = explained(
        report,
        f"the save {landing.path} {'is unusable' if is_bad else 'could not be judged'}, "
        f"and is kept {f'as {kept}' if kept else 'where it is'}",
    )
    return (DamageError if is_bad else IncompleteError)(text, report)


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
    with Guard(**options).saving(path, overwrite=overwrite) as aside:
        yield aside
