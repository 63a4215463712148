"""pip's ways of installing, each into a fresh virtual environment outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
BUILD = Path(os.environ.get("CKPTCHECK", ROOT / "build/ckptcheck")).parent
OURS = ("CKPTCHECK", "CKPTCHECK_LIBRARY", "PYTHONPATH", "MAKEFLAGS")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in OURS}
# What a manylinux wheel may expect of the system.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|z|expat|resolv|gcc_s|stdc\+\+))\.so\.\d+")

MAIN_JOB = """
import ckptcheck, os, pathlib, sys
assert ckptcheck.__file__.startswith(os.getcwd())
assert pathlib.Path(ckptcheck.__file__).with_name("py.typed").exists()
ckptcheck.seal("run", parity=50).raise_for_damage()
data = "run/ckpt-2.data-00000-of-00001"
times = os.stat(data)
os.truncate(data, times.st_size - 100)
os.utime(data, ns=(times.st_atime_ns, times.st_mtime_ns))
assert ckptcheck.check("run").problems[0].code == "truncated"
assert ckptcheck.latest("run").path == "run/ckpt-1"
ckptcheck.repair("run").raise_for_damage()
assert ckptcheck.latest("run").path == "run/ckpt-2"
"""


def run(*command, succeeds=True, cwd=None, **variables):
    environment = {**ENVIRONMENT, **variables}
    done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=environment)
    assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
    return done.stdout + done.stderr


def install(*arguments, **options):
    """With no index, since the package needs nothing."""
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    pip = [sys.executable, "-m", "pip", "--python", "env/bin/python", "install", "--no-index"]
    return run(*pip, "--no-cache-dir", *arguments, **options)


def do_the_main_job(command="env/bin/ckptcheck", **variables):
    shutil.copytree(ROOT / "tests/samples/tensorflow/good-checkpoint", "run")
    assert Path(command).read_bytes().startswith(b"\x7fELF")
    # An interpreter could not start with this.
    assert "2 verified" in run(command, "run", PYTHONHOME="/nowhere")
    assert "absent" in run(command, "absent", succeeds=False)
    assert "2 verified" in run("env/bin/python", "-m", "ckptcheck", "run", **variables)
    run("env/bin/python", "-c", MAIN_JOB, **variables)


@pytest.fixture(scope="module")
def wheel():
    run("make", "wheel", f"BUILD={os.path.relpath(BUILD, ROOT)}", cwd=ROOT)
    (path,) = BUILD.glob("wheel/*-manylinux*.whl")
    return path


def test_the_wheel_carries_its_libraries(wheel):
    install(wheel)
    do_the_main_job()
    for command in (
        ["env/bin/ckptcheck", "--version"],
        ["env/bin/python", "-c", "import ckptcheck"],
    ):
        loaded = set(re.findall(r"calling init: (\S+)", run(*command, LD_DEBUG="libs")))
        if "python" in command[0]:
            bare = run(command[0], "-c", "import ctypes, hashlib, shutil", LD_DEBUG="libs")
            loaded -= set(re.findall(r"calling init: (\S+)", bare))
        outside = {Path(p).name for p in loaded if not os.path.abspath(p).startswith(os.getcwd())}
        assert any("libisal" in path for path in loaded)
        assert {
            name for name in outside if "cpython" not in name and not SYSTEM.fullmatch(name)
        } == set()
    assert "1 verified" in run(
        "env/bin/ckptcheck", next(Path("env/lib").glob("*/site-packages")), "--only", "dist-info"
    )


def test_the_wheel_has_the_licence_of_each_library(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    # auditwheel adds a hash to each name.
    libraries = re.findall(r"\.libs(/.+)-[0-9a-f]{8}(\..+)", "\n".join(names))
    owners = run("dpkg-query", "--search", *(f"*{stem}{ending}" for stem, ending in libraries))
    notices = {Path(name).parent.name for name in names if name.endswith("/copyright")}
    assert {line.partition(":")[0] for line in owners.splitlines()} == notices
    assert any(name.endswith("/licenses/common-licenses/Apache-2.0") for name in names)


def test_the_wheel_works_in_a_plain_folder(wheel):
    install("--target", "odd [name]*", wheel)
    do_the_main_job("odd [name]*/bin/ckptcheck", PYTHONPATH=os.path.abspath("odd [name]*"))


@pytest.fixture
def repository():
    """The checkout as it is now, committed or not."""
    run("git", "init", "-q", "repository")
    git = ["git", "--git-dir", os.path.abspath("repository/.git"), "--work-tree", ROOT]
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "All", cwd=ROOT)
    return f"git+file://{os.path.abspath('repository')}"


def test_a_git_url_builds_and_works(repository):
    install(repository)
    do_the_main_job()


def test_an_sdist_builds_and_works():
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "--outdir", ".", ROOT)
    install(*Path().glob("*.tar.gz"))
    do_the_main_job()


def test_a_build_names_the_package_that_it_lacks():
    os.mkdir("pkgconfig")
    for folder in run("pkg-config", "--variable=pc_path", "pkg-config").strip().split(":"):
        for file in Path(folder).glob("*.pc"):
            if file.name != "libisal.pc":
                shutil.copy(file, "pkgconfig")
    output = install(ROOT, succeeds=False, PKG_CONFIG_LIBDIR=os.path.abspath("pkgconfig"))
    assert "apt install libisal-dev\n" in output and "Traceback" not in output


def test_an_sdist_carries_no_hidden_file_and_follows_no_link_out():
    for name in ("pyproject.toml", "README.md", "include/ckptcheck.h"):
        Path("clone", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path("clone", name))
    Path("clone/include/.env").write_text("TOKEN=dummy")
    Path("private").write_text("private")
    Path("clone/include/notes").symlink_to("../../private")
    script, backend = "import backend; backend.build_sdist('..')", ROOT / "src/python/packaging"
    run(sys.executable, "-c", script, cwd="clone", PYTHONPATH=str(backend))
    members = run("tar", "tf", *Path().glob("*.tar.gz")).split()
    assert [Path(member).name for member in members if "include" in member] == ["ckptcheck.h"]
