"""The PEP 517 backend: the Makefile builds, and this packs.

It needs nothing from a package index, so a cluster without a network can install from a clone.
The package uses ctypes, so one wheel serves every Python version.

The setting `build=DIR` (pip's -C) reuses the Makefile's objects there. `make wheel` runs this file
as `backend.py BUNDLE OUT`, to pack the programs that carry their libraries.
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Optional, Union

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Settings = Optional[dict[str, str]]
Files = dict[str, Union[Path, bytes]]

PROJECT = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
VERSION = re.findall(r'CKPT_VERSION "(.*)"', Path("include/ckptcheck.h").read_text("utf-8"))[0]
RELEASE = f"{PROJECT['name']}-{VERSION}"
PLATFORM = re.sub(r"[-.]", "_", sysconfig.get_platform())
SOURCES = ("Makefile", "pyproject.toml", "*.md", "include", "src", "formats", "man")
ZIP_EPOCH = 315532800
TIME = max(int(os.environ.get("SOURCE_DATE_EPOCH", time.time())), ZIP_EPOCH)


def _metadata() -> bytes:
    fields = [
        ("Metadata-Version", "2.2"),
        ("Name", PROJECT["name"]),
        ("Version", VERSION),
        ("Summary", PROJECT["description"]),
        ("Requires-Python", PROJECT["requires-python"]),
        *(("Classifier", classifier) for classifier in PROJECT["classifiers"]),
        ("Description-Content-Type", "text/markdown"),
    ]
    head = "".join(f"{name}: {value}\n" for name, value in fields)
    return f"{head}\n".encode() + Path(PROJECT["readme"]).read_bytes()


def _files_in(top: Path) -> Iterator[Path]:
    """Without hidden files such as .env, or links out of the project: a package is published."""
    for path in sorted([top, *top.rglob("*")]):
        is_stray = any(part.startswith(".") or part == "__pycache__" for part in path.parts)
        if path.is_file() and not is_stray and path.resolve().is_relative_to(Path.cwd()):
            yield path


def _content(source: Path | bytes) -> tuple[bytes, int]:
    """With its mode."""
    data = source if isinstance(source, bytes) else source.read_bytes()
    return data, 0o755 if data.startswith(b"\x7fELF") else 0o644


def _make(*arguments: object) -> None:
    if sys.platform != "linux":
        sys.exit("ckptcheck runs on Linux only")
    if not shutil.which("make"):
        sys.exit("ckptcheck needs make and a C compiler: on Debian, apt install build-essential")
    jobs = [] if "-j" in os.environ.get("MAKEFLAGS", "") else [f"-j{len(os.sched_getaffinity(0))}"]
    # The last lines of output say why; a traceback would only push them out of sight.
    if subprocess.run(["make", "-s", *jobs, *map(str, arguments)], close_fds=False).returncode:
        sys.exit("ckptcheck could not be built")


def _write_wheel(path: Path, files: Files) -> None:
    record = f"{RELEASE}.dist-info/RECORD"
    lines = []
    with zipfile.ZipFile(path, "w") as wheel:

        def add(name: str, data: bytes, mode: int) -> None:
            entry = zipfile.ZipInfo(name, time.gmtime(TIME)[:6])
            entry.external_attr = (0o100000 | mode) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)

        for name, source in files.items():
            data, mode = _content(source)
            add(name, data, mode)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            lines.append(f"{name},sha256={digest},{len(data)}\n")
        add(record, "".join([*lines, f"{record},,\n"]).encode(), 0o644)


def _pack(folder: str, platform: str, command: Path, files: Files) -> str:
    tag = f"py3-none-{platform}"
    package = Path("src/python/ckptcheck")
    files |= {str(path.relative_to(package.parent)): path for path in _files_in(package)}
    for page in _files_in(Path("man")):
        files[f"{RELEASE}.data/data/share/man/man{page.suffix[1:]}/{page.name}"] = page
    files[f"{RELEASE}.data/scripts/ckptcheck"] = command
    files[f"{RELEASE}.dist-info/METADATA"] = _metadata()
    files[f"{RELEASE}.dist-info/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: ckptcheck\nRoot-Is-Purelib: false\nTag: {tag}\n"
    ).encode()
    name = f"{RELEASE}-{tag}.whl"
    _write_wheel(Path(folder, name), files)
    return name


def _pack_bundle(bundle: Path, folder: str) -> str:
    files: Files = {
        f"{home}{path.relative_to(bundle)}": path
        for top, home in (("ckptcheck", ""), ("licenses", f"{RELEASE}.dist-info/"))
        for path in sorted((bundle / top).rglob("*"))
        if path.is_file()
    }
    return _pack(folder, PLATFORM.replace("linux", "manylinux_2_28"), bundle / "launcher", files)


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        build = Path((config_settings or {}).get("build", scratch))
        command, library = build / "ckptcheck", build / f"libckptcheck.so.{VERSION}"
        _make(f"BUILD={build}", command, library)
        return _pack(wheel_directory, PLATFORM, command, {"ckptcheck/libckptcheck.so.0": library})


def build_sdist(sdist_directory: str, config_settings: Settings = None) -> str:
    name = f"{RELEASE}.tar.gz"
    tops = [top for pattern in SOURCES for top in sorted(Path().glob(pattern))]
    files: Files = {str(path): path for top in tops for path in _files_in(top)}
    with tarfile.open(Path(sdist_directory, name), "w:gz", format=tarfile.PAX_FORMAT) as sdist:
        for inner, source in {**files, "PKG-INFO": _metadata()}.items():
            data, mode = _content(source)
            entry = tarfile.TarInfo(f"{RELEASE}/{inner}")
            entry.size, entry.mode, entry.mtime = len(data), mode, TIME
            sdist.addfile(entry, io.BytesIO(data))
    return name


if __name__ == "__main__":
    print(_pack_bundle(Path(sys.argv[1]), sys.argv[2]))
