"""ckptcheck.keras inside model.fit."""

import os

import keras
import pytest
from training import cut, keras_fit, keras_model, names

import ckptcheck


def epoch_in(path):
    model = keras_model()
    model.load_weights(path)
    return model.get_weights()[0][0, 0]


@pytest.mark.parametrize("ending", [".keras", ".weights.h5", ".h5"])
def test_sound_saves_get_their_names_and_load(ending, background):
    callback = ckptcheck.keras.ModelCheckpoint(
        "run/{epoch}" + ending, save_weights_only=ending == ".weights.h5", background=background
    )
    keras_fit(keras_model(), callback)
    assert isinstance(callback, keras.callbacks.ModelCheckpoint)
    assert names("run") == [f"{epoch}{ending}" for epoch in (1, 2, 3, 4)]
    assert epoch_in(ckptcheck.latest("run").path) == 4


@pytest.mark.parametrize("epoch", [2, 4])
def test_nan_does_not_overwrite_the_last_good_save(epoch, background):
    callback = ckptcheck.keras.ModelCheckpoint("run/model.keras", background=background)
    with pytest.raises(ckptcheck.DamageError, match="nan: "):
        keras_fit(keras_model(), callback, nan_epochs=[epoch])
    assert names("run") == ["model.keras", "model.keras.unusable"]
    assert epoch_in("run/model.keras") == epoch - 1


def test_a_cut_save_raises():
    model = keras_model()
    save = model.save
    model.save = lambda path, **options: (save(path, **options), cut(path))
    with pytest.raises(ckptcheck.DamageError, match="truncated: .*1.keras.unusable/1.keras"):
        keras_fit(model, ckptcheck.keras.ModelCheckpoint("run/{epoch}.keras"))


def test_an_unusable_save_sets_no_record(background):
    best = {"monitor": "score", "mode": "min", "save_best_only": True}
    callback = ckptcheck.keras.ModelCheckpoint(
        "run/best.keras", **best, on_unusable="warn", background=background, seal=True
    )
    keras_fit(keras_model(), callback, nan_epochs=[2], scores=[5, 1, 3, 4])
    assert epoch_in("run/best.keras") == 3
    assert names("run") == ["best.keras", "best.keras.seal", "best.keras.unusable"]
    assert ckptcheck.check("run/best.keras").usable


def test_the_target_of_a_link_gets_the_save():
    os.mkdir("store")
    os.symlink("store/kept.keras", "model.keras")
    keras_fit(keras_model(), ckptcheck.keras.ModelCheckpoint("model.keras"))
    assert os.path.islink("model.keras") and names("store") == ["kept.keras"]
    assert epoch_in("store/kept.keras") == 4


def test_saves_in_folders_of_their_own_get_keys_of_their_own(pushes):
    callback = ckptcheck.keras.ModelCheckpoint("out/e{epoch}/model.keras", push="s3://b/x")
    keras_fit(keras_model(), callback)
    assert pushes == [f"s3://b/x/e{epoch}/" for epoch in (1, 2, 3, 4)]
