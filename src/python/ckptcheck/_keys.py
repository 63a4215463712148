"""Where in a bucket or a folder a guard puts each save."""

from __future__ import annotations

import os
import re
from pathlib import Path

from . import _files
from ._library import escaped
from ._report import IncompleteError

# Names that tell the saves of one run apart.
ROLE = r"(best|last|latest|final)([_-](model|checkpoint|ckpt|loss|acc|val).*)?"
STEP = r"(global_)?(step|iter|iteration|epoch|ch?kpt|checkpoint|snapshot)[=_-]?\d.*"
_owners: dict[str, str] = {}  # the save that this process sent to each key


def run_of(path: str, url: str) -> str:
    """The run that a save belongs to, by names alone, so that a restart finds the same."""
    save = Path(os.path.normpath(path))
    named = (folder for folder in save.parents if folder.name == Path(url).name)
    if not re.search(rf"^{ROLE}$|\d", save.stem, re.I) and (run := next(named, None)):
        return str(run)
    # Around a save that has its own step, a bare number is a job's or a date.
    pattern = ROLE if re.fullmatch(STEP, save.stem, re.I) else rf"{ROLE}|{STEP}|\d+"
    is_of_a_save = re.compile(pattern, re.I).fullmatch
    return str(
        next(f for f in save.parents if f.name == Path(url).name or not is_of_a_save(f.name))
    )


def claim(path: str, run: str | None, url: str) -> str:
    """The URL to push a save to. It raises if another save that still exists went there."""
    if run is None or not Path(os.path.normpath(path)).is_relative_to(os.path.normpath(run)):
        run = run_of(path, url)
    key = f"{url.rstrip('/')}/{os.path.relpath(path, run)}"
    owner = _owners.get(key, path)
    if _files.located(owner) != _files.located(path) and _files.files_of(owner):
        fault = f"{owner} already went to {key}"
        raise IncompleteError(escaped(f"{fault}: give each run a URL of its own"))
    _owners[key] = path
    return key if os.path.isdir(path) else key.removesuffix(os.path.basename(key))
