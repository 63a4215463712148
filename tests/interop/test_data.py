"""Dataset shards and archives, against TensorFlow, zstandard, webdataset, tarfile and zipfile."""

import bz2
import gzip
import io
import json
import lzma
import random
import shutil
import tarfile
import zipfile

import pytest
import tensorflow as tf
import webdataset
import zstandard
from checker import check, flipped, replaced, zeroed


def damages(data, count=25):
    chance = random.Random(len(data))
    for _ in range(count):
        offset = chance.randrange(1, len(data))
        yield from (data[:offset], flipped(data, offset, chance.randrange(8)))
        yield zeroed(data, offset, 512)


def attempt(load):
    """What a loader gives, or None if it refuses."""
    try:
        return load()
    except Exception:
        return None


def write_records(path, compression, sizes):
    chance = random.Random(0)
    records = [chance.randbytes(size) for size in sizes]
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return records


def read_records(path, compression):
    return list(tf.data.TFRecordDataset(str(path), compression).as_numpy_iterator())


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_records_pass_only_if_tensorflow_reads_them_right(tmp_path, compression):
    path = tmp_path / "train.tfrecord"
    records = write_records(path, compression, [0, 300, 7, 5000, 0, 900] * 4)
    assert check(path).statuses == {"verified"}
    for data in damages(path.read_bytes()):
        with replaced(path, data):
            loaded = attempt(lambda: read_records(path, compression))
            if check(path).exit == 0:
                is_whole_records = not compression and loaded == records[: len(loaded)]
                assert loaded == records or is_whole_records


@pytest.mark.parametrize("size", [0x8B1F, 0x088B1F, 0x9C78, 3_000_000])
def test_first_lengths_that_look_compressed(tmp_path, size):
    write_records(tmp_path / "train", "", [size, 10])
    assert check(tmp_path).statuses == {"verified"}


def test_event_file_is_sound_while_it_is_written(tmp_path):
    writer = tf.summary.create_file_writer(str(tmp_path))
    for step in range(3):
        writer.flush()
        assert check(tmp_path).statuses == {"verified"}
        with writer.as_default():
            tf.summary.write("weights", tf.range(100.0), step)


@pytest.mark.parametrize("compression", [None, "GZIP", "SNAPPY"])
def test_saved_dataset_passes_only_if_it_loads_right(tmp_path, compression):
    def load():
        saved = tf.data.Dataset.load(str(tmp_path), compression=compression)
        return sorted((int(row["id"]), row["x"].values.numpy().tobytes()) for row in saved)

    def row(number):
        size = tf.where(number == 3, tf.constant(20_000, tf.int64), number + 1)
        return {"id": number, "x": tf.RaggedTensor.from_tensor([tf.range(size)])}

    dataset = tf.data.Dataset.range(20).map(row)
    dataset.save(str(tmp_path), compression, shard_func=lambda row: row["id"] % 2)
    rows = load()
    assert check(tmp_path).statuses == {"verified"}
    shard = sorted(tmp_path.glob("*/*.shard/*.snapshot"))[0]
    for data in damages(shard.read_bytes(), 6):
        with replaced(shard, data):
            assert check(tmp_path).exit == 1 or load() == rows
    shutil.rmtree(shard.parent)
    assert len(load()) == 10
    assert [error["code"] for error in check(tmp_path).errors] == ["inconsistent"]


def test_snapshot_cache_is_sound_finished_or_not(tmp_path):
    list(tf.data.Dataset.range(9).snapshot(str(tmp_path / "whole")))
    assert check(tmp_path).statuses == {"verified"}
    next(iter(tf.data.Dataset.range(99).snapshot(str(tmp_path / "begun"))))
    report = check(tmp_path)
    assert report.exit == 0
    assert [warning["code"] for warning in report.warnings] == ["leftover"]


def some_lines():
    chance = random.Random(0)
    values = [float("nan"), -float("inf"), "\ud800", "é\u2028\n", 1e300, [[], {}], None, True]
    rows = [{"id": n, "v": chance.choices(values, k=4)} for n in range(200)]
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def first_bad_line(data):
    for number, line in enumerate(data.split(b"\n"), 1):
        if line.strip() and attempt(lambda line=line: [json.loads(line.decode())]) is None:
            return f"line {number}"
    return None


