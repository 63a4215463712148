"""What a guard does on disk: writing aside, syncing, undoing."""

from __future__ import annotations

import errno
import glob
import itertools
import os
import secrets
import shutil
import string
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def is_url(path: str) -> bool:
    return "://" in path


def located(path: str) -> str:
    """One spelling for each entry of a folder. The entry itself may be a link."""
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def new_aside(path: str) -> str:
    """A path of the same name in a new private folder beside it, since writers go by the name."""
    folder, name = os.path.split(path)
    # Without digits, which `latest` could read as a step.
    token = "".join(secrets.choice(string.ascii_lowercase) for _ in range(12))
    aside = os.path.join(folder, f".ckptcheck-tmp-{token}")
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


@contextmanager
def undoable(files: Iterable[str], is_undone: Callable[[], bool]) -> Iterator[None]:
    """Keeps files that the block removes or replaces, and puts them back if `is_undone` says so."""
    kept: dict[str, str] = {}
    try:
        for file in files:
            # Under its own name, and beside the others from its folder, for a loader to find.
            sibling = next((kept[f] for f in kept if Path(f).parent == Path(file).parent), None)
            backup = str(Path(sibling or new_aside(file)).with_name(Path(file).name))
            try:
                os.link(file, backup, follow_symlinks=False)
            except OSError:
                shutil.copy2(file, backup)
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
