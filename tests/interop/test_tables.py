"""Parquet, Arrow, Spark and `datasets` against their writers and loaders."""

import os
import random
import shutil

import datasets
import duckdb
import fastparquet
import numpy as np
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from checker import check, flipped, replaced, zeroed

LONG_AGO = (1_700_000_000, 1_700_000_000)


def aged(path):
    for each in (path, *path.rglob("*")):
        os.utime(each, LONG_AGO)
    return path


def assert_sound(path, *options):
    report = check(*options, path)
    assert (report.exit, report.errors, report.warnings) == (0, [], [])
    return report


def codes(path):
    return {finding["code"] for finding in check(aged(path)).errors}


@pytest.fixture(scope="module")
def table():
    chance, count = random.Random(0), 3000
    words = ["".join(chance.choices("etaoinshré", k=chance.randrange(2, 9))) for _ in range(500)]

    def text(most):
        return " ".join(chance.choices(words, k=chance.randrange(most)))

    def some(value):
        return None if chance.random() < 0.1 else value

    return pa.table(
        {
            "id": range(count),
            "document": [text(150) for _ in range(count)],
            "title": [some(text(4)) for _ in range(count)],
            "kind": [chance.choice(words[:11]) for _ in range(count)],
            "score": [some(chance.random()) for _ in range(count)],
            "done": [some(chance.random() < 0.5) for _ in range(count)],
            "tokens": [some([some(n) for n in range(chance.randrange(9))]) for _ in range(count)],
            "turns": [[{"role": "user", "words": [text(3)]}] * (n % 3) for n in range(count)],
        }
    )


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "brotli", "zstd", "lz4"])
def test_every_writer_of_parquet_passes(tmp_path, table, codec):
    for version in ("1.0", "2.0"):
        for name, options in {
            "usual": {},
            "small": {"data_page_size": 200, "row_group_size": 700, "write_page_index": True},
            "crc": {"write_page_checksum": True, "use_dictionary": False},
        }.items():
            path = tmp_path / f"{name}-{version}.parquet"
            pq.write_table(table, path, compression=codec, data_page_version=version, **options)
    theirs = "uncompressed" if codec == "none" else codec
    polars.DataFrame(table).write_parquet(tmp_path / "polars.parquet", compression=theirs)
    for version in ("V1", "V2"):
        settings = f"format parquet, compression {theirs}, parquet_version {version}"
        copy = f"copy rows to '{tmp_path}/duckdb-{version}.parquet' ({settings})"
        duckdb.connect().register("rows", table).execute(copy)
    flat = table.drop_columns(["tokens", "turns", "done"]).to_pandas()
    fastparquet.write(str(tmp_path / "fastparquet.parquet"), flat, compression=theirs)
    for options in ([], ["--deep"], ["--quick"]):
        assert len(assert_sound(tmp_path, *options).artifacts) == 10
    assert assert_sound(tmp_path / "crc-2.0.parquet").statuses == {"verified"}


def read_parquet(path):
    return pq.ParquetFile(path, page_checksum_verification=True).read()


def read_arrow(path):
    with pa.OSFile(str(path)) as file:
        rows = (pa.ipc.open_file if path.suffix == ".arrow" else pa.ipc.open_stream)(
            file
        ).read_all()
    rows.validate(full=True)
    return rows


def compare_on_damage(path, read, size, least_found):
    """Within the first `size` bytes. What loads unchanged passes, and most that fails does not."""
    whole, original, chance = path.read_bytes(), read(aged(path)), random.Random(1)
    failed = found = 0
    for turn in range(60):
        at = chance.randrange(8, size)
        data = zeroed(whole, at, 4096) if turn % 2 else flipped(whole, at, chance.randrange(8))
        with replaced(path, data):
            status = check(path).exit
            try:
                assert status == 0 or not read(path).equals(original), (turn, at)
            except (OSError, pa.ArrowException):
                failed += 1
                found += status == 1
    assert failed and found >= least_found * failed


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4"])
@pytest.mark.parametrize("has_crc", [False, True])
def test_damaged_pages_are_found_where_pyarrow_fails(tmp_path, table, codec, has_crc):
    path = tmp_path / "a.parquet"
    pq.write_table(table, path, compression=codec, write_page_checksum=has_crc)
    size = path.stat().st_size - pq.read_metadata(path).serialized_size
    compare_on_damage(path, read_parquet, size, 1 if has_crc else 0.95)


@pytest.mark.parametrize("codec", [None, "lz4", "zstd"])
@pytest.mark.parametrize("name", ["a.arrow", "a.arrows"])
def test_damaged_batches_are_found_where_pyarrow_fails(tmp_path, table, codec, name):
    path, start = tmp_path / name, pa.ipc.new_file if name == "a.arrow" else pa.ipc.new_stream
    with start(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table, 700)
    assert_sound(path, "--quick")
    compare_on_damage(path, read_arrow, path.stat().st_size, 0.9)


