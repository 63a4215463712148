"""A real rclone: as the way to SFTP and WebDAV servers on loopback, and as a FUSE mount."""

import http.client
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pytest
from checker import COMMAND
from test_upload import ROOT, ckptcheck, contents

RUN = ROOT / "tests/samples/tensorflow/good-checkpoint"
DATA = "ckpt-2.data-00000-of-00001"
# Each release on PATH, such as the system's and the one that the makefile installs.
FOUND = (shutil.which("rclone", path=folder) for folder in os.get_exec_path())
RELEASES = list(dict.fromkeys(os.path.realpath(path) for path in FOUND if path))


def until(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


@contextmanager
def running(*words):
    with subprocess.Popen(list(map(str, words)), stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def flip(path, offset):
    data, before = bytearray(path.read_bytes()), path.stat()
    data[offset] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture(params=RELEASES or [None])
def rclone(request, isolated, monkeypatch, tmp_path):
    assert request.param, "rclone is not on PATH"
    for name in [name for name in os.environ if name.startswith("RCLONE_")]:
        monkeypatch.delenv(name)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/rclone").symlink_to(request.param)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RUN, "far/run")


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(params=["sftp", "webdav"])
def remote(rclone, request):
    """A connection string with a password in it, for the folder "far"."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    password = subprocess.check_output(["rclone", "obscure", "dummy"], text=True).strip()
    place = f"url='http://127.0.0.1:{port}'"
    if request.param == "sftp":
        place = f"host=127.0.0.1,port={port},shell_type=none"
    flags = f"--addr=127.0.0.1:{port}", "--user=u", "--pass=dummy", "--dir-cache-time=0"
    with running("rclone", "serve", request.param, "far", *flags):
        until(lambda: listens(port))
        yield f"rclone::{request.param},{place},user=u,pass={password}:"


def test_every_verb_reads_through_it(remote):
    url, shown = f"{remote}run", re.sub(",pass=[^:]*", "", remote) + "run"
    ckptcheck("pull", url, "here")
    assert contents(Path("here")) == contents(RUN)
    ckptcheck("check", "--against", "here", url)
    ckptcheck("diff", "here/ckpt-2", f"{url}/ckpt-2")
    ckptcheck("gate", "here", "--confirm", url, "--", "true")
    flip(Path("here", DATA), 100)
    ckptcheck("repair", "here", "--from", url)
    assert Path("here", DATA).read_bytes() == (RUN / DATA).read_bytes()
    flip(Path("far/run", DATA), 100)
    artifacts = ckptcheck("check", url, status=1)["artifact"]
    assert [a["path"] for a in artifacts if a["status"] == "damaged"] == [f"{shown}/ckpt-2"]
    assert subprocess.check_output([COMMAND, "latest", url], text=True) == f"{shown}/ckpt-1\n"
    ckptcheck("pull", "--latest", url, "newest")
    assert Path("newest/ckpt-1.index").exists() and not Path("newest", DATA).exists()


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def port_of(pid):
    """On which the process listens, by its log."""
    found = re.search(r"127\.0\.0\.1:(\d+)/", Path(f"/proc/{pid}/fd/2").read_text())
    return found and int(found[1])


def is_gone(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return "\nState:\tZ" in Path(f"/proc/{pid}/status").read_text()
    return True


def test_it_is_private_and_ends_when_the_check_is_killed(rclone, monkeypatch):
    monkeypatch.setenv("RCLONE_RC_NO_AUTH", "true")
    with running(COMMAND, "--max-rate", "1", "rclone::local,secret=hush:far/run") as check:
        (keeper,) = until(lambda: children_of(check.pid))
        (server,) = until(lambda: children_of(keeper))
        port = until(lambda: port_of(server))
        for pid in keeper, server:
            words = Path(f"/proc/{pid}/cmdline").read_text()
            assert "hush" not in words and not re.search("[0-9a-f]{32}", words)
        for method, path in (
            ("GET", "/[ckptcheck_target:]/far/run/checkpoint"),
            ("POST", "/rc/noop"),
        ):
            with closing(http.client.HTTPConnection("127.0.0.1", port)) as stranger:
                stranger.request(method, path)
                assert stranger.getresponse().status == 401
        check.kill()
        until(lambda: is_gone(keeper) and is_gone(server))


@pytest.mark.parametrize("cache", ["off", "writes"])
def test_seal_repair_and_undo_on_a_mount(rclone, cache):
    if not (shutil.which("fusermount3") and os.access("/dev/fuse", os.R_OK | os.W_OK)):
        pytest.skip("there is no FUSE here")
    flip(Path("far/run", DATA), 100)
    os.mkdir("mount")
    # An upload in the background would move a file's time in the middle of a later command.
    flags = f"--vfs-cache-mode={cache}", "--vfs-write-back=0"
    with running("rclone", "mount", "far", "mount", *flags) as mount:
        until(lambda: os.path.ismount("mount") or mount.poll() is not None)
        if mount.poll() is not None:
            pytest.skip("mounting is not allowed here")
        try:
            damaged = contents(Path("mount/run"))
            ckptcheck("repair", "mount/run", "--from", RUN)
            ckptcheck("check", "--direct", "mount/run")
            ckptcheck("repair", "--undo", "mount/run")
            assert contents(Path("mount/run")) == damaged
            ckptcheck("repair", "--no-undo", "mount/run", "--from", RUN)
            ckptcheck("seal", "mount/run")
            ckptcheck("seal", "--parity", "100%", "mount/run")
            os.remove("mount/run/ckpt-1.index")
            ckptcheck("repair", "mount/run")
            assert contents(Path("mount/run")).items() >= contents(RUN).items()
            assert not list(Path("mount/run").glob("*tmp"))
        finally:
            subprocess.run(["fusermount3", "-uz", "mount"], check=True)
