"""Checking in place and repair from a real MinIO, with traffic counted at the server."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from boto3.s3.transfer import TransferConfig
from checker import COMMAND

ROOT = Path(__file__).parents[3]
SAMPLES = ROOT / "tests/samples"
MIB = 1 << 20


def ckptcheck(*words, status=0):
    command = [COMMAND, *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def upload(bucket, folder, algorithm):
    """As boto3 does it: whole for a small file, and as a composite of parts for a large one."""
    parts = TransferConfig(multipart_threshold=5 * MIB, multipart_chunksize=5 * MIB)
    extra = {"ChecksumAlgorithm": algorithm}
    for path in folder.iterdir():
        bucket.client.upload_file(str(path), bucket.name, path.name, extra, Config=parts)
    bucket.meter.reset()


def flip(path, offset):
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, offset)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), offset)


def save_arrays(path):
    generator = np.random.default_rng(0)
    np.savez(path, **{f"w{i}": generator.random(MIB // 4, dtype=np.float32) for i in range(12)})


@pytest.mark.parametrize(
    ("sample", "target", "file", "offset", "algorithm"),
    [
        ("tensorflow/good-sliced", "big", "big.data-00001-of-00004", 9, "CRC32C"),
        ("tensorflow/good-strings", "text", "text.data-00000-of-00001", 250, "CRC32C"),
        ("hub/good-trainer-checkpoint", "rng_state.pth", "rng_state.pth", 10000, "CRC32"),
    ],
)
def test_a_flip_before_the_upload_is_named_as_on_disk(
    bucket, tmp_path, sample, target, file, offset, algorithm
):
    folder = shutil.copytree(SAMPLES / sample, tmp_path / "save")
    upload(bucket, folder, algorithm)
    artifact, summary = ckptcheck("--no-values", f"{bucket.url}/{target}")
    assert (artifact["status"], summary["values"]) == ("verified", "not scanned")
    flip(folder / file, offset)
    upload(bucket, folder, algorithm)
    (local,) = ckptcheck(folder / target, status=1)[0]["findings"]
    (remote,) = ckptcheck(f"{bucket.url}/{target}", status=1)[0]["findings"]
    assert (remote["code"], remote["item"]) == ("checksum", local["item"])


def test_a_composite_checksum_will_do(bucket, tmp_path):
    save_arrays(tmp_path / "a.npz")
    upload(bucket, tmp_path, "CRC32")
    assert bucket.head("a.npz")["ChecksumCRC32"].endswith("-3")
    assert ckptcheck("--no-values", f"{bucket.url}/a.npz")[0]["status"] == "verified"
    assert bucket.meter.traffic < MIB // 8
    flip(tmp_path / "a.npz", 7 * MIB + MIB // 2)
    upload(bucket, tmp_path, "CRC32")
    (finding,) = ckptcheck(f"{bucket.url}/a.npz", status=1)[0]["findings"]
    assert (finding["code"], finding["item"]) == ("checksum", "w7")


def test_another_kind_of_checksum_spares_reading_only_with_a_seal(bucket, tmp_path):
    save_arrays(tmp_path / "a.npz")
    upload(bucket, tmp_path, "CRC32C")
    artifact, _ = ckptcheck(f"{bucket.url}/a.npz")
    assert (artifact["status"], artifact["values"]) == ("verified", "scanned")
    assert 12 * MIB < bucket.meter.traffic < 13 * MIB
    ckptcheck("seal", tmp_path / "a.npz")
    upload(bucket, tmp_path, "CRC32C")
    artifact, _ = ckptcheck(f"{bucket.url}/a.npz")
    assert (artifact["status"], artifact["values"]) == ("verified", "sealed")
    assert bucket.meter.traffic < MIB // 4


def test_mending_a_tensor_fetches_that_tensor(bucket, tmp_path):
    path = tmp_path / "a.npz"
    save_arrays(path)
    sound = path.read_bytes()
    upload(bucket, tmp_path, "CRC32")
    flip(path, 3 * MIB + MIB // 2)
    ckptcheck("repair", path, "--from", f"{bucket.url}/a.npz")
    assert path.read_bytes() == sound
    assert MIB < bucket.meter.traffic < MIB + MIB // 16
