"""Checking in a bucket 30 ms away, against `aws s3 cp` and `rclone copy` merely downloading."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from distant import DELAY, distant
from harness import COMMAND, Bench, command, dataset, peak_mib

sys.path.append(str(Path(__file__).parents[1] / "interop/remote"))
from minio_server import client_variables, running_minio  # noqa: E402

BUCKET = "bench"
RUNS = 3
TENSORS, SHARDS = 300, 100
MOST_MEMORY_MIB = 256


def weights() -> dict[str, Any]:
    """Of 1 MiB each."""
    import torch

    torch.manual_seed(0)
    weight = torch.randn(512, 512)
    return {f"layers.{i}.weight": weight + i for i in range(TENSORS)}


def write_torch(folder: Path) -> None:
    import torch

    torch.save(weights(), folder / "model.pt")


def write_dcp(folder: Path) -> None:
    from torch.distributed.checkpoint.state_dict_saver import save

    save(weights(), checkpoint_id=folder, no_dist=True)


def write_shards(folder: Path) -> None:
    from safetensors.torch import save_file

    tensors, weight_map = list(weights().items()), {}
    for shard in range(SHARDS):
        name = f"model-{shard + 1:05}-of-{SHARDS:05}.safetensors"
        own = dict(tensors[shard::SHARDS])
        save_file(own, folder / name)
        weight_map.update(dict.fromkeys(own, name))
    index = {"metadata": {}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))


def rclone(endpoint: str, *words: str) -> list[str]:
    options = ["--s3-provider=Minio", "--s3-env-auth", f"--s3-endpoint={endpoint}"]
    return ["rclone", *options, "-q", *words]


def measure(bench: Bench, environment: dict[str, str], case: str, place: str) -> None:
    """The three take turns. Nothing in the bucket spares the check a byte."""
    endpoint, download = environment["AWS_ENDPOINT_URL"], f"{environment['HOME']}/download"
    aws = ["aws", "--endpoint-url", endpoint, "s3", "cp", "--quiet", "--recursive"]
    lines = {
        "check": [COMMAND, "-q", f"s3://{place}"],
        "aws s3 cp": [*aws, f"s3://{place}", download],
        "rclone copy": rclone(endpoint, "copy", f":s3:{place}", download),
    }
    times: dict[str, list[float]] = {}
    for _ in range(RUNS):
        for name, words in lines.items():
            start = time.perf_counter()
            subprocess.run(words, check=True, env=environment)
            times.setdefault(name, []).append(time.perf_counter() - start)
            shutil.rmtree(download, ignore_errors=True)
    ours = statistics.median(times.pop("check"))
    for name, theirs in times.items():
        bench.faster(case, ours, name, statistics.median(theirs), 1)
    variables = (f"{name}={value}" for name, value in environment.items())
    line = command("env", "-i", *variables, *lines["check"])
    bench.under(f"{case}, memory", peak_mib(line), MOST_MEMORY_MIB, "MiB")


def run(bench: Bench) -> None:
    cases = {
        f"a torch file of {TENSORS} tensors": dataset("bucket-torch", write_torch),
        f"a DCP save of {TENSORS} tensors": dataset("bucket-dcp", write_dcp),
        f"{SHARDS} shards": dataset("bucket-shards", write_shards),
    }
    with running_minio() as near, distant(near) as far, tempfile.TemporaryDirectory() as home:
        own = {"PATH": os.environ["PATH"], "HOME": home, "NO_GCE_CHECK": "true"}
        for case, source in cases.items():
            place = f"{BUCKET}/{source.name}"
            upload = rclone(near, "copy", str(source), f":s3:{place}")
            subprocess.run(upload, check=True, env=client_variables(near) | own)
            title = f"check of {case}, {DELAY * 1000:.0f} ms away"
            measure(bench, client_variables(far) | own, title, place)
