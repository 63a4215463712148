"""TFLite models from TensorFlow's converter, against LiteRT's interpreter."""

import os
import zipfile

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from checker import check, replaced

KERNEL = np.random.default_rng(0).standard_normal((64, 64), np.float32)
OPTIMIZE = [tf.lite.Optimize.DEFAULT]

SETTINGS = {
    "float": {},
    "int8": {"optimizations": OPTIMIZE},
    "calibrated": {"optimizations": OPTIMIZE, "representative_dataset": lambda: [[KERNEL[:1]]]},
    "half": {"optimizations": OPTIMIZE, "target_spec": tf.lite.TargetSpec(None, [tf.float16])},
    "sparse": {"optimizations": [tf.lite.Optimize.EXPERIMENTAL_SPARSITY]},
    "outside": {"_experimental_use_buffer_offset": True},
}


def convert(path, kernel, settings):
    mask = np.triu(np.full((64, 64), -np.inf, np.float32), 1)

    @tf.function(input_signature=[tf.TensorSpec([1, 64], tf.float32)])
    def predict(batch):
        scores = tf.tanh(batch @ kernel)
        return scores if "representative_dataset" in settings else tf.nn.softmax(scores + mask)

    converter = tf.lite.TFLiteConverter.from_concrete_functions([predict.get_concrete_function()])
    for name, value in settings.items():
        setattr(converter, name, value)
    path.write_bytes(converter.convert())
    os.utime(path, (1_700_000_000, 1_700_000_000))
    return path


def loads(path):
    try:
        Interpreter(str(path))
    except ValueError:
        return False
    return True


@pytest.mark.parametrize("name", SETTINGS)
def test_a_cut_is_found_exactly_where_the_interpreter_fails(tmp_path, name):
    kernel = KERNEL * (KERNEL > 1.5) if name == "sparse" else KERNEL
    path = convert(tmp_path / "a.tflite", kernel, SETTINGS[name])
    whole = path.read_bytes()
    for size in [*range(0, len(whole), len(whole) // 12), *range(len(whole) - 20, len(whole) + 1)]:
        with replaced(path, whole[:size]):
            assert check(path).exit == (0 if loads(path) else 1), size
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    assert loads(path) and check(path).exit == 0


def test_a_model_that_predicts_nan_is_unusable(tmp_path):
    path = convert(tmp_path / "a.tflite", np.where(KERNEL > 3, np.nan, KERNEL), {})
    report = check(path)
    assert loads(path) and report.exit == 1
    assert [finding["code"] for finding in report.warnings] == ["nan"]
