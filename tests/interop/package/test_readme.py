"""The README's Python examples, each with a sound save and a bad one. ray_job.py has Ray's."""

import numpy
import pytest
import torch
import training
from readme import run_python

import ckptcheck


def test_hugging_face():
    def spoil(trainer, save):
        if trainer.state.global_step == 2:
            training.cut(save / "model.safetensors")

    trainer = training.hugging_face("run", [], spoil)
    run_python("ckptcheck.transformers", trainer=trainer)
    with pytest.raises(ckptcheck.DamageError, match="truncated: .*-2/model.safetensors"):
        trainer.train()
    assert ckptcheck.latest("run").path == "run/checkpoint-1"


def test_lightning():
    import lightning

    def fit(nan_steps):
        trainer = run_python("ckptcheck.lightning", lightning=lightning, steps=2)["trainer"]
        trainer.fit(training.lightning_module(nan_steps))
        return trainer.checkpoint_callback.best_model_path

    assert ckptcheck.check(fit([])).usable
    with pytest.raises(ckptcheck.DamageError, match="nan: .*step=2.ckpt"):
        fit([2])


def test_keras():
    model, ones = training.keras_model(), numpy.ones((4, 4))
    run_python("ckptcheck.keras", model=model, x=ones, y=ones)
    with pytest.raises(ckptcheck.DamageError, match="nan: .*1.keras.unusable"):
        run_python("ckptcheck.keras", model=model, x=ones, y=ones * numpy.nan)
    assert ckptcheck.latest("run").path == "run/1.keras"


def test_tensorflow():
    manager = training.tensorflow_manager("run")
    manager = run_python("ckptcheck.tensorflow", manager=manager)["manager"]
    manager.save()
    manager.checkpoint.kernel.assign(numpy.full((8, 8), numpy.nan, "float32"))
    manager.save()
    with pytest.raises(ckptcheck.DamageError, match="nan: .*ckpt-2"):
        manager.sync()
    assert manager.checkpoints == ["run/ckpt-1"]


def test_torch_and_check():
    run_python("ckptcheck.saving", torch=torch, state={"weight": torch.ones(1000)})
    run_python("ckptcheck.check")
    with pytest.raises(ckptcheck.DamageError, match="nan: "):
        run_python("ckptcheck.saving", torch=torch, state={"weight": torch.zeros(1000) / 0})
    training.cut("run/step_900.pt")
    with pytest.raises(ckptcheck.DamageError, match="truncated: run/step_900.pt"):
        run_python("ckptcheck.check")
