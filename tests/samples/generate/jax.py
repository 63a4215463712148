"""Writes tests/samples/jax with Flax, Orbax and TensorStore.

Run it as `python -P tests/samples/generate/jax.py [SAMPLE...]`: without -P, this file's name hides
the real package. T5X and early Orbax no longer install, so their layouts are written with the same
two libraries that they call.
"""

import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import ml_dtypes
import numpy as np
import orbax.checkpoint as ocp
import tensorstore as ts
from flax import serialization

BYTES = {"name": "bytes", "configuration": {"endian": "little"}}


def weights(*shape: int) -> Any:
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def state() -> dict[str, Any]:
    """The kernel is two chunks, each too large to be inline in an OCDBT node."""
    mesh = jax.sharding.Mesh(np.array(jax.devices()[:2]), ("rows",))
    rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
    dense = {"kernel": jax.device_put(weights(32, 24), rows), "bias": np.zeros(24, np.float32)}
    return {"dense": dense, "opt": (None, {}), "step": 7, "name": "tiny"}


def flax_model(folder: Path) -> None:
    tree = {
        "dense": {"kernel": weights(16, 8), "bias": weights(8).astype(ml_dtypes.bfloat16)},
        "packed": np.arange(6).astype(ml_dtypes.int4),
        "words": np.array(["ab", "c"]),
        "extras": [np.float32(1.5), 1 + 2j, None, "text", b"bytes", -70000, 2.5, {}],
    }
    (folder / "flax_model.msgpack").write_bytes(serialization.to_bytes(tree))


def flax_chunked(folder: Path) -> None:
    with mock.patch.object(serialization, "MAX_CHUNK_SIZE", 128):
        (folder / "big.msgpack").write_bytes(serialization.to_bytes({"table": weights(10, 9)}))


def orbax(folder: Path, tree: Callable[[], Any] = state, **options: bool) -> None:
    ocp.Checkpointer(ocp.PyTreeCheckpointHandler(**options)).save(folder, tree(), force=True)


def odd_names() -> Any:
    return {"a.b": {"c/d": weights(3)}, "linear/~/é": weights(2), "end/": weights(4), "/top": 1.5}


def orbax_run(folder: Path) -> None:
    with ocp.CheckpointManager(folder) as manager:
        items = {"state": ocp.args.PyTreeSave(state()), "config": ocp.args.JsonSave({"rate": 0.1})}
        manager.save(100, args=ocp.args.Composite(**items))


def orbax_v1(folder: Path) -> None:
    items = {"state": {"w": weights(4, 4), "name": "tiny"}, "config": {"rate": 0.1}}
    ocp.v1.save_checkpointables(folder, items, overwrite=True)


def write_array(kvstore: Any, array: Any, driver: str = "zarr", **metadata: Any) -> None:
    spec = {"driver": driver, "kvstore": kvstore, "metadata": {"shape": array.shape, **metadata}}
    ts.open(spec, create=True, dtype=array.dtype).result().write(array).result()


def orbax_early(folder: Path) -> None:
    zstd = {"id": "zstd"}
    write_array(f"file://{folder}/dense.kernel", weights(8, 8), chunks=[4, 8], compressor=zstd)
    tree = {"dense": {"kernel": "PLACEHOLDER://dense.kernel", "bias": weights(8)}, "step": 7}
    (folder / "checkpoint").write_bytes(serialization.to_bytes(tree))


def t5x(folder: Path) -> None:
    name, metadata = "target.dense.kernel", {"chunks": [4, 8], "compressor": {"id": "gzip"}}
    write_array(f"file://{folder}/{name}", weights(8, 8), "zarr", **metadata)
    kernel = {
        "driver": "zarr",
        "dtype": "float32",
        "kvstore": {"bucket": "t5x-dummy-bucket", "driver": "gcs", "path": f"{name}/"},
        "metadata": {**metadata, "shape": [8, 8]},
    }
    optimizer = {"state": {"step": np.int32(7)}, "target": {"dense": {"kernel": kernel}}}
    content = serialization.msgpack_serialize({"version": 3, "optimizer": optimizer})
    (folder / "checkpoint").write_bytes(content)


def ocdbt(folder: Path, **config: Any) -> None:
    """Small nodes make a tree of several levels, and a second commit leaves history."""
    config |= {"max_decoded_node_bytes": 200, "max_inline_value_bytes": 16}
    store = ts.KvStore.open({"driver": "ocdbt", "base": f"file://{folder}/", "config": config})
    for count in (3, 40):
        with ts.Transaction(atomic=True) as transaction:
            for index in range(count):
                key = f"layers/{index:02}/value"
                store.result().with_transaction(transaction)[key] = bytes(range(index))


def zarr_shards(folder: Path, index_location: str) -> None:
    """Two shards of four chunks, of which some are cut by the array's edge or lie beyond it."""
    sharding = {
        "chunk_shape": [4, 4],
        "codecs": [BYTES, {"name": "zstd"}, {"name": "crc32c"}],
        "index_codecs": [BYTES, {"name": "crc32c"}],
        "index_location": index_location,
    }
    write_array(
        f"file://{folder}",
        weights(10, 7),
        "zarr3",
        chunk_grid={"name": "regular", "configuration": {"chunk_shape": [8, 8]}},
        codecs=[{"name": "sharding_indexed", "configuration": sharding}],
    )


def zarr_blosc(folder: Path) -> None:
    blosc = {"id": "blosc"}
    write_array(
        f"file://{folder}", weights(8, 8), chunks=[4, 8], compressor=blosc, dimension_separator="/"
    )


SAMPLES: dict[str, Callable[[Path], None]] = {
    "good-flax": flax_model,
    "good-flax-chunked": flax_chunked,
    "good-orbax": orbax,
    "good-orbax-zarr3": partial(orbax, use_zarr3=True),
    "good-orbax-folders": partial(orbax, use_ocdbt=False),
    "good-orbax-folders-zarr3": partial(orbax, use_ocdbt=False, use_zarr3=True),
    "good-orbax-uncompressed": partial(orbax, use_ocdbt=False, use_compression=False),
    "good-orbax-strings": partial(orbax, tree=lambda: {"name": "tiny"}),
    "good-orbax-odd-names": partial(orbax, tree=odd_names),
    "good-orbax-nan": partial(orbax, tree=lambda: {"w": np.array([1, np.nan], np.float32)}),
    "good-orbax-run": orbax_run,
    "good-orbax-v1": orbax_v1,
    "good-orbax-early": orbax_early,
    "good-t5x": t5x,
    "good-ocdbt-deep": partial(ocdbt, compression=None),
    "good-ocdbt-numbered": partial(ocdbt, manifest_kind="numbered"),
    "good-zarr-shards": partial(zarr_shards, index_location="end"),
    "good-zarr-index-first": partial(zarr_shards, index_location="start"),
    "good-zarr-blosc": zarr_blosc,
}


def main() -> None:
    jax.config.update("jax_num_cpu_devices", 2)
    for name in sys.argv[1:] or SAMPLES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, name)
            folder.mkdir()
            SAMPLES[name](folder)
            for marker in folder.rglob("commit_success.txt"):
                marker.write_text(marker.read_text().replace(scratch, ""))
            sample = Path(__file__).parents[1] / "jax" / name
            shutil.rmtree(sample, ignore_errors=True)
            shutil.copytree(folder, sample)


if __name__ == "__main__":
    main()
