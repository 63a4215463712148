"""Removes the seal that a save has from before. The library tells what belongs to it."""

from __future__ import annotations

import os
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from . import _access, _files
from ._library import created, each, encoded, lib, owned
from ._seal import SealOptions

STANDS, OUTDATED, PARTLY_OUTDATED = range(3)  # ckpt_seal_fate


def _find(path: str) -> AbstractContextManager[int]:
    return owned(created(lib.old_seal_find, None, encoded(path)), lib.old_seal_free)


def files(path: str) -> dict[str, str | None]:
    """All that `discard` changes, each with the text that stays in it."""
    with _find(path) as old:
        found = enumerate(each(lib.old_seal_file, old))
        return {file: lib.old_seal_remainder(old, index) for index, file in found}


def options(path: str) -> SealOptions:
    """Those that would make its like."""
    with _find(path) as old:
        return {"parity": lib.old_seal_parity(old), "sums": lib.old_seal_has_sums(old)}


def discard(path: str) -> None:
    """Removes the seal, parity, signature and sums of a save that is replaced or gone."""
    for file, remainder in files(path).items():
        with suppress(FileNotFoundError):
            if remainder is None:
                os.remove(file)
                continue
            with _files.scratch(file) as draft:
                Path(draft).write_bytes(os.fsencode(remainder))
                _access.keep(file, draft)
                _files.sync_one(draft)
                os.replace(draft, file)


def discard_signature(path: str) -> None:
    for file in files(path):
        if file.endswith(".sig"):
            os.remove(file)
