"""`check` and `latest`."""

from __future__ import annotations

import os
from collections.abc import Iterable
from ctypes import byref, c_int
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, overload

from ._library import StrPath, Watcher, created, encoded, escaped, lib, owned, strings, succeed
from ._options import Options, run, several
from ._report import DamageError, IncompleteError, Report, explained, read_report, report_of

if TYPE_CHECKING:
    from typing_extensions import Unpack


def check(*targets: StrPath | Iterable[StrPath], **options: Unpack[Options]) -> Report:
    """Checks files, checkpoint prefixes, folders, archives and URLs. Damage raises nothing.

    With `older_than`, what has passed within so many seconds, and is unchanged, is not read again.
    """
    paths = strings(path for target in targets for path in several(target))
    if not paths[1] and options.get("python") is None:
        raise ValueError("name something to check")
    return run(options, lambda native: report_of(lib.check, native, *paths))


def check_save(path: str, options: Options, previous: str | None = None) -> Report:
    """Judges one save on its own, or against another."""
    arguments = encoded(path), None if previous is None else encoded(previous)
    return run(options, lambda native: report_of(lib.check_save, native, *arguments))


def check_save_as(path: str, final_path: str, options: Options) -> tuple[Report, int]:
    """Judges a save as `latest` would at `final_path`, and tells the fate of its old seal."""
    fate = c_int()
    arguments = encoded(path), encoded(final_path), byref(fate)
    return run(options, lambda native: report_of(lib.check_save_as, native, *arguments)), fate.value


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
    checked: list[Save] = []
    errors: list[BaseException] = []

    def keep(_: int, path: bytes, report: int) -> bool:
        try:
            checked.append(Save(os.fsdecode(path), read_report(report)))
        except BaseException as error:  # It cannot pass through C.
            errors.append(error)
        return not errors

    outcome = c_int()
    status = lib.saves_choose(saves, Watcher(keep), None, byref(outcome))
    if errors:
        raise errors[0]
    succeed(status)
    if (doubt := lib.saves_doubt(saves)) is not None:
        raise IncompleteError(escaped(doubt))
    verdict = lib.usability_name(outcome.value)
    save = next((save for save in checked if save.report.verdict == verdict), None)
    if save is None:
        if checked or not allow_none:
            raise IncompleteError(escaped(f"{folder} holds no {'usable ' * bool(checked)}save"))
        return None
    if verdict == "unusable":
        raise DamageError(explained(save.report, f"{folder} holds no usable save"), save.report)
    if verdict == "undecided":
        raise IncompleteError(explained(save.report, f"cannot judge {save.path}"), save.report)
    return Save(save.path, save.report, tuple(checked[:-1]))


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
