"""ckptcheck.push, and a Guard that pushes, against MinIO."""

import dataclasses
import os
from pathlib import Path

import numpy
import pytest

import ckptcheck


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, value):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    numpy.savez(path, kernel=numpy.full(100, value, "float32"))


def test_a_push_tells_what_became_of_each_file(bucket):
    write("run/a.npz", 1)
    transfer = ckptcheck.push("run", f"{bucket.url}/run")
    transfer.raise_for_damage()
    (file,) = dataclasses.asdict(transfer)["files"]
    assert (file["outcome"], file["destination"]) == ("uploaded", f"{bucket.url}/run/a.npz")
    assert str(ckptcheck.push("run", f"{bucket.url}/run")) == "1 identical"
    (artifact,) = ckptcheck.check(f"{bucket.url}/run", deep=True).artifacts
    assert (artifact.status, artifact.values) == ("verified", "scanned")


def test_a_conflict_takes_force_and_a_bad_value_is_refused(bucket):
    write("model.npz", 1)
    assert ckptcheck.push("model.npz", bucket.url)
    write("model.npz", 2)
    with pytest.raises(ckptcheck.Error, match="different model.npz"):
        ckptcheck.push("model.npz", bucket.url).raise_for_damage()
    assert ckptcheck.push("model.npz", bucket.url, force=True)
    good = Path("model.npz").read_bytes()
    write("model.npz", numpy.inf)
    with pytest.raises(ckptcheck.DamageError, match="inf: model.npz"):
        ckptcheck.push("model.npz", bucket.url, force=True).raise_for_damage()
    assert bucket.read("model.npz") == good


@pytest.mark.parametrize("background", [False, True])
def test_a_guard_pushes_each_usable_save_with_its_seal(bucket, background):
    errors = []
    options = {"seal": True, "background": background, "on_unusable": errors.append}
    with ckptcheck.Guard(push=f"{bucket.url}/run/", **options) as guard:
        for value in (1, 2, numpy.nan):
            with guard.saving("run/last.npz") as aside:
                write(aside, value)
        with guard.saving("run/step_1") as aside:
            write(f"{aside}/model.npz", 1)
    names = ["last.npz", "last.npz.seal", "step_1/ckptcheck.seal", "step_1/model.npz"]
    assert bucket.keys() == [f"run/{name}" for name in names]
    assert all(bucket.read(key) == Path(key).read_bytes() for key in bucket.keys())  # noqa: SIM118
    assert [error.report.problems[0].code for error in errors] == ["nan"]


def test_a_wrong_bucket_or_key_shows_when_the_guard_is_made(bucket, monkeypatch):
    ckptcheck.Guard(push=bucket.url)
    assert not bucket.keys() and not bucket.client.list_multipart_uploads(Bucket=bucket.name).get(
        "Uploads"
    )
    with pytest.raises(ckptcheck.IncompleteError, match=f"{bucket.name}-absent"):
        ckptcheck.Guard(push=f"{bucket.url}-absent")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(ckptcheck.IncompleteError, match="SignatureDoesNotMatch"):
        ckptcheck.Guard(push=bucket.url)


@pytest.mark.parametrize("size", [1000, 65 << 20], ids=["whole", "in parts"])
def test_an_earlier_jobs_save_is_kept_by_a_copy_within_the_store(bucket, size):
    earlier = numpy.random.default_rng(1).bytes(size)
    bucket.client.put_object(Bucket=bucket.name, Key="run/step=1 é+.npz", Body=earlier)
    write("run/step=1 é+.npz", 1)
    with ckptcheck.Guard(push=f"{bucket.url}/run") as guard:
        guard.check("run/step=1 é+.npz")
    kept, new = bucket.keys()
    assert bucket.read(new) == Path(new).read_bytes() and bucket.read(kept) == earlier
    assert ckptcheck.latest(f"{bucket.url}/run").path == f"{bucket.url}/{new}"
    assert ckptcheck.check(f"{bucket.url}/run").usable


def test_a_save_in_a_bucket_is_searched_for_nan(bucket):
    write("model.npz", numpy.nan)
    bucket.client.upload_file("model.npz", bucket.name, "model.npz")
    with pytest.raises(ckptcheck.DamageError, match="nan: "):
        ckptcheck.Guard().check(f"{bucket.url}/model.npz")


def test_a_guard_keeps_each_saves_path_within_its_run(bucket):
    keys = ["best/model.npz", "last/model.npz", "step_900.npz"]
    for value, key in enumerate(keys * 2):
        with ckptcheck.saving(f"out/{key}", push=f"{bucket.url}/exp") as aside:
            write(aside, value + 1)
    assert bucket.keys() == [f"exp/{key}" for key in keys]
    assert all(bucket.read(f"exp/{key}") == Path("out", key).read_bytes() for key in keys)


def test_a_guard_refuses_to_send_two_saves_to_one_key(bucket):
    write("a/model.npz", 1)
    write("b/model.npz", 2)
    guard = ckptcheck.Guard(push=bucket.url)
    guard.check("a/model.npz")
    with guard.saving("b/model.npz") as aside:
        write(aside, 3)
    with pytest.raises(ckptcheck.IncompleteError, match="already went to"):
        guard.finish()
    assert bucket.read("model.npz") == Path("a/model.npz").read_bytes()


@pytest.mark.parametrize("name, ending", [("last.npz", ""), ("last", "/model.npz")])
def test_a_save_through_a_link_is_pushed_under_the_links_name(bucket, name, ending):
    os.mkdir("run")
    os.symlink("../store/blob", f"run/{name}")
    for value in (1, 2):
        with ckptcheck.saving(f"run/{name}", overwrite=True, push=bucket.url, seal=True) as aside:
            write(aside + ending, value)
        assert bucket.read(name + ending) == Path(f"store/blob{ending}").read_bytes()
