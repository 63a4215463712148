"""Checkpoints written by TensorFlow, against b3sum and against TensorFlow reading them."""

import shlex
import statistics
import subprocess
from pathlib import Path

from harness import (
    COMMAND,
    MIB,
    Bench,
    ckptcheck,
    command,
    dataset,
    in_turns,
    peak_mib,
    python,
    seconds,
)

WRITE = """
import sys
import numpy as np
import tensorflow as tf

prefix, count, elements = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
random = np.random.default_rng(0)
tf.raw_ops.SaveV2(
    prefix=prefix,
    tensor_names=[f"layer_{i}/kernel/.ATTRIBUTES/VARIABLE_VALUE" for i in range(count)],
    shape_and_slices=[""] * count,
    tensors=[tf.constant(random.random(elements, np.float32)) for _ in range(count)],
)
"""

# Prints how long the reading itself took.
READ = """
import sys
import time
import tensorflow as tf

start = time.perf_counter()
reader = tf.train.load_checkpoint(sys.argv[1])
for name in reader.get_variable_to_shape_map():
    reader.get_tensor(name)
print(time.perf_counter() - start)
"""


def output_of(line: str) -> str:
    return subprocess.run(shlex.split(line), check=True, capture_output=True, text=True).stdout


def checkpoint(name: str, count: int, tensor_size: int) -> Path:
    """The prefix of a checkpoint of `count` float32 tensors."""

    def write(folder: Path) -> None:
        output_of(python(WRITE, folder / "ckpt", count, tensor_size // 4))

    return dataset(name, write) / "ckpt"


def large(bench: Bench, case: str, prefix: Path) -> None:
    data = f"{prefix}.data-00000-of-00001"
    floor = Path(COMMAND).with_name("floor")
    peers = command(floor, "check", data), command(floor, "read", data), command("b3sum", data)
    ours, least, reading, b3sum = in_turns(ckptcheck(prefix), *peers)
    bench.faster(case, ours, "read, CRC and values alone", least, at_least=0.87)
    bench.faster(case, ours, "reading alone", reading)
    bench.faster(case, ours, "b3sum", b3sum, at_least=1.8)
    bench.faster(case, ours, "TensorFlow", seconds(python(READ, prefix), runs=3), at_least=25)
    bench.under(f"{case}, memory", peak_mib(ckptcheck(prefix)), 64, "MiB")


def run(bench: Bench) -> None:
    large(bench, "TensorFlow, 2 GiB in 128 tensors", checkpoint("tf-128", 128, 16 * MIB))
    large(bench, "TensorFlow, 2 GiB in one tensor", checkpoint("tf-single", 1, 2048 * MIB))

    prefix = checkpoint("tf-128", 128, 16 * MIB)
    dd = command("dd", f"if={prefix}.data-00000-of-00001", "of=/dev/null", "bs=4M", "iflag=direct")
    ours, theirs = in_turns(ckptcheck("--direct", prefix), dd, rounds=9)
    bench.faster("TensorFlow, 2 GiB, --direct", ours, "dd iflag=direct", theirs, 0.9)

    prefix = checkpoint("tf-small", 100_000, 256)
    reading = statistics.median(float(output_of(python(READ, prefix))) for _ in range(3))
    ours = seconds(ckptcheck(prefix))
    peer = "TensorFlow without its start-up"
    bench.faster("TensorFlow, 100,000 small tensors", ours, peer, reading, at_least=4)
