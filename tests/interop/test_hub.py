"""Our verdicts beside those of safetensors, transformers and huggingface_hub."""

import importlib.util
import json
import os
import random
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors
import torch
from checker import check, flipped, replaced, zeroed
from huggingface_hub import save_torch_state_dict, snapshot_download
from safetensors.torch import save_file
from transformers import AutoModelForCausalLM

spec = importlib.util.spec_from_file_location(
    "hub_samples", Path(__file__).parents[1] / "samples/generate/hub.py"
)
samples = importlib.util.module_from_spec(spec)
spec.loader.exec_module(samples)

REAL_MODELS = {
    "google-t5/t5-small": "model.safetensors",
    "openai-community/gpt2": "model.safetensors",
    "Xenova/all-MiniLM-L6-v2": "onnx/model_quantized.onnx",
}


def follow(finding, **variables):
    """Runs the command with which a finding's next step ends."""
    step = finding["next"]
    starts = [step.index(word) for word in ("hf download", "python3 -c", "cat --") if word in step]
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "HF_HUB_DISABLE_UPDATE_CHECK": "1"} | variables
    command = step[min(starts) :].replace("ORG/NAME", samples.REPO)
    subprocess.run(["bash", "-c", command], check=True, env=environment)


def deserializes(content):
    try:
        safetensors.deserialize(content)
    except safetensors.SafetensorError as error:
        # A type that the library does not know may be one that it has yet to learn.
        return None if "unknown variant" in str(error) else False
    return True


def loads_whole(folder):
    try:
        _, info = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    except Exception:
        return False
    return not info["missing_keys"]


def test_every_dtype_that_torch_can_save(tmp_path):
    tensors = {}
    for dtype in {value for value in vars(torch).values() if isinstance(value, torch.dtype)}:
        try:
            tensor = torch.ones(2, 16, dtype=torch.uint8).view(dtype)
            if "q" not in str(dtype):
                safetensors.torch.save({"probe": tensor})
                tensors[str(dtype)] = tensor
        except (KeyError, RuntimeError, ValueError, safetensors.SafetensorError):
            continue
    assert len(tensors) >= 18
    save_file(tensors, tmp_path / "all.safetensors")
    report = check(tmp_path)
    assert report.statuses == {"wellformed"}
    assert not report.artifacts[0].get("findings")


def test_changed_headers_get_the_verdict_of_the_loader(tmp_path):
    samples.write_single_files(tmp_path)
    whole = (tmp_path / "good-model.safetensors").read_bytes()
    header_end = 8 + struct.unpack_from("<Q", whole)[0]
    rng = random.Random(0)
    variants = [flipped(whole, at, bit) for at in range(header_end) for bit in range(8)]
    variants += [whole[:size] for size in range(0, len(whole), 7)]
    variants += [zeroed(whole, rng.randrange(len(whole)), 16) for _ in range(100)]
    variants += [whole + b" ", whole[:500] + whole, whole.replace(b"\n", b"\r\n")]
    for number, content in enumerate(variants):
        (tmp_path / f"{number}.safetensors").write_bytes(content)
    statuses = {Path(a["path"]).stem: a["status"] for a in check(tmp_path).artifacts}
    for number, content in enumerate(variants):
        if (loads := deserializes(content)) is not None:
            assert statuses[str(number)] == ("wellformed" if loads else "damaged"), content


def test_a_header_over_the_limit_is_whole_but_unloadable(tmp_path):
    header = json.dumps({"__metadata__": {"notes": "x" * 100_000_000}}).encode()
    content = struct.pack("<Q", len(header)) + header
    (tmp_path / "big.safetensors").write_bytes(content)
    assert not deserializes(content)
    report = check(tmp_path)
    assert (report.exit, report.statuses) == (1, {"damaged"})
    assert "split" in report.errors[0]["next"]


@pytest.fixture
def sharded(tmp_path):
    folder = tmp_path / "a model"
    samples.tiny_model().save_pretrained(folder, max_shard_size=900)
    return folder


