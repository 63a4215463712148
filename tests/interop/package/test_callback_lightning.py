"""ckptcheck.lightning inside a real Trainer."""

import os
import pickle

import pytest
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins.io import AsyncCheckpointIO, TorchCheckpointIO
from training import cut, lightning_module, lightning_trainer, names

import ckptcheck


def step_in(path):
    return torch.load(path)["global_step"]


@pytest.mark.parametrize(
    "checkpointing",
    [{}, {"save_last": True}, {"save_last": "link"}, {"monitor": "score", "save_top_k": 2}],
    ids=str,
)
def test_sound_saves_rotate_as_they_do_without_it(checkpointing, background):
    # ddp_spawn pickles callbacks.
    callback = pickle.loads(pickle.dumps(ckptcheck.lightning.CheckSaves(background=background)))
    lightning_trainer("run", callback, checkpointing).fit(lightning_module())
    idle = ckptcheck.lightning.Callback()
    lightning_trainer("plain", idle, checkpointing).fit(lightning_module())
    assert names("run") == names("plain") and step_in(ckptcheck.latest("run")) == 4
    assert callback.guard.report.usable


@pytest.mark.parametrize("step", [2, 4])
def test_nan_raises_before_the_last_good_save_is_deleted(step, background):
    callback = ckptcheck.lightning.CheckSaves(background=background)
    with pytest.raises(ckptcheck.DamageError, match=f"nan: .*step={step}.ckpt"):
        lightning_trainer("run", callback, {"save_last": True}).fit(lightning_module([step]))
    assert names("run") == ["last.ckpt", f"step={step - 1}.ckpt", f"step={step}.ckpt"]
    assert step_in("run/last.ckpt") == step - 1


def test_deletions_wait_for_a_usable_save(background):
    callback = ckptcheck.lightning.CheckSaves(on_unusable="warn", background=background, seal=True)
    lightning_trainer("run", callback).fit(lightning_module([2, 4]))
    assert names("run") == ["step=2.ckpt", "step=3.ckpt", "step=3.ckpt.seal", "step=4.ckpt"]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_cut_save_does_not_overwrite_last(is_async):
    class Cutter(TorchCheckpointIO):
        def save_checkpoint(self, checkpoint, path, storage_options=None):
            super().save_checkpoint(checkpoint, path, storage_options)
            if checkpoint["global_step"] == 3 and path.endswith("last.ckpt"):
                cut(path)

    plugin = AsyncCheckpointIO(Cutter()) if is_async else Cutter()
    callback = ckptcheck.lightning.CheckSaves()
    trainer = lightning_trainer("run", callback, {"save_last": True}, plugins=[plugin])
    with pytest.raises(ckptcheck.DamageError, match="truncated: .*last.ckpt.unusable/last.ckpt"):
        trainer.fit(lightning_module())
    assert step_in("run/last.ckpt") == 2


def test_a_link_to_another_save_of_the_run_is_not_written_through():
    callback = ckptcheck.lightning.CheckSaves()
    os.mkdir("run")
    torch.save({"global_step": 99}, "run/earlier.ckpt")
    os.symlink("earlier.ckpt", "run/last.ckpt")
    checkpointing = {"save_last": True, "enable_version_counter": False}
    lightning_trainer("run", callback, checkpointing).fit(lightning_module())
    assert (step_in("run/earlier.ckpt"), step_in("run/last.ckpt")) == (99, 4)


def test_two_folders_of_one_run_get_keys_of_their_own(pushes):
    trainer = lightning_trainer("out/often", ckptcheck.lightning.CheckSaves(push="s3://b/x"))
    trainer.callbacks.append(ModelCheckpoint("out/rare", "{step}", every_n_train_steps=4))
    trainer.fit(lightning_module())
    assert set(pushes) == {"s3://b/x/often/", "s3://b/x/rare/"}
