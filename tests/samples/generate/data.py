"""Writes tests/samples/data with TensorFlow, zstandard, gzip and webdataset.

Run it as `python -P tests/samples/generate/data.py`: without -P, the files beside this one hide the
real packages.
"""

import contextlib
import gzip
import json
import random
import shutil
from collections.abc import Iterable
from pathlib import Path

import tensorflow as tf
import webdataset
import zstandard

SAMPLES = Path(__file__).resolve().parents[1] / "data"
WORDS = ("loss", "step", "naïve", "模型", "token", "\u2028", 'a "quote"', "batch", "gradient")


def payloads(count: int) -> list[bytes]:
    """Each has 40 bytes, so record N starts at byte 56 (N - 1)."""
    return [f"record {number:03} ".encode().ljust(40, b".") for number in range(1, count + 1)]


def write_records(name: str, records: Iterable[bytes], options: object = None) -> None:
    with tf.io.TFRecordWriter(name, options) as writer:
        for record in records:
            writer.write(record)


def tfrecord() -> None:
    write_records("plain.tfrecord", payloads(12))
    write_records("packed.tfrecord.gz", payloads(12), "GZIP")
    write_records("zlib.tfrecords", payloads(12), "ZLIB")
    write_records("small-window", payloads(12), tf.io.TFRecordOptions("ZLIB", window_bits=11))


def shards() -> None:
    for index, count in enumerate((3, 2, 0, 3)):
        write_records(f"train-{index:05}-of-00004", payloads(count))


def events() -> None:
    writer = tf.summary.create_file_writer(".")
    with writer.as_default():
        for step in range(6):
            tf.summary.write("loss", 1 / (step + 1), step)
    writer.close()
    next(Path().iterdir()).rename("events.out.tfevents.1700000000.trainer.1.0.v2")


def snapshot(compression: str | None) -> None:
    dataset = tf.data.Dataset.range(6).map(lambda x: (x, tf.fill([3], 0.5)))
    dataset.save(".", compression, shard_func=lambda x, _: x % 2)


def lines() -> None:
    chance = random.Random(0)
    rows = [{"id": number, "text": " ".join(chance.choices(WORDS, k=5))} for number in range(1, 21)]
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    Path("plain.jsonl").write_bytes(text)
    with gzip.GzipFile("packed.jsonl.gz", "wb", mtime=0) as packed:
        packed.write(text)
    Path("packed.jsonl.zst").write_bytes(
        zstandard.ZstdCompressor(write_checksum=True).compress(text)
    )
    with zstandard.open("unguarded.jsonl.zst", "wb") as stream:
        stream.write(text)


def web_shards() -> None:
    chance = random.Random(0)
    with webdataset.TarWriter("shard-000000.tar", mtime=1700000000) as writer:
        for number in range(3):
            writer.write({"__key__": f"s{number:03}", "jpg": chance.randbytes(700), "cls": number})


def main() -> None:
    writers = {
        "tfrecord": tfrecord,
        "shards": shards,
        "events": events,
        "snapshot": lambda: snapshot(None),
        "snapshot-gzip": lambda: snapshot("GZIP"),
        "snapshot-snappy": lambda: snapshot("SNAPPY"),
        "jsonl": lines,
        "webdataset": web_shards,
    }
    for name, write in writers.items():
        folder = SAMPLES / f"good-{name}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with contextlib.chdir(folder):
            write()


if __name__ == "__main__":
    main()
