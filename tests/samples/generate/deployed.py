"""Writes the samples of joblib, XGBoost, LightGBM, Triton and zarr-python with those libraries.

Run it as `python -P tests/samples/generate/deployed.py`, since files beside it hide real packages.
Triton compiles for a named target, and so needs no GPU.
"""

import contextlib
import io
import json
import os
import shutil
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import joblib
import lightgbm
import numcodecs
import numpy as np
import triton
import triton.language as tl
import xgboost
import zarr
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import KNNImputer
from sklearn.linear_model import Ridge
from triton.backends.compiler import GPUTarget

SAMPLES = Path(__file__).resolve().parents[1]
FEATURES = np.random.default_rng(0).normal(size=(60, 3))
LABELS = (FEATURES[:, 0] + FEATURES[:, 1] > 0).astype(int)


def fresh(name: str) -> Path:
    folder = SAMPLES / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def write_joblib() -> None:
    folder = fresh("torch/good-joblib")
    arrays = {
        "weight": np.full((4, 16), 0x31, np.uint8).view("<f4"),
        "fortran": np.asfortranarray(np.ones((2, 3), ">f8")),
        "records": np.zeros(2, [("a", "i2"), ("b", "f4", 3)]),
        "objects": np.array(["a", None]),
        "words": np.array(["one", "three"]),
        "empty": np.zeros((0, 3)),
    }
    joblib.dump(arrays, folder / "arrays.pkl")
    joblib.dump(arrays, folder / "protocol-2.pkl", protocol=2)
    forest = RandomForestClassifier(2, max_depth=1, random_state=0).fit(FEATURES, LABELS)
    joblib.dump(forest, folder / "forest.joblib")
    holed = np.where(FEATURES > 1.5, np.nan, FEATURES)[:20]
    joblib.dump([KNNImputer().fit(holed), Ridge().fit(FEATURES, LABELS)], folder / "model.joblib")
    folder = fresh("torch/good-joblib-compressed")
    for method in ("zlib", "gzip", "bz2", "xz", "lzma", "lz4"):
        joblib.dump(arrays, folder / f"{method}.joblib", compress=(method, 3))


def write_nemo() -> None:
    """NeMo itself is not run: this is the layout of its save_to, around a sample of torch's."""
    cited = "0123456789abcdef0123456789abcdef_vocab.txt"
    config = f"tensor_model_parallel_size: 2\ntokenizer:\n  vocab_path: nemo:{cited}\n"
    weights = (SAMPLES / "torch/good-state.pt").read_bytes()
    members = {"model_config.yaml": config.encode(), cited: b"a\nb\n"}
    members |= {f"mp_rank_0{rank}/model_weights.ckpt": weights for rank in range(2)}
    with tarfile.open(fresh("torch/good-nemo") / "model.nemo", "w") as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(f"./{name}")
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))


def write_xgboost() -> None:
    folder = fresh("trees/good-xgboost")
    kinds: dict[str, tuple[dict[str, Any], Any]] = {
        "trees": ({}, LABELS),
        "dart": ({"booster": "dart"}, LABELS),
        "linear": ({"booster": "gblinear"}, LABELS),
        "vectors": ({"multi_strategy": "multi_output_tree"}, FEATURES[:, :2]),
    }
    for name, (options, labels) in kinds.items():
        depth = {} if name == "linear" else {"max_depth": 2}
        booster = xgboost.train(options | depth, xgboost.DMatrix(FEATURES, labels), 2)
        booster.save_model(folder / f"{name}.json")
        booster.save_model(folder / f"{name}.ubj")
    (fresh("trees/other-xgboost") / "config.json").write_text(booster.save_config())


