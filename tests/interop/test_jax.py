"""Our verdicts against those of Flax, Orbax and TensorStore."""

import json
import random
import shutil

import jax
import ml_dtypes
import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest
import tensorstore as ts
from checker import check, flipped, replaced, zeroed
from flax import nnx, serialization
from flax.training import checkpoints

jax.config.update("jax_num_cpu_devices", 4)

NUMPY_TYPES = (
    "bool int8 int16 int32 int64 uint8 uint64 float16 float32 float64 complex64 complex128"
)
NARROW_TYPES = (
    "bfloat16 float8_e5m2 float8_e4m3fn float8_e4m3fnuz float8_e3m4 float4_e2m1fn int4 int2"
)
LAYOUTS = [
    {"use_ocdbt": ocdbt, "use_zarr3": zarr3, "use_compression": compression}
    for ocdbt in (True, False)
    for zarr3 in (True, False)
    for compression in (True, False)
]
# Restore copes without these, but a cut one is still not what was written.
ADVISORY = ("_CHECKPOINT_METADATA", "_sharding", "process_0")


def weights(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def every_type():
    types = [*NUMPY_TYPES.split(), *(getattr(ml_dtypes, name) for name in NARROW_TYPES.split())]
    return {np.dtype(each).name: np.ones(700).astype(each) for each in types}


def sharded(array, *axes):
    mesh = jax.sharding.Mesh(np.array(jax.devices()).reshape(2, 2), ("x", "y"))
    return jax.device_put(array, jax.NamedSharding(mesh, jax.sharding.PartitionSpec(*axes)))


def state():
    params = {"blocks": sharded(weights(64, 48), "x", "y"), "copies": sharded(weights(40, 40))}
    return {"params": params, "zeros": np.zeros(9), "step": 3, "name": "é", "none": None}


def save(path, tree, **options):
    checkpointer = ocp.Checkpointer(ocp.PyTreeCheckpointHandler(**options))
    checkpointer.save(path, tree)
    return checkpointer


def restores(checkpointer, path, tree):
    try:
        restored = checkpointer.restore(path)
        return all(jax.tree.leaves(jax.tree.map(np.array_equal, restored, tree)))
    except Exception:
        return False


def loads(content):
    try:
        serialization.msgpack_restore(content)
    except Exception:
        return False
    return True


def assert_sound(path):
    report = check(path)
    assert (report.exit, report.errors, report.warnings) == (0, [], [])
    return report


def test_flax_files_are_damaged_exactly_when_flax_refuses_them(tmp_path, monkeypatch):
    monkeypatch.setattr(serialization, "MAX_CHUNK_SIZE", 64)
    tree = {"dense": {"kernel": weights(6, 5), "bias": weights(3)}, "more": [1j, "a", None, 300]}
    sound = serialization.to_bytes(tree)
    variants = [sound[:size] for size in range(len(sound))]
    variants += [zeroed(sound, offset, 24) for offset in range(len(sound))]
    variants += [flipped(sound, offset, offset % 8) for offset in range(len(sound))]
    for index, content in enumerate(variants):
        (tmp_path / f"checkpoint_{index}").write_bytes(content)
    (tmp_path / "checkpoint_").write_bytes(sound)
    found = {a["path"].rsplit("_", 1)[1]: a["status"] for a in check(tmp_path).artifacts}
    for index, content in enumerate(variants):
        if loads(content):
            assert found.get(str(index)) != "damaged", index
        elif content.count(b"float32") == sound.count(b"float32") or len(content) < len(sound):
            assert found.get(str(index)) == "damaged", index  # an unknown type name is let pass


def test_flax_takes_every_type(tmp_path):
    (tmp_path / "all.msgpack").write_bytes(serialization.to_bytes(every_type()))
    assert assert_sound(tmp_path).statuses == {"wellformed"}


@pytest.mark.parametrize("orbax", [False, True])
def test_flax_runs(tmp_path, monkeypatch, orbax):
    monkeypatch.setitem(checkpoints.config._values, "flax_use_orbax_checkpointing", orbax)
    for step in (0.5, 10):
        checkpoints.save_checkpoint(tmp_path, {"w": weights(30, 30)}, step, prefix="ema_", keep=2)
    formats = [artifact["format"] for artifact in assert_sound(tmp_path).artifacts]
    assert formats == ["orbax" if orbax else "flax"] * 2


@pytest.mark.parametrize("layout", LAYOUTS, ids=str)
def test_a_lost_or_cut_file_is_damage_exactly_when_restore_fails(tmp_path, layout):
    path, tree = tmp_path / "ckpt", state()
    checkpointer = save(path, tree, **layout)
    assert assert_sound(path).statuses == {"wellformed"}
    for file in [each for each in path.rglob("*") if each.is_file()]:
        content = file.read_bytes()
        with replaced(file, content[: len(content) // 2]):
            file.touch()  # or TensorStore answers from its cache
            expected = file.name in ADVISORY or not restores(checkpointer, path, tree)
            assert bool(check(path).errors) == expected, f"{file} cut"
            file.unlink()
            expected = file.name not in ADVISORY and not restores(checkpointer, path, tree)
            assert bool(check(path).errors) == expected, f"{file} lost"


@pytest.mark.parametrize("zarr3", [False, True])
def test_changed_chunks_are_found_when_they_no_longer_decode(tmp_path, zarr3):
    path = tmp_path / "ckpt"
    checkpointer = save(path, {"w": weights(200, 100)}, use_ocdbt=False, use_zarr3=zarr3)
    chunk = path / ("w/c/0/0" if zarr3 else "w/0.0")
    sound, rng = chunk.read_bytes(), random.Random(1)
    for offset in [*range(12), *rng.sample(range(len(sound)), 12)]:
        for content in (flipped(sound, offset), zeroed(sound, offset, 4096)):
            with replaced(chunk, content):
                report = check(path)
                assert "verified" not in report.statuses
                if not report.errors:
                    checkpointer.restore(path)


@pytest.mark.parametrize("layout", LAYOUTS[::2], ids=str)
def test_orbax_takes_every_type_and_name(tmp_path, layout):
    tree = every_type() | {"key": jax.random.key(0), "a.b": {"c/d": 1.5, "é ~": True}, "e/": 1}
    save(tmp_path / "ckpt", tree, **layout)
    assert len(assert_sound(tmp_path / "ckpt").artifacts) == 1


def test_many_small_chunks_and_a_nan_among_them(tmp_path):
    array = weights(256, 256)
    array[200, 100] = np.nan
    chunked = {"w": ocp.SaveArgs(chunk_byte_size=2048)}
    args = ocp.args.PyTreeSave({"w": array}, save_args=chunked, ocdbt_target_data_file_size=50000)
    ocp.PyTreeCheckpointer().save(tmp_path / "ckpt", args=args)
    assert [(f["code"], f["item"]) for f in check(tmp_path).warnings] == [("nan", "w")]


def test_a_managed_run_with_every_kind_of_item(tmp_path):
    model = nnx.Linear(64, 64, rngs=nnx.Rngs(0))
    options = ocp.CheckpointManagerOptions(
        best_fn=lambda metrics: metrics["loss"], step_prefix="step", step_format_fixed_length=6
    )
    items = {
        "model": ocp.args.StandardSave(nnx.state(model)),
        "optimizer": ocp.args.StandardSave(optax.adam(0.1).init({"w": weights(40, 40)})),
        "config": ocp.args.JsonSave({"rate": float("nan")}),
        "lone": ocp.args.ArraySave(weights(5)),
        "key": ocp.args.JaxRandomKeySave(jax.random.key(1)),
        "numpy_key": ocp.args.NumpyRandomKeySave(np.random.get_state()),
    }
    with ocp.CheckpointManager(tmp_path, options=options, metadata={"run": 1}) as manager:
        for step in (1, 2):
            manager.save(step, args=ocp.args.Composite(**items), metrics={"loss": 1.0})
    report = assert_sound(tmp_path)
    assert (len(report.artifacts), report.summary["unrecognised"]) == (2, 1)
    shutil.rmtree(tmp_path / "step_000002/metrics")
    report = check(tmp_path)
    assert (report.exit, [f["code"] for f in report.warnings]) == (0, ["missing"])
    shutil.rmtree(tmp_path / "step_000002/config")
    assert [f["code"] for f in check(tmp_path).errors] == ["missing"]


def test_a_save_that_stops_before_its_commit_is_unfinished(tmp_path, monkeypatch):
    async def stop(*_):
        raise InterruptedError

    monkeypatch.setattr(ocp.path.atomicity.AtomicRenameTemporaryPath, "finalize", stop)
    with pytest.raises(InterruptedError):
        save(tmp_path / "5", state())
    assert [f["code"] for f in check(tmp_path).errors] == ["unfinished"]
    (draft,) = tmp_path.iterdir()
    draft.rename(tmp_path / "5")
    assert [f["code"] for f in check(tmp_path).errors] == ["unfinished"]


def test_the_v1_api_and_its_partial_saves(tmp_path):
    ocp.v1.save_checkpointables(tmp_path / "whole", {"state": state(), "config": {"a": 1}})
    assert_sound(tmp_path)
    for name in "ab":
        ocp.v1.partial.save(tmp_path / "parts", {name: weights(40, 40)})
    assert "unfinished" in [f["code"] for f in check(tmp_path).errors]
    ocp.v1.partial.finalize(tmp_path / "parts")
    assert len(assert_sound(tmp_path).artifacts) == 2


@pytest.mark.parametrize("node_bytes", [150, 1000, 100000])
def test_ocdbt_keys_are_those_of_tensorstore(tmp_path, node_bytes):
    config = {"max_decoded_node_bytes": node_bytes, "version_tree_arity_log2": 1}
    spec = {"driver": "ocdbt", "base": f"file://{tmp_path}/", "config": config}
    store, rng = ts.KvStore.open(spec).result(), random.Random(node_bytes)
    for index in range(150):
        store[f"layer/{rng.randrange(99)}/é/{index}"] = rng.randbytes(rng.randrange(300))
    assert_sound(tmp_path)
    store.delete_range(ts.KvStore.KeyRange("layer/3", "layer/7")).result()
    assert_sound(tmp_path)
    store.delete_range(ts.KvStore.KeyRange()).result()
    assert_sound(tmp_path)


@pytest.mark.parametrize(
    "driver, metadata",
    [
        ("zarr", {"chunks": [7, 9], "compressor": {"id": "zlib"}, "order": "F"}),
        ("zarr", {"chunks": [7, 9], "compressor": {"id": "blosc"}, "dtype": ">f4"}),
        ("zarr3", {"codecs": ["bytes", "gzip"], "chunk_key_encoding": {"name": "v2"}}),
        (
            "zarr3",
            {"codecs": [{"name": "transpose", "configuration": {"order": [1, 0]}}, "crc32c"]},
        ),
    ],
    ids=json.dumps,
)
def test_other_zarr_codecs(tmp_path, driver, metadata):
    array = weights(20, 20)
    spec = {"driver": driver, "kvstore": f"file://{tmp_path}", "metadata": metadata}
    ts.open(spec, create=True, dtype=ts.float32, shape=array.shape).result().write(array).result()
    assert_sound(tmp_path)
    chunk = max((f for f in tmp_path.rglob("[0-9]*") if f.is_file()), key=str)
    chunk.write_bytes(chunk.read_bytes()[:-12])
    assert check(tmp_path).errors
    with pytest.raises(ValueError):
        ts.open(spec).result().read().result()
