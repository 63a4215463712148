"""Writes tests/samples/tables with pyarrow, polars, DuckDB, fastparquet, datasets and Spark.

Run it with `python -P`, so that its neighbours do not hide the frameworks.
"""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import datasets
import duckdb
import fastparquet
import polars
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

SAMPLES = Path(__file__).parents[1] / "tables"


def rows(count: int = 40) -> pa.Table:
    return pa.table(
        {
            "id": range(count),
            "text": [f"row {number} of the café" for number in range(count)],
            "score": [None if number % 5 == 0 else number / 4 for number in range(count)],
        }
    )


def nested() -> pa.Table:
    columns = {
        "tokens": [None if n % 7 == 0 else list(range(n % 4)) for n in range(40)],
        "turn": [{"role": "user", "done": n % 2 == 0} for n in range(40)],
        "name": [f"name {n // 2}" for n in range(40)],
        "title": [f"title {n}" for n in range(40)],
        "weight": [n / 3 for n in range(40)],
        "nothing": pa.nulls(40, pa.int32()),
    }
    return pa.table(columns)


def folder(name: str) -> Path:
    (SAMPLES / name).mkdir(parents=True)
    return SAMPLES / name


def write_parquet() -> None:
    into, table = folder("good-parquet"), rows()
    lean: dict[str, Any] = {"store_schema": False, "write_statistics": False}
    for codec in ("snappy", "gzip", "brotli", "zstd", "lz4"):
        pq.write_table(table, into / f"{codec}.parquet", compression=codec, **lean)
    plain = {"compression": "none", "data_page_version": "1.0", **lean}
    pq.write_table(table, into / "plain.parquet", use_dictionary=False, **plain)
    pq.write_table(table, into / "dictionary.parquet", **plain)
    pq.write_table(table[:0], into / "empty.parquet", **lean)
    encodings = {
        "tokens.list.element": "DELTA_BINARY_PACKED",
        "name": "DELTA_BYTE_ARRAY",
        "title": "DELTA_LENGTH_BYTE_ARRAY",
        "weight": "BYTE_STREAM_SPLIT",
    }
    options = {"use_dictionary": False, "column_encoding": encodings, "data_page_version": "2.0"}
    pq.write_table(nested(), into / "nested.parquet", compression="none", **options, **lean)
    polars.DataFrame(table).write_parquet(into / "polars.parquet")
    duckdb.from_arrow(table).write_parquet(str(into / "duckdb.parquet"))
    checked = {"write_page_checksum": True, "use_dictionary": False, "row_group_size": 20}
    pq.write_table(table, SAMPLES / "good-crc.parquet", **checked, **plain)
    documents = pa.table({"text": [f"document {n} " * 40 for n in range(200)]})
    pq.write_table(documents, SAMPLES / "good-documents.parquet", use_dictionary=False, **lean)
    shards = folder("good-shards")
    for index in range(3):
        pq.write_table(table[index::3], shards / f"train-{index:05}-of-00003.parquet", **lean)
    summary = str(SAMPLES / "good-summary")
    fastparquet.write(summary, table.to_pandas(), row_group_offsets=20, file_scheme="hive")


def every_layout() -> pa.Table:
    tags, two = pa.array([0, 1], pa.int8()), pa.array([1, 2])
    return pa.table(
        {
            "null": pa.nulls(2),
            "large": pa.array([b"a", None], pa.large_binary()),
            "view": pa.array(["a text that is not inlined", "b"], pa.string_view()),
            "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
            "map": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
            "sparse": pa.UnionArray.from_sparse(tags, [two, two]),
            "dense": pa.UnionArray.from_dense(tags, pa.array([0, 0], pa.int32()), [two, two]),
            "runs": pa.RunEndEncodedArray.from_arrays([2], [1.5]),
            "spans": pa.array([[1], []], pa.list_view(pa.int8())),
            "kind": pa.array(["a", "b"]).dictionary_encode(),
            "day": pa.array([1, 2], pa.date32()),
        }
    )


def write_arrow() -> None:
    into = folder("good-arrow")
    for name, start, table, options in (
        ("file.arrow", pa.ipc.new_file, rows(), {}),
        ("layouts.arrow", pa.ipc.new_file, every_layout(), {}),
        ("nested.arrows", pa.ipc.new_stream, nested(), {}),
        ("stream.arrows", pa.ipc.new_stream, rows(), {}),
        ("zstd.arrows", pa.ipc.new_stream, rows(), {"compression": "zstd"}),
        ("legacy.arrows", pa.ipc.new_stream, rows(), {"use_legacy_format": True}),
    ):
        with start(into / name, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
            writer.write_table(table, 20)
    pyarrow.feather.write_feather(rows(), into / "lz4.feather")
    polars.DataFrame(rows()).write_ipc(into / "polars.arrow")


def write_datasets() -> None:
    whole = datasets.Dataset.from_dict(rows(12).to_pydict())
    whole.save_to_disk(SAMPLES / "good-saved", num_shards=2)
    splits = datasets.DatasetDict(train=whole, test=whole.select(range(3)))
    splits.save_to_disk(SAMPLES / "good-splits")
    with tempfile.TemporaryDirectory() as scratch:
        files = {
            "train": str(SAMPLES / "good-shards/*"),
            "test": str(SAMPLES / "good-parquet/zstd.parquet"),
        }
        builder = datasets.load_dataset_builder("parquet", data_files=files, cache_dir=scratch)
        builder.download_and_prepare(max_shard_size=800)
        builder.as_dataset("test").map(lambda row: {"id": row["id"] + 1})
        built = Path(builder.cache_dir)
        next(built.glob("cache-*")).rename(built / "cache-0123456789abcdef.arrow")
        shutil.copytree(built, SAMPLES / "good-cache/parquet/default/0.0.0" / built.name[:16])


def write_spark() -> None:
    """The parts lose the job's random id, which is in their names alone."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    numbers = builder.getOrCreate().range(0, 300, numPartitions=2)
    numbers.write.parquet(str(SAMPLES / "good-spark"))
    for path in list((SAMPLES / "good-spark").glob("*part-*")):
        start = path.name.index("part-") + len("part-00000")
        path.rename(path.with_name(path.name[:start] + path.name[path.name.index("-c000.") :]))


if __name__ == "__main__":
    shutil.rmtree(SAMPLES, ignore_errors=True)
    write_parquet()
    write_arrow()
    write_datasets()
    write_spark()
