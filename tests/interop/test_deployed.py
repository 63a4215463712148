"""joblib, XGBoost, LightGBM and Triton: what they write passes, and what they refuse does not."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pytest
import xgboost
from checker import COMMAND, check, flipped, replaced, succeeds, zeroed
from sklearn import ensemble, feature_extraction, impute, linear_model, model_selection, svm

RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(200, 4))
FEATURES[:, 3] = RNG.integers(0, 5, 200)
LABELS = (FEATURES[:, 0] + FEATURES[:, 3] % 2 > 0.5).astype(int)
HOLED = np.where(FEATURES > 1.5, np.nan, FEATURES)


def aged(path):
    os.utime(path, (1e9, 1e9))
    return path


def passes(path):
    report = check(aged(path))
    return (report.exit, report.warnings) == (0, []) and report.summary["unrecognised"] == 0


def cuts_and_holes(data, count, end=None):
    rng = random.Random(len(data))
    for _ in range(count):
        yield data[: rng.randrange(32, end or len(data))]
        yield zeroed(data, rng.randrange(32, end or len(data)), 512)


def expect_refusals_found(path, load, count=6, end=None):
    refusals = 0
    for content in cuts_and_holes(path.read_bytes(), count, end):
        with replaced(path, content):
            if not succeeds(load, path):
                refusals += 1
                assert check(path).exit == 1
    assert refusals


ESTIMATORS = {
    "forest": lambda: ensemble.RandomForestClassifier(5).fit(HOLED, LABELS),
    "histograms": lambda: ensemble.HistGradientBoostingClassifier(max_iter=3).fit(HOLED, LABELS),
    "imputer": lambda: impute.KNNImputer().fit(HOLED),
    "svm": lambda: svm.SVC().fit(FEATURES, LABELS),
    "search": lambda: model_selection.GridSearchCV(
        linear_model.Ridge(), {"alpha": [1.0, -1.0]}, cv=2
    ).fit(FEATURES, LABELS),
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=2, n_jobs=1).fit(HOLED, LABELS),
    "lightgbm": lambda: lightgbm.LGBMClassifier(n_estimators=2, n_jobs=1).fit(HOLED, LABELS),
    "arrays": lambda: [
        np.array(["a"], np.dtypes.StringDType()),
        np.zeros(2, [("a", "O"), ("b", "f4")]),
        np.zeros(3, "M8[s]"),
        np.zeros(3, np.longdouble),
        np.array(1.5),
        np.matrix([[1, 2]]),
        np.ma.masked_invalid([1.0, 2.0]),
    ],
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_joblib_of_every_estimator(tmp_path, kind):
    value = ESTIMATORS[kind]()
    for protocol in (2, 4, 5):
        joblib.dump(value, tmp_path / "model.joblib", protocol=protocol)
        assert passes(tmp_path / "model.joblib")


@pytest.mark.parametrize("method", [0, "zlib", "gzip", "bz2", "xz", "lzma", "lz4"])
def test_joblib_under_any_name(tmp_path, method):
    value = [ESTIMATORS["forest"](), RNG.normal(size=20_000)]
    for name in ("estimator", "model.pkl"):
        joblib.dump(value, tmp_path / name, compress=method and (method, 1))
        assert passes(tmp_path / name)
    expect_refusals_found(tmp_path / "model.pkl", joblib.load, 3)


def test_joblib_with_more_objects_than_are_kept(tmp_path):
    words = " ".join(f"word{i}" for i in range(250_000))
    path = tmp_path / "model.joblib"
    joblib.dump(feature_extraction.text.TfidfVectorizer().fit([words, "other"]), path)
    assert passes(path)
    with replaced(path, path.read_bytes()[:-100_000]):
        assert [error["code"] for error in check(path).errors] == ["truncated"]


@pytest.mark.parametrize("suffix", [".json", ".ubj"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"booster": "dart"},
        {"booster": "gblinear"},
        {"tree_method": "exact", "gamma": 3},
        {"objective": "multi:softprob", "num_class": 2, "num_parallel_tree": 2},
        {"multi_strategy": "multi_output_tree"},
        {"max_cat_to_onehot": 1},
    ],
    ids=json.dumps,
)
def test_xgboost(tmp_path, options, suffix):
    labels = FEATURES[:, :2] if "multi_strategy" in options else LABELS
    types = ["q", "q", "q", "c"] if "max_cat_to_onehot" in options else None
    data = xgboost.DMatrix(
        FEATURES, labels, feature_types=types, enable_categorical=True, nthread=1
    )
    path = tmp_path / f"model{suffix}"
    booster = xgboost.train(options | {"nthread": 1}, data, 3)
    booster.save_model(path)
    assert passes(path)
    expect_refusals_found(path, lambda path: xgboost.Booster({"nthread": 1}, model_file=path), 3)
    xgboost.train(options | {"nthread": 1}, data, 0).save_model(path)
    assert passes(path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"objective": "multiclass", "num_class": 2},
        {"linear_tree": True},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5},
        {"monotone_constraints": [1, 0, 0, 0]},
    ],
    ids=json.dumps,
)
def test_lightgbm(tmp_path, options):
    data = lightgbm.Dataset(
        HOLED, LABELS, feature_name=["a=b", "é", "c d", "e"], categorical_feature=[3]
    )
    path = tmp_path / "model.txt"
    booster = lightgbm.train(options | {"num_threads": 1, "verbose": -1}, data, 4)
    booster.save_model(path)
    assert passes(path)

    def load(path):
        loaded = lightgbm.Booster(model_file=path)
        assert (loaded.predict(HOLED, num_threads=1) == booster.predict(HOLED, num_threads=1)).all()

    assert succeeds(load, path)
    expect_refusals_found(path, load, 2, path.read_bytes().index(b"end of trees"))


def test_triton(tmp_path, monkeypatch):
    cache = tmp_path / "cache"
    monkeypatch.setenv("TRITON_CACHE_DIR", str(cache))

    def compiled(architecture=80):
        program = Path(__file__).with_name("triton_kernel.py")
        done = subprocess.run([sys.executable, program, str(architecture)], stdout=subprocess.PIPE)
        return done.stdout

    assert compiled(100)
    assert passes(cache)
    shutil.rmtree(cache)
    assert (code := compiled())
    (entry,) = cache.iterdir()
    for name in sorted(path.name for path in entry.iterdir()):
        path = Path(entry, name)
        aged(path).write_bytes(b"" if "json" in name else flipped(path.read_bytes()[:99], 0, 7))
        works = compiled() == code
        assert check(aged(path).parent).exit == (0 if works else 1), name
        subprocess.run([COMMAND, "repair", cache], check=True, capture_output=True)
        assert compiled() == code
