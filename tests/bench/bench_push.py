"""Pushing to a MinIO on loopback, check included, against `aws s3 cp` and `rclone copy`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import Any

import bench_seal
import boto3
import numpy as np
from harness import COMMAND, Bench, command, dataset, peak_mib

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


def uploaders(endpoint: str, source: Path, place: str) -> dict[str, list[str]]:
    aws = ["aws", "--endpoint-url", endpoint, "s3", "cp", "--quiet", "--recursive"]
    rclone = ["rclone", "--s3-provider=Minio", "--s3-env-auth", f"--s3-endpoint={endpoint}"]
    return {
        "push": [COMMAND, "push", "-q", str(source), f"s3://{place}"],
        "aws s3 cp": [*aws, str(source), f"s3://{place}"],
        "rclone copy": [*rclone, "-q", "copy", str(source), f":s3:{place}"],
    }


def clear(client: Any, expected: int) -> None:
    listed = client.list_objects_v2(Bucket=BUCKET)["Contents"]
    assert len(listed) == expected
    client.delete_objects(Bucket=BUCKET, Delete={"Objects": [{"Key": o["Key"]} for o in listed]})
    os.sync()


def measure(
    bench: Bench, client: Any, environment: dict[str, str], case: str, source: Path
) -> None:
    """The uploaders take turns, each into a place of its own in an empty bucket."""
    endpoint, count = environment["AWS_ENDPOINT_URL"], len(os.listdir(source))
    times: dict[str, list[float]] = {}
    for _ in range(RUNS):
        for name, words in uploaders(endpoint, source, f"{BUCKET}/{uuid.uuid4()}").items():
            start = time.perf_counter()
            subprocess.run(words, check=True, env=environment)
            times.setdefault(name, []).append(time.perf_counter() - start)
            clear(client, count)
    ours = statistics.median(times.pop("push"))
    for name, theirs in times.items():
        bench.faster(case, ours, name, statistics.median(theirs), 1)
    variables = (f"{name}={value}" for name, value in environment.items())
    line = command("env", "-i", *variables, *uploaders(endpoint, source, BUCKET)["push"])
    bench.under(f"{case}, memory", peak_mib(line), MOST_MEMORY_MIB, "MiB")
    clear(client, count)


def run(bench: Bench) -> None:
    cases = {
        "push, 1 GiB": dataset("push", bench_seal.write),
        f"push, {SMALL_FILES} files of 64 KiB": dataset("push-small", write_small),
    }
    with running_minio() as endpoint, tempfile.TemporaryDirectory() as home:
        environment = client_variables(endpoint) | {"PATH": os.environ["PATH"], "HOME": home}
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        client = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys)
        client.create_bucket(Bucket=BUCKET)
        for case, source in cases.items():
            measure(bench, client, environment, case, source)
