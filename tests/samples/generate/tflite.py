"""Writes tests/samples/tflite with TensorFlow's converter.

Run it with `python -P`, so that its neighbours do not hide the frameworks.
"""

import shutil
from pathlib import Path

import numpy as np
import tensorflow as tf

SAMPLES = Path(__file__).parents[1] / "tflite"


def convert(**settings: object) -> bytes:
    """Every weight is 1.5, so that tests can find them."""
    kernel = np.full((32, 32), 1.5, np.float32)

    @tf.function(input_signature=[tf.TensorSpec([1, 32], tf.float32)])
    def predict(batch: tf.Tensor) -> tf.Tensor:
        return tf.reshape(tf.minimum(tf.tanh(batch @ kernel), np.inf), [4, 8])

    converter = tf.lite.TFLiteConverter.from_concrete_functions([predict.get_concrete_function()])
    for name, value in settings.items():
        setattr(converter, name, value)
    return bytes(converter.convert())


if __name__ == "__main__":
    shutil.rmtree(SAMPLES, ignore_errors=True)
    SAMPLES.mkdir()
    (SAMPLES / "good-float.tflite").write_bytes(convert())
    (SAMPLES / "good-int8.tflite").write_bytes(convert(optimizations=[tf.lite.Optimize.DEFAULT]))
    (SAMPLES / "good-outside.tflite").write_bytes(convert(_experimental_use_buffer_offset=True))
