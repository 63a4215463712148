"""Pulling from each real S3 server, and through rclone."""

import os
import subprocess

import pytest
from test_each_store import sharded_save
from test_upload import ckptcheck, contents


@pytest.mark.parametrize("uploader", ["boto3", "push"])
def test_a_save_is_pulled_mended_and_not_overwritten(any_bucket, tmp_path, uploader):
    save, here = sharded_save(tmp_path / "save", 1), tmp_path / "here"
    if uploader == "push":
        ckptcheck("push", save, f"{any_bucket.url}/run/step_1")
    for path in save.iterdir() if uploader == "boto3" else ():
        any_bucket.client.upload_file(str(path), any_bucket.name, f"run/step_1/{path.name}")
    any_bucket.client.put_object(Bucket=any_bucket.name, Key="run/step_2/model.pt", Body=b"PK\3\4")
    words = "pull", "--latest", f"{any_bucket.url}/run", here
    ckptcheck(*words)
    assert os.listdir(here) == ["step_1"] and contents(here / "step_1") == contents(save)

    os.truncate(here / "step_1/big.npy", 5_000_000)
    ckptcheck(*words)
    assert contents(here / "step_1") == contents(save)

    other = sharded_save(tmp_path / "other", 2)
    subprocess.run(["cp", other / "big.npy", here / "step_1"], check=True)
    ckptcheck(*words, status=1)
    assert (here / "step_1/big.npy").read_bytes() == (other / "big.npy").read_bytes()


def test_through_rclone(tmp_path, monkeypatch):
    save = sharded_save(tmp_path / "run/step_1", 1)
    monkeypatch.chdir(save)
    ckptcheck("pull", "--latest", f"rclone::local:{save.parent}", tmp_path / "here")
    assert contents(tmp_path / "here/step_1") == contents(save)
    ckptcheck("pull", "rclone::local:big.npy", tmp_path / "one")
    assert contents(tmp_path / "one") == {"big.npy": (save / "big.npy").read_bytes()}
