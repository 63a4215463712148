"""The README's upload examples, against MinIO."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy
import pytest
import readme
from checker import COMMAND
from minio_server import KEY, SECRET


@pytest.mark.parametrize("verb", ["gate", "push"])
def test_only_a_sound_run_is_uploaded(bucket, tmp_path, verb):
    line = readme.command(f"ckptcheck {verb} ").replace("bucket/", f"{bucket.name}/")
    if "rclone" in line and not shutil.which("rclone"):
        pytest.skip("rclone is not installed")
    store = {"TYPE": "s3", "PROVIDER": "Minio", "ENDPOINT": bucket.meter.url}
    store |= {"ACCESS_KEY_ID": KEY, "SECRET_ACCESS_KEY": SECRET}
    environment = os.environ | {f"RCLONE_CONFIG_STORE_{k}": value for k, value in store.items()}
    environment["PATH"] = f"{Path(COMMAND).parent}:{os.environ['PATH']}"
    weights = tmp_path / "run/weights.npz"
    weights.parent.mkdir()
    for value, status, keys in [(numpy.nan, 1, []), (1.0, 0, ["run/weights.npz"])]:
        numpy.savez(weights, kernel=numpy.full(100, value))
        done = subprocess.run(line, shell=True, cwd=tmp_path, env=environment, timeout=120)
        assert (done.returncode, bucket.keys()) == (status, keys)
    assert bucket.read("run/weights.npz") == weights.read_bytes()
