"""What a guard does on disk: writing aside, syncing, undoing."""

from __future__ import annotations

import errno
import glob
import itertools
import os
import re
import secrets
import shutil
import string
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ._library import encoded, lib

ASIDE = ".ckptcheck-tmp-"
ABANDONED_AFTER = 3600  # seconds


def is_url(path: str) -> bool:
    return bool(lib.is_url(encoded(path)))


def located(path: str) -> str:
    """One spelling for each entry of a folder. The entry itself may be a link."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def new_aside(path: str) -> str:
    """A path of the same name in a new private folder beside it, since writers go by the name."""
    folder, name = os.path.split(path)
    # Without digits, which `latest` could read as a step.
    token = "".join(secrets.choice(string.ascii_lowercase) for _ in range(12))
    aside = os.path.join(folder, ASIDE + token)
    os.makedirs(aside, 0o700)
    return os.path.join(aside, name)


def discard_aside(aside: str) -> None:
    shutil.rmtree(os.path.dirname(aside), ignore_errors=True)


@contextmanager
def scratch(path: str) -> Iterator[str]:
    aside = new_aside(path)
    try:
        yield aside
    finally:
        discard_aside(aside)


def sync_one(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some mounts cannot sync a folder, or anything.
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.ENOSYS):
            raise
    finally:
        os.close(descriptor)


def files_of(path: str) -> list[str]:
    """A file or folder itself, or the files of a TensorFlow prefix."""
    endings = ("", ".index", ".data-*-of-*")
    return [found for ending in endings for found in glob.glob(glob.escape(path) + ending)]


def save_name(entry: str) -> str:
    """The prefix that a file of TensorFlow's belongs to. Other names stay as they are."""
    return re.sub(r"(\.index|\.data-\d+-of-\d+|_temp)$", "", entry)


def contents(path: str) -> Iterator[str]:
    """The files and folders of a save, each folder after its files."""
    for top in files_of(path):
        for folder, _, names in os.walk(top, topdown=False):
            # A dead link is for the check to judge.
            yield from filter(os.path.exists, (os.path.join(folder, n) for n in (*names, "")))
        if os.path.isfile(top):
            yield top


def any_file_in(folder: str) -> str | None:
    return next(filter(os.path.isfile, contents(folder)), None)


def sync(path: str) -> None:
    """Makes a save durable, with its name."""
    entries = list(contents(path))
    for each in entries:
        sync_one(each)
    if entries:
        sync_one(os.path.dirname(path))


def link_or_copy(file: str, second_name: str) -> None:
    try:
        os.link(file, second_name, follow_symlinks=False)
    except OSError:
        shutil.copy2(file, second_name)


@contextmanager
def undoable(files: Iterable[str], is_undone: Callable[[], bool]) -> Iterator[None]:
    """Keeps files that the block removes or replaces, and puts them back if `is_undone` says so."""
    kept: dict[str, str] = {}
    try:
        for file in files:
            # Under its own name, and beside the others from its folder, for a loader to find.
            sibling = next((kept[f] for f in kept if Path(f).parent == Path(file).parent), None)
            backup = str(Path(sibling or new_aside(file)).with_name(Path(file).name))
            link_or_copy(file, backup)
            kept[file] = backup
        yield
    finally:
        if is_undone():
            for file, backup in kept.items():
                os.replace(backup, file)
        for backup in kept.values():
            discard_aside(backup)


def free_name(path: str) -> str:
    names = (f"{path}-{index}" for index in itertools.count(2))
    return next(name for name in itertools.chain([path], names) if not os.path.lexists(name))


def keep_unusable(aside: str, path: str) -> str:
    """Gives what was written aside a home where no loader finds it, and returns its path there."""
    home = free_name(f"{path}.unusable")
    os.rename(os.path.dirname(aside), home)
    return os.path.join(home, os.path.basename(aside))


def quarantine(path: str) -> str | None:
    """The same for a folder that was written in place. None if nothing is in it."""
    if not os.path.isdir(path) or not os.listdir(path):
        return None
    home = free_name(f"{path}.unusable")
    os.mkdir(home, 0o700)
    kept = os.path.join(home, os.path.basename(path))
    os.rename(path, kept)
    return kept


def preserve(path: str) -> str:
    """Gives a save that is about to be replaced a second home, and returns its path there."""
    with scratch(path) as aside:
        for top in files_of(path):
            copy = aside + top.removeprefix(path)
            if os.path.isdir(top):
                shutil.copytree(top, copy, symlinks=True, copy_function=link_or_copy)
            else:
                link_or_copy(top, copy)
        home = free_name(f"{path}.replaced")
        os.rename(os.path.dirname(aside), home)
    sync(home)
    return os.path.join(home, os.path.basename(path))


def abandoned_asides(folder: str) -> Iterator[str]:
    """The temporary folders in which nothing has been touched for an hour."""
    for aside in glob.glob(os.path.join(glob.escape(folder), f"{ASIDE}*")):
        with suppress(OSError, ValueError):  # Its writer may be renaming it.
            if max(map(os.path.getmtime, contents(aside))) < time.time() - ABANDONED_AFTER:
                yield aside
