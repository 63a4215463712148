"""`pull` and `pull_latest`."""

from __future__ import annotations

import os
from ctypes import byref, c_char_p
from typing import TYPE_CHECKING, Literal, overload

from ._check import Save
from ._library import StrPath, encoded, lib
from ._options import Options
from ._push import Transfer, read_transfer, transferred
from ._report import DamageError, IncompleteError, read_report

if TYPE_CHECKING:
    from typing_extensions import Unpack

FORCE, LATEST, ALLOW_NONE = 1, 2, 4  # ckpt_pull_flag


def pull(
    url: StrPath, folder: StrPath, *, force: bool = False, **options: Unpack[Options]
) -> Transfer:
    """Copies a URL or a path into a folder, where it gets its name only if it is usable.

    A folder's contents go into `folder`; so does a file or prefix, under its own name.
    """
    arguments = encoded(url), encoded(folder), FORCE if force else 0
    return transferred(read_transfer, options, lib.pull, *arguments)


def _read_save(handle: int) -> Save | None:
    transfer, path = read_transfer(handle), c_char_p()
    passed_over: list[Save] = []
    while report := lib.transfer_passed_over(handle, len(passed_over), byref(path)):
        passed_over.append(Save(os.fsdecode(path.value or b""), read_report(report)))
    if transfer.ok:
        return Save(transfer.path, transfer.report, tuple(passed_over)) if transfer.path else None
    if transfer.exit_status != 1:
        raise IncompleteError(str(transfer), transfer.report)
    bad = (save.report for save in passed_over if save.report.verdict == "unusable")
    raise DamageError(str(transfer), next(bad, transfer.report))


@overload
def pull_latest(
    run: StrPath,
    folder: StrPath,
    *,
    allow_none: Literal[False] = False,
    force: bool = False,
    **options: Unpack[Options],
) -> Save: ...
@overload
def pull_latest(
    run: StrPath,
    folder: StrPath,
    *,
    allow_none: bool,
    force: bool = False,
    **options: Unpack[Options],
) -> Save | None: ...
def pull_latest(
    run: StrPath,
    folder: StrPath,
    *,
    allow_none: bool = False,
    force: bool = False,
    **options: Unpack[Options],
) -> Save | None:
    """As `latest`, but the save is pulled into `folder`, and its path is the local one."""
    flags = LATEST | (FORCE if force else 0) | (ALLOW_NONE if allow_none else 0)
    return transferred(_read_save, options, lib.pull, encoded(run), encoded(folder), flags)
