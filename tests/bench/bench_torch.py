"""A 2 GiB torch file beside b3sum and zipfile, a diff of two, and --quick on a sharded model."""

import json
from pathlib import Path

from harness import MIB, Bench, ckptcheck, command, dataset, in_turns, peak_mib, python, seconds

SHARDS, TENSORS = 30, 1000


def write_model(folder: Path) -> None:
    import torch

    torch.manual_seed(0)
    weight = torch.randn(2048, 2048)
    torch.save({f"layers.{i}.weight": weight + i for i in range(128)}, folder / "model.pt")


def write_shards(folder: Path) -> None:
    """Over 60 GiB of payload, which skip_data leaves as holes."""
    import torch

    weight_map = {}
    for shard in range(SHARDS):
        name = f"pytorch_model-{shard + 1:05}-of-{SHARDS:05}.bin"
        keys = [f"layers.{i}.weight" for i in range(shard, TENSORS, SHARDS)]
        with torch.serialization.skip_data():
            torch.save({key: torch.empty(16 * MIB) for key in keys}, folder / name)
        weight_map.update(dict.fromkeys(keys, name))
    index = {"metadata": {}, "weight_map": weight_map}
    (folder / "pytorch_model.bin.index.json").write_text(json.dumps(index))


def run(bench: Bench) -> None:
    model = dataset("torch-model", write_model) / "model.pt"
    case = "2 GiB torch file"
    testzip = python("import sys, zipfile; zipfile.ZipFile(sys.argv[1]).testzip()", model)
    ours, b3sum, theirs = in_turns(ckptcheck(model), command("b3sum", model), testzip)
    bench.faster(case, ours, "b3sum", b3sum, 1.8)
    bench.faster(case, ours, "zipfile.testzip", theirs, 6)
    bench.under(f"{case}, memory", peak_mib(ckptcheck(model)), 64, "MiB")

    copy = dataset("torch-copy", write_model) / model.name
    both, one = in_turns(ckptcheck("diff", model, copy), ckptcheck(model))
    bench.under("diff of two such files", both / one, 2.5, "checks")
    bench.under("diff, memory", peak_mib(ckptcheck("diff", model, copy)), 64, "MiB")

    quick = ckptcheck("--quick", dataset("torch-shards", write_shards))
    bench.under("--quick, 30 torch shards, 1,000 tensors", 1000 * seconds(quick), 50, "ms")
