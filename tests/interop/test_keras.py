"""Our verdicts against those of Keras and tf-keras, on files that they have just written."""

import shutil
import warnings
import zipfile

import h5py
import keras
import numpy as np
import pytest
import tf_keras
from checker import check, flipped, replaced
from test_hdf5 import datasets, listed

warnings.simplefilter("ignore")
SHARD = 2100 / 2**30


def build(library, dtype="float32"):
    layers = library.layers
    model = library.Sequential(
        [
            library.Input((16,)),
            layers.Dense(32, dtype=dtype, name="first"),
            layers.BatchNormalization(),
            layers.Dropout(0.1),
            layers.Dense(8, name="last"),
        ]
    )
    model.compile("adam", library.losses.MeanSquaredError())
    model.optimizer.build(model.trainable_variables)
    return model


def whole(library, name, **options):
    def write(folder):
        build(library).save(str(folder / name), **options)
        return lambda: library.models.load_model(str(folder / name), compile=False)

    return write


def weights(library, name, dtype="float32", **options):
    def write(folder):
        model = build(library, dtype)
        model.save_weights(str(folder / name), **options)
        saved = model.get_weights()

        def load():
            # Keras can pass over a lost shard without an error, so look at what arrived.
            model.set_weights([np.full_like(value, 7) for value in saved])
            model.load_weights(str(folder / name))
            assert all(map(np.array_equal, saved, model.get_weights()))

        return load

    return write


SAVES = {
    "zip": (whole(keras, "m.keras"), "verified"),
    "folder": (whole(keras, "m", zipped=False), "wellformed"),
    "legacy": (whole(keras, "m.h5"), "wellformed"),
    "weights": (weights(keras, "m.weights.h5"), "wellformed"),
    "bfloat16": (weights(keras, "m.weights.h5", "bfloat16"), "wellformed"),
    "epoch": (weights(keras, "m_00007.weights.h5"), "wellformed"),
    "sharded": (weights(keras, "m.weights.json", max_shard_size=SHARD), "wellformed"),
    "sharded-odd": (
        weights(keras, "v1.weights.best.weights.json", max_shard_size=SHARD),
        "wellformed",
    ),
    "2-zip": (whole(tf_keras, "m.keras"), "verified"),
    "2-legacy": (whole(tf_keras, "m.hdf5"), "wellformed"),
    "2-weights": (weights(tf_keras, "tf_model.h5"), "wellformed"),
    "2-epoch": (weights(tf_keras, "m_00007.weights.h5"), "wellformed"),
}


def loads(load):
    try:
        load()
    except Exception:
        return False
    return True


@pytest.mark.parametrize("kind", SAVES)
def test_a_save_passes_and_any_cut_file_fails(tmp_path, kind):
    write, status = SAVES[kind]
    load = write(tmp_path)
    report = check(tmp_path)
    assert loads(load)
    assert (report.exit, report.warnings, len(report.artifacts)) == (0, [], 1)
    assert report.statuses == {status}
    for path in filter(lambda path: path.is_file(), sorted(tmp_path.rglob("*"))):
        data = path.read_bytes()
        for size in 0, len(data) // 2, len(data) - 1:
            with replaced(path, data[:size]):
                assert check(tmp_path).exit == 1, (path, size)
                assert path.name == "metadata.json" or not loads(load)


@pytest.mark.parametrize("kind", ["legacy", "weights", "bfloat16", "2-legacy", "2-weights"])
def test_datasets_are_those_of_h5py(tmp_path, kind):
    SAVES[kind][0](tmp_path)
    [path] = tmp_path.iterdir()
    theirs = {
        name: (list(item.shape), item.dtype.name.replace("void16", "bfloat16"))
        for name, item in datasets(path)
    }
    assert {name: (row["shape"], row["dtype"]) for name, row in listed(path).items()} == theirs


def test_a_flipped_weight_fails_its_crc(tmp_path):
    model, path = build(keras), tmp_path / "m.keras"
    model.save(path)
    data = path.read_bytes()
    with replaced(path, flipped(data, data.index(model.get_weights()[0].tobytes()))):
        assert [f["code"] for f in check(path).errors] == ["checksum"]


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
@pytest.mark.parametrize("dropped", [None, "metadata.json", "config.json", "model.weights.h5"])
def test_a_repacked_archive_gets_the_verdict_of_keras(tmp_path, method, dropped):
    load = whole(keras, "m.keras")(tmp_path)
    with zipfile.ZipFile(tmp_path / "m.keras") as source:
        members = {name: source.read(name) for name in sorted(source.namelist()) if name != dropped}
    with zipfile.ZipFile(tmp_path / "m.keras", "w", method) as target:
        for name, content in members.items():
            with target.open(name, "w", force_zip64=True) as member:
                member.write(content)
    assert (check(tmp_path).exit == 0) == loads(load)


