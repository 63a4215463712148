"""Writes tests/samples/python with real interpreters and installers.

Usage: python.py INTERPRETER...   (one for each version of bytecode)
It also needs cc, strip and micromamba on PATH, and pip and uv as modules.
"""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "python"
SAMPLE_TIME = 1700000000
SITE = "lib/python3.11/site-packages"
PLACEHOLDER = "/opt/anaconda1anaconda2anaconda3" + "_placehold" * 10

MODULE = r"""
LIMITS = (1, 2.5, 3j, 10 ** 9, 123456789012345678901234567890, b"raw\r\n", u"gr\xfc\xdf \ud800")
def step(batch, rate=0.5, *rest, **options):
    total = sum(item * rate for item in batch[1:4] if item in {1, 2, 3})
    try:
        return lambda: total / len(batch)
    except ZeroDivisionError:
        return None
"""

COMPILE = """
import py_compile, sys
tag = sys.implementation.cache_tag if sys.version_info[0] > 2 else "cpython-27"
py_compile.compile("model.py", "model.%s.pyc" % tag)
for mode in ("checked", "unchecked") if tag in ("cpython-310", "cpython-311", "pypy39") else ():
    hashed = py_compile.PycInvalidationMode[mode.upper() + "_HASH"]
    py_compile.compile("model.py", "%s.%s.pyc" % (mode, tag), invalidation_mode=hashed)
"""

PROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "demo"
version = "{version}"
scripts = {{demo = "demo.core:main"}}
"""

PACKAGE = {
    "__init__.py": "from demo.core import main\n",
    "core.py": "def main():\n    return helper()\n\n\ndef helper():\n    return 42\n",
    "cacert.pem": "-----BEGIN CERTIFICATE-----\n",
    "a, b.txt": "a name that RECORD has to quote\n",
    "tests/__init__.py": "",
    "tests/test_core.py": "def test_main():\n    assert True\n",
    "tests/broken.whl": "no wheel, on purpose\n",
}


def run(*command: object, cwd: Path | None = None) -> None:
    subprocess.run(list(map(str, command)), cwd=cwd, check=True)


def write_bytecode(interpreters: list[str]) -> None:
    folder = SAMPLES / "good-bytecode"
    folder.mkdir(parents=True)
    (folder / "model.py").write_text(MODULE)
    os.utime(folder / "model.py", (SAMPLE_TIME, SAMPLE_TIME))
    for interpreter in interpreters:
        run(interpreter, "-B", "-c", COMPILE, cwd=folder)


def write_extension(work: Path) -> None:
    (work / "fast.c").write_text('const char *name(void) { return "constant"; }\n')
    small = "-Wl,-z,noseparate-code,-z,norelro,--build-id=none"
    run("cc", "-shared", "-fPIC", "-nostdlib", small, "fast.c", "-o", "fast.so", cwd=work)
    run("strip", work / "fast.so", "-o", SAMPLES / "good-stripped.so")


def build_wheel(work: Path, version: str, extra: dict[str, str]) -> Path:
    project = work / version
    for name, text in (PACKAGE | extra).items():
        (project / "demo" / name).parent.mkdir(parents=True, exist_ok=True)
        (project / "demo" / name).write_text(text)
    shutil.copy(work / "fast.so", project / "demo/fast.abi3.so")
    (project / "pyproject.toml").write_text(PROJECT.format(version=version))
    run(sys.executable, "-m", "pip", "wheel", "-q", "-w", work / "wheels", project)
    return next((work / "wheels").glob(f"demo-{version}-*.whl"))


def install(work: Path, sample: str, installer: list[str], version: str) -> None:
    prefix = work / sample
    source = ["--no-index", "--find-links", work / "wheels", f"demo=={version}"]
    run(sys.executable, "-m", *installer, "-q", "--prefix", prefix, *source)
    site = next(prefix.glob("lib/*/site-packages"))
    shutil.copytree(site, SAMPLES / sample / SITE)


def write_conda(work: Path) -> None:
    """Packs pip's installation as conda-build does, so that its RECORD no longer holds."""
    root = work / "package"
    shutil.copytree(SAMPLES / "good-pip", root)
    (root / SITE / "demo-1.0.dist-info/INSTALLER").write_text("conda\n")
    (root / SITE / "demo/old.py").write_text(f"PREFIX = '{PLACEHOLDER}'\n")
    (root / SITE / "demo/cacert.pem").unlink()
    shutil.copy(SAMPLES / "good-stripped.so", root / SITE / "demo/fast.abi3.so")
    (root / "lib/libdemo.so").symlink_to("libdemo.so.1")
    shutil.copy(SAMPLES / "good-stripped.so", root / "lib/libdemo.so.1")
    rows: list[dict[str, object]] = []
    for path in sorted(p for p in root.rglob("*") if not p.is_dir()):
        content = path.read_bytes()
        rows.append(
            {
                "_path": str(path.relative_to(root)),
                "path_type": "softlink" if path.is_symlink() else "hardlink",
                "sha256": hashlib.sha256(content).hexdigest(),
                "size_in_bytes": len(content),
            }
        )
        if path.name == "old.py":
            rows[-1] |= {"file_mode": "text", "prefix_placeholder": PLACEHOLDER}
    (root / "info").mkdir()
    (root / "info/paths.json").write_text(json.dumps({"paths": rows, "paths_version": 1}))
    index = {"name": "demo", "version": "1.0", "build": "h0_0", "build_number": 0, "depends": []}
    (root / "info/index.json").write_text(json.dumps(index))
    archive = work / "demo-1.0-h0_0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as tar:
        for child in root.iterdir():
            tar.add(child, child.name)
    run(
        "micromamba", "create", "-qy", "--offline", "-r", work / "root", "-p", work / "env", archive
    )

    shutil.copytree(work / "env", SAMPLES / "good-conda", symlinks=True)


def main() -> None:
    shutil.rmtree(SAMPLES, ignore_errors=True)
    write_bytecode(sys.argv[1:])
    work = Path("/tmp/demo")  # conda writes the prefix into files, so it has a plain name
    work.mkdir()
    try:
        write_extension(work)
        wheel = build_wheel(work, "1.0", {"old.py": "# Only version 1.0 has this module.\n" * 8})
        shutil.copy(wheel, SAMPLES / "good-demo.whl")
        build_wheel(work, "2.0", {"core.py": "def main():\n    return 2\n"})
        install(work, "good-pip", ["pip", "install", "--no-compile"], "1.0")
        install(work, "good-uv", ["uv", "pip", "install", "--no-cache"], "2.0")
        write_conda(work)
    finally:
        shutil.rmtree(work)


if __name__ == "__main__":
    main()