def test_lost_and_cut_files_of_a_sharded_model(sharded):
    assert check(sharded).exit == 0
    for path in sorted(sharded.glob("model*")) + [sharded / "config.json"]:
        with replaced(path, path.read_bytes()[:-9]):
            assert not loads_whole(sharded)
            assert [f["file"] for f in check(sharded).errors] == [str(path)]
            if path.name != "config.json":
                path.unlink()
                assert not loads_whole(sharded)
                assert [f["file"] for f in check(sharded).errors] == [str(path)]


def test_a_shard_of_another_save(sharded, tmp_path):
    samples.tiny_model().save_pretrained(tmp_path / "other", max_shard_size=600)
    foreign = sorted((tmp_path / "other").glob("model-*"))
    for path in sorted(sharded.glob("model-*")):
        for other in foreign:
            with replaced(path, other.read_bytes()):
                assert (check(sharded).exit == 0) == loads_whole(sharded)


def test_saving_again_in_one_file_or_as_a_variant(sharded):
    samples.tiny_model().save_pretrained(sharded)
    samples.tiny_model().save_pretrained(sharded, max_shard_size=900, variant="fp16")
    assert loads_whole(sharded)
    report = check(sharded)
    assert (report.exit, report.warnings, len(report.artifacts)) == (0, [], 1)
    next(sharded.glob("model.fp16-00002-*")).unlink()
    assert [f["code"] for f in check(sharded).errors] == ["missing"]


def test_pickled_shards_with_tied_weights(tmp_path):
    model = samples.tiny_model()
    model.config.save_pretrained(tmp_path)
    save_torch_state_dict(
        model.state_dict(), tmp_path, max_shard_size=900, safe_serialization=False
    )
    assert loads_whole(tmp_path)
    assert check(tmp_path).statuses == {"verified"}
    first, second = sorted(tmp_path.glob("pytorch_model-*"))[:2]
    shutil.copy(first, second)
    assert not loads_whole(tmp_path)
    assert [f["code"] for f in check(tmp_path).errors] == ["inconsistent"]


@pytest.mark.parametrize("is_lost", [False, True])
def test_the_advice_rebuilds_an_index(sharded, is_lost):
    index = sharded / "model.safetensors.index.json"
    index.write_text(index.read_text().replace("-of-0000", "-of-0001"))
    if is_lost:
        index.unlink()
    assert not loads_whole(sharded)
    (error,) = check(sharded).errors
    follow(error)
    assert loads_whole(sharded)
    assert check(sharded).exit == 0


def test_the_advice_joins_parts(sharded):
    path = next(sharded.glob("model-00002-*"))
    content = path.read_bytes()
    path.unlink()
    Path(f"{path}.part1of2").write_bytes(content[:300])
    Path(f"{path}.part2of2").write_bytes(content[300:])
    (error,) = check(sharded).errors
    follow(error)
    assert loads_whole(sharded)
    assert check(sharded).exit == 0


@pytest.mark.parametrize("save_only_model", [False, True])
def test_a_run_of_the_trainer(tmp_path, save_only_model):
    run = tmp_path / "run"
    trainer = samples.train(str(run), 4, save_only_model=save_only_model)
    trainer.train()
    trainer.save_model()
    trainer.save_state()
    report = check(run)
    assert (report.exit, report.warnings) == (0, [])
    assert [Path(a["path"]).name for a in report.artifacts] == [
        "run",
        "checkpoint-2",
        "checkpoint-4",
    ]


@pytest.mark.parametrize("name", ["trainer_state.json", "model.safetensors", "optimizer.pt"])
def test_what_the_trainer_cannot_resume_from(tmp_path, name):
    samples.train(str(tmp_path), 2).train()
    save = tmp_path / "checkpoint-2"
    if name == "optimizer.pt":
        os.truncate(save / name, 5000)
    else:
        (save / name).unlink()
    with pytest.raises((OSError, ValueError, RuntimeError)):
        samples.train(str(tmp_path), 4).train(resume_from_checkpoint=str(save))
    assert {f["file"] for f in check(save).errors} == {str(save / name)}


