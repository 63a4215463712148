"""Writes tests/samples/tensorflow with TensorFlow itself.

Run it as `python -P tests/samples/generate/tensorflow.py [SAMPLE...]`: without -P, this file's name
hides the real package. Each writer fills the current folder, so that no path enters a sample.
"""

import contextlib
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import tensorflow as tf
from tensorflow.python.checkpoint.sharding.sharding_policies import MaxShardSizePolicy

v1 = tf.compat.v1
NUMERIC = (
    "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 "
    "complex128"
)
NARROW = "bfloat16 float8_e5m2 float8_e4m3fn int4 uint4"


def weights(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def dense(inputs: int, outputs: int) -> Any:
    kernel, bias = weights(inputs, outputs), weights(outputs)
    return tf.train.Checkpoint(kernel=tf.Variable(kernel), bias=tf.Variable(bias))


def save_tensors(prefix: str, tensors: dict[str, Any]) -> None:
    tf.raw_ops.SaveV2(
        prefix=prefix,
        tensor_names=list(tensors),
        shape_and_slices=[""] * len(tensors),
        tensors=list(tensors.values()),
    )


def checkpoint() -> None:
    model = tf.train.Checkpoint(body=dense(32, 64), head=dense(64, 10))
    manager = tf.train.CheckpointManager(model, ".", max_to_keep=2)
    for step in (1, 2):
        model.head.kernel.assign(weights(64, 10, seed=step))
        manager.save()


def dtypes() -> None:
    types = {name: np.dtype(name) for name in NUMERIC.split()}
    types |= {name: np.dtype(getattr(ml_dtypes, name)) for name in NARROW.split()}
    tensors = {name: np.arange(1, 7).reshape(2, 3).astype(kind) for name, kind in types.items()}
    tensors |= {name: tf.constant([1, 2], name) for name in ("qint8", "quint8", "qint32")}
    save_tensors("all", tensors | {"scalar": 2.5, "empty": tf.zeros([0, 4])})


def strings() -> None:
    tensors = {
        "words": [["alpha", "", "gamma"], ["d" * 200, "é", "omega"]],
        "one": "a single string",
        "blank": "",
        "none": tf.constant([], tf.string),
    }
    save_tensors("text", tensors)


def iterator() -> None:
    numbers = iter(tf.data.Dataset.range(20).shuffle(4, seed=1))
    next(numbers)
    tf.train.Checkpoint(iterator=numbers).write("input")


def sliced() -> None:
    model = tf.train.Checkpoint(cube=tf.Variable(weights(5, 7, 9)), row=tf.Variable(weights(200)))
    policy = MaxShardSizePolicy(max_shard_size=600)
    model.write("big", tf.train.CheckpointOptions(experimental_sharding_callback=policy))


@contextlib.contextmanager
def session() -> Iterator[Any]:
    config = v1.ConfigProto(device_count={"CPU": 2})
    with tf.Graph().as_default(), v1.Session(config=config) as running:
        yield running


def graph_variable(name: str, *shape: int) -> Any:
    return v1.Variable(weights(*shape), name=name, use_resource=False)


def saver(version: int = 2, sharded: bool = True) -> None:
    """A variable in two partitions and a plain one, on two devices."""
    with session() as running:
        for part in (0, 1):
            with tf.device(f"/cpu:{part}"):
                rows = graph_variable(f"embedding/part_{part}", 70, 2)
            where = tf.Variable.SaveSliceInfo("embedding", [140, 2], [70 * part, 0], [70, 2])
            rows._set_save_slice_info(where)
        with tf.device("/cpu:0"):
            graph_variable("bias", 8)
        running.run(v1.global_variables_initializer())
        writer = v1.train.Saver(write_version=version, sharded=sharded, save_relative_paths=True)
        writer.save(running, "./model.ckpt", global_step=10)


def saved_model() -> None:
    with tempfile.TemporaryDirectory() as folder:
        vocabulary = Path(folder, "vocab.txt")
        vocabulary.write_text("alpha\nbeta\n")
        model = tf.Module()
        model.kernel = tf.Variable(weights(8, 4))
        model.vocabulary = tf.saved_model.Asset(str(vocabulary))
        tf.saved_model.save(model, ".")


def graph_export(frozen: bool = False, as_text: bool = False) -> None:
    """A SavedModel as TensorFlow 1 wrote it, with its asset in a collection."""
    vocabulary = Path("vocab.txt")
    vocabulary.write_text("alpha\nbeta\n")
    with session() as running:
        if frozen:
            tf.constant(weights(8, 4), name="kernel")
        else:
            running.run(graph_variable("kernel", 8, 4).initializer)
        builder = v1.saved_model.Builder("export")
        assets = [tf.constant(vocabulary.name)]
        builder.add_meta_graph_and_variables(running, ["serve"], assets_collection=assets)
        builder.save(as_text=as_text)
    vocabulary.unlink()
    for part in list(Path("export").iterdir()):
        part.rename(part.name)
    Path("export").rmdir()


def cache() -> None:
    list(tf.data.Dataset.from_tensor_slices((weights(20, 3), np.arange(20))).cache("./train"))
    list(tf.data.Dataset.range(0).cache("./nothing"))


SAMPLES: dict[str, Callable[[], None]] = {
    "good-checkpoint": checkpoint,
    "good-dtypes": dtypes,
    "good-strings": strings,
    "good-iterator": iterator,
    "good-sliced": sliced,
    "good-saver": saver,
    "good-v1": lambda: saver(version=1, sharded=False),
    "good-v1-sharded": lambda: saver(version=1),
    "good-saved-model": saved_model,
    "good-graph-export": graph_export,
    "good-frozen-export": lambda: graph_export(frozen=True),
    "good-text-export": lambda: graph_export(as_text=True),
    "good-cache": cache,
}


def write(name: str, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    with contextlib.chdir(folder):
        SAMPLES[name]()


if __name__ == "__main__":
    for sample in sys.argv[1:] or SAMPLES:
        write(sample, Path(__file__).resolve().parents[1] / "tensorflow" / sample)
