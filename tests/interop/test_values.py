"""No alarm on real models and optimizer states, and nearly every harmful flip is placed."""

import json
import os
import random
import shutil
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from checker import COMMAND, check
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch.nn.utils import prune

MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "sentence-transformers/all-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "intfloat/e5-small-v2",
    "cross-encoder/ms-marco-MiniLM-L6-v2",
    "distilbert/distilgpt2",
    "openai-community/gpt2",
    "google-t5/t5-small",
    "google/flan-t5-small",
    "distilbert/distilbert-base-uncased",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "dslim/bert-base-NER",
    "timm/resnet18.a1_in1k",
    "timm/resnet50.a1_in1k",
    "microsoft/resnet-50",
    "google/vit-base-patch16-224",
    "facebook/dinov2-small",
    "facebook/detr-resnet-50",
    "openai/whisper-tiny",
    "facebook/wav2vec2-base-960h",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
]
ONNX_MODELS = ["onnx/model.onnx", "onnx/model_quantized.onnx"]
FLIPPED_MODELS = ["sentence-transformers/all-MiniLM-L6-v2", "timm/resnet18.a1_in1k"]
FLIPS = 500


def fetch(repo, folder, name="model.safetensors"):
    """A copy outside the cache, whose hashes would spare it the search for holes. Needs the Hub."""
    return aged(Path(shutil.copyfile(hf_hub_download(repo, name), folder / Path(name).name)))


def aged(path):
    os.utime(path, (1e9, 1e9))
    return path


def assert_quiet(path):
    report = check(aged(path))
    assert (report.exit, report.warnings) == (0, [])
    path.unlink()


def assert_quiet_as_saved(state, folder, name="step_1"):
    torch.save(state, folder / f"{name}.pt")
    assert_quiet(folder / f"{name}.pt")
    if all(isinstance(value, torch.Tensor) and not value.is_quantized for value in state.values()):
        save_file({k: v.contiguous().clone() for k, v in state.items()}, folder / "a.safetensors")
        assert_quiet(folder / "a.safetensors")


def network():
    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(128, 4, 1024, batch_first=True)
    return torch.nn.Sequential(torch.nn.Embedding(2000, 128), layer, torch.nn.Linear(128, 2000))


def loss_of(model):
    tokens = torch.randint(300, (4, 16))  # most rows of the embedding get no gradient
    return torch.nn.functional.cross_entropy(model(tokens).flatten(0, 1).float(), tokens.flatten())


@pytest.mark.parametrize("repo", MODELS)
def test_hub_models_raise_no_alarm(repo, tmp_path):
    assert_quiet(fetch(repo, tmp_path))


@pytest.mark.parametrize("name", ONNX_MODELS)
def test_onnx_models_raise_no_alarm(name, tmp_path):
    assert_quiet(fetch("Xenova/all-MiniLM-L6-v2", tmp_path, name))


@pytest.mark.parametrize("kind", ["Adam", "AdamW", "Adafactor", "Adagrad", "RMSprop"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "mixed"])
def test_optimizer_states_raise_no_alarm(kind, precision, tmp_path):
    model = network().to(torch.bfloat16 if precision == "bfloat16" else torch.float32)
    optimizer = getattr(torch.optim, kind)(model.parameters(), lr=1e-3)
    scaler = torch.amp.GradScaler("cpu", enabled=precision == "mixed")
    assert_quiet_as_saved(optimizer.state_dict(), tmp_path)  # Adagrad's is all zeros
    for _ in range(3):
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.float16, enabled=precision == "mixed"):
            loss = loss_of(model)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
    assert optimizer.state
    parts = {"model": model, "optimizer": optimizer, "scaler": scaler}
    assert_quiet_as_saved({name: part.state_dict() for name, part in parts.items()}, tmp_path)
    flat = {
        f"state.{number}.{name}": value
        for number, state in optimizer.state_dict()["state"].items()
        for name, value in state.items()
    }
    assert_quiet_as_saved(flat, tmp_path)


