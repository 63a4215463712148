"""Dataset shards against the readers that training uses, and memory against a stream's size."""

import json
import random
import subprocess
import sys
import tarfile
from pathlib import Path

from harness import MIB, Bench, ckptcheck, dataset, peak_mib, python, seconds

SHARDS = 8

# It prints the time of the reading alone, without TensorFlow's start-up.
READ_RECORDS = """
import glob, sys, time, tensorflow as tf
def read():
    start = time.perf_counter()
    files = sorted(glob.glob(sys.argv[1] + "/*"))
    records = tf.data.TFRecordDataset(files, num_parallel_reads=int(sys.argv[2]) or None)
    records.batch(1024).reduce(0, lambda count, batch: count + tf.size(batch)).numpy()
    return time.perf_counter() - start
print(min(read(), read()))
"""

READ_LINES = """
import glob, io, json, sys, zstandard
for name in glob.glob(sys.argv[1] + "/*"):
    with open(name, "rb") as file:
        for line in io.TextIOWrapper(zstandard.ZstdDecompressor().stream_reader(file), "utf-8"):
            json.loads(line)
"""


def write_records(folder: Path) -> None:
    """512 MiB in records of about the size of 512 tokens."""
    import tensorflow as tf

    chance = random.Random(0)
    for shard in range(SHARDS):
        with tf.io.TFRecordWriter(str(folder / f"train-{shard:05}-of-{SHARDS:05}")) as writer:
            for _ in range(64 * 1024):
                writer.write(chance.randbytes(chance.randrange(512, 1536)))


def documents(size: int) -> bytes:
    """Lines as in a web corpus: a few KiB of text with Zipf's frequencies, and some metadata."""
    chance = random.Random(0)
    letters = "eeeettaaooiinnsshrdlcumwfgypbvk"
    words = ["".join(chance.choices(letters, k=chance.randrange(2, 10))) for _ in range(30_000)]
    words[20], words[300], words[500] = ".\n", '"so"', "café"
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    pool = chance.choices(words, weights, k=size // 5)
    lines, start = [], 0
    while start < len(pool):
        count = chance.randrange(50, 700)
        meta = {"url": f"https://example.org/{start}", "score": chance.random(), "words": count}
        lines.append(json.dumps({"text": " ".join(pool[start : start + count]), "meta": meta}))
        start += count
    return "\n".join([*lines, ""]).encode()


def write_stream(path: Path, text: bytes, times: int) -> None:
    import zstandard

    with zstandard.open(path, "wb", zstandard.ZstdCompressor(write_checksum=True)) as stream:
        for _ in range(times):
            stream.write(text)


def write_lines(folder: Path) -> None:
    text = documents(16 * MIB)
    for shard in range(SHARDS):
        write_stream(folder / f"part-{shard}.jsonl.zst", text, 2)


def write_streams(folder: Path) -> None:
    text = documents(8 * MIB)
    for name, times in (("short", 1), ("long", 64)):
        write_stream(folder / f"{name}.jsonl.zst", text, times)
        with tarfile.open(folder / f"{name}.tar.gz", "w:gz", compresslevel=0) as archive:
            archive.add(folder / f"{name}.jsonl.zst", "train.jsonl.zst")


def tf_data_seconds(folder: Path, parallel_reads: int) -> float:
    line = [sys.executable, "-c", READ_RECORDS, str(folder), str(parallel_reads)]
    return float(subprocess.run(line, check=True, capture_output=True).stdout)


def run(bench: Bench) -> None:
    records = dataset("tfrecord", write_records)
    theirs = min(tf_data_seconds(records, 0), tf_data_seconds(records, SHARDS))
    ours = seconds(ckptcheck(records))
    bench.faster("TFRecord, 512 MiB", ours, "tf.data without its start-up", theirs, 10)

    lines = dataset("jsonl", write_lines)
    theirs = seconds(python(READ_LINES, lines), runs=3)
    ours = seconds(ckptcheck(lines))
    bench.faster("8 .jsonl.zst shards", ours, "zstandard and json.loads", theirs, 5)

    streams = dataset("streams", write_streams)
    for suffix in ("jsonl.zst", "tar.gz"):
        short, long = (peak_mib(ckptcheck(streams / f"{n}.{suffix}")) for n in ("short", "long"))
        bench.under(f"more memory for a .{suffix} 64 times as long", long - short, 2, "MiB")