def write_lightgbm() -> None:
    folder = fresh("trees/good-lightgbm")
    categories = np.column_stack([LABELS + 2 * (FEATURES[:, 2] > 0), FEATURES[:, 2]])
    kinds: dict[str, tuple[dict[str, Any], Any]] = {
        "model": ({}, lightgbm.Dataset(FEATURES, LABELS)),
        "linear": ({"linear_tree": True}, lightgbm.Dataset(FEATURES, LABELS)),
        "stump": ({"min_gain_to_split": 1e9}, lightgbm.Dataset(FEATURES, LABELS)),
        "categories": ({}, lightgbm.Dataset(categories, LABELS, categorical_feature=[0])),
    }
    small = {"num_leaves": 3, "min_data_in_leaf": 5, "min_data_per_group": 1, "verbose": -1}
    for name, (options, data) in kinds.items():
        lightgbm.train(small | options, data, 2).save_model(folder / f"{name}.txt")


@triton.jit
def fill(pointer):  # type: ignore[no-untyped-def]
    tl.store(pointer, 1.0)


def write_triton() -> None:
    """With a relative folder and no line numbers, so that no path of the writer is kept."""
    os.environ.update(TRITON_CACHE_DIR="cache", TRITON_DISABLE_LINE_INFO="1")
    installed = str(Path(triton.__file__).parents[1]) + "/"
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        for target in (GPUTarget("cuda", 80, 32), GPUTarget("hip", "gfx942", 64)):
            triton.compile(triton.compiler.ASTSource(fill, {"pointer": "*fp32"}), target)
        for path in Path("cache").glob("*/fill.*"):
            if path.suffix not in (".cubin", ".hsaco"):
                here = str(Path(__file__).resolve().parent) + "/"
                path.write_text(path.read_text().replace(installed, "").replace(here, ""))
        for entry in Path("cache").iterdir():
            backend = json.loads((entry / "fill.json").read_text())["target"]["backend"]
            shutil.move(entry, fresh(f"python/good-triton-{backend}"))


def write_zarr() -> None:
    """Each array is one chunk of the same elements, but for the strings."""
    folder = fresh("jax/good-zarr-codecs")
    values = np.arange(520, dtype="<f4") // 40
    blosc = numcodecs.Blosc
    pipelines: dict[str, list[Any]] = {
        "plain": [],
        "blosc-lz4": [blosc("lz4", shuffle=blosc.SHUFFLE)],
        "blosc-zstd": [blosc("zstd", shuffle=blosc.BITSHUFFLE, blocksize=512)],
        "blosc-zlib": [blosc("zlib", shuffle=blosc.NOSHUFFLE)],
        "blosclz": [blosc("blosclz")],
        "bitround": [numcodecs.BitRound(10), numcodecs.BZ2()],
        "delta": [numcodecs.Delta("<f4", "<f2")],
        "lz4": [numcodecs.Shuffle(4), numcodecs.LZ4()],
        "crc32": [numcodecs.LZMA(), numcodecs.CRC32()],
        "adler32": [numcodecs.Adler32(), numcodecs.Shuffle(4), numcodecs.Zstd()],
        "fletcher32": [numcodecs.Zstd(), numcodecs.Fletcher32()],
        "lookup3": [numcodecs.Zstd(), numcodecs.JenkinsLookup3()],
    }
    for name, filters in pipelines.items():
        options = {"filters": filters, "compressors": None, "zarr_format": 2}
        zarr.create_array(folder / name, data=values, chunks=values.shape, **options)
    words = ["one", "två", "three"]
    strings: dict[str, Any] = {"shape": (3,), "dtype": str}
    zarr.create_array(folder / "strings", **strings, compressors=None, zarr_format=2)[:] = words
    zarr.create_array(folder / "strings-3", **strings)[:] = words
    zarr.create_array(
        folder / "numcodecs-3",
        data=values,
        filters=[{"name": "numcodecs.delta", "configuration": {"dtype": "<f4"}}],
        compressors=[{"name": "numcodecs.zlib", "configuration": {"level": 1}}],
    )
    for attributes in folder.glob("*/.zattrs"):
        attributes.unlink()


if __name__ == "__main__":
    write_joblib()
    write_nemo()
    write_xgboost()
    write_lightgbm()
    write_triton()
    write_zarr()
