"""What a guard does on disk: writing aside, syncing, moving into place, finding the save before."""

from __future__ import annotations

import errno
import glob
import itertools
import os
import re
import secrets
import shutil
import string
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

NUMBER = re.compile(r"([A-Za-z]*)([=_-]?)(\d+(?:\.\d+)?)")
# Words whose number counts saves even if it follows at once, and words whose number never does.
# The library orders only saves that have their names; a test holds the two orders together.
COUNTER = re.compile(
    "step|iter|epoch|ch?kpt|checkpoint|snapshot|model|weights|loss|acc|^(state|save|it)$", re.I
)
SIBLING = re.compile(
    "rank|shard|part|of|worker|node|[dempt]p|stage|layer|expert|seed|fold|run|trial|version", re.I
)
SEAL_ENDINGS = (".seal", ".seal-????????.parity", ".sig")
SUMS = "SHA256SUMS"


def is_url(path: str) -> bool:
    return "://" in path


def new_aside(path: str) -> str:
    """A path of the same name in a new hidden folder beside it, since writers go by the name."""
    folder, name = os.path.split(path)
    # Without digits, which `latest` could read as a step.
    token = "".join(secrets.choice(string.ascii_lowercase) for _ in range(12))
    aside = os.path.join(folder, f".ckptcheck-tmp-{token}")
    os.makedirs(aside)
    return os.path.join(aside, name)


def discard_aside(aside: str) -> None:
    shutil.rmtree(os.path.dirname(aside), ignore_errors=True)


def _sync_one(path: str) -> None:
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


def _contents(path: str) -> Iterator[str]:
    """The files and folders of a save, each folder after its files."""
    for top in files_of(path):
        for folder, _, names in os.walk(top, topdown=False):
            # A dead link is for the check to judge.
            yield from filter(os.path.exists, (os.path.join(folder, n) for n in (*names, "")))
        if os.path.isfile(top):
            yield top


def any_file_in(folder: str) -> str | None:
    return next(filter(os.path.isfile, _contents(folder)), None)


def sync(path: str) -> None:
    """Makes a save durable, with its name."""
    contents = list(_contents(path))
    for each in contents:
        _sync_one(each)
    if contents:
        _sync_one(os.path.dirname(path))


def _seal_files(path: str) -> list[str]:
    stems = () if is_url(path) else (path, os.path.join(path, "ckptcheck"))
    files = [f for s in stems for end in SEAL_ENDINGS for f in glob.glob(glob.escape(s) + end)]
    if os.path.join(path, "ckptcheck.seal") in files:
        files += glob.glob(glob.escape(os.path.join(path, "model.sig")))
    return files


def _discard_sums(seal: Path) -> None:
    """Takes what a seal records out of the list of sums beside it, which other saves may share."""
    sums = seal.with_name(SUMS)
    if not sums.is_file():
        return
    entries, old = seal.read_bytes(), sums.read_bytes()

    def unless_sealed(line: re.Match[bytes]) -> bytes:
        entry = bytes.fromhex(line[1].decode()) + line[2] + b"\0"  # See ckptcheck-seal(5).
        return b"" if entry in entries else line[0]

    kept = re.sub(rb"(?m)^([0-9a-f]{64})  (.*)\n", unless_sealed, old)
    if not kept:
        sums.unlink()
    elif kept != old:
        draft = new_aside(str(sums))
        Path(draft).write_bytes(kept)
        _sync_one(draft)
        _replace(draft, str(sums))
        discard_aside(draft)


def discard_seal(path: str) -> None:
    """Removes the seal, parity, signature and sums of a save that is replaced or gone."""
    for file in _seal_files(path):
        with suppress(FileNotFoundError):
            if file.endswith(".seal"):
                _discard_sums(Path(file))
            os.remove(file)


def discard_outdated_seal(path: str) -> None:
    """The same if the save was written over since, as when a run resumes from an earlier step."""
    if seal := _seal_files(path):
        sealed_at = max(map(os.path.getmtime, seal))
        files = (f for f in _contents(path) if not f.endswith((SUMS, ".ckptcheck-undo")))
        if any(os.path.getmtime(f) > sealed_at for f in files if os.path.isfile(f)):
            discard_seal(path)


def _free_name(path: str) -> str:
    names = (f"{path}-{index}" for index in itertools.count(2))
    return next(name for name in itertools.chain([path], names) if not os.path.lexists(name))


def _replace(source: str, path: str) -> None:
    if os.path.isdir(source) and os.path.lexists(path):
        # No rename replaces a full folder. A kill between these two leaves both saves whole.
        replaced = _free_name(f"{path}.replaced")
        os.rename(path, replaced)
        try:
            os.rename(source, path)
        finally:
            if not os.path.lexists(path):
                os.rename(replaced, path)
        is_folder = os.path.isdir(replaced) and not os.path.islink(replaced)
        (shutil.rmtree if is_folder else os.remove)(replaced)
        return
    with suppress(OSError):
        shutil.copymode(path, source)
    os.replace(source, path)


def move_into_place(aside: str, path: str) -> None:
    """Moves all that was written aside: the named file or its index last, after its data."""
    source, name = os.path.split(aside)
    folder = os.path.dirname(path) or "."
    if not os.path.isdir(path):
        discard_seal(path)
    for entry in sorted(os.listdir(source), key=lambda entry: entry in (name, f"{name}.index")):
        _replace(os.path.join(source, entry), os.path.join(folder, entry))
    os.rmdir(source)
    _sync_one(folder)


def keep_unusable(aside: str, path: str) -> str:
    """Gives what was written aside a home where no loader finds it, and returns its path there."""
    home = _free_name(f"{path}.unusable")
    os.rename(os.path.dirname(aside), home)
    return os.path.join(home, os.path.basename(aside))


def _series_of(name: str) -> tuple[str, list[float]]:
    """A name without the numbers that count saves, and those numbers, with any scores last."""
    counts: list[float] = []
    scores: list[float] = []

    def blank(match: re.Match[str]) -> str:
        word, gap, number = match.groups()
        ends_name = word and not gap and not COUNTER.search(word)  # "resnet50"
        if ends_name or SIBLING.fullmatch(word) or name.startswith("-of-", match.end()):
            return match[0]
        (scores if "." in number else counts).append(float(number))
        return f"{word}{gap}\0"

    series = NUMBER.sub(blank, name)
    return series, counts + scores


def predecessor(path: str) -> str | None:
    """The save beside this one whose name differs only in having the next lower counts."""
    folder, name = os.path.split(path)
    series, counts = _series_of(name)
    if is_url(path) or not counts or not os.path.isdir(folder or "."):
        return None
    names = (entry.removesuffix(".index") for entry in os.listdir(folder or "."))
    neighbours = ((*_series_of(other), other) for other in names)
    older = [
        (theirs, other) for of, theirs, other in neighbours if of == series and theirs < counts
    ]
    return os.path.join(folder, max(older)[1]) if older else None
