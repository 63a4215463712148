"""Pushing to a distant MinIO and pulling from it, check included, against `aws` and `rclone`."""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import bench_seal
import boto3
import numpy as np
from copiers import compare, copiers
from distant import distant
from harness import COMMAND, DATA, Bench, dataset

sys.path.append(str(Path(__file__).parents[1] / "interop/remote"))
from minio_server import KEY, SECRET, client_variables, running_minio  # noqa: E402

BUCKET = "bench"
SMALL_FILES = 500


def write_small(folder: Path) -> None:
    generator = np.random.default_rng(0)
    for i in range(SMALL_FILES):
        np.save(folder / f"array-{i}.npy", generator.random(16384, dtype=np.float32))


def empty_bucket(client: Any, count: int) -> None:
    listed = client.list_objects_v2(Bucket=BUCKET)["Contents"]
    assert len(listed) == count
    client.delete_objects(Bucket=BUCKET, Delete={"Objects": [{"Key": o["Key"]} for o in listed]})


def remove_folder(folder: str, count: int) -> None:
    assert len(os.listdir(folder)) == count
    shutil.rmtree(folder)


def there_and_back(
    bench: Bench, client: Any, environment: dict[str, str], case: str, source: Path
) -> None:
    """What is pulled is what the last push, whose memory was measured, has left."""
    endpoint, count = environment["AWS_ENDPOINT_URL"], len(os.listdir(source))
    with tempfile.TemporaryDirectory(dir=DATA) as scratch:
        url, copy = f"s3://{BUCKET}/copy", f"{scratch}/copy"
        for verb, places, clear in (
            ("push", (str(source), url), partial(empty_bucket, client, count)),
            ("pull", (url, copy), partial(remove_folder, copy, count)),
        ):
            line, peers = [COMMAND, verb, "-q", *places], copiers(endpoint, *places)
            compare(bench, f"{verb}, {case}", line, peers, environment, clear)
    empty_bucket(client, count)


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
