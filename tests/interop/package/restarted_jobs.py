"""The jobs of restarts.py. Making one imports its framework, but runs nothing in it."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import training

import ckptcheck

RUN = "run"


def is_finite(tensors):
    return all(tensor.isfinite().all() for tensor in tensors)


def join_torch_ranks(life):
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(life.number)
    if life.ranks > 1:
        place = {"RANK": life.rank, "WORLD_SIZE": life.ranks, "MASTER_PORT": 29500 + life.number}
        place |= {"LOCAL_RANK": life.rank, "LOCAL_WORLD_SIZE": life.ranks}
        os.environ.update({name: str(value) for name, value in place.items()})
        os.environ.update(MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
        torch.distributed.init_process_group("gloo")


class Job:
    """`step_of` loads a save, and raises unless it is whole and finite."""

    def whole_saves(self):
        steps = {}
        for path in self.candidates():
            with suppress(Exception):
                steps[path] = self.step_of(path)
        return steps


class Trainer(Job):
    def __init__(self):
        from transformers import GPT2LMHeadModel, Trainer  # noqa: F401

    def candidates(self):
        return Path(RUN).glob("checkpoint-*")

    def step_of(self, save):
        import safetensors.torch
        import torch

        assert is_finite(safetensors.torch.load_file(save / "model.safetensors").values())
        for name in "optimizer.pt", "scheduler.pt":
            torch.load(save / name)
        return json.loads((save / "trainer_state.json").read_text())["global_step"]

    def train(self, life, save):
        import transformers

        class Fate(transformers.TrainerCallback):
            def on_train_begin(self, args, state, control, **_):
                assert state.global_step == life.start

            def on_step_end(self, args, state, control, model, **_):
                control.should_training_stop = state.global_step == life.end
                if life.after_step(state.global_step):
                    model.transformer.wpe.weight.data[0, 0] = float("nan")

        join_torch_ranks(life)
        callbacks = [Fate(), ckptcheck.transformers.CheckSaves(**life.options)]
        backend = "gloo" if life.ranks > 1 else None
        arguments = {"max_steps": 1000, "save_total_limit": 2, "seed": life.number}
        training.hugging_face(RUN, callbacks, ddp_backend=backend, **arguments).train(save)


class Lightning(Job):
    def __init__(self):
        import lightning  # noqa: F401
        import torch._dynamo  # noqa: F401

    def candidates(self):
        return Path(RUN).glob("*.ckpt")

    def step_of(self, save):
        import torch

        state = torch.load(save)
        assert is_finite(state["state_dict"].values())
        return state["global_step"]

    def train(self, life, save):
        import lightning

        class Fate(lightning.Callback):
            def on_train_start(self, trainer, module):
                assert trainer.global_step == life.start

            def on_train_batch_end(self, trainer, module, *_):
                module.table[1, 1] = life.number
                if life.after_step(trainer.global_step):
                    module.layer.weight.data[0, 0] = float("nan")

        join_torch_ranks(life)
        saving = {"save_last": True, "monitor": "score", "save_top_k": 2}
        saving |= {"enable_version_counter": False}
        ranks = {"strategy": "ddp", "devices": life.ranks} if life.ranks > 1 else {}
        guard = ckptcheck.lightning.CheckSaves(**life.options)
        trainer = training.lightning_trainer(RUN, guard, saving, max_steps=life.end, **ranks)
        trainer.callbacks.insert(0, Fate())
        trainer.fit(training.lightning_module(), ckpt_path=save)


class Keras(Job):
    def __init__(self):
        os.environ["KERAS_BACKEND"] = "torch"
        sys.modules["tensorflow"] = None  # Keras would import it in each life.
        import keras  # noqa: F401
        import torch._dynamo  # noqa: F401

    def candidates(self):
        return sorted(Path(RUN).glob("*.keras"))[-3:]

    def step_of(self, save):
        import keras

        model = keras.saving.load_model(save)
        assert is_finite(weight.value for weight in model.weights)
        return int(model.optimizer.iterations.value)

    def train(self, life, save):
        import keras
        import numpy

        def end_epoch(epoch, _):
            if life.after_step(epoch + 1):
                model.set_weights([weight * numpy.nan for weight in model.get_weights()])

        join_torch_ranks(life)
        model = keras.saving.load_model(save) if save else training.keras_model()
        assert int(model.optimizer.iterations.value) == life.start
        saver = ckptcheck.keras.ModelCheckpoint(RUN + "/epoch_{epoch:03}.keras", **life.options)
        callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=end_epoch), saver]
        data = numpy.random.default_rng(life.number).random((4, 4))
        epochs = {"initial_epoch": life.start, "epochs": life.end}
        model.fit(data, data, callbacks=callbacks, verbose=0, **epochs)


class TensorFlow(Job):
    def __init__(self):
        import tensorflow  # noqa: F401

    def candidates(self):
        return [index.with_suffix("") for index in Path(RUN).glob("*.index")]

    def step_of(self, save):
        import numpy
        import tensorflow as tf

        reader = tf.train.load_checkpoint(str(save))
        assert numpy.isfinite(reader.get_tensor("kernel/.ATTRIBUTES/VARIABLE_VALUE")).all()
        return int(reader.get_tensor("step/.ATTRIBUTES/VARIABLE_VALUE"))

    def train(self, life, save):
        import tensorflow as tf

        strategy = tf.distribute.get_strategy()
        if life.ranks > 1:
            workers = [f"127.0.0.1:{29500 + 2 * life.number + r}" for r in range(life.ranks)]
            task = {"type": "worker", "index": life.rank}
            os.environ["TF_CONFIG"] = json.dumps({"cluster": {"worker": workers}, "task": task})
            strategy = tf.distribute.MultiWorkerMirroredStrategy()
        with strategy.scope():
            state = tf.train.Checkpoint(kernel=tf.Variable(tf.ones((8, 8))), step=tf.Variable(0))
            state.restore(save)
        assert int(state.step.numpy()) == life.start
        folder = f"worker_{life.number}" if life.rank else RUN
        inner = tf.train.CheckpointManager(state, folder, max_to_keep=2)
        manager = ckptcheck.tensorflow.CheckedManager(inner, **life.options)
        for step in range(life.start + 1, life.end + 1):
            value = float("nan") if life.after_step(step) else step + life.number / 100
            state.kernel.assign(tf.fill((8, 8), value))
            state.step.assign(step)
            manager.save(step)
        manager.guard.finish()


JOBS = {job.__name__.lower(): job for job in (Trainer, Lightning, Keras, TensorFlow)}
