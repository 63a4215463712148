"""Tests of the Python package. `make interop` points them at the build."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

# torch's GPU compiler aborts in a process that has loaded TensorFlow.
sys.modules.setdefault("triton", None)

# Namespaces of our own: nothing but loopback exists there, and no process outlives the first.
ISOLATION = ["unshare", "-rnupf", "--kill-child", "--mount-proc"]
SETUP = 'PATH=$PATH:/sbin; ip link set lo up && hostname localhost && "$@"'


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[False, True], ids=["foreground", "background"])
def background(request):
    return request.param


@pytest.fixture
def run_isolated():
    """Runs a script of this folder, for frameworks that would listen on every interface."""
    prefix = [*ISOLATION, "sh", "-c", SETUP, "sh"]
    probe = subprocess.run([*prefix, "true"], capture_output=True, text=True)
    if probe.returncode:
        pytest.skip(f"no network namespace: {probe.stderr}")

    def run(script, *arguments):
        command = [*prefix, sys.executable, Path(__file__).with_name(script), *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-6000:]

    return run


@pytest.fixture
def pushes(monkeypatch):
    """The URLs that guards push to. Nothing is sent."""
    from ckptcheck import _push

    urls, success = [], _push.Transfer(0, None, (), SimpleNamespace(notices=()))
    monkeypatch.setattr(_push, "with_flags", lambda _, url, *rest: urls.append(url) or success)
    monkeypatch.setattr(_push, "try_destination", lambda *_: success)
    return urls
