"""Training goes on unless a save is bad, and a job fails if its last save does."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from weights import LONG_AGO, date, files_in, layers, weights, write

import ckptcheck

sys.path.append(str(Path(__file__).parents[1] / "mocks"))
from s3 import S3

URL = "s3://bucket/run"
NAN = weights(1)[:-4] + b"\xff" * 4


@pytest.fixture
def bucket(monkeypatch, tmp_path):
    """s3://bucket, which is the folder "bucket"."""
    server = S3(root=str(tmp_path / "bucket"))
    for name in [n for n in os.environ if n.startswith("AWS_") or n.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    variables = {"AWS_ACCESS_KEY_ID": "testkey", "AWS_SECRET_ACCESS_KEY": "testsecret123"}
    variables |= {"AWS_ENDPOINT_URL": server.url, "AWS_EC2_METADATA_DISABLED": "true"}
    variables |= {"HOME": str(tmp_path), "CKPTCHECK_HTTP_ATTEMPTS": "1"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    yield server
    server.close()


def go_down(bucket):
    bucket.command("fault status=503 times=all")


def save(guard, name, data, **options):
    with guard.saving(f"run/{name}", **options) as aside:
        write(aside, data, LONG_AGO)


def test_a_save_may_be_smaller_than_an_earlier_jobs_but_not_than_its_own(caplog):
    write("run/step_1.safetensors", layers(4))
    guard = ckptcheck.Guard(seal=True)
    for step in 2, 3:
        save(guard, f"step_{step}.safetensors", layers(2))
        assert guard.is_accepted and guard.report.verdict == "unusable"
    assert "step_1.safetensors is kept" in caplog.text and not guard.may_delete(
        "run/step_1.safetensors"
    )
    assert guard.may_delete("run/step_2.safetensors") and os.path.exists(
        "run/step_3.safetensors.seal"
    )
    with pytest.raises(ckptcheck.DamageError, match="shrunk"):
        save(guard, "step_4.safetensors", layers(1))


def test_a_denied_shrinkage_raises_after_a_restart_too():
    write("run/step_1.safetensors", layers(4))
    with pytest.raises(ckptcheck.DamageError, match="shrunk"):
        save(ckptcheck.Guard(deny="shrunk"), "step_2.safetensors", layers(2))


def test_a_smaller_save_of_the_same_name_loses_nothing():
    write("run/last.safetensors", layers(4))
    guard = ckptcheck.Guard()
    for _ in range(2):
        save(guard, "last.safetensors", layers(2))
    expected = {
        "last.safetensors": layers(2),
        "last.safetensors.replaced/last.safetensors": layers(4),
    }
    assert files_in("run") == expected and ckptcheck.latest("run").path == "run/last.safetensors"
    with pytest.raises(ckptcheck.DamageError, match="shrunk"):
        save(guard, "last.safetensors", layers(1))
    assert Path("run/last.safetensors").read_bytes() == layers(2)


def test_unrecognised_bytes_stop_nothing_and_cost_no_usable_save(bucket, caplog):
    write("run/step_1.safetensors", weights(1))
    write("run/last", weights(1))
    with ckptcheck.Guard(push=URL, seal=True) as guard:
        for _ in range(2):
            save(guard, "last", b"of no known format")
    assert "could not be judged" in caplog.text and not guard.may_delete("run/step_1.safetensors")
    assert files_in("bucket/run")["last"] == b"of no known format"
    with ckptcheck.Guard(push=URL) as guard, guard.saving("run/mixed") as aside:
        write(f"{aside}/model.safetensors", weights(1))
        write(f"{aside}/state.xyz", b"\1\2\3" * 20000)
    assert files_in("bucket/run/mixed") == files_in("run/mixed")


def test_an_empty_save_is_bad():
    with pytest.raises(ckptcheck.Error, match="kept as"):
        save(ckptcheck.Guard(), "state", b"")


def test_only_what_another_job_pushed_is_kept(bucket):
    for seeds in (1,), (2, 3):
        with ckptcheck.Guard(push=URL) as guard:
            for seed in seeds:
                save(guard, "last.safetensors", weights(seed))
    assert sorted(files_in("bucket").values()) == sorted([weights(1), weights(3)])
    assert ckptcheck.latest(URL).path == f"{URL}/last.safetensors" and ckptcheck.check(URL)


@pytest.mark.parametrize("name", ["last.safetensors", "last/model.safetensors"])
def test_a_folder_takes_pushes_as_a_bucket_does(name, monkeypatch):
    run, copy = Path("run").absolute(), Path("nfs").absolute()
    write("nfs/step_1.safetensors", weights(9), LONG_AGO)
    write(f"nfs/{name}", weights(1), LONG_AGO)
    guard = ckptcheck.Guard(push=Path("nfs"))
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    for seed in 2, 3:
        write(run / name, weights(seed))
        guard.check(run / Path(name).parts[0])
    guard.finish()
    files = files_in(copy)
    assert (files.pop(name), files.pop("step_1.safetensors")) == (weights(3), weights(9))
    assert [(".ckptcheck-replaced" in path, data) for path, data in files.items()] == [
        (True, weights(1))
    ]


def test_a_mistyped_url_is_no_folder():
    with pytest.raises(ckptcheck.IncompleteError, match="s3:/bucket/run is no URL"):
        ckptcheck.Guard(push="s3:/bucket/run")


@pytest.mark.parametrize("background", [False, True])
def test_an_upload_that_failed_is_tried_again(bucket, background, caplog):
    go_down(bucket)
    with ckptcheck.Guard(push=URL, background=background) as guard:
        for step in 1, 2:
            save(guard, f"step_{step}.safetensors", weights(step))
        guard.wait()
        assert "step_2.safetensors is saved, but was not pushed" in caplog.text
        os.remove("run/step_1.safetensors")
        bucket.command("reset")
        save(guard, "step_3.safetensors", weights(3))
        guard.wait()
        assert files_in("bucket/run") == files_in("run")


def test_an_upload_that_never_works_is_raised_at_the_end(bucket):
    guard = ckptcheck.Guard(push=URL)
    go_down(bucket)
    save(guard, "step_1.safetensors", weights(1))
    with pytest.raises(ckptcheck.IncompleteError, match="(?s)step_1.* not pushed.*503"):
        guard.finish()


def test_a_seal_that_failed_is_tried_again_and_holds_up_no_upload(bucket):
    os.makedirs("run/step_1.safetensors.seal/in the way")
    with ckptcheck.Guard(push=URL, seal=True) as guard:
        write("run/step_1.safetensors", weights(1))
        guard.check("run/step_1.safetensors")
        assert list(files_in("bucket/run")) == ["step_1.safetensors"]
        os.removedirs("run/step_1.safetensors.seal/in the way")
    assert files_in("bucket/run") == files_in("run") and len(files_in("run")) == 2


def test_wrong_credentials_show_when_the_guard_is_made(bucket, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "mistyped")
    with pytest.raises(ckptcheck.IncompleteError, match="403"):
        ckptcheck.Guard(push=URL)


JOB = """
import atexit, shutil, sys
atexit.register(print, "the other handlers ran")
import ckptcheck
guard = ckptcheck.Guard(background=True, **{options})
with guard.saving("run/last.safetensors") as aside:
    shutil.copy("source", aside)
"""


@pytest.mark.parametrize(
    "data, options, status",
    [
        (weights(1), {}, 0),
        (NAN, {}, 1),
        (NAN, {"on_unusable": "warn"}, 0),
        (weights(1), {"push": URL}, 1),
    ],
    ids=["usable", "unusable", "warned of", "not pushed"],
)
def test_a_job_that_never_waits_fails_with_its_last_save(bucket, data, options, status):
    go_down(bucket)
    write("source", data)
    job = subprocess.run([sys.executable, "-c", JOB.format(options=options)], capture_output=True)
    assert (job.returncode, job.stdout) == (status, b"the other handlers ran\n"), job.stderr


def test_a_temporary_folder_goes_once_it_is_old_and_overtaken():
    homes = {"old": "step_1", "later": "step_9", "other": "best", "fresh": "step_1"}
    for home, name in homes.items():
        write(f"run/.ckptcheck-tmp-{home}/{name}.safetensors", weights(1))
    date("run")
    os.utime("run/.ckptcheck-tmp-fresh/step_1.safetensors")
    guard = ckptcheck.Guard(on_unusable="warn")

    def left():
        return {home for home in homes if os.path.exists(f"run/.ckptcheck-tmp-{home}")}

    save(guard, "step_2.safetensors", NAN)
    assert left() == set(homes)
    with guard.saving("run/step_2.safetensors") as aside:
        write(aside, weights(2))
    assert left() == {"later", "other", "fresh"}
