"""The real loaders on what `repair --salvage` and `repair --rollback` write."""

import json
import os
import subprocess
import zipfile

import numpy as np
import pytest
import safetensors
import safetensors.torch
import tensorflow as tf
import torch
from checker import COMMAND, flipped, zeroed


def repair(*arguments):
    command = [COMMAND, "repair", "--json", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, timeout=900)
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]


def salvage(target, out, *options):
    """Returns the items that were lost."""
    status, lines = repair(target, "--salvage", out, *options)
    assert status == 0, lines
    return {line["item"] for line in lines if line["type"] == "lost"}


def spoil(path, change):
    path.write_bytes(change(path.read_bytes()))
    os.utime(path, (1_700_000_000, 1_700_000_000))


def spoil_value(path, value):
    spoil(path, lambda data: flipped(data, data.index(value.tobytes())))


def random_floats(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def test_an_object_checkpoint_restores_without_its_lost_variable(tmp_path):
    def model(*values):
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, -1.0)
        variables = dict(zip("abc", map(tf.Variable, values), strict=True))
        return tf.train.Checkpoint(table=table, **variables)

    values = [random_floats(seed, 50, 7) for seed in range(3)]
    saved = model(*values)
    saved.table.insert(["key"], [2.5])
    prefix = saved.write(str(tmp_path / "ckpt"))
    spoil_value(tmp_path / "ckpt.data-00000-of-00001", values[1])

    assert salvage(prefix, tmp_path / "out") == {"b/.ATTRIBUTES/VARIABLE_VALUE"}
    restored = model(*[np.zeros((50, 7), np.float32)] * 3)
    restored.read(str(tmp_path / "out")).expect_partial()
    assert np.array_equal(restored.a, values[0]) and np.array_equal(restored.c, values[2])
    assert not restored.b.numpy().any()
    assert restored.table.lookup(tf.constant("key")) == 2.5


def test_slices_strings_and_shards_load(tmp_path):
    kept, lost = random_floats(1, 8, 5), random_floats(2, 8, 5)
    text = np.array([b"", b"two", b"\0three" * 90], dtype=object)
    parts = [str(tmp_path / f"part{i}") for i in range(2)]
    for i, part in enumerate(parts):
        rows = slice(4 * i, 4 * i + 4)
        tf.raw_ops.SaveV2(
            prefix=part,
            tensor_names=["kept", "lost", f"text{i}", f"empty{i}"],
            shape_and_slices=[f"8 5 {4 * i},4:-"] * 2 + ["", ""],
            tensors=[kept[rows], lost[rows], tf.constant(text), tf.zeros([0, 3])],
        )
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=f"{tmp_path}/ckpt")
    spoil_value(tmp_path / "ckpt.data-00001-of-00002", lost[4:])

    assert salvage(tmp_path / "ckpt", tmp_path / "out") == {"lost"}
    reader = tf.train.load_checkpoint(str(tmp_path / "out"))
    assert set(reader.get_variable_to_shape_map()) == {"kept", "text0", "text1", "empty0", "empty1"}
    assert np.array_equal(reader.get_tensor("kept"), kept)
    assert list(reader.get_tensor("text1")) == list(text)
    assert reader.get_tensor("empty1").shape == (0, 3)


@pytest.mark.parametrize("place", [0.01, 0.5])
def test_a_bad_index_block_costs_only_its_own_tensors(tmp_path, place):
    names = [f"{i:05}/{'layer' * 40}" for i in range(4000)]
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "ckpt"),
        tensor_names=names,
        shape_and_slices=[""] * len(names),
        tensors=[tf.constant(i) for i in range(len(names))],
    )
    spoil(tmp_path / "ckpt.index", lambda data: flipped(data, int(len(data) * place)))

    assert len(salvage(tmp_path / "ckpt", tmp_path / "out")) == 1
    reader = tf.train.load_checkpoint(str(tmp_path / "out"))
    found = reader.get_variable_to_shape_map()
    assert 2000 < len(found) < 4000
    assert all(reader.get_tensor(name) == int(name[:5]) for name in found)


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
@pytest.mark.parametrize("damage", ["flip", "cut"])
def test_records_load(tmp_path, compression, damage):
    source, out = tmp_path / "a.tfrecord", tmp_path / "out"
    records = [np.random.default_rng(i).bytes(37 * i) for i in range(400)]
    with tf.io.TFRecordWriter(str(source), compression) as writer:
        for record in records:
            writer.write(record)
    middle = source.stat().st_size // 2
    spoil(source, lambda data: flipped(data, middle) if damage == "flip" else data[:middle])

    assert salvage(source, out)
    found = list(tf.data.TFRecordDataset(str(out), compression).as_numpy_iterator())
    present = set(found)
    assert found == [record for record in records if record in present]
    assert len(found) == 399 if damage == "flip" else 270 < len(found) < 290


