"""Small training runs in the real frameworks, and ways to spoil their saves."""

import os
from pathlib import Path


def cut(path):
    os.truncate(path, os.path.getsize(path) // 2)


def names(folder):
    return sorted(os.listdir(folder))


def hugging_face(folder, callbacks, spoil=None, **arguments):
    """Saves at each of four steps. `spoil(trainer, checkpoint)` runs as a save's last act."""
    import torch
    import transformers

    class Trainer(transformers.Trainer):
        def _save_rng_state(self, output_dir):
            super()._save_rng_state(output_dir)
            if spoil:
                spoil(self, Path(output_dir))

    config = transformers.GPT2Config(
        vocab_size=16, n_positions=4, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
    )
    data = [{"input_ids": torch.arange(4), "labels": torch.arange(4)}] * 16
    defaults = {"max_steps": 4, "save_steps": 1, "save_total_limit": 1, "use_cpu": True}
    args = transformers.TrainingArguments(
        str(folder), report_to="none", disable_tqdm=True, **{**defaults, **arguments}
    )
    model = transformers.GPT2LMHeadModel(config)
    return Trainer(model, args, train_dataset=data, eval_dataset=data, callbacks=callbacks)


def lightning_module(nan_steps=()):
    """Its weights hold a NaN after those steps, counted from 1."""
    import lightning
    import torch

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 4)
            self.register_buffer("table", torch.ones(8, 8))

        def training_step(self, batch, index):
            self.table[0, 0] = float("nan" if self.global_step + 1 in nan_steps else 1)
            self.log("score", float(-self.global_step))
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

        def train_dataloader(self):
            return torch.utils.data.DataLoader(torch.ones(16, 4))

    return Module()


def lightning_trainer(folder, callback, checkpointing=None, **arguments):
    """Saves at each of four steps, and keeps one."""
    import lightning

    saver = lightning.pytorch.callbacks.ModelCheckpoint(
        folder, "{step}", every_n_train_steps=1, **(checkpointing or {})
    )
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    arguments.setdefault("max_steps", 4)
    return lightning.Trainer(accelerator="cpu", callbacks=[saver, callback], **quiet, **arguments)


def keras_model():
    import keras

    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(4)])
    model.compile("sgd", "mse")
    return model


def keras_fit(model, callback, nan_epochs=(), scores=(4, 3, 2, 1)):
    """Four epochs; after each, the kernel is its number (from 1), or NaN."""
    import keras
    import numpy

    def end_epoch(epoch, logs):
        value = numpy.nan if epoch + 1 in nan_epochs else epoch + 1
        model.set_weights([numpy.full((4, 4), value), numpy.zeros(4)])
        logs["score"] = scores[epoch]

    data = numpy.ones((4, 4))
    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=end_epoch), callback]
    model.fit(data, data, epochs=4, callbacks=callbacks, verbose=0)


def tensorflow_manager(folder, **arguments):
    import tensorflow as tf

    checkpoint = tf.train.Checkpoint(kernel=tf.Variable(tf.ones((8, 8))))
    return tf.train.CheckpointManager(checkpoint, str(folder), max_to_keep=1, **arguments)
