"""What becomes of a save once it is written, on the rank that checks it."""

from __future__ import annotations

import logging
import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from . import _access, _files, _old_seal, _ranks, _replace, _seal
from ._backlog import Backlog, Task
from ._check import check_save, check_save_as
from ._library import encoded, escaped, lib
from ._options import Options, allowing
from ._report import DamageError, Error, IncompleteError, Report, explained, moved

log = logging.getLogger("ckptcheck")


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
    is_renamed_if_bad: bool = False  # for a folder that a loader would pick by its name
    displaced: str | None = None  # where the save lies that this one was written in place of
    like_old_seal: _seal.SealOptions = field(default_factory=_seal.SealOptions)
    seal_fate: int = _old_seal.STANDS
    strays: Sequence[str | None] = ()  # by rank: a file of each that could not see `aside`
    checks_here: bool = False  # The leader always does.
    written: Callable[[], object] = _nothing  # waits for an asynchronous writer
    accepted: Callable[[], object] = _nothing  # rotates, now that the save is in place
    rejected: Callable[[], object] = _nothing

    def target(self) -> str:
        return os.path.realpath(self.path) if self.follows_link else _files.located(self.path)

    def whereabouts(self) -> str:
        return self.aside if self.aside and _files.files_of(self.aside) else self.path


@dataclass
class Verdict:
    report: Report | None = None
    error: Error | None = None


@dataclass
class History:
    """What one training has saved. Saves are known by their real paths."""

    accepted: set[str] = field(default_factory=set)
    # Each save of an earlier training that ours are smaller than, with the last of those.
    fuller: dict[str, str] = field(default_factory=dict)
    is_newest_undecided: bool = False
    backlog: Backlog = field(default_factory=Backlog)


@dataclass
class Lander:
    options: Options
    seal: _seal.SealOptions | None
    url: str | None
    history: History = field(default_factory=History)

    def land(self, landing: Landing) -> Verdict:
        verdict = Verdict()
        try:
            _make_durable(landing)
            report = verdict.report = self._examine(landing, self.options)
            fuller = report.fuller_save
            if fuller and self._may_be_deliberate(landing, report, fuller):
                options = allowing(self.options, "shrunk")
                decisive = self._examine(landing, options)
            else:
                options, decisive, fuller = self.options, report, None
            if _is_bad(landing, decisive):
                if not landing.aside and not landing.displaced:
                    self.history.backlog.drop(landing.path)
                error = _rejection(landing, report)
                return Verdict(error.report, error)
            verdict.report = moved(report, landing.aside or landing.path, landing.path)
            self.history.is_newest_undecided = not decisive.usable
            self._accept(landing, verdict.report, fuller)
            self._follow_up(landing, options)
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

    def verdict_on(self, path: str) -> str:
        return check_save(path, self.options).verdict

    def may_delete(self, path: str) -> bool:
        if os.path.realpath(path) in self.history.fuller:
            return False
        return not (self.history.is_newest_undecided and self.verdict_on(path) == "usable")

    def _examine(self, landing: Landing, options: Options) -> Report:
        # A bucket's checksums say nothing of NaN.
        options = {"deep": _files.is_url(landing.path), **options}
        landing.like_old_seal = _old_seal.options(landing.displaced or landing.path)
        written = landing.aside or landing.path
        report, landing.seal_fate = check_save_as(written, landing.path, options)
        if report.usable and landing.displaced:
            shrunk = _shrinkage(landing, landing.displaced, options)
            return report if shrunk is None else shrunk
        return report

    def _may_be_deliberate(self, landing: Landing, report: Report, fuller: str) -> bool:
        """A model may be changed between two trainings, but does not shrink within one."""
        fuller = landing.target() if fuller == landing.displaced else os.path.realpath(fuller)
        if fuller in self.history.accepted or any(f.denied for f in report.findings):
            return False
        own = self.history.fuller.get(fuller)
        return not own or _shrinkage(landing, own, self.options) is None

    def _accept(self, landing: Landing, report: Report, fuller: str | None) -> None:
        """Gives the save its name. What that takes from a better save is kept."""
        path, target = landing.path, landing.target()
        old = landing.displaced or (target if landing.aside and _files.files_of(target) else None)
        fuller = fuller and os.path.realpath(fuller)
        is_worse = old and (old == fuller or not self.may_delete(old))
        kept = None
        if landing.aside:
            kept = _files.preserve(target) if is_worse else None
            _replace.move_into_place(landing.aside, path, target, landing.overwrite)
        if landing.displaced:
            _access.keep(landing.displaced, target)
            kept = landing.displaced if is_worse else None
            if not kept:
                shutil.rmtree(landing.displaced, ignore_errors=True)
        self.history.accepted.add(target)
        self.history.fuller.pop(target, None)
        if fuller and fuller != old:
            self.history.fuller[fuller] = target
        _announce(path, report, kept or fuller)
        landing.accepted()
        if report.usable and not _files.is_url(path):
            _remove_abandoned(target)

    def _follow_up(self, landing: Landing, options: Options) -> None:
        is_leader = landing.ranks.is_leader
        is_partial = landing.seal_fate == _old_seal.PARTLY_OUTDATED
        if landing.seal_fate == _old_seal.OUTDATED:
            _old_seal.discard(landing.path)
        elif is_partial:
            _old_seal.discard_signature(landing.path)
        how: Any = None
        # Files that the save left alone must not lose their checksums and parity.
        if is_partial or (is_leader and self.seal is not None):
            how = {**landing.like_old_seal, **(self.seal or {}), "force": is_partial}
            how["fast"] = how.get("fast", False) and not how.get("sums")
        options = {**allowing(options, "unrecognised"), "quick": False}
        backlog = self.history.backlog
        backlog.add(Task(landing.path, landing.run, options, how, self.url if is_leader else None))
        backlog.work()