@pytest.mark.parametrize("layout", ["cache_dir", "local_dir"])
def test_the_advice_mends_a_download(sharded, tmp_path, layout):
    target = tmp_path / "my downloads"
    with samples.serve(sharded) as endpoint:
        options = {layout: target, "endpoint": endpoint, "token": False}
        folder = Path(snapshot_download(samples.REPO, **options))
        assert check(target).statuses == {"verified"}
        first, second, third = sorted(folder.glob("model-*"))
        stat = first.stat()
        first.write_bytes(flipped(first.read_bytes(), stat.st_size - 4))
        os.utime(first, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        second.resolve().unlink()
        third.unlink()
        assert not loads_whole(folder)
        errors = {f["file"]: f for f in check(target).errors}
        assert set(errors) == {str(first), str(second), str(third)}
        for error in errors.values():
            follow(error, HF_ENDPOINT=endpoint, HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
    assert loads_whole(folder)
    assert check(target).statuses == {"verified"}


@pytest.mark.parametrize(
    "command", ["sha256sum", "sha256sum -b", "sha256sum --tag", "openssl dgst -sha256", "sha512sum"]
)
def test_lists_of_hashes(sharded, command):
    name = "SHA512SUMS" if "512" in command else "SHA256SUMS"
    subprocess.run(f"{command} model* *config.json > {name}", shell=True, check=True, cwd=sharded)
    assert check(sharded).statuses == {"verified"}
    path = next(sharded.glob("model-00002-*"))
    with replaced(path, flipped(path.read_bytes(), path.stat().st_size - 4)):
        assert [(f["code"], f["file"]) for f in check(sharded).errors] == [("checksum", str(path))]


@pytest.mark.parametrize("repo", REAL_MODELS)
def test_real_models(repo, tmp_path):
    """Needs the Hub."""
    others = ["*.bin", "*.h5", "*.msgpack", "*.ot", "*.tflite", "onnx/*coder*"]
    snapshot = Path(snapshot_download(repo, cache_dir=tmp_path, ignore_patterns=others))
    report = check(tmp_path)
    assert (report.exit, report.statuses, report.warnings) == (0, {"verified"}, [])
    weights = snapshot / REAL_MODELS[repo]
    with weights.open("r+b") as file:
        file.seek(weights.stat().st_size // 2)
        byte = file.read(1)
        file.seek(-1, os.SEEK_CUR)
        file.write(flipped(byte, 0))
    assert [(f["code"], f["file"]) for f in check(tmp_path).errors] == [("checksum", str(weights))]
    shutil.rmtree(tmp_path)


def write_flax_shard(path, tensors):
    from flax.serialization import msgpack_serialize
    from flax.traverse_util import unflatten_dict

    path.write_bytes(msgpack_serialize(unflatten_dict(tensors, sep="/")))


def write_hdf5_shard(path, tensors):
    import h5py

    with h5py.File(path, "w") as file:
        for name, array in tensors.items():
            file[name.partition("/")[2]] = array


@pytest.mark.parametrize(
    "stem, suffix, write",
    [("flax_model", "msgpack", write_flax_shard), ("tf_model", "h5", write_hdf5_shard)],
)
def test_shards_as_transformers_4_wrote_them_for_other_frameworks(tmp_path, stem, suffix, write):
    weight_map = {f"bert/layer_{i}/kernel:0": f"{stem}-0000{i}-of-00002.{suffix}" for i in (1, 2)}
    for tensor, name in weight_map.items():
        write(tmp_path / name, {tensor: torch.ones(4, 4).numpy()})
    (tmp_path / f"{stem}.{suffix}.index.json").write_text(json.dumps({"weight_map": weight_map}))
    report = check(tmp_path)
    assert (report.exit, len(report.artifacts)) == (0, 1)
    first, second = (tmp_path / name for name in weight_map.values())
    shutil.copy(first, second)
    assert [(f["code"], f["file"]) for f in check(tmp_path).errors] == [
        ("inconsistent", str(second))
    ]
