"""Large inputs, written byte by byte: the frameworks would take many minutes over them."""

import json
import mmap
import os
import random
import struct
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import google_crc32c

SMALL = struct.pack("<4f", 1, 2, 3, 4)
LARGE_SIZE = 4000 * 4096  # whole pages, for O_DIRECT
LARGE_IN_A_SHARD = 122  # 2 GB


def varint(number: int) -> bytes:
    spelled = bytearray()
    while number > 0x7F:
        spelled.append(number & 0x7F | 0x80)
        number >>= 7
    spelled.append(number)
    return bytes(spelled)


def field(number: int, content: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(content)) + content


def masked_crc(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", (crc >> 15 | crc << 17) + 0xA282EAD8 & 0xFFFFFFFF)


def table(rows: Iterable[tuple[bytes, bytes]]) -> bytes:
    """The LevelDB table that a TensorFlow index is. The keys come in order."""
    written = bytearray()

    def block(pairs: list[tuple[bytes, bytes]]) -> bytes:
        body = b"".join(bytes((0, len(key), len(value))) + key + value for key, value in pairs)
        body += struct.pack("<IIB", 0, 1, 0)  # one restart point, no compression
        handle = varint(len(written)) + varint(len(body) - 1)
        written.extend(body + masked_crc(body))
        return handle

    rest = iter(rows)
    index = [(some[-1][0], block(some)) for some in iter(lambda: list(islice(rest, 4096)), [])]
    footer = block([]) + block(index)
    return bytes(written) + footer.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


def write_bundle_index(folder: Path, shards: int, tensors: int, payload: bytes) -> list[Path]:
    """Each shard holds `payload` as so many float32 tensors. Returns the shards' paths."""
    kind = b"\x08\x01" + field(2, field(2, b"\x08" + varint(len(payload) // 4)))
    end = b"\x28" + varint(len(payload)) + b"\x35" + masked_crc(payload)
    rows = [(b"", b"\x08" + varint(shards) + field(3, b"\x08\x01"))]
    for shard in range(shards):
        start = kind + b"\x18" + varint(shard) + b"\x20"
        rows += [
            (b"part_%05d/layer_%07d/kernel" % (shard, i), start + varint(i * len(payload)) + end)
            for i in range(tensors)
        ]
    (folder / "ckpt-1.index").write_bytes(table(rows))
    return [folder / f"ckpt-1.data-{shard:05}-of-{shards:05}" for shard in range(shards)]


def safetensors(names: list[str]) -> bytes:
    entries = ",".join(
        f'"{name}":{{"dtype":"F32","shape":[4],"data_offsets":[{16 * i},{16 * i + 16}]}}'
        for i, name in enumerate(names)
    )
    header = f"{{{entries}}}".encode()
    return struct.pack("<Q", len(header)) + header + SMALL * len(names)


def npy(header: str, payload: bytes) -> bytes:
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(header)) + header.encode() + payload


def tfrecord(payload: bytes) -> bytes:
    length = struct.pack("<Q", len(payload))
    return length + masked_crc(length) + payload + masked_crc(payload)


def tensorflow_tensors(folder: Path, count: int) -> None:
    write_bundle_index(folder, 1, count, SMALL)[0].write_bytes(SMALL * count)


def safetensors_tensors(folder: Path, count: int) -> None:
    (folder / "model.safetensors").write_bytes(safetensors([f"h.{i}.weight" for i in range(count)]))


def tensorflow_shards(folder: Path, count: int) -> None:
    for shard in write_bundle_index(folder, count, 10, SMALL):
        shard.write_bytes(SMALL * 10)


def safetensors_shards(folder: Path, count: int) -> None:
    weight_map: dict[str, str] = {}
    for shard in range(1, count + 1):
        name = f"model-{shard:05}-of-{count:05}.safetensors"
        tensors = [f"h.{shard}.experts.{i}.weight" for i in range(10)]
        (folder / name).write_bytes(safetensors(tensors))
        weight_map |= dict.fromkeys(tensors, name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": weight_map}))
    (folder / "config.json").write_text('{"model_type": "llama"}')


def files(folder: Path, count: int) -> None:
    """All in one folder, where any work that a file does on its siblings would show."""
    kinds = [
        ("model_{}.safetensors", safetensors(["weight"])),
        ("optimizer_{}.safetensors", safetensors(["moment"])),
        ("sample_{}.npy", npy("{'descr':'<f4','fortran_order':False,'shape':(4,)}\n", SMALL)),
        ("part_{}.tfrecord", tfrecord(SMALL)),
        ("log_{}.txt", b"done\n"),
    ]
    for i in range(count):
        name, content = kinds[i % len(kinds)]
        path = f"{folder}/{name.format(i // len(kinds))}"
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
        os.write(descriptor, content)
        os.close(descriptor)


def gigabytes(folder: Path, count: int) -> None:
    """Shards of 2 GB, written past the page cache."""
    payload = struct.pack("<4096f", *(random.random() for _ in range(4096))) * (LARGE_SIZE >> 14)
    aligned = mmap.mmap(-1, LARGE_SIZE)
    aligned.write(payload)
    for shard in write_bundle_index(folder, count // 2, LARGE_IN_A_SHARD, payload):
        descriptor = os.open(shard, os.O_WRONLY | os.O_CREAT | os.O_DIRECT, 0o644)
        for _ in range(LARGE_IN_A_SHARD):
            os.write(descriptor, aligned)
        os.close(descriptor)
