"""Replacing a save: links, who may read it, and stopping at every step."""

import errno
import itertools
import os
import random
import shutil
import stat
import struct
import tempfile
from pathlib import Path

import pytest
from weights import files_in, weights, write

import ckptcheck
from ckptcheck import _replace

ACL, NOBODY = "system.posix_acl_access", 65534
# The owner may read and write, and one other user may read.
ENTRIES = [(1, 6, -1), (2, 4, NOBODY), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
ONE_READER = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in ENTRIES)


def save(path, files, **options):
    """`files` maps what follows the save's name to the bytes."""
    with ckptcheck.saving(path, overwrite=True, **options) as aside:
        assert os.path.basename(aside) == os.path.basename(path)
        assert mode_of(os.path.dirname(aside)) & 0o077 == 0
        for ending, data in files.items():
            write(aside + ending, data)


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def access_of(path):
    status, names = os.stat(path), os.listxattr(path)
    return status.st_mode, status.st_uid, status.st_gid, {n: os.getxattr(path, n) for n in names}


def set_attribute(path, name, value):
    try:
        os.setxattr(path, name, value)
    except OSError as error:
        pytest.skip(f"no {name} here: {error}")


@pytest.fixture(params=[".", "/dev/shm"], ids=["same file system", "another"])
def store(request):
    with tempfile.TemporaryDirectory(dir=request.param) as folder:
        yield os.path.abspath(folder)


@pytest.mark.parametrize("dangles", [False, True])
@pytest.mark.parametrize("name, ending", [("m.safetensors", ""), ("last", "/m.safetensors")])
def test_the_target_of_a_link_gets_the_save(store, name, ending, dangles):
    if not dangles:
        write(f"{store}/blob{ending}", weights(1))
    os.symlink(f"{store}/blob", name)
    for seed in (2, 3):
        save(name, {ending: weights(seed)}, seal=True)
        assert os.path.islink(name) and Path(f"{store}/blob{ending}").read_bytes() == weights(seed)
        assert ckptcheck.check(name).usable and not list(Path(store).glob(".*"))


def test_the_seal_beside_the_target_of_a_link_goes_with_the_old_save(store):
    save(f"{store}/m.safetensors", {"": weights(1)}, seal=True)
    os.symlink(f"{store}/m.safetensors", "last.safetensors")
    save("last.safetensors", {"": weights(2), ".txt": b"a side file"})
    assert files_in(store) == {"m.safetensors": weights(2)}
    assert Path("last.safetensors.txt").read_bytes() == b"a side file"


@pytest.mark.parametrize("path, ending", [("m.safetensors", ""), ("last", "/in/m.safetensors")])
def test_a_replacement_has_the_access_of_the_old_save(path, ending):
    write(path + ending, weights(1))
    entries = [Path(path), *Path(path).rglob("*")]
    for entry in entries:
        os.chown(entry, -1, NOBODY if os.getuid() == 0 else max(os.getgroups(), default=-1))
        set_attribute(entry, "user.tag", entry.name.encode())
        set_attribute(entry, ACL, ONE_READER)
        entry.chmod(0o2750 if entry.is_dir() else 0o640)
    before = list(map(access_of, entries))
    save(path, {ending: weights(2)})
    assert list(map(access_of, entries)) == before


def test_a_replacement_inherits_no_acl_that_the_old_save_lacked():
    write("run/m.safetensors", weights(1))
    before = access_of("run/m.safetensors")
    set_attribute("run", "system.posix_acl_default", ONE_READER)
    save("run/m.safetensors", {"": weights(2)})
    assert access_of("run/m.safetensors") == before


def test_weights_under_a_new_name_stay_private():
    write("last/a.safetensors", weights(1))
    write("last/notes.txt", b"public")
    os.chmod("last/a.safetensors", 0o600)
    save("last", {"/b.safetensors": weights(2)})
    assert mode_of("last/b.safetensors") == 0o600


