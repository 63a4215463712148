"""A file of each family that declares more than a limit allows. Holes stand for the bulk."""

import struct
import zlib
from pathlib import Path

from scale_data import masked_crc, npy, varint

MIB, GIB = 1 << 20, 1 << 30


def deflated_zip(name: str, size: int) -> bytes:
    """One member of zeros."""
    packer = zlib.compressobj(wbits=-15)
    data = (packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH)) * (size // MIB) + b"\3\0"
    fields = struct.pack("<5H3I2H", 20, 0, 8, 0, 33, 0, len(data), size, len(name), 0)
    member = b"PK\3\4" + fields + name.encode() + data
    entry = b"PK\1\2\x14\0" + fields + bytes(14) + name.encode()
    return (
        member + entry + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, 1, 1, len(entry), len(member), 0)
    )


def nested(number: int, size: int) -> bytes:
    return varint(number << 3 | 2) + varint(size)


def excesses() -> dict[str, tuple[bytes, int, bytes]]:
    """By path: the file's start, the size of the hole after that, and its end."""
    big = 900 * MIB  # within --max-memory, but past what one piece may take
    empty_block = bytes(4) + b"\1\0\0\0\0"
    handles = varint(0) + varint(8) + varint(13) + varint(big)
    footer = handles.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)
    onnx = b"\x08\x08" + nested(7, 3 * GIB) + nested(5, 2 * GIB)
    zstd = b"\x28\xb5\x2f\xfd"
    newlines = struct.pack("<I", (128 << 10) << 3 | 2)[:3] + b"\n"
    starts = {
        "deep.safetensors": (struct.pack("<Q", MIB) + b'{"a":{"x":' + b"[" * MIB, 0),
        "model.safetensors.index.json": (b'{"weight_map":[' + b"0," * (15 * MIB) + b"0]}", 0),
        "tensors.gguf": (b"GGUF" + struct.pack("<IQQ", 3, 10**8, 0), 4 * GIB),
        "strings.gguf": (b"GGUF" + struct.pack("<I3QcIIQ", 3, 0, 1, 1, b"k", 9, 8, 10**8), GIB),
        "rank.onnx": (onnx + nested(1, GIB), 4 * GIB),
        "name.onnx": (onnx + nested(8, big), 4 * GIB),
        "saved_model.pbtxt": (b"meta_graphs { " + b"a{" * MIB, 0),
        "pickle.pt": (deflated_zip("a/data.pkl", big), 0),
        "config.keras": (deflated_zip("config.json", 3 * GIB), 0),
        "record-1-py3-none-any.whl": (deflated_zip("record-1.dist-info/RECORD", big), 0),
        "header.npy": (npy("{", b"")[:8] + struct.pack("<I", big) + b"{", GIB),
        "key.cpython-311.pyc": (b"\xa7\r\r\n" + bytes(12), big),
        "checkpoint_1": (b"\x81\xdb" + struct.pack(">I", big), GIB),
        "tree/manifest.ocdbt": (b"\x0c\xdb\x3a\x2a" + struct.pack("<Q", big + 12), big),
        "spiece.model": (nested(1, GIB) + nested(1, big), 2 * GIB),
        "line.tiktoken": (b"IQ== 0\n", 4 * GIB),
        "SHA256SUMS": (b"a" * 64 + b"  x\n", big),
        "ckptcheck.seal": (b"", big),
        "window.jsonl.zst": (zstd + b"\0\xf8\1\0\0", 0),
        "size.jsonl.zst": (zstd + b"\xc0\x50" + struct.pack("<Q", 1 << 41) + newlines * MIB, 0),
    }
    index = (empty_block + masked_crc(empty_block), big + 5, footer)
    return {path: (*start, b"") for path, start in starts.items()} | {"ckpt.index": index}


def write_excesses(folder: Path) -> None:
    """Each in a folder of its own, named after it."""
    for name, (start, hole, end) in excesses().items():
        path = folder / name.replace("/", "-") / name
        path.parent.mkdir(parents=True)
        with path.open("wb") as file:
            file.write(start)
            file.truncate(len(start) + hole)
            file.seek(len(start) + hole)
            file.write(end)
