"""Pushing to a distant MinIO and pulling from it, check included, against `aws` and `rclone`."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bench_seal
import boto3
import numpy as np
from distant import distant
from harness import COMMAND, DATA, Bench, command, dataset, peak_mib

sys.path.append(str(Path(__file__).parents[1] / "interop/remote"))
from minio_server import KEY, SECRET, client_variables, running_minio  # noqa: E402

BUCKET = "bench"
RUNS = 3
SMALL_FILES = 500
MOST_MEMORY_MIB = 256


def write_small(folder: Path) -> None:
    generator = np.random.default_rng(0)
    for i in range(SMALL_FILES):
        np.save(folder / f"array-{i}.npy", generator.random(16384, dtype=np.float32))


def copiers(endpoint: str, verb: str, source: str, destination: str) -> dict[str, list[str]]:
    aws = ["aws", "--endpoint-url", endpoint, "s3", "cp", "--quiet", "--recursive"]
    rclone = ["rclone", "--s3-provider=Minio", "--s3-env-auth", f"--s3-endpoint={endpoint}"]
    places = (place.replace("s3://", ":s3:") for place in (source, destination))
    return {
        "ours": [COMMAND, verb, "-q", source, destination],
        "aws s3 cp": [*aws, source, destination],
        "rclone copy": [*rclone, "-q", "copy", *places],
    }


def empty_bucket(client: Any) -> int:
    listed = client.list_objects_v2(Bucket=BUCKET)["Contents"]
    client.delete_objects(Bucket=BUCKET, Delete={"Objects": [{"Key": o["Key"]} for o in listed]})
    return len(listed)


def remove_folder(folder: Path) -> int:
    count = len(os.listdir(folder))
    shutil.rmtree(folder)
    return count


def measure(
    bench: Bench,
    case: str,
    lines: dict[str, list[str]],
    environment: dict[str, str],
    clear: Callable[[], bool],
) -> None:
    """The copiers take turns. `clear` removes a copy, and tells whether it had every file."""
    times: dict[str, list[float]] = {}
    durable: dict[str, list[float]] = {}
    for _ in range(RUNS):
        for name, words in lines.items():
            os.sync()
            start = time.perf_counter()
            subprocess.run(words, check=True, env=environment)
            times.setdefault(name, []).append(time.perf_counter() - start)
            os.sync()
            durable.setdefault(name, []).append(time.perf_counter() - start)
            assert clear()
    ours = statistics.median(times.pop("ours"))
    for name, theirs in times.items():
        bench.faster(case, ours, name, statistics.median(theirs), 1)
        if case.startswith("pull"):  # the peers end before the disk has their bytes
            bench.faster(case, ours, f"{name}, then sync", statistics.median(durable[name]))
    variables = (f"{name}={value}" for name, value in environment.items())
    line = command("env", "-i", *variables, *lines["ours"])
    bench.under(f"{case}, memory", peak_mib(line), MOST_MEMORY_MIB, "MiB")


def there_and_back(
    bench: Bench, client: Any, environment: dict[str, str], case: str, source: Path
) -> None:
    """What is pulled is what the last push, whose memory was measured, has left."""
    endpoint, count = environment["AWS_ENDPOINT_URL"], len(os.listdir(source))
    url = f"s3://{BUCKET}/copy"
    lines = copiers(endpoint, "push", str(source), url)
    measure(bench, f"push, {case}", lines, environment, lambda: empty_bucket(client) == count)
    with tempfile.TemporaryDirectory(dir=DATA) as scratch:
        copy = Path(scratch, "copy")
        lines = copiers(endpoint, "pull", url, str(copy))
        measure(bench, f"pull, {case}", lines, environment, lambda: remove_folder(copy) == count)
    empty_bucket(client)


def run(bench: Bench) -> None:
    cases = {
        "1 GiB at 30 ms": dataset("push", bench_seal.write),
        f"{SMALL_FILES} files of 64 KiB at 30 ms": dataset("push-small", write_small),
    }
    with running_minio() as near, distant(near) as far, tempfile.TemporaryDirectory() as home:
        environment = client_variables(far) | {"PATH": os.environ["PATH"], "HOME": home}
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        client = boto3.client("s3", "us-east-1", endpoint_url=near, **keys)
        client.create_bucket(Bucket=BUCKET)
        for case, source in cases.items():
            there_and_back(bench, client, environment, case, source)
