"""pip's ways of installing, each into a fresh virtual environment outside the checkout."""

import os
import re
import shutil
import ssl
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
import recipes

ROOT = Path(__file__).parents[3]
BUILD = Path(os.environ.get("CKPTCHECK", ROOT / "build/ckptcheck")).parent
OURS = ("CKPTCHECK", "CKPTCHECK_LIBRARY", "PYTHONPATH", "MAKEFLAGS")
ENVIRONMENT = {name: value for name, value in os.environ.items() if name not in OURS}
# What the wheel may expect of the system.
SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|gcc_s|stdc\+\+))\.so\.\d+")
SAMPLES = ROOT / "tests/samples"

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
    shutil.copytree(SAMPLES / "tensorflow/good-checkpoint", "run")
    assert Path(command).read_bytes().startswith(b"\x7fELF")
    # An interpreter could not start with this.
    assert "2 verified" in run(command, "run", PYTHONHOME="/nowhere")
    assert "absent" in run(command, "absent", succeeds=False)
    assert "2 verified" in run("env/bin/python", "-m", "ckptcheck", "run", **variables)
    run("env/bin/python", "-c", MAIN_JOB, **variables)


@pytest.fixture(scope="module")
def wheel():
    run("make", "portable", f"BUILD={os.path.relpath(BUILD, ROOT)}", cwd=ROOT)
    (path,) = BUILD.glob("wheel/*-manylinux_2_28_*.whl")
    return path


def test_the_wheel_carries_its_libraries(wheel):
    install(wheel)
    do_the_main_job()
    for command in (
        ["env/bin/ckptcheck", "run"],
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


def test_the_command_loads_only_the_libraries_that_it_calls(wheel):
    install(wheel)
    assert "-ckptcheck.so" not in run("env/bin/ckptcheck", "--version", LD_DEBUG="libs")
    weights = SAMPLES / "torch/good-state.pt"
    assert "libcurl" not in run("env/bin/ckptcheck", weights, LD_DEBUG="libs")


def test_the_wheels_command_gives_every_sample_the_same_verdict(wheel):
    """So each stub that stands for a library's function passes its arguments on."""
    install(wheel)
    reports = [
        run(command, "--json", SAMPLES, succeeds=False)
        for command in ("env/bin/ckptcheck", BUILD / "ckptcheck")
    ]
    ours, theirs = (re.findall(r'"path":"(.*?)".*"verdict":"(.*?)"', text) for text in reports)
    assert ours == theirs and len(ours) > 100


def test_the_wheel_keeps_to_its_tag_and_has_the_licences(wheel):
    policy = run(sys.executable, "-m", "auditwheel", "show", wheel)
    assert int(re.search(r"manylinux_2_(\d+)", policy.partition("consistent")[2])[1]) <= 28
    archive = zipfile.ZipFile(wheel)
    licensed = {name.split("/")[2] for name in archive.namelist() if "/licenses/" in name}
    assert {"openssl", "libcurl", "libarchive", "krb5", "highwayhash"} <= licensed
    assert not any(str(BUILD).encode() in archive.read(name) for name in archive.namelist())


@pytest.fixture(scope="module", params=["bullseye", "trixie"])
def debian(request):
    """A fresh Debian 11 or 13, and a way to run a script in it as a user who is not root."""
    if os.getuid():
        pytest.skip("chroot needs root")
    root = BUILD / f"debian-{request.param}"
    if not (root / "usr/bin/python3").exists():
        include = "--include=python3-venv,ca-certificates"
        run("mmdebstrap", "--quiet", "--variant=apt", include, request.param, root)
    home = root / "home/user"
    shutil.rmtree(home, ignore_errors=True)
    shutil.copytree(SAMPLES / "tensorflow/good-checkpoint", home / "run")

    def as_user(script):
        run("chown", "-R", "1000:1000", home)
        user = [
            "chroot",
            "--userspec=1000:1000",
            root,
            "env",
            "-i",
            "HOME=/home/user",
            "PATH=/usr/bin:/bin",
        ]
        mounts = ["unshare", "--mount", "--pid", "--fork", f"--mount-proc={root}/proc"]
        return run(*mounts, *user, "sh", "-ec", f"cd; {script}")

    return SimpleNamespace(root=root, home=home, run=as_user)


def test_the_wheel_installs_on_other_systems(wheel, debian):
    shutil.copy(wheel, debian.home)
    (debian.home / "job.py").write_text(MAIN_JOB)
    debian.run("python3 -m venv env; env/bin/pip install -q --no-index *.whl")
    debian.run("env/bin/ckptcheck --python=env --strict")
    debian.run("mkdir job; cp -a run job; mv env job; cd job; env/bin/python ../job.py")


def test_the_tarball_runs_from_any_folder_and_trusts_the_hosts_certificates(wheel, debian):
    (tarball,) = BUILD.glob("ckptcheck-*-linux-*.tar.gz")
    shutil.copy(tarball, debian.home)
    command = "'any folder'/*/bin/ckptcheck"
    debian.run("mkdir 'any folder'; tar -C 'any folder' -xf *.tar.gz")
    assert "2 verified" in debian.run(f"{command} run")
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    run("openssl", "req", "-x509", "-nodes", "-keyout", "key", "-out", "crt", *subject)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("crt", "key")
    handler = partial(SimpleHTTPRequestHandler, directory=SAMPLES)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        check = f"{command} https://127.0.0.1:{server.server_port}/torch/good-state.pt"
        assert "certificate" in debian.run(f"! {check}")
        with open(debian.root / "etc/ssl/certs/ca-certificates.crt", "a") as trusted:
            trusted.write(Path("crt").read_text())
        assert "1 verified" in debian.run(check)
        server.shutdown()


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


@pytest.mark.parametrize("hook", ["ckptcheck", "ckptcheck-system"])
def test_pre_commit_refuses_only_a_damaged_file(repository, hook):
    config = recipes.script("CHECK EACH COMMIT").replace("id: ckptcheck", f"id: {hook}")
    revision = run("git", "-C", "repository", "rev-parse", "HEAD").strip()
    config = config.replace("REPOSITORY", os.path.abspath("repository"))
    run("git", "init", "-q", "project")
    Path("project/.pre-commit-config.yaml").write_text(config.replace("REVISION", revision))
    variables = {"PRE_COMMIT_HOME": os.path.abspath("cache"), "cwd": "project"}
    if hook == "ckptcheck-system":
        variables["PATH"] = f"{BUILD}:{os.environ['PATH']}"
    run(sys.executable, "-m", "pre_commit", "install", **variables)

    def commit(name, content, succeeds=True):
        Path("project", name).write_bytes(content)
        run("git", "add", "--all", cwd="project")
        git = ["git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "Change"]
        return run(*git, succeeds=succeeds, **variables)

    weights = (SAMPLES / "torch/good-state.pt").read_bytes()
    assert "Passed" in commit("--strict", b"A file of no known format.")
    assert "Passed" in commit("model.pt", weights)
    assert "truncated" in commit("model.pt", weights[:500], succeeds=False)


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
