"""`two_ranks.py JOB` runs a job as two processes, which must both finish every case.

Only rank 1 spoils its saves where ranks write files of their own, and rank 0 must raise too.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import training

import ckptcheck

ADDRESSES = ["127.0.0.1:29500", "127.0.0.1:29501"]  # The namespace is ours alone.


def raises(text):
    return pytest.raises(ckptcheck.DamageError, match=text)


def plain_torch(rank, background):
    import torch
    import torch.distributed.checkpoint as dcp

    def save(path, spoil=None):
        with (
            ckptcheck.Guard(distributed=True, background=background) as guard,
            guard.saving(path) as aside,
        ):
            dcp.save({f"weight_{rank}": torch.ones(1000)}, checkpoint_id=aside)
            if spoil and rank == 1:
                spoil(Path(aside, "__1_0.distcp"))

    save("dcp/step_1")
    with raises("truncated: .*__1_0.distcp"):
        save("dcp/step_2", training.cut)
    with pytest.raises(OSError if rank else ckptcheck.IncompleteError, match="Not a directory"):
        save("dcp/step_3", os.listdir)
    assert ckptcheck.latest("dcp").path == "dcp/step_1"


def hugging_face(rank, background):
    def spoil(trainer, save):
        if rank == 1 and trainer.state.global_step >= 3:
            training.cut(save / "rng_state_1.pth")

    callback = ckptcheck.transformers.CheckSaves(background=background)
    training.hugging_face("sound", [callback], ddp_backend="gloo").train()
    assert training.names("sound") == ["checkpoint-4"] and callback.guard.report.usable
    with raises("truncated: .*checkpoint-3/rng_state_1.pth"):
        training.hugging_face("spoilt", [callback], spoil, ddp_backend="gloo").train()
    assert training.names("spoilt")[:2] == ["checkpoint-2", "checkpoint-3.unusable"]


def lightning(rank, background):
    def fit(folder, nan_steps):
        callback = ckptcheck.lightning.CheckSaves(background=background)
        options = {"strategy": "ddp", "devices": 2}
        trainer = training.lightning_trainer(folder, callback, {"save_last": True}, **options)
        trainer.fit(training.lightning_module(nan_steps))

    fit("fine", [])
    assert training.names("fine") == ["last.ckpt", "step=4.ckpt"]
    with raises("nan: .*step=3.ckpt"):
        fit("nan", [3])
    assert training.names("nan") == ["last.ckpt", "step=2.ckpt", "step=3.ckpt"]


def torch_job(rank):
    import torch.distributed

    place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2}
    os.environ.update({name: str(value) for name, value in place.items()})
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29500", GLOO_SOCKET_IFNAME="lo")
    torch.distributed.init_process_group("gloo")
    for case in in_both_modes():
        for job in (plain_torch, hugging_face, lightning):
            job(rank, case)
            torch.distributed.barrier()
    torch.distributed.destroy_process_group()


def tensorflow_job(rank):
    task = {"type": "worker", "index": rank}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": ADDRESSES}, "task": task})
    import tensorflow as tf

    strategy = tf.distribute.MultiWorkerMirroredStrategy()

    def spoil(prefix):
        if rank == 1:
            training.cut(f"{prefix}.data-00000-of-00001")

    for background in in_both_modes():
        with strategy.scope():
            inner = training.tensorflow_manager(f"worker_{rank}")
        manager = ckptcheck.tensorflow.CheckedManager(inner, background=background, seal=True)
        manager.save()
        with raises("truncated: .*worker_1/ckpt-2"):
            manager.save(options=tf.train.CheckpointOptions(experimental_write_callbacks=[spoil]))
            manager.sync()
        assert ckptcheck.check(manager.latest_checkpoint).usable
        assert os.path.exists(f"{manager.latest_checkpoint}.seal") == (rank == 0)


def keras_job(rank):
    os.environ["KERAS_BACKEND"] = "jax"
    import jax

    jax.distributed.initialize(ADDRESSES[0], 2, rank, cluster_detection_method="deactivate")
    for background in in_both_modes():
        callback = ckptcheck.keras.ModelCheckpoint("run/model.keras", background=background)
        with jax.default_device(jax.local_devices()[0]), raises("nan: "):
            training.keras_fit(training.keras_model(), callback, nan_epochs=[3] * (rank == 0))
        assert training.names("run") == ["model.keras", "model.keras.unusable"]


def in_both_modes():
    """Each in a folder of its own."""
    home = Path.cwd()
    for background in (False, True):
        (home / str(background)).mkdir(exist_ok=True)
        os.chdir(home / str(background))
        yield background


def main(job, rank=None):
    if rank is not None:
        return globals()[f"{job}_job"](int(rank))
    ranks = [subprocess.Popen([sys.executable, __file__, job, str(rank)]) for rank in range(2)]
    for _ in ranks:
        if os.wait()[1]:
            sys.exit("a rank failed")


if __name__ == "__main__":
    main(*sys.argv[1:])
