"""Checking in a bucket 30 ms away, against `aws s3 cp` and `rclone copy` merely downloading."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from copiers import compare, copiers
from distant import DELAY, distant
from harness import COMMAND, Bench, dataset

sys.path.append(str(Path(__file__).parents[1] / "interop/remote"))
from minio_server import client_variables, running_minio  # noqa: E402

BUCKET = "bench"
TENSORS, SHARDS = 300, 100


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


def run(bench: Bench) -> None:
    cases = {
        f"a torch file of {TENSORS} tensors": dataset("bucket-torch", write_torch),
        f"a DCP save of {TENSORS} tensors": dataset("bucket-dcp", write_dcp),
        f"{SHARDS} shards": dataset("bucket-shards", write_shards),
    }
    with running_minio() as near, distant(near) as far, tempfile.TemporaryDirectory() as home:
        own = {"PATH": os.environ["PATH"], "HOME": home, "NO_GCE_CHECK": "true"}
        download = f"{home}/download"
        clear = partial(shutil.rmtree, download, ignore_errors=True)
        for case, source in cases.items():
            # Since rclone uploads it, nothing in the bucket spares the check a byte.
            url = f"s3://{BUCKET}/{source.name}"
            upload = copiers(near, str(source), url)["rclone copy"]
            subprocess.run(upload, check=True, env=client_variables(near) | own)
            title = f"check of {case}, {DELAY * 1000:.0f} ms away"
            line, peers = [COMMAND, "-q", url], copiers(far, url, download)
            compare(bench, title, line, peers, client_variables(far) | own, clear)