@pytest.mark.skipif(os.getuid() != 0, reason="only root can make a file of a foreign group")
def test_another_group_gets_none_of_the_old_groups_rights(monkeypatch):
    write("m.safetensors", weights(1))
    os.chown("m.safetensors", -1, NOBODY)
    os.chmod("m.safetensors", 0o640)
    monkeypatch.setattr(os, "chown", lambda *_: fail(errno.EPERM))
    save("m.safetensors", {"": weights(2)})
    assert mode_of("m.safetensors") == 0o600


def test_a_folder_that_appears_meanwhile_is_not_overwritten():
    with pytest.raises(ckptcheck.IncompleteError), ckptcheck.saving("last") as aside:
        write(f"{aside}/m.safetensors", weights(1))
        write("last/m.safetensors", weights(2))
    assert files_in("last") == {"m.safetensors": weights(2)}


def fail(code):
    raise OSError(code, os.strerror(code))


CHANGES = "mkdir rename replace link remove unlink rmdir chmod chown setxattr removexattr fsync"
PREFIX = Path(__file__).parents[1] / "samples/tensorflow/good-checkpoint"


def version(kind, number):
    if kind == "prefix":
        paths = PREFIX.glob(f"ckpt-{2 - number % 2}.*")
        return {path.suffix: path.read_bytes() for path in paths}
    endings = [""] if kind == "file" else ["/a.safetensors", "/b.safetensors"]
    return {ending: weights(f"{number}{ending}", 300) for ending in endings}


def save_until(step, is_kill, has_exchange, path, files):
    """Stops a child at its `step`th change after the writer's. Returns whether it got that far."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        return status == 9
    counter, status = itertools.count(), 1

    def stopping(real):
        def call(*arguments, **options):
            if next(counter) == step:
                os._exit(9) if is_kill else fail(errno.EIO)
            return real(*arguments, **options)

        return call

    try:
        if not has_exchange:
            _replace._exchange = lambda *_: fail(errno.EINVAL)
        with ckptcheck.saving(path, overwrite=True, on_unusable=bool) as aside:
            for ending, data in files.items():
                write(aside + ending, data)
            _replace._exchange = stopping(_replace._exchange)
            for name in CHANGES.split():
                setattr(os, name, stopping(getattr(os, name)))
        status = 9 if next(counter) > step else 0
    finally:
        os._exit(status)


def holds(path, files):
    return all(os.path.isfile(path + e) and Path(path + e).read_bytes() == files[e] for e in files)


def is_open_to_others(path):
    return mode_of(path) & 0o044 and all(mode_of(folder) & 0o011 for folder in path.parents[:-1])


@pytest.mark.parametrize("is_kill", [True, False], ids=["kill", "error"])
@pytest.mark.parametrize("kind", ["file", "folder", "folder on nfs", "prefix"])
def test_stopping_at_any_change_loses_nothing_and_opens_nothing(kind, is_kill, monkeypatch):
    monkeypatch.setattr(os, "fsync", bool)  # A kill spares the page cache.
    rng, path = random.Random(f"{kind} {is_kill}"), "run/m" + ".safetensors" * (kind == "file")
    old, new, newer = (version(kind, number) for number in (1, 2, 3))
    for ending, data in old.items():
        write(path + ending, data)
        os.chmod(path + ending, 0o600)
    ckptcheck.seal(path, parity=10, sums=True).raise_for_damage()
    before = files_in(shutil.copytree("run", "start"))
    for step in itertools.count():
        shutil.rmtree("run")
        shutil.copytree("start", "run")
        was_stopped = save_until(step, is_kill, "nfs" not in kind, path, new)

        after = files_in("run")
        if not holds(path, new):
            kept = set(after.values())
            assert {*before.values(), *new.values()} <= kept, step
            needs_two_renames = is_kill and kind in ("folder on nfs", "prefix")
            assert needs_two_renames or holds(path, old), step
            assert is_kill or before.items() <= after.items(), step
        if holds(path, old) or holds(path, new):
            assert ckptcheck.check(path).usable, step
        private = (Path("run", n) for n in after if after[n] in (*old.values(), *new.values()))
        assert not any(map(is_open_to_others, private)), step
        if rng.random() < 0.3:
            save(path, newer)
            assert holds(path, newer) and ckptcheck.check(path).usable, step
        if not was_stopped:
            break
    assert step > 5
