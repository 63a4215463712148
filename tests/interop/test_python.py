"""Bytecode against the interpreters' own loaders, and environments from the real installers.

Interpreters are those of pyenv and the system, and any in PYTHONS (separated by colons).
"""

import base64
import hashlib
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
from checker import COMMAND, check, flipped, replaced, zeroed

MUTATIONS = int(os.environ.get("MUTATIONS", "1500"))
SYSTEM_SITE = Path("/usr/lib/python3/dist-packages")
PYENV = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
INTERPRETERS = [
    *map(str, sorted(PYENV.glob("versions/*/bin/python"))),
    *filter(os.path.exists, ["/usr/bin/python3", "/usr/bin/pypy3"]),
    *filter(None, os.environ.get("PYTHONS", "").split(":")),
]
ENV = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith("PYTHON") and name != "VIRTUAL_ENV"
}
SOURCE = Path(__file__).parents[1] / "samples/python/good-bytecode/model.py"

# Each load has a process of its own, since some faults abort the interpreter.
UNMARSHAL = """
import marshal, os, resource, sys, types
resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
for path in sys.stdin.read().split():
    if not os.fork():
        try:
            code = marshal.loads(open(path, "rb").read()[int(sys.argv[1]):])
            said = "loads" if isinstance(code, types.CodeType) else "ImportError"
        except Exception as error:
            said = ascii(type(error).__name__ + ": " + str(error))[1:-1] if str is not bytes \\
                else type(error).__name__ + ": " + repr(str(error))[1:-1]
        os.write(1, (said + "\\n").encode())
        os._exit(0)
    if os.wait()[1]:
        os.write(1, b"dies\\n")
"""


def run(*command, cwd=None, must=True, stdin=None):
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=ENV,
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert not must or done.returncode == 0, done.stderr
    return done


def version_of(python):
    return tuple(
        map(int, re.findall(r"\d+", run(python, "-c", "import sys; print(sys.version)").stdout)[:2])
    )


def header_size(python):
    version = version_of(python)
    return 8 if version < (3, 0) else 12 if version < (3, 7) else 16


def first_import(python, folder):
    shutil.copy(SOURCE, folder)
    run(python, "-c", "import model", cwd=folder)
    return next(folder.rglob("*.pyc"))


def mutated(data, start, rng):
    at = rng.randrange(start, len(data))
    return rng.choice(
        [
            flipped(data, at, rng.randrange(8)),
            flipped(data, at, rng.randrange(8)),
            data[:at]
            + bytes([rng.choice(b"0NTilfgxystuaAzZr()[<>{}:cR\xa9\xe3")])
            + data[at + 1 :],
            zeroed(data, at, rng.choice([1, 4, 64])),
            data[:at] + data[at + 1 :],
            data[:at],
        ]
    )


@pytest.mark.parametrize("python", INTERPRETERS)
def test_a_body_is_damaged_when_the_interpreter_cannot_load_it(python, tmp_path):
    whole, start = first_import(python, tmp_path).read_bytes(), header_size(python)
    rng = random.Random(1)
    paths = [tmp_path / f"mutants/m{number:05}.pyc" for number in range(MUTATIONS)]
    paths[0].parent.mkdir()
    for path in paths:
        path.write_bytes(mutated(whole, start, rng))
    loads = run(python, "-c", UNMARSHAL, start, stdin="\n".join(map(str, paths))).stdout
    artifacts = check(paths[0].parent).artifacts

    wrong = []
    for artifact, theirs in zip(artifacts, loads.splitlines(), strict=True):
        errors = [f for f in artifact.get("findings", []) if f["severity"] == "error"]
        ours = errors[0]["message"] if errors else ""
        if theirs == "loads":  # zeroed instructions load, and crash when they are reached
            agrees = not ours or "in place of instructions" in ours
            # PyPy leaves some text and numbers unvalidated, and then runs the wrong code.
            agrees |= "pypy" in python and bool(
                re.search("UTF-8|integer|wrong type|arguments", ours)
            )
        elif "pypy" in python or theirs.startswith(("dies", "MemoryError")):
            agrees = bool(ours)
        else:
            # Within 3.11, one text changed after "EOF read where".
            agrees = re.match(r"EOFError: \w+ \w+ \w+|\w+", theirs)[0] in ours
        if not agrees:
            wrong.append((artifact["path"], ours, theirs))
    assert not wrong, "\n".join(map(str, wrong))


