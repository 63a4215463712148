"""Mending a burst in 1 GiB from 5% parity, against par2cmdline-turbo."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from bench_seal import MOST_MEMORY_MIB, write
from harness import COMMAND, MIB, Bench, ckptcheck, dataset, peak_mib

RUNS = 3


def damage(model: Path, size: int) -> None:
    """Overwrites a range as bit rot does, leaving the mtime alone."""
    status = model.stat()
    with model.open("r+b") as file:
        file.seek(300 * MIB)
        file.write(b"\x11" * size)
        os.fsync(file.fileno())
    os.utime(model, ns=(status.st_atime_ns, status.st_mtime_ns))


def repair_seconds(model: Path, size: int, *words: str) -> float:
    times = []
    for _ in range(RUNS):
        damage(model, size)
        start = time.perf_counter()
        subprocess.run(words, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
        for litter in (*model.parent.glob("*.ckptcheck-undo"), *model.parent.glob("*.1")):
            litter.unlink()
    return statistics.median(times)


def run(bench: Bench) -> None:
    model = dataset("repair", write) / "model.safetensors"
    par2 = shutil.which("par2", path=Path(sys.executable).parent) or "par2"
    recovery = f"{model}.par2"
    for old in model.parent.glob("*.par2"):
        old.unlink()
    subprocess.run([par2, "create", "-qq", "-r5", "-n1", recovery, model], check=True)
    for mebibytes in (1, 40):
        size = mebibytes * MIB
        subprocess.run([COMMAND, "seal", "-q", "--fast", "--parity", "5%", model], check=True)
        ours = repair_seconds(model, size, COMMAND, "repair", str(model))
        damage(model, size)
        memory = peak_mib(ckptcheck("repair", "--no-undo", model))
        theirs = repair_seconds(model, size, par2, "repair", "-qq", recovery)
        case = f"repair, {mebibytes} MiB of 1 GiB"
        bench.faster(case, ours, "par2 repair", theirs, 6)
        bench.under(f"{case}, memory", memory, MOST_MEMORY_MIB, "MiB")
