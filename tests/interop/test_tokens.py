"""Holds our verdicts on token stores, ArrayRecord and TFDS against those of their loaders."""

import importlib.util
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from checker import check, flipped, replaced, zeroed

GENERATOR = Path(__file__).parents[1] / "samples/generate/tokens.py"
spec = importlib.util.spec_from_file_location("token_writers", GENERATOR)
writers = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(writers)

import litdata  # noqa: E402
import streaming  # noqa: E402
import tensorflow as tf  # noqa: E402
import tensorflow_datasets as tfds  # noqa: E402
from array_record.python.array_record_module import ArrayRecordReader  # noqa: E402
from megatron.core.datasets.indexed_dataset import IndexedDataset  # noqa: E402


def expect_quiet(target, status, count):
    report = check(target)
    assert (report.exit, report.errors, report.warnings) == (0, [], [])
    (artifact,) = report.artifacts
    assert artifact["status"] == status
    assert f" {count:,} " in artifact["description"]


def outcome_of(load):
    try:
        return load()
    except Exception as error:
        return error


def expect_found_where_it_matters(target, file, load, versions):
    """Whatever makes the loader fail or give other data must be damage to us."""
    sound = load()
    for number, data in enumerate(versions):
        with replaced(file, data):
            assert check(target).exit == 1 or outcome_of(load) == sound, number


def cuts_of(file, count=6):
    whole = file.read_bytes()
    return [whole[:size] for size in [*random.Random(1).sample(range(len(whole)), count), -1]]


def flips_of(file, offsets):
    whole = file.read_bytes()
    return [flipped(whole, offset, offset % 8) for offset in offsets]


@pytest.mark.parametrize("multimodal", [False, True])
@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "i4", "i8", "f8", "f4", "u2"])
def test_megatron_of_every_type(dtype, multimodal, tmp_path):
    prefix = str(tmp_path / "wiki_text_document")
    writers.write_megatron(prefix, np.dtype(dtype).type, multimodal)
    expect_quiet(tmp_path, "wellformed", len(IndexedDataset(prefix, multimodal)))


def test_megatron_damage(tmp_path):
    prefix = str(tmp_path / "wiki_text_document")
    writers.write_megatron(prefix)

    def load():
        dataset = IndexedDataset(prefix)
        return [dataset[number].tolist() for number in range(len(dataset))]

    index, tokens = Path(f"{prefix}.idx"), Path(f"{prefix}.bin")
    versions = cuts_of(index) + flips_of(index, range(index.stat().st_size))
    expect_found_where_it_matters(tmp_path, index, load, versions)
    expect_found_where_it_matters(tmp_path, tokens, load, cuts_of(tokens))


def load_mds(folder, copy):
    """From a copy, which the loader unpacks in place."""
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder, copy)
    stream = streaming.Stream(local=str(copy), keep_zip=False)
    stream.safe_keep_zip, stream.validate_hash = False, None
    samples = []
    for shard in stream.get_shards(streaming.base.world.World.detect(), False):
        stream.prepare_shard(shard)
        samples += [shard[number] for number in range(shard.samples)]
    return samples


@pytest.mark.parametrize("codec", [None, *writers.MDS_CODECS])
def test_mds_in_every_codec(codec, tmp_path):
    folder, copy = tmp_path / "data", tmp_path / "copy"
    writers.write_mds(str(folder), compression=codec, hashes=["sha3_256", "xxh128"])
    expect_quiet(folder, "verified", len(load_mds(folder, copy)))
    expect_quiet(copy, "verified", 6)
    shard = next(folder.glob("shard.00001.*"))
    versions = cuts_of(shard) + flips_of(shard, range(0, shard.stat().st_size, 23))
    expect_found_where_it_matters(folder, shard, lambda: load_mds(folder, copy), versions)


def test_mds_of_many_encodings_without_hashes(tmp_path):
    folder, copy = tmp_path / "data", tmp_path / "copy"
    values = {"bytes": b"", "str": "é", "json": [1], "float16": np.float16(1), "str_int": 7}
    values |= {"ndarray": np.ones((2, 3)), "ndarray:uint8:4": np.ones(4, "u1")}
    columns = {f"c{number}": kind for number, kind in enumerate(values)}
    with streaming.MDSWriter(out=str(folder), columns=columns) as writer:
        for _ in range(5000):
            writer.write({name: values[kind] for name, kind in columns.items()})
    expect_quiet(folder, "wellformed", len(load_mds(folder, copy)))
    shard = folder / "shard.00000.mds"
    with replaced(shard, zeroed(shard.read_bytes(), 65 * 4096, 4096)):
        assert [f["code"] for f in check(folder).errors] == ["malformed"]


@pytest.mark.parametrize("kind", ["JSONWriter", "CSVWriter", "TSVWriter"])
def test_mds_text_shards(kind, tmp_path):
    folder = tmp_path / "data"
    writers.write_text_shards(str(folder), getattr(streaming, kind), hashes=["sha1"])
    expect_quiet(folder, "verified", len(load_mds(folder, tmp_path / "copy")))