@pytest.mark.parametrize("python", INTERPRETERS)
def test_a_cache_is_damaged_when_the_import_fails(python, tmp_path):
    cache = first_import(python, tmp_path)
    whole, start = cache.read_bytes(), header_size(python)
    cut = whole[: len(whole) // 2]
    contents = [whole, bytes(len(whole)), cut.replace(b"\n", b"\r\n")]
    contents += [whole[:size] for size in (0, 3, start - 1, start, start + 1)]
    contents += [flipped(cut, at, bit) for at in range(0, start, 2) for bit in (0, 1)]
    for content in contents:
        cache.write_bytes(content)
        ours = check(tmp_path).exit == 1
        assert ours == bool(run(python, "-c", "import model", cwd=tmp_path, must=False).returncode)


@pytest.mark.parametrize("python", INTERPRETERS)
def test_an_installed_python_raises_no_alarm(python):
    report = check(f"--python={python}", env=ENV)
    assert not report.errors and report.exit == 0
    search_path = run(python, "-E", "-c", "import sys; print('\\n'.join(sys.path[1:]))").stdout
    folders = [Path(line).resolve() for line in search_path.split() if os.path.isdir(line)]
    plain = check(*folders)
    assert not plain.errors
    found = {Path(artifact["path"]).resolve() for artifact in report.artifacts}
    assert {Path(a["path"]).resolve() for a in plain.artifacts if a["format"] == "pyc"} <= found


def test_a_short_write_under_a_file_size_limit_is_named(tmp_path):
    python = next((p for p in INTERPRETERS if "pypy" not in p and version_of(p) == (3, 9)), None)
    if not python:
        pytest.skip("needs Python 3.9")
    run(python, "-m", "venv", "--without-pip", tmp_path)
    python, site = tmp_path / "bin/python", tmp_path / "lib/python3.9/site-packages"
    (site / "layers.py").write_text("".join(f"TEXT_{n} = '{'x' * 999}{n}'\n" for n in range(20)))
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))"
    run(python, "-c", f"{limit}; import layers")
    crash = "EOFError: marshal data too short"
    assert crash in run(python, "-c", "import layers", must=False).stderr

    env = ENV | {"PATH": f"{python.parent}:{ENV['PATH']}"}
    (error,) = check("--python", env=env).errors
    assert error["file"] == str(site / "__pycache__/layers.cpython-39.pyc")
    assert error["item"] == "layers" and crash in error["message"]
    run(*shlex.split(error["next"].split(": ")[-1]))
    run(python, "-c", "import layers")


def make_with_pip(prefix):
    run(sys.executable, "-m", "venv", prefix)
    run(prefix / "bin/python", "-m", "pip", "install", "tensorflow-cpu")


def make_with_uv(prefix):
    uv = [sys.executable, "-m", "uv"]
    run(*uv, "venv", "--python", sys.executable, prefix)
    run(*uv, "pip", "install", "--link-mode=copy", "--python", prefix, "tensorflow-cpu")


def make_with_micromamba(prefix):
    if not shutil.which("micromamba"):
        pytest.skip("needs micromamba")
    packages = ["python=3.12", "pip", "pytorch-cpu", "scipy"]
    run("micromamba", "create", "-y", "--always-copy", "-p", prefix, "-c", "conda-forge", *packages)


