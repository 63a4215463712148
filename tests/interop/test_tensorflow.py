"""Our verdicts against TensorFlow's own, on files that it has just written."""

import importlib.util
import random
import shutil
import struct
from pathlib import Path

import google_crc32c
import numpy as np
import pytest
import tensorflow as tf
import tf_keras
from checker import check, flipped, replaced, zeroed
from google.protobuf.message import DecodeError
from tensorflow.core.protobuf import (
    fingerprint_pb2,
    meta_graph_pb2,
    saved_model_pb2,
    tensor_bundle_pb2,
)

spec = importlib.util.spec_from_file_location(
    "samples", Path(__file__).parents[1] / "samples/generate/tensorflow.py"
)
samples = importlib.util.module_from_spec(spec)
spec.loader.exec_module(samples)

PREFIXES = {
    "good-checkpoint": "ckpt-2",
    "good-strings": "text",
    "good-sliced": "big",
    "good-saver": "model.ckpt-10",
    "good-v1": "model.ckpt-10",
    "good-cache": "train",
}


def read_all(prefix):
    types = tf.train.load_checkpoint(str(prefix)).get_variable_to_dtype_map()
    tensors = tf.raw_ops.RestoreV2(
        prefix=str(prefix),
        tensor_names=list(types),
        shape_and_slices=[""] * len(types),
        dtypes=list(types.values()),
    )
    return {name: tensor.numpy() for name, tensor in zip(types, tensors, strict=True)}


def assert_sound(*targets):
    report = check(*targets)
    assert (report.exit, report.errors, report.warnings) == (0, [], [])
    return report


def damaged_versions(data, count=8):
    rng = random.Random(len(data))
    for _ in range(count):
        at = rng.randrange(len(data))
        versions = data[:at], flipped(data, at, rng.randrange(8)), zeroed(data, at, 64)
        yield from (version for version in versions if version != data)


@pytest.mark.parametrize("sample", samples.SAMPLES)
def test_fresh_files_are_sound(sample, tmp_path):
    samples.write(sample, tmp_path)
    assert assert_sound(tmp_path).summary["unrecognised"] == 0


@pytest.mark.parametrize("sample", PREFIXES)
def test_any_damage_to_a_checkpoint_is_found(sample, tmp_path):
    samples.write(sample, tmp_path)
    prefix = tmp_path / PREFIXES[sample]
    assert read_all(prefix)
    assert assert_sound(prefix).statuses == {"verified"}
    for file in tmp_path.glob(f"{prefix.name}*"):
        for version in damaged_versions(file.read_bytes()) if file.suffix != ".meta" else ():
            with replaced(file, version):
                assert check(prefix).exit == 1


def test_the_damaged_tensor_is_the_one_that_tensorflow_cannot_read(tmp_path):
    samples.write("good-checkpoint", tmp_path)
    shard = tmp_path / "ckpt-2.data-00000-of-00001"
    data = shard.read_bytes()
    for at in range(0, len(data), 499):
        with replaced(shard, flipped(data, at)):
            (finding,) = check(tmp_path / "ckpt-2").errors
            with pytest.raises(tf.errors.OpError):
                tf.train.load_variable(str(tmp_path / "ckpt-2"), finding["item"])


def test_a_damaged_second_index_block_is_found(tmp_path):
    prefix = tmp_path / "wide"
    samples.save_tensors(str(prefix), {f"{i:05}/{'x' * 60}": np.int8(1) for i in range(4000)})
    assert_sound(prefix)
    index = prefix.with_suffix(".index")
    with replaced(index, flipped(index.read_bytes(), 280_000)):
        assert [finding["code"] for finding in check(prefix).errors] == ["checksum"]


@pytest.mark.parametrize(
    ("sample", "name", "message"),
    [
        ("good-saved-model", "saved_model.pb", saved_model_pb2.SavedModel),
        ("good-saver", "model.ckpt-10.meta", meta_graph_pb2.MetaGraphDef),
    ],
)
def test_a_graph_is_damaged_only_if_protobuf_agrees(sample, name, message, tmp_path):
    samples.write(sample, tmp_path)
    file = tmp_path / name
    refused = found = 0
    for version in damaged_versions(file.read_bytes(), count=100):
        with replaced(file, version):
            codes = {finding["code"] for finding in check(tmp_path).errors}
        try:
            message.FromString(version)
        except DecodeError:
            refused += 1
            found += bool(codes)
        else:
            assert "malformed" not in codes
    assert found > 0.9 * refused


def test_a_state_file_is_damaged_exactly_if_tensorflow_finds_no_save(tmp_path):
    samples.write("good-checkpoint", tmp_path)
    state = tmp_path / "checkpoint"
    text = state.read_bytes()
    for version in [text[:size] for size in range(len(text))] + list(damaged_versions(text, 60)):
        with replaced(state, version):
            try:
                latest = tf.train.latest_checkpoint(tmp_path)
            except ValueError:
                latest = None
            report = check(tmp_path)
        assert report.exit == (0 if latest else 1), version