def test_first_bad_line_is_the_one_that_json_loads_refuses(tmp_path):
    path = tmp_path / "train.jsonl"
    for data in damages(some_lines(), 60):
        path.write_bytes(data)
        errors = sorted(check(path).errors, key=lambda error: error["offset"])
        assert (errors[0]["item"] if errors else None) == first_bad_line(data)


@pytest.mark.parametrize(
    ("suffix", "pack", "unpack"),
    [
        ("gz", gzip.compress, gzip.decompress),
        ("zst", zstandard.ZstdCompressor(write_checksum=True).compress, zstandard.decompress),
        ("xz", lzma.compress, lzma.decompress),
        ("bz2", bz2.compress, bz2.decompress),
    ],
)
def test_packed_lines_pass_exactly_if_python_unpacks_them(tmp_path, suffix, pack, unpack):
    path = tmp_path / f"train.jsonl.{suffix}"
    text = some_lines()
    for data in [pack(text), *damages(pack(text))]:
        path.write_bytes(data)
        assert (check(path).exit == 0) == (attempt(lambda data=data: unpack(data)) == text)


@pytest.mark.parametrize("name", ["shard-000000.tar", "shard-000000.tar.gz"])
def test_webdataset_passes_only_if_no_sample_is_lost(tmp_path, name):
    def load():
        with path.open("rb") as stream:
            members = webdataset.tariterators.tar_file_iterator(stream)
            return [(member["fname"], member["data"]) for member in members]

    path = tmp_path / name
    chance = random.Random(0)
    with webdataset.TarWriter(str(path)) as writer:
        for number in range(30):
            sample = {"jpg": chance.randbytes(900), "json": {"n": number}, "txt": "caption"}
            writer.write({"__key__": f"données/{number:06}", **sample})
    members = load()
    report = check(path)
    assert (report.exit, len(report.artifacts), report.warnings) == (0, 1, [])
    for data in damages(path.read_bytes()):
        with replaced(path, data):
            if check(path).exit == 0:
                # No checksum in a plain tar covers data, or a name that a pax header gives.
                assert len(load()) == len(members)
                assert load() == members or not name.endswith(".gz")


def pack_tar(mode, tar_format=tarfile.PAX_FORMAT):
    def pack(folder, path):
        with tarfile.open(path, mode, format=tar_format) as archive:
            archive.add(folder, ".")

    return pack


def pack_zip(method):
    def pack(folder, path):
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w", method) as archive:
            for file in folder.rglob("*"):
                archive.write(file, file.relative_to(folder))
        path.write_bytes(stream.getvalue())

    return pack


PACKERS = {
    "pax.tar": pack_tar("w"),
    "gnu.nemo": pack_tar("w", tarfile.GNU_FORMAT),
    "m.tar.gz": pack_tar("w:gz"),
    "m.tar.xz": pack_tar("w:xz"),
    "m.tar.bz2": pack_tar("w:bz2"),
    "stored.zip": pack_zip(zipfile.ZIP_STORED),
    "deflated.zip": pack_zip(zipfile.ZIP_DEFLATED),
    "lzma.zip": pack_zip(zipfile.ZIP_LZMA),
}


@pytest.mark.parametrize("name", PACKERS)
def test_checkpoint_in_an_archive_is_checked_as_if_unpacked(tmp_path, name):
    folder, path, inner = tmp_path / "model", tmp_path / name, "modèle-" + "x" * 120
    tf.train.Checkpoint(w=tf.Variable(tf.random.normal([99, 99]))).write(str(folder / inner / "c"))
    PACKERS[name](folder, path)
    report = check(path)
    assert (report.exit, report.warnings) == (0, [])
    assert {a["path"]: a["status"] for a in report.artifacts}[f"{path}!/{inner}/c"] == "verified"

    data = folder / inner / "c.data-00000-of-00001"
    data.write_bytes(flipped(data.read_bytes(), 5000))
    PACKERS[name](folder, path)
    (error,) = check(path).errors
    assert (error["code"], error["file"]) == ("checksum", f"{path}!/{inner}/{data.name}")