def test_assets_and_models_without_variables_pass(tmp_path):
    lookup = keras.layers.StringLookup()
    lookup.adapt(["a", "b"])
    model = keras.Sequential([keras.Input((1,), dtype="string"), lookup])
    model.save(tmp_path / "m.keras")
    model.save(tmp_path / "m", zipped=False)
    model.save_weights(tmp_path / "m.weights.json", max_shard_size=1)
    report = check(tmp_path)
    assert (report.exit, report.warnings, len(report.artifacts)) == (0, [], 3)
    assert report.summary["unrecognised"] == 0


def test_any_lost_file_of_a_sharded_save_is_missing(tmp_path):
    load = SAVES["sharded"][0](tmp_path)
    for path in sorted(tmp_path.iterdir()):
        content = path.read_bytes()
        path.unlink()
        assert not loads(load)
        assert {(f["code"], f["file"]) for f in check(tmp_path).errors} == {("missing", str(path))}
        path.write_bytes(content)


def test_shards_of_an_earlier_save_are_leftovers(tmp_path):
    SAVES["sharded"][0](tmp_path)
    load = weights(keras, "m.weights.json", max_shard_size=1)(tmp_path)
    report = check(tmp_path)
    assert loads(load) and report.exit == 0
    assert {f["code"] for f in report.warnings} == {"leftover"}


def test_a_copy_taken_during_a_sharded_save_is_unfinished(tmp_path):
    model, live = build(keras), tmp_path / "live"
    live.mkdir()
    model.layers[-1].save_own_variables = lambda _: shutil.copytree(live, tmp_path / "copy")
    model.save_weights(live / "m.weights.json", max_shard_size=SHARD)
    assert not loads(lambda: build(keras).load_weights(tmp_path / "copy/m.weights.json"))
    assert [f["code"] for f in check(tmp_path / "copy").errors] == ["unfinished"]


@pytest.mark.parametrize("lost", ["last", "last/last/bias:0"])
def test_a_legacy_file_must_hold_what_it_lists(tmp_path, lost):
    load = SAVES["2-weights"][0](tmp_path)
    with h5py.File(tmp_path / "tf_model.h5", "a") as file:
        del file[lost]
    assert not loads(load)
    assert [(f["code"], f["item"]) for f in check(tmp_path).errors] == [("missing", lost)]


def test_legacy_names_may_be_split_and_hold_slashes(tmp_path):
    names = [f"block/{i}/" + "n" * 2000 for i in range(40)]
    layers = [tf_keras.layers.Dense(1, name=name) for name in names]
    tf_keras.Sequential([tf_keras.Input((1,)), *layers]).save_weights(str(tmp_path / "m.h5"))
    assert check(tmp_path).exit == 0
    with h5py.File(tmp_path / "m.h5", "a") as file:
        assert "layer_names1" in file.attrs
        del file[names[-1]]
    assert [f["code"] for f in check(tmp_path).errors] == ["missing"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("name", ["m.keras", "m.weights.h5", "m.h5"])
def test_nan_is_found(tmp_path, name, dtype):
    model = build(keras, dtype)
    model.layers[0].bias.assign(np.full(32, np.nan))
    (model.save_weights if "weights" in name else model.save)(str(tmp_path / name))
    assert [f["code"] for f in check(tmp_path).warnings] == ["nan"]


@pytest.mark.parametrize("shard_size", [None, SHARD])
def test_a_preset_needs_what_keras_hub_needs(tmp_path, shard_size):
    # It is not among the requirements: version 0.32 imports with Keras 3.13, but not with 3.16.
    models = pytest.importorskip("keras_hub").models
    tokenizer = models.GPT2Tokenizer({"<|endoftext|>": 0, "a": 1, "b": 2, "ab": 3}, ["a b"])
    backbone = models.GPT2Backbone(4, 1, 2, 8, 8, max_sequence_length=8)
    task = models.GPT2CausalLM(backbone, models.GPT2CausalLMPreprocessor(tokenizer))
    task.save_to_preset(str(tmp_path), max_shard_size=shard_size)
    report = check(tmp_path)
    assert (report.exit, report.warnings, report.summary["unrecognised"]) == (0, [], 0)
    assert [artifact["format"] for artifact in report.artifacts] == ["keras-preset"]
    for path in filter(lambda path: path.is_file(), sorted(tmp_path.rglob("*"))):
        content = path.read_bytes()
        path.unlink()
        sound = loads(lambda: models.CausalLM.from_preset(str(tmp_path)))
        assert (check(tmp_path).exit == 0) == sound, path
        path.write_bytes(content)
