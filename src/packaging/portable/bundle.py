"""bundle.py LIBRARY PREFIX OUT: copies libckptcheck and all that it loads from a conda prefix.

It writes OUT/ckptcheck, with those in libs/, and OUT/licenses, and prints the list for imports.S.
Each copy gets a name of its own, or a Python process would share one OpenSSL between us and
others, whichever came first. It runs in an environment that has CC.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

# What manylinux_2_28 lets us expect of the host. Two copies of libstdc++ cannot share a process.
OF_HOST = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util|gcc_s|stdc\+\+))\.so")
NEWEST = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
# For xar, lzop and cookies, which we never turn on. They would bring 40 MB, and the GPL.
UNUSED = re.compile(r"lib(xml2|lzo2|psl)\.so")


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def needs(library: Path) -> list[str]:
    names = output("patchelf", "--print-needed", library).split()
    return [name for name in names if not OF_HOST.match(name)]


def symbols(library: Path, which: str) -> set[str]:
    return set(output("nm", "-Dj", "--without-symbol-versions", which, library).split())


def renamed(name: str) -> str:
    return name.replace(".so", "-ckptcheck.so", 1)


def copy(source: Path, target: Path, libs: str) -> None:
    for name, version in re.findall(r" ([A-Z]+)_([\d.]+)$", output("objdump", "-p", source), re.M):
        if name in NEWEST and tuple(map(int, version.split("."))) > NEWEST[name]:
            sys.exit(f"{source} needs {name} {version}, which is too new")
    output("strip", "--strip-unneeded", "-o", target, source)
    for name in needs(source):
        output("patchelf", "--replace-needed", name, renamed(name), target)
    output("patchelf", "--set-soname", target.name, target)
    output("patchelf", "--set-rpath", libs, target)


def write_stand_in(source: Path, target: Path) -> None:
    """Its users bind every symbol when they are loaded, so each must exist. A call would trap."""
    names = symbols(source, "--defined-only") - {"_init", "_fini"}
    code = "".join(f"void {name}(void) {{ __builtin_trap(); }}\n" for name in sorted(names))
    command = [os.environ["CC"], "-shared", "-nostdlib", "-s", "-xc", "-", "-o", str(target)]
    subprocess.run(command, input=code, text=True, check=True)
    output("patchelf", "--set-rpath", "$ORIGIN", target)


def copy_licences(prefix: Path, names: set[str], out: Path) -> None:
    files = {f"lib/{name}" for name in names}
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        if files & set(package["files"]):
            texts = Path(package["extracted_package_dir"], "info/licenses")
            shutil.copytree(texts, out / package["name"])
    (out / "highwayhash").mkdir()
    shutil.copy("/usr/share/doc/libhighwayhash-dev/copyright", out / "highwayhash")
    shutil.copy("/usr/share/common-licenses/Apache-2.0", out / "highwayhash")


def main(library: Path, prefix: Path, out: Path) -> None:
    libs = out / "ckptcheck/libs"
    libs.mkdir(parents=True)
    copy(library, libs.parent / "libckptcheck.so.0", "$ORIGIN/libs")
    waiting, copied = set(needs(library)), set[str]()
    while waiting:
        name = waiting.pop()
        if UNUSED.match(name):
            write_stand_in(prefix / "lib" / name, libs / renamed(name))
            continue
        copy(prefix / "lib" / name, libs / renamed(name), "$ORIGIN")
        copied.add(name)
        waiting |= set(needs(prefix / "lib" / name)) - copied
    copy_licences(prefix, copied, out / "licenses")
    imported = symbols(library, "--undefined-only")
    for name in needs(library):
        for function in sorted(imported & symbols(prefix / "lib" / name, "--defined-only")):
            print(f"import {function}, {renamed(name)}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
