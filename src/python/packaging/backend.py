"""The PEP 517 backend: the Makefile builds, and this packs.

It needs nothing from a package index, so a cluster without a network can install from a clone.
The package uses ctypes, so one wheel serves every Python version.

Settings (pip's -C): `build=DIR` reuses the Makefile's objects there, and `portable=1` lays the
command out for auditwheel (see launcher.c) and adds the licences of the libraries that it bundles.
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

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

Settings = dict[str, str] | None
Files = dict[str, Path | bytes]

PROJECT = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
VERSION = re.findall(r'CKPT_VERSION "(.*)"', Path("include/ckptcheck.h").read_text("utf-8"))[0]
RELEASE = f"{PROJECT['name']}-{VERSION}"
TAG = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
SOURCES = ("Makefile", "pyproject.toml", "*.md", "include", "src", "formats", "man")
# What a manylinux wheel may expect of the system, and auditwheel therefore leaves out.
SYSTEM = re.compile(r"lib(c|m|dl|rt|pthread|resolv|z|expat|gcc_s|stdc\+\+)\.so")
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


def _licences(library: Path) -> Files:
    """Debian's notice for each library that is loaded, and the common texts that those cite."""
    if not shutil.which("dpkg-query"):
        return {}
    loaded = re.findall(r"(\S+) => (/\S+)", subprocess.check_output(["ldd", library], text=True))
    # By any folder, since dpkg may know /usr/lib as /lib.
    bundled = [f"*/{Path(path).resolve().name}" for name, path in loaded if not SYSTEM.match(name)]
    # It fails if any library is not from a package, but still names the others.
    owners = subprocess.run(
        ["dpkg-query", "-S", *bundled], stdout=subprocess.PIPE, text=True
    ).stdout
    texts = {}
    for package in sorted({line.partition(":")[0] for line in owners.splitlines()}):
        notice = texts[f"{package}/copyright"] = Path("/usr/share/doc", package, "copyright")
        for text in sorted(Path("/usr/share/common-licenses").iterdir()):
            if f"common-licenses/{text.name}".encode() in notice.read_bytes():
                texts[f"common-licenses/{text.name}"] = text
    return {f"{RELEASE}.dist-info/licenses/{name}": text for name, text in texts.items()}


def _programs(build: Path, is_portable: bool) -> Files:
    command, launcher = build / "ckptcheck", build / "launcher"
    library = build / f"libckptcheck.so.{VERSION}"
    script = launcher if is_portable else command
    _make(f"BUILD={build}", command, library, script)
    files: Files = {"ckptcheck/libckptcheck.so.0": library}
    if is_portable:
        files[f"ckptcheck/ckptcheck-{VERSION}"] = command
        files |= _licences(library)
    return {**files, f"{RELEASE}.data/scripts/ckptcheck": script}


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


def build_wheel(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    settings = config_settings or {}
    name = f"{RELEASE}-{TAG}.whl"
    package = Path("src/python/ckptcheck")
    files: Files = {str(path.relative_to(package.parent)): path for path in _files_in(package)}
    for page in _files_in(Path("man")):
        files[f"{RELEASE}.data/data/share/man/man{page.suffix[1:]}/{page.name}"] = page
    with tempfile.TemporaryDirectory() as scratch:
        files |= _programs(Path(settings.get("build", scratch)), "portable" in settings)
        files[f"{RELEASE}.dist-info/METADATA"] = _metadata()
        files[f"{RELEASE}.dist-info/WHEEL"] = (
            f"Wheel-Version: 1.0\nGenerator: ckptcheck\nRoot-Is-Purelib: false\nTag: {TAG}\n"
        ).encode()
        _write_wheel(Path(wheel_directory, name), files)
    return name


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
