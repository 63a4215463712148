"""The real loaders fail on damaged files, and load them once they are repaired."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from checker import COMMAND, zeroed


def ckptcheck(*words):
    done = subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, timeout=900)
    return done.returncode, done.stdout + done.stderr


def repair(*words, status=0):
    found, output = ckptcheck("repair", *words)
    assert found == status, output
    return output


def spoil(path, change):
    status = path.stat()
    path.write_bytes(change(path.read_bytes()))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def weights(seed):
    generator = np.random.default_rng(seed)
    return {f"layer{i}": generator.random((128, 256), dtype=np.float32) for i in range(4)}


def assert_same(loaded, wanted):
    assert loaded.keys() == wanted.keys()
    for name, values in wanted.items():
        np.testing.assert_array_equal(np.asarray(loaded[name]), values)


DAMAGE = {
    "cut": lambda data: data[: len(data) // 2],
    "no end": lambda data: data[:-40],
    "zeroed end": lambda data: zeroed(data, len(data) - 8192, 8192),
    "line endings": lambda data: data.replace(b"\n", b"\r\n"),
    "doubled": lambda data: data[:100_000] + data,
}


def save_torch(path, values):
    import torch

    path.parent.mkdir()
    torch.save({name: torch.from_numpy(array) for name, array in values.items()}, path)


@pytest.mark.parametrize("damage", DAMAGE)
def test_torch_loads_what_was_mended_from_a_copy(tmp_path, damage):
    import torch

    model = tmp_path / "run/model.pt"
    save_torch(model, weights(0))
    shutil.copytree(model.parent, tmp_path / "copy")
    original = model.read_bytes()
    spoil(model, DAMAGE[damage])
    with pytest.raises(Exception):  # noqa: B017
        torch.load(model)
    words = [model, "--from", tmp_path / "copy"]
    if damage in ("cut", "zeroed end"):  # tensors are lost along with their checksums
        assert "no surviving checksum" in repair(*words, status=1)
        assert "unproven" in repair(*words, "--force")
    else:
        repair(*words)
    assert model.read_bytes() == original
    assert_same(torch.load(model), weights(0))


def test_a_torch_save_that_shares_frozen_layers_is_refused(tmp_path):
    model = tmp_path / "run/model.pt"
    save_torch(model, weights(0))
    save_torch(tmp_path / "copy/model.pt", weights(0) | {"layer2": weights(1)["layer2"]})
    spoil(model, lambda data: data[:-100_000])
    damaged = model.read_bytes()
    assert "another save" in repair(model, "--from", tmp_path / "copy", status=1)
    assert model.read_bytes() == damaged


def test_tensorflow_loads_what_was_mended_from_a_copy(tmp_path):
    import tensorflow as tf

    values = weights(0) | {"words": np.array([b"alpha" * 20, b"beta" * 20], dtype=object)}
    prefix = str(tmp_path / "run/ckpt")
    tf.raw_ops.SaveV2(
        prefix=prefix,
        tensor_names=list(values),
        shape_and_slices=[""] * len(values),
        tensors=list(values.values()),
    )

    def load():
        reader = tf.train.load_checkpoint(prefix)
        return {name: reader.get_tensor(name) for name in values}

    shutil.copytree(tmp_path / "run", tmp_path / "copy")
    for name, change in (
        ("ckpt.index", DAMAGE["no end"]),
        ("ckpt.data-00000-of-00001", DAMAGE["cut"]),
        ("ckpt.data-00000-of-00001", lambda data: data.replace(b"alpha", b"gamma")),
    ):
        spoil(tmp_path / "run" / name, change)
        with pytest.raises(Exception):  # noqa: B017
            load()
        repair(prefix, "--from", tmp_path / "copy")
        assert_same(load(), values)


def test_safetensors_and_hdf5_load_what_parity_rebuilt(tmp_path):
    import h5py
    from safetensors.numpy import load_file, save_file

    save_file(weights(0), tmp_path / "model.safetensors")
    with h5py.File(tmp_path / "model.h5", "w") as file:
        for name, array in weights(1).items():
            file[name] = array
    assert ckptcheck("seal", "--parity", "5%", tmp_path)[0] == 0
    spoil(tmp_path / "model.safetensors", lambda data: data[:-5000])
    spoil(tmp_path / "model.h5", lambda data: zeroed(data, 0, 4096))
    repair(tmp_path)
    assert_same(load_file(tmp_path / "model.safetensors"), weights(0))
    with h5py.File(tmp_path / "model.h5") as file:
        assert_same(dict(file), weights(1))


@pytest.mark.parametrize("mode", ["timestamp", "checked-hash", "unchecked-hash"])
@pytest.mark.parametrize("recompile", [[], ["--recompile"]])
def test_python_imports_after_its_cache_is_repaired(tmp_path, monkeypatch, mode, recompile):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    (tmp_path / "module.py").write_text("assert False\nVALUE = 'some text to make the code long'\n")
    python = [sys.executable, "-E", "-O"]
    compile_all = [*python, "-m", "compileall", "-q", "--invalidation-mode", mode, "."]
    subprocess.run(compile_all, cwd=tmp_path, check=True)
    (cache,) = tmp_path.glob("__pycache__/*.pyc")
    header = cache.read_bytes()[:16]
    spoil(cache, lambda data: data[:60])
    importing = [*python, "-B", "-c", "import module"]
    assert subprocess.run(importing, cwd=tmp_path, capture_output=True).returncode == 1
    repair(tmp_path, *recompile)
    assert cache.read_bytes()[:16] == header if recompile else not cache.exists()
    subprocess.run(importing, cwd=tmp_path, check=True)


def test_an_environment_is_repaired_as_a_whole(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python = tmp_path / "env/bin/python"
    (site,) = tmp_path.glob("env/lib/python*/site-packages")
    (site / "module.py").write_text("VALUE = 'some text to make the code long'\n")
    importing = [python, "-E", "-c", "import module"]
    subprocess.run(importing, check=True)
    (cache,) = site.glob("__pycache__/*.pyc")
    spoil(cache, lambda data: data[:60])
    # The base installation is not this test's to change.
    plan = repair(f"--python={python}", "--recompile", "--dry-run", status=1)
    if "\n1 file would be changed" not in plan:
        pytest.skip("the base installation has damage of its own")
    assert "compiled anew" in repair(f"--python={python}", "--recompile")
    assert (site / "repair.1.ckptcheck-undo").exists()
    subprocess.run(importing, check=True)