def load_litdata(folder, copy, **options):
    shutil.copytree(folder, copy)
    dataset = litdata.StreamingDataset(str(copy), **options)
    return [dataset[number] for number in range(len(dataset))]


@pytest.mark.parametrize("kind", writers.LITDATA_KINDS)
def test_litdata_of_every_kind(kind, tmp_path):
    folder, copy = tmp_path / "data", tmp_path / "copy"
    writers.LITDATA_KINDS[kind](str(folder))
    options = {"item_loader": litdata.TokensLoader(4)} if kind == "tokens" else {}
    expect_quiet(folder, "wellformed", len(load_litdata(folder, copy, **options)))
    expect_quiet(copy, "wellformed", 8)
    chunk = next(folder.glob("chunk-0-0*"))
    for data in cuts_of(chunk):
        with replaced(chunk, data):
            assert [f["code"] for f in check(folder).errors] == ["truncated"]


@pytest.mark.parametrize("level", ["batch", "sample", "chunk"])
@pytest.mark.parametrize("kind", ["arrays", "scalars", "rows", "mixed rows"])
def test_litdata_chunks_of_many_reads(kind, level, tmp_path):
    chance = random.Random(1)
    item = {
        "arrays": lambda n: {"id": n, "data": np.frombuffer(chance.randbytes(n), "u1")},
        "scalars": lambda n: (n, chance.randbytes(n // 2).hex()),
        "rows": lambda n: {"id": n, "text": chance.randbytes(n // 2).hex(), "tags": [n]},
        "mixed rows": lambda n: {"text": "x" * n, "tags": [n, "x"]},
    }[kind]
    items = [item(number) for number in range(1, 1201)]
    writers.write_litdata(str(tmp_path), items, 1000, compression="zstd:3", compression_level=level)
    expect_quiet(tmp_path, "wellformed", 1200)


def load_array_record(path):
    reader = ArrayRecordReader(str(path))
    records = reader.read_all()
    reader.close()
    return records


@pytest.mark.parametrize(
    "options",
    [
        "group_size:1,uncompressed",
        "group_size:3,brotli:1",
        "group_size:7,snappy",
        "group_size:50,zstd,transpose",
        "group_size:3,uncompressed,pad_to_block_boundary",
    ],
)
def test_array_record(options, tmp_path):
    path, chance = tmp_path / "train.array_record", random.Random(1)
    records = [chance.randbytes(chance.choice([0, 9, 3000, 70000])) for _ in range(21)]
    writers.write_array_record(str(path), records, options)
    expect_quiet(path, "verified", len(load_array_record(path)))
    assert check("--quick", path).exit == 0
    whole = path.read_bytes()
    versions = cuts_of(path) + flips_of(path, chance.sample(range(len(whole)), 20))
    for block in range(0, len(whole), 65536):
        versions += [whole[:block], whole[:block] + whole[block + 65536 :]]
    expect_found_where_it_matters(path, path, lambda: load_array_record(path), versions)


def test_array_record_chunks_may_end_anywhere_near_a_block(tmp_path):
    for size in range(65536 - 180, 65536 - 70):
        path = str(tmp_path / f"{size}.array_record")
        writers.write_array_record(path, [bytes(size), b"x"], "group_size:1,uncompressed")
    for count in range(65536 - 66, 65536 - 36, 4):
        path = str(tmp_path / f"empty-{count}.array_record")
        writers.write_array_record(path, [b""] * count, "group_size:65536,zstd")
    assert check(tmp_path).statuses == {"verified"}
    assert check("--quick", tmp_path).statuses == {"wellformed"}


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_tfds(file_format, tmp_path):
    writers.write_tfds(str(tmp_path), file_format, 3, train=9, test=3)
    folder = tmp_path / "reviews/1.0.0"

    def load():
        builder = tfds.builder_from_directory(folder)
        if file_format == "tfrecord":
            return [row["text"] for row in tfds.as_numpy(builder.as_dataset("train+test"))]
        source = builder.as_data_source("train+test")
        return [source[number]["text"] for number in range(len(source))]

    expect_quiet(tmp_path, "verified", len(load()))
    shard = next(folder.glob("*-train.*-00001-*"))
    other = next(folder.glob("*-test.*-00001-*")).read_bytes()
    versions = [b"", other, shard.read_bytes()[: len(other) // 2 * 2 - 2], shard.read_bytes()[:84]]
    expect_found_where_it_matters(tmp_path, shard, load, versions)


@pytest.mark.parametrize("kind", ["GZIP", "ZLIB"])
def test_remark_on_a_compressed_tfrecord_says_what_its_reader_needs(kind, tmp_path):
    path = str(tmp_path / "train.tfrecord")
    with tf.io.TFRecordWriter(path, kind) as writer:
        writer.write(b"record")
    with pytest.raises(tf.errors.DataLossError):
        list(tf.data.TFRecordDataset(path))
    (note,) = check(path).findings("note")
    assert len(list(tf.data.TFRecordDataset(path, note["message"].split("'")[1]))) == 1