@pytest.fixture(scope="module", params=[make_with_pip, make_with_uv, make_with_micromamba])
def prefix(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment") / "env"
    request.param(folder)
    yield folder
    shutil.rmtree(folder)


def site_of(prefix):
    return next(prefix.glob("lib/python3.??/site-packages"))


def test_a_fresh_environment_is_sound_however_it_is_named(prefix):
    for target in (
        f"--python={prefix}/bin/python",
        prefix,
        site_of(prefix),
        site_of(prefix) / "numpy",
    ):
        report = check(target, env=ENV)
        assert not report.errors and report.exit == 0 and "verified" in report.statuses
    text = run(COMMAND, f"--python={prefix}/bin/python").stdout
    assert re.search(r"\d\d,\d{3} files matched", text) and "pip check" in text


def test_a_cut_library_is_found_and_the_next_step_cures_it(prefix):
    library = next(site_of(prefix).glob("numpy/_core/_multiarray_umath*.so"))
    os.truncate(library, library.stat().st_size // 2)
    assert run(prefix / "bin/python", "-c", "import numpy", must=False).returncode
    (error,) = check(f"--python={prefix}/bin/python", env=ENV).errors
    assert (error["code"], error["file"]) == ("truncated", str(library))

    path = f"{Path(sys.executable).parent}:{ENV['PATH']}"
    run("env", f"PATH={path}", "sh", "-c", error["next"], stdin="y\n")
    run(prefix / "bin/python", "-c", "import numpy")
    assert check(prefix).exit == 0


@pytest.mark.parametrize("ending", [b"\n", b"\r", b"\r\r\n", b"\n\n"])
def test_a_record_is_quiet_exactly_when_importlib_reads_it(ending: bytes, tmp_path: Path) -> None:
    shutil.copytree(SOURCE.parents[1] / "good-pip", tmp_path / "env")
    record = next(tmp_path.glob("env/lib/*/site-packages/*.dist-info/RECORD"))
    rows = record.read_bytes().splitlines()
    record.write_bytes(b"".join(row + ending for row in rows))
    try:
        is_read = bool(PathDistribution(record.parent).files)
    except TypeError:
        is_read = False
    report = check(tmp_path)
    assert not report.errors and is_read == (not report.warnings)


def test_a_slimmed_image_passes_with_the_pattern_that_the_report_gives(prefix):
    run("find", prefix, "-name", "tests", "-prune", "-exec", "rm", "-r", "{}", "+")
    run("find", prefix, "-exec", "touch", "-h", "-d", "@1", "{}", "+")
    python = f"--python={prefix}/bin/python"
    done = run(COMMAND, python, must=False)
    (pattern,) = set(re.findall(r"--allow '(missing:[^']*)'", done.stdout))
    assert done.returncode == 1 and check(python, "--allow", pattern, env=ENV).exit == 0


@pytest.mark.skipif(not any(SYSTEM_SITE.rglob("*.so")), reason="needs Debian's Python packages")
def test_every_cut_library_of_the_system_is_found(tmp_path):
    assert not check(SYSTEM_SITE).errors
    site = shutil.copytree(SYSTEM_SITE, tmp_path / "dist-packages", ignore_dangling_symlinks=True)
    for library in site.rglob("*.so"):
        with replaced(library, library.read_bytes()[:-1]):
            (error,) = check(site).errors
            assert (error["code"], error["file"]) == ("truncated", str(library))


def test_published_wheels_verify_and_a_flipped_bit_does_not(tmp_path):
    projects = ["numpy", "tokenizers", "joblib", "protobuf", "requests"]
    run(sys.executable, "-m", "pip", "download", "--only-binary=:all:", "-d", tmp_path, *projects)
    report = check(tmp_path)
    assert report.statuses == {"verified"} and not report.warnings
    wheel = next(tmp_path.glob("numpy-*.whl"))
    with replaced(wheel, flipped(wheel.read_bytes(), wheel.stat().st_size // 2)):
        assert check(wheel).exit == 1


def write_flavour(folder, name):
    """A wheel of the package rt, whose two modules import only together."""
    info = f"{name}-1.dist-info"
    files = {
        "rt/__init__.py": f"from rt.core import {name}\n",
        "rt/core.py": f"{name} = 1\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    path, record = folder / f"{name}-1-py3-none-any.whl", f"{info}/RECORD,,\n"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in files.items():
            wheel.writestr(member, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest())
            record += f"{member},sha256={digest.decode().rstrip('=')},{len(text)}\n"
        wheel.writestr(f"{info}/RECORD", record)
    return path


def test_the_next_step_cures_a_package_mixed_from_two_flavours(tmp_path):
    uv, python = Path(sys.executable).with_name("uv"), tmp_path / "env/bin/python"
    run(uv, "venv", "--python", sys.executable, tmp_path / "env")
    for name in ("gpu", "cpu"):
        wheel = write_flavour(tmp_path, name)
        run(uv, "pip", "install", "--no-cache", "--python", python, wheel)
        run(python, "-B", "-c", "import rt")
        assert check(tmp_path / "env").exit == 0
    (site_of(tmp_path / "env") / "rt/__init__.py").write_text("from rt.core import gpu\n")
    assert "ImportError" in run(python, "-B", "-c", "import rt", must=False).stderr
    (error,) = check(tmp_path / "env").errors
    command = error["next"].split(": ", 1)[1]
    run("env", f"PATH={uv.parent}:{ENV['PATH']}", "bash", "-c", command)
    run(python, "-B", "-c", "from rt import gpu")
    report = check(tmp_path / "env")
    assert (report.exit, report.warnings) == (0, [])
