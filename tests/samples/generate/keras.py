"""Writes tests/samples/keras with Keras, tf-keras, KerasHub and h5py themselves.

Run it as `python -P tests/samples/generate/keras.py [SAMPLE...]`: without -P, this file's name
hides the real package. Each writer fills the current folder. The presets need keras-hub.
"""

import contextlib
import io
import shutil
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import keras
import numpy as np
import tf_keras


def values(*shape: int) -> Any:
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def model(library: Any, *widths: int, dtype: str = "float32") -> Any:
    library.utils.set_random_seed(1)
    layers = [library.layers.Dense(n, name=f"fc{i}", dtype=dtype) for i, n in enumerate(widths)]
    return library.Sequential([library.Input((4,), name="in"), *layers], name="net")


def archive() -> None:
    model(keras, 3).save("model.keras")
    with (
        zipfile.ZipFile("model.keras") as stored,
        zipfile.ZipFile("deflated.keras", "w", zipfile.ZIP_DEFLATED) as deflated,
    ):
        for name in sorted(stored.namelist()):
            deflated.writestr(name, stored.read(name))


def raised() -> None:
    """What saves leave when they raise part of the way through."""

    def fail(*_: object) -> None:
        raise InterruptedError

    net = model(keras, 3)
    net.layers[0].save_own_variables = fail
    with contextlib.suppress(InterruptedError):
        net.save("model.keras")


def folder() -> None:
    model(keras, 3, dtype="bfloat16").save(".", zipped=False)


def sharded() -> None:
    model(keras, 4, 3).save_weights("model.weights.json", max_shard_size=130 / 2**30)


def legacy() -> None:
    model(tf_keras, 3).save("model.h5")


def preset() -> None:
    import keras_hub
    import sentencepiece

    proto = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["the quick brown fox", "the earth is round"]),
        model_writer=proto,
        vocab_size=11,
        model_type="WORD",
        normalization_rule_name="identity",
        **{"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3},
        **{"pad_piece": "<pad>", "bos_piece": "<bos>", "eos_piece": "<eos>"},
        minloglevel=2,
    )
    keras_hub.models.GemmaTokenizer(proto.getvalue()).save_to_preset(".")
    sizes = ["num_query_heads", "num_key_value_heads", "hidden_dim", "intermediate_dim", "head_dim"]
    keras_hub.models.GemmaBackbone(11, 1, **dict.fromkeys(sizes, 2)).save_to_preset(".")


def tokenizers() -> None:
    import keras_hub

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "fox"]
    tokenizer = keras_hub.models.BertTokenizer(vocabulary=words)
    keras_hub.models.BertTextClassifierPreprocessor(tokenizer).save_to_preset("wordpiece")
    pairs = {"<|endoftext|>": 0, "a": 1, "b": 2, "ab": 3}
    keras_hub.models.GPT2Tokenizer(vocabulary=pairs, merges=["a b"]).save_to_preset("pairs")


def old_structures() -> None:
    with h5py.File("plain.h5", "w", userblock_size=512) as file:
        file["kernel"] = values(4, 4)
        file["other"] = values(16)
        file["again"] = file["kernel"]
        file["loop"] = file
        file["soft"] = h5py.SoftLink("/nowhere")
        file["pair"] = np.dtype([("a", "i4"), ("b", "f8")])
        file.create_dataset("named", (2,), dtype=file["pair"])
        file["flags"] = np.array([True, False])
        file["waves"] = np.array([1j], np.complex64)
        file["swapped"] = values(3).astype(">f8")
        file["nothing"] = h5py.Empty("f4")
        file["words"] = np.array(["one", "two"], h5py.string_dtype())
    with h5py.File("chunks.h5", "w") as file:
        file.create_dataset("summed", data=values(16, 8), chunks=(4, 8), fletcher32=True)
        file.create_dataset("zipped", data=values(15, 8), chunks=(4, 8), compression="gzip")


def new_structures() -> None:
    with h5py.File("dense.h5", "w", libver="latest", track_order=True) as file:
        file["kernel"] = values(4)
        for i in range(60):
            file[f"link{i}"] = file["kernel"]
        for i in range(9):
            file.attrs[f"a{i}"] = np.bytes_("huge" * 1100 if i == 0 else "small")
    with h5py.File("indexes.h5", "w", libver="latest") as file:
        for name, chunks, limit in (
            ("single", (8, 4), (8, 4)),
            ("fixed", (2, 4), (8, 4)),
            ("growing", (1, 2), (8, None)),
            ("tree", (2, 2), (None, None)),
        ):
            file.create_dataset(
                name, data=values(8, 4), chunks=chunks, maxshape=limit, fletcher32=True
            )


def rare_structures() -> None:
    """Each file has one dataset "d", whose last stored bytes spell "last"."""
    last = np.frombuffer(b"last", np.uint8)
    for name, count, limit in (("paged", 1030, 1030), ("tiers", 300, None), ("far", 140000, None)):
        with h5py.File(f"{name}.h5", "w", libver="latest") as file:
            sizes = {"shape": (count, 4), "chunks": (1, 4), "maxshape": (limit, 4)}
            file.create_dataset("d", dtype=np.uint8, fletcher32=True, **sizes)[-1] = last
    with h5py.File("filtered.h5", "w", libver="latest") as file:
        file.create_dataset("d", data=last, chunks=(4,), fletcher32=True)
    for name in ("compact", "implicit"):
        settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        settings.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        if name == "compact":
            settings.set_layout(h5py.h5d.COMPACT)
        else:
            settings.set_chunk((2,))
        with h5py.File(f"{name}.h5", "w", libver="latest") as file:
            space = h5py.h5s.create_simple((4,))
            h5py.h5d.create(file.id, b"d", h5py.h5t.STD_U8LE, space, dcpl=settings)
            file["d"][:] = last


def unclosed() -> None:
    """Copies of files that a writer still has open."""
    for name, version in (("old", "earliest"), ("new", "latest")):
        with h5py.File("open.h5", "w", libver=version) as file:
            file["kernel"] = values(4, 4)
            if name == "old":
                shutil.copy("open.h5", "unflushed.h5")
            file.flush()
            shutil.copy("open.h5", f"{name}.h5")
    Path("open.h5").unlink()


SAMPLES: dict[str, Callable[[], None]] = {
    "good-archive": archive,
    "good-folder": folder,
    "good-sharded": sharded,
    "good-legacy": legacy,
    "good-preset": preset,
    "good-tokenizers": tokenizers,
    "good-old-hdf5": old_structures,
    "good-new-hdf5": new_structures,
    "good-rare-hdf5": rare_structures,
    "bad-raised": raised,
    "bad-unclosed": unclosed,
}

if __name__ == "__main__":
    for sample in sys.argv[1:] or SAMPLES:
        place = Path(__file__).resolve().parents[1] / "keras" / sample
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir(parents=True)
        with contextlib.chdir(place):
            SAMPLES[sample]()
