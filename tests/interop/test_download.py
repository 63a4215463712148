"""repair --download through the real git-lfs and pip, against servers on loopback."""

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from checker import COMMAND, check, flipped

sys.path.insert(0, str(Path(__file__).parents[1] / "mocks"))
from server import Reply, Server  # noqa: E402

WEIGHTS = (Path(__file__).parents[1] / "samples/hub/good-local-dir/model.safetensors").read_bytes()
OID = hashlib.sha256(WEIGHTS).hexdigest()


class Origin(Server):
    """A package index and a Git LFS server for `files`."""

    def __init__(self):
        self.files = {}
        super().__init__()

    def handle(self, request):
        name = request.path.rsplit("/", 1)[1]
        if name == "batch":
            objects = json.loads(request.body)["objects"]
            for each in objects:
                each["actions"] = {"download": {"href": f"{self.url}/{each['oid']}?key=hush"}}
            kind = {"content-type": "application/vnd.git-lfs+json"}
            return Reply(200, json.dumps({"objects": objects}), kind)
        if request.path == "/simple/demo-kit/":
            links = "".join(f'<a href="/{name}">{name}</a>' for name in self.files)
            return Reply(200, f"<!DOCTYPE html>{links}", {"content-type": "text/html"})
        return Reply(200, self.files[name]) if name in self.files else Reply(404)


