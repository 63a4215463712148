"""The binding: its agreement with the header and the manual, threads, signals and imports."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import tarfile
import threading
from pathlib import Path

import pytest

import ckptcheck
from ckptcheck import _library, _options, _pull, _push, _repair, ray

ROOT = Path(__file__).parents[2]
HEADER = re.sub(r"/\*.*?\*/", "", (ROOT / "include/ckptcheck.h").read_text(), flags=re.S)
SCALARS = {
    "void": None,
    "bool": ctypes.c_bool,
    "double": ctypes.c_double,
    "unsigned": ctypes.c_uint,
    "size_t": ctypes.c_size_t,
    "uint64_t": ctypes.c_uint64,
}


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def agrees(declaration, ours):
    if "*" in declaration:
        is_pointer = ours is not None and not (ours in SCALARS.values() or ours is ctypes.c_int)
        return is_pointer and (ours is ctypes.c_char_p) == bool(
            re.fullmatch(r"const char \*\w*", declaration.strip())
        )
    return ours is SCALARS.get(declaration.split()[0], ctypes.c_int)


def test_every_signature_is_that_of_the_header():
    for name, ours in {**_library.SLOW, **_library.QUICK}.items():
        result, arguments = re.search(rf"CKPT_API ([^;(]*)\bckpt_{name}\(([^)]*)", HEADER).groups()
        declared = [result, *(a for a in arguments.split(",") if a != "void")]
        assert all(agrees(*pair) for pair in zip(declared, ours, strict=True)), name
        assert getattr(_library.lib, name)


def test_every_id_is_that_of_the_header():
    renamed = {"threads": "jobs", "settle_ms": "settle", "older_than_ms": "older_than"}
    tables = {"FLAG": _options.FLAGS, "NUMBER": _options.NUMBERS, "RULE": _options.RULES}
    for kind, table in tables.items():
        names = [name.lower() for name in re.findall(rf"^ +CKPT_{kind}_(\w+),", HEADER, re.M)]
        ids = {renamed.get(name, name): index for index, name in enumerate(names)}
        assert table.items() <= ids.items()
    assert {"progress"}.union(*tables.values()) == set(ckptcheck.Options.__annotations__)
    for module, kind in ((_repair, "REPAIR"), (_push, "PUSH"), (_pull, "PULL")):
        for name, bit in re.findall(rf"CKPT_{kind}_(\w+) = 1 << (\d+)", HEADER):
            assert getattr(module, name, 1 << int(bit)) == 1 << int(bit)
    assert re.search(rf"CKPT_MOST_PARTS\W+{ray.MOST_PARTS}\b", HEADER)
    assert f'CKPT_VERSION "{ckptcheck.__version__}"' in HEADER


def test_the_manual_names_everything():
    manual = (ROOT / "man/ckptcheck-python.7").read_text()
    words = set(re.findall(r"\w+", re.sub(r"\\f[A-Z]", "", manual)))
    options = [*ckptcheck.GuardOptions.__annotations__, *ckptcheck.SealOptions.__annotations__]
    classes = [getattr(ckptcheck, name) for name in ckptcheck.__all__]
    fields = [name for kind in classes for name in getattr(kind, "__dataclass_fields__", ())]
    assert {*ckptcheck.__all__, *options, *fields} - words == set()


def test_no_framework_is_imported():
    run_python("""
import sys
before = set(sys.modules)
import ckptcheck
ckptcheck.ray.check, ckptcheck.tensorflow.CheckedManager
added = {name.partition(".")[0] for name in set(sys.modules) - before}
assert added - sys.stdlib_module_names == {"ckptcheck"}, added
""")


def test_other_threads_run_while_a_check_is_blocked(sample):
    """The check reads a pipe that Python fills, more than the pipe holds, so both must run."""
    with tarfile.open("a.tar", "w") as archive:
        for index in range(100):
            archive.add(sample("torch/good-state.pt", "a.pt"), f"{index}.pt")
    assert os.path.getsize("a.tar") > 2 * 65536
    run_python("""
import os, pathlib, threading, ckptcheck
reader, writer = os.pipe()
os.dup2(reader, 0)
def fill():
    with open(writer, "wb", buffering=0) as pipe, open("a.tar", "rb") as archive:
        while piece := archive.read(4096):
            pipe.write(piece)
threading.Thread(target=fill).start()
assert ckptcheck.check("-").count("verified") == 100
""")


@pytest.mark.parametrize("function", [ckptcheck.check, ckptcheck.latest, ckptcheck.seal])
def test_ctrl_c_ends_work_that_would_take_hours(sample, function):
    sample("tensorflow/good-checkpoint", "run")
    signals = [signal.SIGINT]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        function(
            "run", max_rate=1, progress=lambda *_: signals and os.kill(os.getpid(), signals.pop())
        )
    signal.signal(signal.SIGINT, previous)
    for thread in threading.enumerate():
        if thread.name == "ckptcheck":
            thread.join(60)
            assert not thread.is_alive()
    assert not os.path.exists("run/ckptcheck.seal")


def test_an_error_in_progress_ends_the_check_and_is_raised(sample):
    with pytest.raises(ZeroDivisionError):
        ckptcheck.check(
            sample("torch/good-state.pt", "a.pt"), max_rate=1, progress=lambda *_: 1 / 0
        )


def test_a_build_names_the_packages_that_it_lacks():
    script = ROOT / "src/packaging/prerequisites.sh"
    environment = {**os.environ, "CC": "sh", "PKG_CONFIG": "pkg-config"}
    command = ["sh", script, "zlib:zlib1g-dev", "libabsent:libabsent-dev"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.endswith("apt install libabsent-dev\n")


def test_an_sdist_holds_all_that_the_makefile_needs(tmp_path):
    code = "import backend, sys; print(backend.build_sdist(sys.argv[1]))"
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "src/python/packaging"), "MAKEFLAGS": ""}
    command = [sys.executable, "-c", code, tmp_path]
    name = subprocess.check_output(command, cwd=ROOT, env=environment, text=True).strip()
    subprocess.run(["tar", "-xf", name, "--strip-components=1"], check=True)
    subprocess.run(["make", "-n", "all", "install"], env=environment, check=True)
