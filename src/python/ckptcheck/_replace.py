"""Gives a save that was written aside its name, so that a kill or an error loses neither save."""

from __future__ import annotations

import ctypes
import errno
import filecmp
import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack

from . import _access, _files, _old_seal

Moves = list[tuple[str, str]]  # each entry, and where a plain writer would have put it
AT_FDCWD, RENAME_EXCHANGE = -100, 2
_libc = ctypes.CDLL(None, use_errno=True)


def _exchange(first: str, second: str) -> None:
    names = os.fsencode(first), os.fsencode(second)
    if _libc.renameat2(AT_FDCWD, names[0], AT_FDCWD, names[1], RENAME_EXCHANGE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), second)


def _replace_folder(source: str, path: str) -> None:
    """Leaves the old one at `source`."""
    try:
        return _exchange(source, path)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
            raise
    # NFS, for one, cannot exchange. A kill between these renames leaves both saves whole.
    replaced = _files.free_name(f"{path}.replaced")
    try:
        os.rename(path, replaced)
        os.rename(source, path)
    finally:
        if not os.path.lexists(path):
            os.rename(replaced, path)
    os.rename(replaced, source)


def _within_reach(source: str, path: str, cleanup: ExitStack) -> str:
    """`source`, or a copy of it if no rename leads from there to `path`."""
    if os.path.dirname(os.path.dirname(source)) == os.path.dirname(path):
        return source
    copy = cleanup.enter_context(_files.scratch(path))
    (shutil.copytree if os.path.isdir(source) else shutil.copy2)(source, copy)
    for file in filter(os.path.isfile, _files.contents(source)):
        if not filecmp.cmp(file, copy + file.removeprefix(source), shallow=False):
            raise OSError(errno.EIO, "a copy differs from its source", path)
    return copy


def _moves(aside: str, path: str, target: str, cleanup: ExitStack) -> Moves:
    """The named entry or its index comes last, after its data."""
    folder, name = os.path.split(aside)
    moves = []
    for entry in sorted(os.listdir(folder), key=lambda entry: entry in (name, f"{name}.index")):
        place = os.path.realpath(os.path.join(os.path.dirname(path), entry))
        place = target if entry == name else place
        source = _within_reach(os.path.join(folder, entry), place, cleanup)
        _access.keep(place, source)
        _files.sync(source)
        moves.append((source, place))
    return moves


def _is_still_there(path: str) -> Callable[[], bool]:
    """After an exchange, the name exists but is another entry's."""
    entry = os.lstat(path)
    return lambda: os.path.lexists(path) and os.path.samestat(entry, os.lstat(path))


def _rename_all(moves: Moves, overwrite: bool, is_pending: Callable[[], bool]) -> None:
    try:
        for source, place in moves:
            if overwrite and os.path.isdir(source) and os.path.lexists(place):
                _replace_folder(source, place)
            else:
                os.replace(source, place)
    except BaseException:
        for source, place in moves:
            if is_pending() and not os.path.lexists(source):
                os.rename(place, source)
        raise


def move_into_place(aside: str, path: str, target: str, overwrite: bool) -> None:
    """Moves all that was written aside. `target` is `path`, or what that link leads to."""
    with ExitStack() as cleanup:
        moves = _moves(aside, path, target, cleanup)
        # A seal within a folder leaves with it, and one beside a save must not outlast that.
        is_own = not os.path.isdir(target) and not os.path.islink(target)
        seal = _old_seal.files(path) if is_own else {}
        # No single rename replaces several files, so the old ones get second names meanwhile.
        old = [place for _, place in moves if len(moves) > 1 and os.path.isfile(place)]
        # The last rename commits. Until then, an error puts the old files back.
        is_pending = _is_still_there(moves[-1][0])
        with _files.undoable([*seal, *old], is_pending):
            if seal:
                _old_seal.discard(path)
            _rename_all(moves, overwrite, is_pending)
            for folder in {os.path.dirname(place) for _, place in moves}:
                _files.sync_one(folder)
    _files.discard_aside(aside)


def displace(path: str) -> str | None:
    """Empties a folder that a writer is about to fill in place, and returns where its files are."""
    if not os.path.isdir(path) or not os.listdir(path):
        return None
    target = os.path.realpath(path)
    displaced = _files.free_name(f"{target}.replaced")
    os.rename(target, displaced)
    os.mkdir(target, 0o700)
    return displaced


def put_back(displaced: str, path: str) -> str | None:
    """Undoes `displace`, and returns the new home of whatever was written meanwhile."""
    target = os.path.realpath(path)
    kept = _files.quarantine(target)
    os.rename(displaced, target)
    return kept
