"""Tests of the package that need no framework. `make test-python` points them at the build."""

import os
import shutil
from pathlib import Path

import pytest

from ckptcheck import _exit, _guard, _keys, _landing

SAMPLES = Path(__file__).parents[1] / "samples"
LONG_AGO = 1_600_000_000


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def as_a_new_process(monkeypatch):
    monkeypatch.setattr(_guard._OneSave, "history", _landing.History())
    monkeypatch.setattr(_keys, "_owners", {})
    yield
    _exit.unfinished.clear()


@pytest.fixture
def sample():
    """Copies a sample. It keeps its time, since a faulty file that is new is watched a while."""

    def copy(name, path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        source = SAMPLES / name
        (shutil.copytree if source.is_dir() else shutil.copy2)(source, path)
        return Path(path)

    return copy


@pytest.fixture
def damage():
    """Flips a bit at an offset or, without one, cuts the file in half."""

    def spoil(path, offset=None):
        original = Path(path).read_bytes()
        data = bytearray(original[: len(original) // 2] if offset is None else original)
        if offset is not None:
            data[offset] ^= 1
        Path(path).write_bytes(data)
        os.utime(path, (LONG_AGO, LONG_AGO))
        return original

    return spoil
