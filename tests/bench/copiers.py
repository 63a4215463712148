"""Times a verb of ours that uses a bucket, beside `aws s3 cp` and `rclone copy`."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable

from harness import Bench, command, peak_mib

RUNS = 3
MOST_MEMORY_MIB = 256


def copiers(endpoint: str, source: str, destination: str) -> dict[str, list[str]]:
    aws = ["aws", "--endpoint-url", endpoint, "s3", "cp", "--quiet", "--recursive"]
    rclone = ["rclone", "--s3-provider=Minio", "--s3-env-auth", f"--s3-endpoint={endpoint}"]
    places = (place.replace("s3://", ":s3:") for place in (source, destination))
    return {
        "aws s3 cp": [*aws, source, destination],
        "rclone copy": [*rclone, "-q", "copy", *places],
    }


def compare(
    bench: Bench,
    case: str,
    line: list[str],
    peers: dict[str, list[str]],
    environment: dict[str, str],
    clear: Callable[[], None],
) -> None:
    """Our line and the peers take turns. After each run, `clear` removes what it has copied."""
    times: dict[str, list[float]] = {}
    durable: dict[str, list[float]] = {}
    for _ in range(RUNS):
        for name, words in ({"ours": line} | peers).items():
            os.sync()
            start = time.perf_counter()
            subprocess.run(words, check=True, env=environment)
            times.setdefault(name, []).append(time.perf_counter() - start)
            os.sync()
            durable.setdefault(name, []).append(time.perf_counter() - start)
            clear()
    ours = statistics.median(times.pop("ours"))
    for name, theirs in times.items():
        bench.faster(case, ours, name, statistics.median(theirs), 1)
        if "pull" in line:  # the peers end before the disk has their bytes
            bench.faster(case, ours, f"{name}, then sync", statistics.median(durable[name]))
    variables = (f"{name}={value}" for name, value in environment.items())
    memory = peak_mib(command("env", "-i", *variables, *line))
    bench.under(f"{case}, memory", memory, MOST_MEMORY_MIB, "MiB")
