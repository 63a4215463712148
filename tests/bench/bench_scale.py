"""Growth from the usual size to ten times it, and the cost of refusing what is past a limit."""

import os
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import scale_data
from harness import COMMAND, Bench, dataset
from scale_excess import write_excesses

# Ten times the input may cost this much more, since it also outgrows the processor's caches.
MOST_GROWTH = 20
VERBS = ("check", "list", "latest", "seal")


@dataclass(frozen=True)
class Cost:
    seconds: float  # of the processor, which other work on the machine disturbs least
    mib: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} CPU s, {self.mib:.0f} MiB"


def cost(*words: object, statuses: tuple[int, ...] = (0,)) -> Cost:
    with tempfile.NamedTemporaryFile("r") as figures:
        timed = ["/usr/bin/time", "-qf", "%U %S %M", "-o", figures.name, COMMAND, *map(str, words)]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
        if done.returncode not in statuses:
            raise subprocess.CalledProcessError(done.returncode, timed, stderr=done.stderr)
        user, system, kib = map(float, figures.read().split())
    return Cost(max(user + system, 0.01), kib / 1024)


def cost_of_verb(verb: str, folder: Path) -> Cost:
    try:
        return cost(*verb.split(), folder)
    finally:
        (folder / "ckptcheck.seal").unlink(missing_ok=True)


def growth(
    bench: Bench, case: str, write: Callable[[Path, int], None], usual: int, verbs: tuple[str, ...]
) -> None:
    def folder_of(count: int) -> Path:
        return dataset(f"scale-{write.__name__}-{count}", lambda folder: write(folder, count))

    folders = folder_of(usual), folder_of(10 * usual)
    for folder in folders:
        cost("--quick", folder)  # warms the caches
    for verb in verbs:
        small, large = (cost_of_verb(verb, folder) for folder in folders)
        time, memory = large.seconds / small.seconds, large.mib / small.mib
        bench.row(
            f"`{verb}`, {case.format(10 * usual)}",
            str(large),
            f"a tenth: {small}",
            f"{time:.1f}x the time, {memory:.1f}x the memory",
            f"at most {MOST_GROWTH}x",
            max(time, memory) <= MOST_GROWTH,
        )


def refusals(bench: Bench) -> None:
    folder = dataset("scale-excess", write_excesses)
    costs = {name: cost(folder / name, statuses=(1, 2)) for name in os.listdir(folder)}
    case = f"Refusing each of {len(costs)} files past a limit"
    slowest = max(costs, key=lambda name: costs[name].seconds)
    largest = max(costs, key=lambda name: costs[name].mib)
    bench.under(f"{case}, the slowest ({slowest})", costs[slowest].seconds * 1000, 1000, "CPU ms")
    bench.under(f"{case}, the largest ({largest})", costs[largest].mib, 512, "MiB")


def run(bench: Bench) -> None:
    refusals(bench)
    growth(bench, "{:,} TensorFlow tensors", scale_data.tensorflow_tensors, 100_000, VERBS)
    growth(bench, "{:,} safetensors tensors", scale_data.safetensors_tensors, 100_000, VERBS)
    growth(bench, "{:,} TensorFlow shards", scale_data.tensorflow_shards, 1000, VERBS)
    growth(bench, "{:,} safetensors shards", scale_data.safetensors_shards, 1000, VERBS)
    growth(bench, "{:,} files in one folder", scale_data.files, 50_000, ("check", "latest", "seal"))
    # Past the page cache, which would hold only the smaller one.
    direct = ("check --direct", "seal --fast --direct")
    growth(bench, "a checkpoint of {} GB", scale_data.gigabytes, 2, direct)
