"""Sealing 1 GiB with 5% parity against par2cmdline-turbo, and checking it against b3sum."""

import json
import shutil
import struct
import sys
from pathlib import Path

import numpy as np
from harness import MIB, Bench, ckptcheck, command, dataset, in_turns, peak_mib, seconds

TENSORS = 64
TENSOR_SIZE = 16 * MIB
MOST_MEMORY_MIB = 256


def write(folder: Path) -> None:
    header = json.dumps(
        {
            f"layer.{i}.weight": {
                "dtype": "F32",
                "shape": [TENSOR_SIZE // 4096, 1024],
                "data_offsets": [i * TENSOR_SIZE, (i + 1) * TENSOR_SIZE],
            }
            for i in range(TENSORS)
        }
    ).encode()
    header += b" " * (-len(header) % 8)
    generator = np.random.default_rng(0)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        for _ in range(TENSORS):
            file.write(generator.random(TENSOR_SIZE // 4, dtype=np.float32).tobytes())


def par2_seconds(model: Path) -> float:
    """It refuses to overwrite its files, so each run removes them first."""
    par2 = shutil.which("par2", path=Path(sys.executable).parent) or "par2"
    script = 'rm -f "$1"*.par2 && "$0" create -qq -r5 -n1 "$1"'
    taken = seconds(command("sh", "-c", script, par2, model), runs=3)
    for parity in model.parent.glob("*.par2"):
        parity.unlink()
    return taken


def run(bench: Bench) -> None:
    model = dataset("seal", write) / "model.safetensors"
    theirs = par2_seconds(model)
    for flags, at_least in ((["--fast"], 6), ([], 2)):
        case = " ".join(["seal", *flags, "--parity 5%, 1 GiB"])
        line = ckptcheck("seal", *flags, "--force", "--parity", "5%", model)
        bench.faster(case, seconds(line, runs=5), "par2 create", theirs, at_least)
        bench.under(f"{case}, memory", peak_mib(line), MOST_MEMORY_MIB, "MiB")
    ours, b3sum = in_turns(ckptcheck(model), command("b3sum", model))
    bench.faster("sealed safetensors, 1 GiB", ours, "b3sum", b3sum, 2)
