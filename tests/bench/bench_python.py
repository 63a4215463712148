"""A whole TensorFlow environment as pip installs it: its hashes, and its bytecode alone."""

import os
import subprocess
import sys
from pathlib import Path

from harness import Bench, ckptcheck, command, dataset, in_turns, peak_mib, python, seconds, warm

LEAST_CACHES = 10_000

UNMARSHAL = """
import marshal, sys
for path in open(sys.argv[1]).read().split("\\0"):
    with open(path, "rb") as file:
        marshal.loads(file.read()[16:])
"""

EVICT = """
import os, sys
for path in open(sys.argv[1]).read().split("\\0"):
    file = os.open(path, os.O_RDONLY)
    os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
    os.close(file)
"""


def write_environment(folder: Path) -> None:
    prefix = folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", prefix], check=True)
    packages = ["tensorflow-cpu", "pandas", "scikit-learn", "sympy", "transformers"]
    subprocess.run([prefix / "bin/pip", "install", "-q", *packages], check=True)
    files = [path for path in prefix.glob("lib/**/*") if path.is_file()]
    caches = [str(path) for path in files if path.suffix == ".pyc"]
    assert len(caches) >= LEAST_CACHES
    (folder / "caches").write_text("\0".join(caches))
    (folder / "files").write_text("\0".join(map(str, files)))


def run(bench: Bench) -> None:
    folder = dataset("python-environment", write_environment)
    prefix = folder / "venv"

    count = (folder / "caches").read_text().count("\0") + 1
    unmarshal = python(UNMARSHAL, folder / "caches")
    ours, theirs = in_turns(ckptcheck("--only", "pyc", prefix), unmarshal, rounds=9)
    bench.faster(f"{count:,} .pyc files", ours, "marshal.loads", theirs, 6)

    cores = len(os.sched_getaffinity(0))
    evict = python(EVICT, folder / "caches")
    ours = seconds(ckptcheck("--only", "pyc", prefix), 3, evict)
    theirs = seconds(ckptcheck("--only", "pyc", "-j", cores, prefix), 3, evict)
    bench.faster(f"{count:,} .pyc files, not cached", ours, "one thread a core", theirs)

    warm(folder)
    hashing = command("xargs", "-0a", folder / "files", f"-P{cores}", "openssl", "dgst", "-sha256")
    whole = ckptcheck(prefix)
    case = "TensorFlow environment"
    ours, theirs = in_turns(whole, hashing, rounds=5)
    bench.faster(case, ours, "openssl dgst", theirs, 0.8)
    bench.under(f"{case}, memory", peak_mib(whole), 128, "MiB")
