"""`check` and `latest`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, overload

from ._library import StrPath, created, each, encoded, escaped, lib, owned, strings
from ._options import Options, run, several
from ._report import DamageError, IncompleteError, Report, explained, report_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


def check(*targets: StrPath | Iterable[StrPath], **options: Unpack[Options]) -> Report:
    """Checks files, checkpoint prefixes, folders, archives and URLs. Damage raises nothing."""
    paths = strings(path for target in targets for path in several(target))
    if not paths[1] and options.get("python") is None:
        raise ValueError("name something to check")
    return run(options, lambda native: report_of(lib.check, native, *paths))


def check_save(path: str, previous: str | None, options: Options) -> Report:
    """Judges one save as `latest` would, were `previous` the one before it."""
    older = encoded(previous) if previous else None
    return run(options, lambda native: report_of(lib.check_save, native, encoded(path), older))


@dataclass(frozen=True)
class Save:
    """One save of a run. It can stand for its path."""

    path: str
    report: Report = field(repr=False)
    passed_over: tuple[Save, ...] = ()

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return self.path


def _choose(saves: int, folder: str, allow_none: bool) -> Save | None:
    if (doubt := lib.saves_doubt(saves)) is not None:
        raise IncompleteError(escaped(doubt))
    passed_over: list[Save] = []
    for index, path in enumerate(each(lib.saves_path, saves)):
        report = report_of(lib.saves_check, saves, index)
        if report.usable:
            return Save(path, report, tuple(passed_over))
        # Falling back past a save that may be good would throw its training away.
        if report.verdict == "undecided":
            raise IncompleteError(explained(report, f"cannot judge {path}"), report)
        passed_over.append(Save(path, report))
    for save in passed_over:
        if save.report.verdict == "unusable":
            raise DamageError(explained(save.report, f"{folder} holds no usable save"), save.report)
    if passed_over or not allow_none:
        raise IncompleteError(escaped(f"{folder} holds no {'usable ' * bool(passed_over)}save"))
    return None


@overload
def latest(
    folder: StrPath, *, allow_none: Literal[False] = False, **options: Unpack[Options]
) -> Save: ...
@overload
def latest(folder: StrPath, *, allow_none: bool, **options: Unpack[Options]) -> Save | None: ...
def latest(folder: StrPath, *, allow_none: bool = False, **options: Unpack[Options]) -> Save | None:
    """The newest usable save of a run; with `allow_none`, None if the run has never saved.

    Raises DamageError if every save is bad, and IncompleteError if there is none or a newer one
    cannot be read, so that a job never starts afresh by accident.
    """

    def work(native: int) -> Save | None:
        with owned(created(lib.saves_find, native, encoded(folder)), lib.saves_free) as saves:
            return _choose(saves, os.fsdecode(folder), allow_none)

    return run(options, work)