@pytest.mark.parametrize("damage", ["cut", "hole", "seal"])
def test_safetensors_load(tmp_path, damage):
    source, out = tmp_path / "model.safetensors", tmp_path / "out.safetensors"
    types = [torch.float64, torch.float32, torch.bfloat16, torch.float16]
    tensors = {f'é"{i}': torch.randn(1001, 513).to(types[i % 4]) for i in range(8)}
    tensors |= {"empty": torch.zeros(0), "scalar": torch.tensor(3)}
    safetensors.torch.save_file(tensors, source, {"format": "pt", "note": "a\nb"})
    if damage == "seal":
        subprocess.run([COMMAND, "seal", source], check=True)
    changes = {
        "cut": lambda data: data[:-99],
        "hole": lambda data: zeroed(data, 1 << 23, 1 << 20),
        "seal": lambda data: flipped(data, 1 << 23),
    }
    spoil(source, changes[damage])

    lost = salvage(source, out)
    found = safetensors.torch.load_file(out)
    assert len(lost) == 1 and set(found) == set(tensors) - lost
    assert all(torch.equal(value, tensors[name]) for name, value in found.items())
    with safetensors.safe_open(out, "pt") as opened:
        assert opened.metadata() == {"format": "pt", "note": "a\nb"}


def test_a_completed_copy_loads(tmp_path):
    source, copy = tmp_path / "model.safetensors", tmp_path / "copy/model.safetensors"
    copy.parent.mkdir()
    weight = torch.randn(700, 1001)
    for path in source, copy:
        safetensors.torch.save_file({"weight": weight}, path)
    spoil(source, lambda data: data[:1_500_000])
    spoil(copy, lambda data: zeroed(data, 1 << 16, 1 << 16))

    assert not salvage(source, tmp_path / "out", "--from", copy.parent)
    assert torch.equal(safetensors.torch.load_file(tmp_path / "out")["weight"], weight)


@pytest.mark.parametrize("damage", ["cut", "zeroed"])
def test_a_torch_zip_loads(tmp_path, damage):
    source, out = tmp_path / "model.pt", tmp_path / "out.pt"
    state = {f"w{i}": torch.randn(i * 100, 257) for i in range(6)}
    state["magic"] = torch.frombuffer(bytearray(b"PK\7\10" * 999), dtype=torch.uint8)
    torch.save(state, source)
    with zipfile.ZipFile(source) as archive:
        start = archive.start_dir
    spoil(source, lambda data: data[:start] if damage == "cut" else zeroed(data, start, len(data)))

    assert not salvage(source, out)
    for mmap in False, True:
        found = torch.load(out, mmap=mmap)
        assert all(torch.equal(found[name], value) for name, value in state.items())


@pytest.mark.parametrize("pointer", ["kept", "lost", "garbled"])
def test_training_resumes_after_a_rollback(tmp_path, pointer):
    step = tf.Variable(0)

    def manager():
        return tf.train.CheckpointManager(tf.train.Checkpoint(step=step), str(tmp_path), 3)

    first = manager()
    for _ in range(4):
        step.assign_add(1)
        first.save()
    spoil(tmp_path / "ckpt-4.data-00000-of-00001", lambda data: data[:-1])
    if pointer == "lost":
        (tmp_path / "checkpoint").unlink()
    elif pointer == "garbled":
        spoil(tmp_path / "checkpoint", lambda data: zeroed(data, 0, 50))

    repair(tmp_path, "--rollback")
    assert tf.train.latest_checkpoint(str(tmp_path)) == str(tmp_path / "ckpt-3")
    second = manager()
    second.restore_or_initialize()
    assert step == 3
    for _ in range(2):
        second.save()
    assert (tmp_path / "ckpt-2.index").exists() == (pointer != "kept")
