"""The seal that a save has from before: whether the save outdates it, and removing it."""

from __future__ import annotations

import glob
import os
import re
import struct
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from . import _access, _files
from ._options import Options
from ._report import Finding, Report
from ._seal import SealOptions

ENDINGS = (".seal", ".seal-????????.parity", ".sig")
SUMS = "SHA256SUMS"
# See ckptcheck-seal(5).
HEADER = struct.Struct("<8sI8xIII4x")  # magic, version, block size, files, parity
ENTRY = struct.Struct("<H2xQ48x")  # sizes of the path and of the file
SECOND = 10**9
JUST_NOW = 600 * SECOND
SMALL_FILE = 4096


def _own_files(path: str) -> list[str]:
    if _files.is_url(path):
        return []
    stems = (os.path.join(path, "ckptcheck"), path, os.path.realpath(path))
    files = [f for s in stems for end in ENDINGS for f in glob.glob(glob.escape(s) + end)]
    if os.path.join(path, "ckptcheck.seal") in files:
        files += glob.glob(glob.escape(os.path.join(path, "model.sig")))
    return list({_files.located(file): file for file in files}.values())


def _sums_without(seal: str) -> bytes | None:
    """The list of sums beside a seal, less the seal's own lines. None if it has none of those."""
    sums = Path(seal).with_name(SUMS)
    if not seal.endswith(".seal") or not sums.is_file():
        return None
    entries, old = Path(seal).read_bytes(), sums.read_bytes()

    def unless_sealed(line: re.Match[bytes]) -> bytes:
        entry = bytes.fromhex(line[1].decode()) + line[2] + b"\0"
        return b"" if entry in entries else line[0]

    kept = re.sub(rb"(?m)^([0-9a-f]{64})  (.*)\n", unless_sealed, old)
    return None if kept == old else kept


def files(path: str) -> list[str]:
    """All that `discard` changes."""
    own = _own_files(path)
    sums = [Path(file).with_name(SUMS) for file in own if _sums_without(file) is not None]
    return [*own, *map(os.path.realpath, sums)]


def discard(path: str) -> None:
    """Removes the seal, parity, signature and sums of a save that is replaced or gone."""
    for file in _own_files(path):
        with suppress(FileNotFoundError):
            sums, kept = os.path.realpath(Path(file).with_name(SUMS)), _sums_without(file)
            if kept:
                with _files.scratch(sums) as draft:
                    Path(draft).write_bytes(kept)
                    _access.keep(sums, draft)
                    _files.sync_one(draft)
                    os.replace(draft, sums)
            elif kept is not None:
                os.remove(sums)
            os.remove(file)


@contextmanager
def disregarded(path: str, options: Options) -> Iterator[Options]:
    """Options for a check that does not see the seal, which stays until the new save is proven."""
    if os.path.isdir(path):
        names = [glob.escape(os.path.basename(file)) for file in files(path)]
        yield {**options, "exclude": [*(options.get("exclude") or ()), *names]}
        return
    # No option hides the seal beside a file.
    with _files.undoable(files(path), lambda: True):
        discard(path)
        yield options


def discard_signature(path: str) -> None:
    for file in _own_files(path):
        if file.endswith(".sig"):
            os.remove(file)


@dataclass(frozen=True)
class Seal:
    mtime: int
    sizes: dict[str, int]  # by each sealed file's place
    options: SealOptions  # that would make its like

    def _is_rewritten(self, file: str, findings: Sequence[Finding]) -> bool:
        status = os.stat(file)
        if status.st_mtime_ns != self.mtime:
            return status.st_mtime_ns > self.mtime
        # The clock cannot tell, so go by the bytes: rot is local, or has a cause that shows.
        is_fresh = self.mtime % SECOND == 0 and time.time_ns() - self.mtime < JUST_NOW
        if any(f.code == "modified" for f in findings) or is_fresh and status.st_size < SMALL_FILE:
            return True
        if any(f.cause for f in findings):
            return False
        spots = sum(f.length for f in findings if f.length and f.length < status.st_size)
        return is_fresh or status.st_size != self.sizes[file] or not 0 < spots < status.st_size / 2

    def is_outdated(self, path: str, report: Report) -> bool:
        """Whether the save wrote every sealed file that `report` finds to differ or be gone."""
        faults: dict[str, list[Finding]] = {}
        for finding in report.problems:
            is_fault = finding.severity == "error" or finding.code == "modified"
            if is_fault and finding.file and (file := _files.located(finding.file)) in self.sizes:
                faults.setdefault(file, []).append(finding)
        present = set(filter(os.path.exists, faults))
        # A writer may drop shards, but then it writes about as much under other names.
        lost = sum(self.sizes[file] for file in faults.keys() - present)
        statuses = map(os.stat, filter(os.path.isfile, _files.contents(path)))
        written = sum(status.st_size for status in statuses if status.st_mtime_ns >= self.mtime)
        is_rewritten = all(self._is_rewritten(file, faults[file]) for file in present)
        return bool(present) and is_rewritten and lost <= 2 * written

    def covers_older_files(self) -> bool:
        present = filter(os.path.exists, self.sizes)
        return any(os.stat(file).st_mtime_ns < self.mtime for file in present)


def read(path: str) -> Seal | None:
    """The seal of a save, if it has one that can be read."""
    file = next((file for file in _own_files(path) if file.endswith(".seal")), None)
    if file is None:
        return None
    with suppress(struct.error, ZeroDivisionError, OverflowError, ValueError):
        data, offset, sizes = Path(file).read_bytes(), HEADER.size, {}
        magic, version, block_size, count, parity = HEADER.unpack_from(data)
        if (magic, version) != (b"CKPTSEAL", 1) or parity > 100:
            return None
        for _ in range(count):
            name_size, size = ENTRY.unpack_from(data, offset)
            offset += ENTRY.size
            name = os.fsdecode(data[offset : offset + name_size])
            sizes[_files.located(os.path.join(os.path.dirname(file), name))] = size
            offset += name_size + 1 + 4 * -(-size // block_size)
        options: SealOptions = {"parity": parity, "sums": _sums_without(file) is not None}
        return Seal(os.stat(file).st_mtime_ns, sizes, options)
    return None
