"""A quick check of a sharded model, and a full check of a model in the Hugging Face cache."""

import json
import struct
from pathlib import Path

from harness import MIB, Bench, ckptcheck, command, dataset, seconds

SHARDS, TENSORS = 30, 1000
TENSOR_SIZE = 128 * MIB


def write_shards(folder: Path) -> None:
    """125 GiB of payload that is never read, and so can be holes."""
    weight_map: dict[str, str] = {}
    for shard in range(SHARDS):
        name = f"model-{shard + 1:05}-of-{SHARDS:05}.safetensors"
        tensors = [f"model.layers.{i}.mlp.up_proj.weight" for i in range(shard, TENSORS, SHARDS)]
        header = {
            tensor: {
                "dtype": "BF16",
                "shape": [8192, TENSOR_SIZE // 2 // 8192],
                "data_offsets": [i * TENSOR_SIZE, (i + 1) * TENSOR_SIZE],
            }
            for i, tensor in enumerate(tensors)
        }
        text = json.dumps(header).encode()
        with (folder / name).open("wb") as file:
            file.write(struct.pack("<Q", len(text)) + text)
            file.truncate(file.tell() + len(tensors) * TENSOR_SIZE)
        weight_map |= dict.fromkeys(tensors, name)
    index = {"metadata": {"total_size": TENSORS * TENSOR_SIZE}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index, indent=2))
    (folder / "config.json").write_text('{"model_type": "llama"}')


def download(folder: Path) -> None:
    from huggingface_hub import snapshot_download

    wanted = ["model.safetensors", "*.json", "*.txt", "*.md"]
    snapshot_download("openai-community/gpt2", cache_dir=folder, allow_patterns=wanted)


def run(bench: Bench) -> None:
    shards = dataset("hub-shards", write_shards)
    quick = seconds(ckptcheck("--quick", shards))
    bench.under("--quick, 30 shards with 1,000 tensors, 125 GiB", quick * 1000, 50, "ms")

    cache = dataset("hub-cache", download)
    script = (
        'printf "%s\\0" "$1"/models--*/blobs/* | xargs -0 -P"$(nproc)" -n1 openssl dgst -sha256'
    )
    peer = seconds(command("sh", "-c", script, "sh", cache))
    bench.faster("GPT-2 in the Hub cache", seconds(ckptcheck(cache)), "openssl", peer, 0.8)