@pytest.mark.parametrize("amount", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("dimension", [None, 0, 1])
def test_pruned_models_raise_no_alarm(amount, dimension, tmp_path):
    model = network()
    layers = [layer for layer in model.modules() if type(layer) is torch.nn.Linear]
    for layer in layers:
        if dimension is None:
            prune.l1_unstructured(layer, "weight", amount)
        else:
            prune.ln_structured(layer, "weight", amount, n=2, dim=dimension)
    assert_quiet_as_saved(model.state_dict(), tmp_path)
    for layer in layers:
        prune.remove(layer, "weight")
    assert_quiet_as_saved(model.state_dict(), tmp_path)


def test_quantised_models_raise_no_alarm(tmp_path):
    weights = load_file(fetch(FLIPPED_MODELS[0], tmp_path))
    matrices = {k: v for k, v in weights.items() if v.dim() == 2 and v.is_floating_point()}
    for dtype, most in (torch.int8, 127), (torch.float8_e4m3fn, 448), (torch.float8_e5m2, 57344):
        state = {}
        for name, matrix in matrices.items():
            state[f"{name}_scale"] = scale = matrix.abs().amax(1, keepdim=True) / most + 1e-12
            state[name] = (matrix / scale).clamp(-most, most).to(dtype)
        assert_quiet_as_saved(state, tmp_path)


@pytest.mark.parametrize("kind", ["gpt2", "llama", "t5", "vit", "resnet", "wav2vec2"])
def test_fresh_models_raise_no_alarm(kind, tmp_path):
    from transformers import AutoConfig, AutoModel

    small = {"hidden_size": 128, "num_attention_heads": 4, "num_hidden_layers": 1}
    small |= {"num_key_value_heads": 4, "intermediate_size": 256, "vocab_size": 1000}
    sizes = {"depths": [1, 1], "hidden_sizes": [64, 128]} if kind == "resnet" else small
    model = AutoModel.from_config(AutoConfig.for_model(kind, **sizes))
    for dtype in torch.float32, torch.float16:
        assert_quiet_as_saved(model.to(dtype).state_dict(), tmp_path)


def places_to_flip(path, weights, rng):
    """(name, index, offset) of elements between 2^-30 and 2, each as likely as any other."""
    with path.open("rb") as file:
        (size,) = struct.unpack("<Q", file.read(8))
        header = json.loads(file.read(size))
    names, counts = list(weights), [tensor.numel() for tensor in weights.values()]
    while True:
        (name,) = rng.choices(names, counts)
        index = rng.randrange(weights[name].numel())
        if 2**-30 <= abs(weights[name].flatten()[index].item()) < 2:
            start = 8 + size + header[name]["data_offsets"][0]
            yield name, index, start + index * weights[name].element_size()


def is_placed(path, name, index, offset):
    """A value from 1 to 2 becomes NaN or infinite, which is placed by its index."""
    return any(
        f.get("item") == name
        and (f.get("offset") == offset or f["message"].endswith(f"at index {index}"))
        for f in check("--jobs", 1, path).warnings
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("repo", FLIPPED_MODELS)
def test_flips_of_the_top_exponent_bit_are_placed(repo, dtype, tmp_path):
    weights = load_file(fetch(repo, tmp_path))
    weights = {k: v.to(dtype) for k, v in weights.items() if v.is_floating_point()}
    path = tmp_path / "flipped.safetensors"
    save_file(weights, path)
    places = places_to_flip(path, weights, random.Random(f"{repo} {dtype}"))
    placed = 0
    with path.open("r+b", buffering=0) as file:
        for _, (name, index, offset) in zip(range(FLIPS), places, strict=False):
            top = offset + dtype.itemsize - 1
            byte = os.pread(file.fileno(), 1, top)
            os.pwrite(file.fileno(), bytes([byte[0] ^ 0x40]), top)
            placed += is_placed(aged(path), name, index, offset)
            os.pwrite(file.fileno(), byte, top)
    print(f"{repo}, {dtype}: {placed} of {FLIPS} flips placed")
    assert placed >= 0.99 * FLIPS


def test_statistics_are_numpys(tmp_path):
    torch.manual_seed(0)
    dtypes = [
        "float64",
        "float32",
        "float16",
        "bfloat16",
        "float8_e4m3fn",
        "float8_e5m2",
        "int8",
        "int32",
        "int64",
    ]
    values = torch.randn(1100, 1001) * 9 * (torch.rand(1100, 1001) < 0.7)
    state = {name: values.to(getattr(torch, name)) for name in dtypes}
    save_file(state, tmp_path / "a.safetensors")
    torch.save(state, tmp_path / "a.pt")
    done = subprocess.run([COMMAND, "list", "--stats", "--json", tmp_path], capture_output=True)
    rows = [row for row in map(json.loads, done.stdout.splitlines()) if row["type"] == "tensor"]
    assert len(rows) == 2 * len(dtypes)
    for row in rows:
        array = state[row["name"]].double().numpy()
        wanted = array.min(), array.max(), np.sqrt(np.mean(array**2)), np.mean(array == 0)
        assert [row[key] for key in ("min", "max", "rms", "zero_share")] == pytest.approx(wanted)
