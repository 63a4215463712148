"""Saves without checksums of their own, so that only a seal can tell two of them apart."""

import json
import os
import random
import struct
from pathlib import Path

LONG_AGO = 1_600_000_000


def weights(seed, count=4096):
    rng = random.Random(seed)
    tensor = {"dtype": "F32", "shape": [count], "data_offsets": [0, 4 * count]}
    header = json.dumps({"kernel": tensor}).encode()
    values = struct.pack(f"<{count}f", *(rng.random() for _ in range(count)))
    return struct.pack("<Q", len(header)) + header + values


def layers(count):
    """Of the same model, cut off after so many layers."""
    tensors = {
        f"layer{i}.weight": {
            "dtype": "F32",
            "shape": [256],
            "data_offsets": [1024 * i, 1024 * (i + 1)],
        }
        for i in range(count)
    }
    header = json.dumps(tensors).encode()
    return struct.pack("<Q", len(header)) + header + weights(1)[-1024 * count :]


def write(path, data, mtime=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(data)
    if mtime is not None:
        os.utime(path, (mtime, mtime))


def date(folder, mtime=LONG_AGO):
    for path in Path(folder).rglob("*"):
        os.utime(path, (mtime, mtime))


def files_in(folder):
    paths = filter(Path.is_file, Path(folder).rglob("*"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}
