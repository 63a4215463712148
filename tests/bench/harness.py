"""Times ckptcheck beside its peers with hyperfine, and holds the results against the targets."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

COMMAND = os.environ.get("CKPTCHECK", str(Path(__file__).parents[2] / "build/ckptcheck"))
DATA = Path(os.environ.get("BENCH_DATA", Path(COMMAND).parent / "bench-data"))
MIB = 1 << 20
LARGEST_WARM = 8192 * MIB

os.environ["XDG_STATE_HOME"] = str(DATA.absolute() / "state")


def command(*words: object) -> str:
    return shlex.join(map(str, words))


def ckptcheck(*words: object) -> str:
    return command(COMMAND, *words)


def python(code: str, *words: object) -> str:
    return command(sys.executable, "-c", code, *words)


def warm(folder: Path) -> None:
    """A check leaves cold files cold, so a first run of it warms nothing up."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    if sum(path.stat().st_size for path in files) > LARGEST_WARM:
        return
    for path in files:
        with path.open("rb") as file:
            while file.read(MIB):
                pass


def dataset(name: str, write: Callable[[Path], None]) -> Path:
    """A folder that `write` fills once; later runs use it again."""
    folder = DATA / name
    done = DATA / f"{name}.done"
    if not done.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        write(folder)
        os.sync()
        done.touch()
    warm(folder)
    return folder


def medians(lines: Sequence[str], *options: str) -> list[float]:
    """Each command runs without a shell, and must succeed."""
    with tempfile.NamedTemporaryFile() as results:
        words = ["hyperfine", "-N", "--style=none", *options, "--export-json", results.name]
        subprocess.run([*words, *lines], check=True, capture_output=True)
        return [float(each["median"]) for each in json.load(results)["results"]]


def seconds(line: str, runs: int = 10, prepare: str = "true") -> float:
    """The median time of a command, after a warm-up."""
    return medians([line], "--warmup=1", f"--runs={runs}", f"--prepare={prepare}")[0]


def in_turns(*lines: str, rounds: int = 20) -> list[float]:
    """The same for commands that take turns, so that a slow spell of the machine hits them all."""
    times = [medians(lines, "--runs=1") for _ in range(rounds + 1)]
    return [statistics.median(each) for each in zip(*times[1:], strict=True)]


def peak_mib(line: str) -> float:
    """The peak resident memory of a command."""
    timed = ["/usr/bin/time", "-f", "%M", *shlex.split(line)]
    done = subprocess.run(timed, check=True, capture_output=True, text=True)
    return int(done.stderr.split()[-1]) / 1024


@dataclass
class Bench:
    """Prints a Markdown row for each target."""

    misses: list[str] = field(default_factory=list)

    def row(self, case: str, ours: str, peer: str, result: str, target: str, met: bool) -> None:
        verdict = "" if met else " (missed)"
        print(f"| {case} | {ours} | {peer} | {result} | {target}{verdict} |", flush=True)
        if not met:
            self.misses.append(case)

    def faster(self, case: str, ours: float, peer: str, theirs: float, at_least: float = 0) -> None:
        """Our speed as a multiple of the peer's; 0.8 allows 1.25 times the peer's time."""
        ratio = theirs / ours
        times = f"{ours:.3f} s", f"{peer}: {theirs:.3f} s"
        target = f"at least {at_least:g}x" if at_least else ""
        self.row(case, *times, f"{ratio:.2f}x", target, ratio >= at_least)

    def under(self, case: str, value: float, limit: float, unit: str) -> None:
        self.row(case, f"{value:.1f} {unit}", "", "", f"under {limit:g} {unit}", value < limit)