@pytest.fixture(autouse=True)
def origin(monkeypatch, tmp_path):
    """Also keeps the user's settings out, and checks that no temporary file stays."""
    for name in list(os.environ):
        if name.startswith(("PIP_", "GIT_", "XDG_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    server = Origin()
    variables = {
        "HOME": tmp_path / "home",
        "TMPDIR": tmp_path / "temporary",
        "GIT_CONFIG_NOSYSTEM": 1,
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": f"{server.url}/simple".replace("//", "//me:hush@"),
        "PIP_DISABLE_PIP_VERSION_CHECK": 1,
        "PIP_RETRIES": 0,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    variables["HOME"].mkdir()
    variables["TMPDIR"].mkdir()
    monkeypatch.chdir(tmp_path)
    yield server
    server.close()
    assert not list(variables["TMPDIR"].glob("ckptcheck*"))


def run(*words, status=0):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def repair(*words, status=0):
    output = run(COMMAND, "repair", *words, status=status)
    assert "hush" not in output
    return output


def state(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def spoil(path, content):
    status = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.fixture
def pointer(origin, monkeypatch):
    """In a clone that was made without its LFS objects."""
    if not shutil.which("git-lfs"):
        pytest.skip("git-lfs is not installed")
    run("git", "config", "--global", "user.name", "test")
    run("git", "config", "--global", "user.email", "test@example.invalid")
    run("git", "lfs", "install", "--skip-repo")
    run("git", "init", "upstream")
    Path("upstream/-in it").mkdir()
    Path("upstream/-in it/--model.safetensors").write_bytes(WEIGHTS)
    run("git", "-C", "upstream", "lfs", "track", "*.safetensors")
    run("git", "-C", "upstream", "add", ".")
    run("git", "-C", "upstream", "commit", "-m", "Add weights")
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    run("git", "clone", Path("upstream").absolute().as_uri(), "clone")
    for hook in Path("clone/.git/hooks").iterdir():
        hook.unlink()
    origin.files[OID] = WEIGHTS
    return Path("clone/-in it/--model.safetensors")


def use_server(origin):
    run("git", "-C", "clone", "config", "lfs.url", origin.url)
    run("git", "-C", "clone", "config", "lfs.transfer.maxretries", "1")


def test_a_pointer_becomes_its_file_and_back(pointer, origin):
    use_server(origin)
    run("git", "-C", "clone", "config", "lfs.fetchexclude", "*")
    before = state("clone")
    assert "ckptcheck repair --download" in check("clone").errors[0]["next"]
    repair("clone", status=1)
    assert not origin.log
    assert "from git lfs" in repair("--download", "--dry-run", "clone", status=1)
    assert state("clone") == before
    repair("--download", "clone")
    assert pointer.read_bytes() == WEIGHTS
    repair("--undo", "clone")
    assert state("clone") == before


def test_a_remote_on_disk_serves_and_git_sees_no_change(pointer):
    repair("--download", "--no-undo", pointer)
    assert pointer.read_bytes() == WEIGHTS
    run("git", "-C", "clone", "add", ".")
    assert run("git", "-C", "clone", "status", "--short") == ""


def test_an_object_that_was_fetched_is_used_unless_it_is_damaged(pointer, origin):
    use_server(origin)
    run("git", "-C", "clone", "lfs", "fetch")
    origin.do_reset()
    assert "LFS objects" in repair("--download", "--dry-run", "clone", status=1)
    assert not origin.log
    spoil(next(Path("clone/.git/lfs/objects").rglob(OID)), flipped(WEIGHTS, len(WEIGHTS) - 1))
    assert "from git lfs" in repair("--download", "clone")
    assert pointer.read_bytes() == WEIGHTS


@pytest.mark.parametrize("fault", ["other bytes", "status=403", "drop=1"])
def test_a_failed_object_leaves_the_pointer(pointer, origin, fault):
    use_server(origin)
    origin.files[OID] = flipped(WEIGHTS, len(WEIGHTS) - 1)
    if "=" in fault:
        origin.do_fault("match=^GET", "times=all", fault)
    before = state("clone")
    assert "git lfs failed" in repair("--download", "clone", status=1)
    assert state("clone") == before


def test_a_pointer_outside_a_repository_stays(pointer, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    shutil.rmtree("clone/.git")
    assert "not a git repository" in repair("--download", "clone", status=1)


def wheel(tag, build=""):
    """Its name and its bytes."""
    info = "demo_kit-1.0+cpu.dist-info"
    files = {
        "demo_kit/__init__.py": "from .core import ANSWER\n",
        "demo_kit/core.py": f"ANSWER = 42  # {tag} {build}\n",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: demo-kit\nVersion: 1.0+cpu\n",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = ""
    for name, text in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).rstrip(b"=")
        record += f"{name},sha256={digest.decode()},{len(text)}\n"
    with zipfile.ZipFile("made.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in (files | {f"{info}/RECORD": f"{record}{info}/RECORD,,\n"}).items():
            archive.writestr(name, text)
    return {f"demo_kit-1.0+cpu-{tag}.whl": Path("made.zip").read_bytes()}


NATIVE = f"py3-none-linux_{os.uname().machine}"


@pytest.fixture(scope="module")
def bare_venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare") / "env"
    run(sys.executable, "-m", "venv", folder)
    return folder


@pytest.fixture
def package(origin, bare_venv):
    shutil.copytree(bare_venv, "env", symlinks=True)
    origin.files = wheel(NATIVE)
    run("env/bin/python", "-m", "pip", "install", "--no-compile", "demo-kit")
    origin.do_reset()
    return next(Path("env").glob("lib/*/site-packages/demo_kit"))


def test_damaged_and_missing_files_come_from_one_wheel(package, origin):
    sound = state("env")
    spoil(package / "core.py", b"ANSWER")
    (package / "__init__.py").unlink()
    Path("runpy.py").write_text("raise SystemExit('the current folder was imported from')")
    before = state("env")
    assert all("repair --download" in error["next"] for error in check("env").errors)
    assert "--download" in repair("env", status=1)
    assert not origin.log
    repair("--download", "--dry-run", "env", status=1)
    assert state("env") == before
    origin.do_reset()
    repair("--download", "--python=env/bin/python")
    assert origin.do_count(r"\.whl") == 1
    assert run("env/bin/python", "-Bc", "import demo_kit; print(demo_kit.ANSWER)") == "42\n"
    repair("--undo", "--python=env/bin/python")
    assert state("env") == before
    repair("--download", "--no-undo", "env")
    assert state("env") == sound


def test_the_environments_own_settings_hold(package, origin, monkeypatch):
    Path("env/pip.conf").write_text(
        f"[global]\nindex-url = {origin.url}/simple\nextra-index-url =\n"
    )
    Path("home/.pip").mkdir()
    Path("home/.pip/pip.conf").write_text("[global]\nindex-url = http://127.0.0.1:1/\n")
    monkeypatch.delenv("PIP_CONFIG_FILE")
    monkeypatch.delenv("PIP_INDEX_URL")
    assert origin.url in run("env/bin/python", "-m", "pip", "config", "get", "global.index-url")
    spoil(package / "core.py", b"")
    repair("--download", "env")


def test_the_wheel_with_the_installed_tag_is_found_beside_a_preferred_one(package, origin):
    origin.files |= wheel(NATIVE.replace("py3", f"cp3{sys.version_info.minor}"))
    spoil(package / "core.py", b"")
    assert NATIVE in repair("--download", "env")


def test_an_environment_without_pip_borrows_one(package, bare_venv, monkeypatch):
    for folder in package.parent.glob("pip*"):
        shutil.rmtree(folder)
    spoil(package / "core.py", b"")
    monkeypatch.setenv("PATH", "/nonexistent")
    assert "No module named pip" in repair("--download", "env", status=1)
    monkeypatch.setenv("PATH", f"{bare_venv}/bin")
    repair("--download", "env")


@pytest.mark.parametrize("trouble", ["outage", "rebuilt", "sdist"])
def test_without_the_right_wheel_nothing_changes(package, origin, trouble):
    if trouble == "outage":
        origin.do_fault("times=all", "drop=1")
    elif trouble == "rebuilt":
        origin.files = wheel(NATIVE, "again")
    else:
        Path("setup.py").write_text(f"open({str(Path('env/built').absolute())!r}, 'w')")
        with tarfile.open("made.tar.gz", "w:gz") as archive:
            archive.add("setup.py", "demo_kit-1.0+cpu/setup.py")
        origin.files = {"demo_kit-1.0+cpu.tar.gz": Path("made.tar.gz").read_bytes()}
    spoil(package / "core.py", b"")
    before = state("env")
    said = "wheel has no file" if trouble == "rebuilt" else "pip download failed"
    assert said in repair("--download", "env", status=1)
    assert state("env") == before
    assert origin.do_count("tar.gz") == 0