def test_the_fingerprint_is_tensorflows_at_any_length(tmp_path):
    for size in range(70, 270):
        model = saved_model_pb2.SavedModel()
        model.meta_graphs.add().graph_def.node.add().name = "n" * size
        data = model.SerializeToString()
        (value,) = struct.unpack("<Q", tf.fingerprint([data]).numpy().tobytes())
        recorded = fingerprint_pb2.FingerprintDef(saved_model_checksum=value)
        folder = tmp_path / str(size)
        folder.mkdir()
        (folder / "saved_model.pb").write_bytes(data)
        (folder / "fingerprint.pb").write_bytes(recorded.SerializeToString())
    assert assert_sound(tmp_path).summary["verified"] == 200


def test_what_keras_saves_is_sound(tmp_path):
    layers = tf_keras.layers
    text = layers.TextVectorization(vocabulary=["alpha", "beta"], output_sequence_length=4)
    inputs = tf_keras.Input((1,), dtype=tf.string)
    model = tf_keras.Sequential([inputs, text, layers.Embedding(8, 4), layers.LSTM(2)])
    model.save(tmp_path / "export", save_format="tf")
    model.save_weights(f"{tmp_path}/folder/")
    model.save_weights(f"{tmp_path}/trial/checkpoint")
    assert assert_sound(tmp_path).summary["unrecognised"] == 0


def test_a_variable_cut_along_several_axes_is_sound(tmp_path):
    model = tf.train.Checkpoint(
        wide=tf.Variable(samples.weights(3, 20_000)),
        cube=tf.Variable(samples.weights(70, 9, 130)),
        text=tf.Variable(["word" * 50] * 300),
    )
    policy = samples.MaxShardSizePolicy(max_shard_size=30_000)
    options = tf.train.CheckpointOptions(experimental_sharding_callback=policy)
    assert assert_sound(model.write(str(tmp_path / "big"), options)).statuses == {"verified"}


def test_a_cache_is_unfinished_until_it_has_been_read_to_its_end(tmp_path):
    (tmp_path / "live").mkdir()
    elements = iter(tf.data.Dataset.range(10).cache(str(tmp_path / "live/train")))
    next(elements)
    tf.train.Checkpoint(elements=elements).write(str(tmp_path / "position"))
    next(elements)
    shutil.copytree(tmp_path / "live", tmp_path / "killed")
    assert [finding["code"] for finding in check(tmp_path / "killed").errors] == ["unfinished"]
    with pytest.raises(tf.errors.AlreadyExistsError):
        list(tf.data.Dataset.range(10).cache(str(tmp_path / "killed/train")))
    list(elements)
    assert assert_sound(tmp_path / "live", tmp_path / "position").statuses == {"verified"}


# Python cannot make TensorFlow write padding, snappy or big-endian bundles, but it can load them.


def varint(value):
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + varint(value >> 7)


def masked_crc(data):
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def table(rows, snappy):
    blocks = bytearray()

    def add_block(rows):
        block = b"".join(b"\0" + varint(len(k)) + varint(len(v)) + k + v for k, v in rows)
        block += struct.pack("<II", 0, 1)
        if snappy:  # one literal, with a length of two bytes
            block = varint(len(block)) + struct.pack("<BH", 61 << 2, len(block) - 1) + block
        handle = varint(len(blocks)) + varint(len(block))
        block += bytes([snappy])
        blocks.extend(block + struct.pack("<I", masked_crc(block)))
        return handle

    index = [(rows[-1][0], add_block(rows))]
    handles = add_block([]) + add_block(index)
    return blocks + handles.ljust(40, b"\0") + struct.pack("<Q", 0xDB4775248B80FB57)


def encode(array, order):
    """The stored bytes of a tensor, and the bytes that its CRC covers."""
    if array.dtype != object:
        return [array.astype(array.dtype.newbyteorder(order)).tobytes()] * 2
    lengths = b"".join(struct.pack(f"{order}I", len(text)) for text in array)
    rest = struct.pack(f"{order}I", masked_crc(lengths)) + b"".join(array)
    return b"".join(varint(len(text)) for text in array) + rest, lengths + rest


@pytest.mark.parametrize(
    ("order", "alignment", "snappy"), [(">", 1, False), ("<", 64, False), ("<", 1, True)]
)
def test_rarer_layouts_that_tensorflow_loads_are_verified(order, alignment, snappy, tmp_path):
    tensors = {
        "kernel": samples.weights(7, 5),
        "one": np.array([b"alone"], object),
        "words": np.array([b"alpha", b"", b"b" * 300], object),
    }
    header = tensor_bundle_pb2.BundleHeaderProto(
        num_shards=1, endianness=int(order == ">"), version={"producer": 1}
    )
    rows, data = [(b"", header.SerializeToString())], b""
    for name, array in tensors.items():
        stored, covered = encode(array, order)
        entry = tensor_bundle_pb2.BundleEntryProto(
            dtype=tf.as_dtype(array.dtype).as_datatype_enum,
            shape=tf.TensorShape(array.shape).as_proto(),
            offset=len(data),
            size=len(stored),
            crc32c=masked_crc(covered),
        )
        rows.append((name.encode(), entry.SerializeToString()))
        data += stored + bytes(-len(stored) % alignment)
    (tmp_path / "t.index").write_bytes(table(rows, snappy))
    (tmp_path / "t.data-00000-of-00001").write_bytes(data)
    np.testing.assert_equal(read_all(tmp_path / "t"), tensors)
    assert assert_sound(tmp_path / "t").statuses == {"verified"}
