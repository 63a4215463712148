"""Parquet against DuckDB, and the cost of many shards and many row groups."""

import json
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from bench_data import documents
from harness import MIB, Bench, ckptcheck, dataset, peak_mib, seconds

SHARDS = 4

# The cheapest query that needs every value. It prints its time without DuckDB's start-up.
READ_COLUMNS = """
import duckdb, statistics, sys, time
connection = duckdb.connect(config={"enable_external_file_cache": False})
connection.execute("SET enable_progress_bar = false")
table = connection.read_parquet(sys.argv[1] + "/*.parquet")
sums = ", ".join(
    f"sum(strlen({name}))" if kind == "VARCHAR" else f"sum({name})"
    for name, kind in zip(table.columns, table.types)
)
def read():
    start = time.perf_counter()
    table.aggregate(sums).fetchall()
    return time.perf_counter() - start
print(statistics.median([read() for _ in range(6)][1:]))
"""


def shard_path(folder: Path, index: int, count: int) -> Path:
    return folder / f"train-{index:05}-of-{count:05}.parquet"


def write_copies(folder: Path, count: int) -> None:
    for index in range(1, count):
        shutil.copy(shard_path(folder, 0, count), shard_path(folder, index, count))


def write_corpus(folder: Path) -> None:
    """700 MiB of documents with their metadata, with pyarrow's defaults."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    rows = [json.loads(line) for line in documents(16 * MIB).splitlines()]
    table = pa.Table.from_pylist([{"text": row["text"], **row["meta"]} for row in rows])
    with pq.ParquetWriter(shard_path(folder, 0, SHARDS), table.schema) as writer:
        for _ in range(8):
            writer.write_table(table)
    write_copies(folder, SHARDS)


def write_features(folder: Path) -> None:
    """16 million rows of counts, categories and measurements."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    chance, count = np.random.default_rng(0), 4_000_000
    names = pa.array([f"category-{number}" for number in range(300)])
    columns = {
        "id": np.arange(count),
        "clicks": chance.poisson(20, count),
        "kind": names.take(chance.integers(0, len(names), count)),
        "price": pa.array(chance.random(count).round(3), mask=chance.random(count) < 0.1),
        "score": chance.standard_normal(count, np.float32),
    }
    pq.write_table(pa.table(columns), shard_path(folder, 0, SHARDS))
    write_copies(folder, SHARDS)


def write_small(folder: Path, shards: int, groups: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    numbers = range(4 * groups)
    table = pa.table({"id": numbers, "text": [f"row {number}" for number in numbers]})
    pq.write_table(table, shard_path(folder, 0, shards), row_group_size=4)
    write_copies(folder, shards)


def small(shards: int, groups: int) -> Path:
    return dataset(f"parquet-{shards}x{groups}", partial(write_small, shards=shards, groups=groups))


def compare_growth(bench: Bench, case: str, tenth: Path, whole: Path) -> None:
    """What a check of nearly nothing takes is left out. Less than the noise counts as that."""
    lines = [ckptcheck(folder) for folder in (small(1, 1), tenth, whole)]
    for what, measure, noise in (
        ("time", partial(seconds, runs=7), 0.005),
        ("memory", peak_mib, 1),
    ):
        base, less, more = map(measure, lines)
        growth = (more - base) / max(less - base, noise)
        ours = f"{more:.3f} s" if what == "time" else f"{more:.1f} MiB"
        result = f"{growth:.1f} times that of a tenth"
        bench.row(f"{case}, {what}", ours, "", result, "under 15 times", growth < 15)


def run(bench: Bench) -> None:
    for case, folder in (
        ("snappy Parquet, 700 MiB of text", dataset("parquet-corpus", write_corpus)),
        ("snappy Parquet, 16 million rows", dataset("parquet-features", write_features)),
    ):
        line = [sys.executable, "-c", READ_COLUMNS, str(folder)]
        theirs = float(subprocess.run(line, check=True, capture_output=True).stdout)
        ours = seconds(ckptcheck(folder), runs=5)
        bench.faster(case, ours, "DuckDB without its start-up", theirs, 1.5)
        bench.under(f"{case}, memory", peak_mib(ckptcheck(folder)), 256, "MiB")

    quick = seconds(ckptcheck("--quick", small(1000, 20)))
    bench.under("--quick, 1,000 Parquet shards", 1000 * quick, 200, "ms")
    compare_growth(bench, "10,000 Parquet shards", small(1000, 1), small(10_000, 1))
    compare_growth(bench, "100,000 row groups", small(1, 10_000), small(1, 100_000))