def test_arrow_from_polars_and_slices_pass(tmp_path, table):
    for codec in ("uncompressed", "lz4", "zstd"):
        frame = polars.DataFrame(table).with_columns(polars.col("kind").cast(polars.Categorical))
        frame[5:].write_ipc(tmp_path / f"{codec}.arrow", compression=codec)
        frame[5:].write_ipc_stream(tmp_path / f"{codec}.arrows", compression=codec)
    with pa.ipc.new_stream(tmp_path / "slices.arrows", table.schema) as writer:
        for start in (0, 3, 64, 2999, 3000):
            writer.write_table(table[start : start + 77])
    assert len(assert_sound(tmp_path).artifacts) == 7


def test_a_summary_from_pyarrow_names_a_lost_part(tmp_path, table):
    parts = []
    pq.write_to_dataset(table, tmp_path, partition_cols=["kind"], metadata_collector=parts)
    pq.write_metadata(table.drop_columns("kind").schema, tmp_path / "_metadata", parts)
    assert len(assert_sound(tmp_path).artifacts) == 1
    next(tmp_path.rglob("*.parquet")).unlink()
    assert codes(tmp_path) == {"missing"}


def test_a_saved_dataset_that_loses_rows_silently_is_damaged(tmp_path, table):
    rows = datasets.Dataset(table)
    rows = rows.add_column("image", list(np.zeros((len(rows), 4), np.float32)))
    splits = datasets.DatasetDict(train=rows, none=rows.select([]))
    splits.save_to_disk(tmp_path, num_shards={"train": 1, "none": 1})
    datasets.load_from_disk(tmp_path)["train"].shuffle(0).filter(lambda row: row["id"] % 2)
    assert_sound(tmp_path)
    shard = tmp_path / "train/data-00000-of-00001.arrow"
    with pa.OSFile(str(shard)) as file:
        pa.ipc.open_stream(file).read_next_batch()
        os.truncate(shard, file.tell())
    assert len(datasets.load_from_disk(tmp_path / "train")) < len(rows)
    assert codes(tmp_path) == {"truncated"}


def test_a_dataset_without_rows_does_not_load(tmp_path, table):
    datasets.Dataset(table).select([]).save_to_disk(tmp_path)
    with pytest.raises(IndexError):
        datasets.load_from_disk(tmp_path)
    assert codes(tmp_path) == {"malformed"}


def test_a_shard_with_other_columns_does_not_load(tmp_path, table):
    datasets.Dataset(table).save_to_disk(tmp_path / "a")
    datasets.Dataset(table).rename_column("id", "número").save_to_disk(tmp_path / "b")
    assert_sound(tmp_path)
    shutil.copy(next(tmp_path.glob("b/*.arrow")), tmp_path / "a")
    with pytest.raises(ValueError):
        datasets.load_from_disk(tmp_path / "a")
    assert codes(tmp_path) == {"inconsistent"}


def test_a_cache_with_a_shard_of_another_build_is_damaged(tmp_path, table):
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=700)
    cache = tmp_path / "cache"
    files = str(tmp_path / "a.parquet")
    builder = datasets.load_dataset_builder("parquet", data_files=files, cache_dir=str(cache))
    builder.download_and_prepare(max_shard_size=400_000)
    builder.as_dataset("train").map(lambda row: {"id": 0})
    assert {each["format"] for each in assert_sound(cache).artifacts} == {"datasets-cache"}
    first, *_, last = sorted(cache.rglob("parquet-train-*.arrow"))
    shutil.copy(last, first)
    assert len(builder.as_dataset("train")) < len(table)
    assert codes(cache) == {"inconsistent"}


@pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")
def test_spark_refuses_what_its_sidecars_betray(tmp_path, monkeypatch):
    from py4j.protocol import Py4JJavaError
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    spark = builder.getOrCreate()
    rows = spark.range(0, 300_000, numPartitions=2).selectExpr("id", "id % 2 as odd", "rand() as x")
    for codec in ("snappy", "lz4", "zstd"):
        rows.write.partitionBy("odd").parquet(str(tmp_path / codec), compression=codec)
    assert assert_sound(tmp_path).statuses == {"verified"}
    part = next((tmp_path / "snappy").rglob("part-*"))
    whole = part.read_bytes()
    with replaced(part, flipped(whole, whole.rindex(b"parquet-mr"))):
        with pytest.raises((Py4JJavaError, PySparkException)):
            spark.read.parquet(str(tmp_path / "snappy")).selectExpr("sum(x)").collect()
        assert codes(tmp_path) == {"checksum"}
    part.unlink()
    assert spark.read.parquet(str(tmp_path / "snappy")).count() < 300_000
    assert codes(tmp_path) == {"missing"}
    spark.stop()