def _make_durable(landing: Landing) -> None:
    landing.written()
    for rank, file in enumerate(landing.strays):
        if file and not os.path.exists(file):
            fault = f"rank {rank} wrote {file}, which rank 0 cannot see"
            raise IncompleteError(escaped(f"{fault}: all ranks need one file system"))
    if landing.aside:
        _files.sync(os.path.dirname(landing.aside))
    elif not _files.is_url(landing.path):
        _files.sync(landing.path)


def _shrinkage(landing: Landing, previous: str, options: Options) -> Report | None:
    """The report that finds the save shrunk against one that its name does not lead to."""
    report = check_save(landing.aside or landing.path, {**options, "quick": True}, previous)
    return report if report.fuller_save else None


def _is_bad(landing: Landing, report: Report) -> bool:
    """One that cannot be judged may be healthy, unless there is nothing in it."""
    if report.verdict != "undecided" or _files.is_url(landing.path):
        return report.verdict in ("unusable", "in progress")
    files = filter(os.path.isfile, _files.contents(landing.aside or landing.path))
    return not any(map(os.path.getsize, files))


def _announce(path: str, report: Report, better: str | None) -> None:
    if report.usable:
        log.info("%s is usable", escaped(path))
        return
    doubt = "is smaller than an earlier job's" if report.fuller_save else "could not be judged"
    kept = f", and {better} is kept" if better else ""
    log.warning("%s", explained(report, f"the save {path} {doubt}; training goes on{kept}"))


def _remove_abandoned(save: str) -> None:
    """A temporary folder may hold the only whole copy of a save, until a newer one is usable."""
    folder, name = os.path.split(save)
    for aside in _files.abandoned_asides(folder):
        with suppress(OSError):
            held = {_files.save_name(entry) for entry in os.listdir(aside)}
            if not held or any(lib.name_supersedes(encoded(name), encoded(old)) for old in held):
                shutil.rmtree(aside)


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
    elif landing.is_renamed_if_bad:
        kept = _files.quarantine(landing.path)
    if kept:
        report = moved(report, landing.aside or landing.path, kept)
    is_bad = report.verdict == "unusable"
    text = explained(
        report,
        f"the save {landing.path} {'is unusable' if is_bad else 'is not complete'}, "
        f"and is kept {f'as {kept}' if kept else 'where it is'}",
    )
    return (DamageError if is_bad else IncompleteError)(text, report)
