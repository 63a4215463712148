"""push, gate and --against with real servers, as their own clients see the result."""

import base64
import json
import shutil
import subprocess
import time
import zlib
from pathlib import Path

import google_crc32c
import numpy as np
import pytest
from checker import COMMAND

ROOT = Path(__file__).parents[3]
MIB = 1 << 20


def ckptcheck(verb, *arguments, status=0):
    """The JSON lines, by their types."""
    words = [COMMAND, verb, "--json", *map(str, arguments)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    lines = {}
    for line in map(json.loads, done.stdout.splitlines()):
        lines.setdefault(line["type"], []).append(line)
    return lines


def outcomes(lines):
    return {line["outcome"] for line in lines["file"]}


def copy_of(lines):
    (copy,) = (line for line in lines["artifact"] if line["format"] == "copy")
    return copy


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def stored(bucket):
    keys = bucket.keys()
    return {key: bucket.read(key) for key in keys}


def wire(crc):
    return base64.b64encode(crc.to_bytes(4, "big")).decode()


@pytest.fixture
def run(tmp_path):
    """Two TensorFlow saves, a zip and an array of several parts each, and oddly named files."""
    folder = shutil.copytree(ROOT / "tests/samples/tensorflow/good-checkpoint", tmp_path / "run")
    values = np.random.default_rng(0).random(17 * MIB // 4, dtype=np.float32)
    np.savez(folder / "big.npz", values=values)
    np.save(folder / "big.npy", values)
    (folder / "step=1 é+%41").mkdir()
    (folder / "step=1 é+%41/a&b?#.txt").write_text("hello")
    (folder / "empty").touch()
    return folder


def test_minio_gets_the_bytes_and_their_checksums(bucket, run):
    assert outcomes(ckptcheck("push", run, f"{bucket.url}/x")) == {"uploaded"}
    files = contents(run)
    assert stored(bucket) == {f"x/{name}": data for name, data in files.items()}
    assert bucket.head("x/big.npz")["ChecksumCRC32"] == wire(zlib.crc32(files["big.npz"]))
    for name in "big.npy", "ckpt-2.index", "empty":
        assert bucket.head(f"x/{name}")["ChecksumCRC32C"] == wire(google_crc32c.value(files[name]))
    bucket.meter.reset()
    assert outcomes(ckptcheck("push", run, f"{bucket.url}/x")) == {"identical"}
    assert copy_of(ckptcheck("check", f"{bucket.url}/x", "--against", run))["status"] == "verified"
    assert bucket.meter.traffic < MIB // 8


def test_minio_conflicts_take_force(bucket, run):
    for name in "big.npy", "ckpt-2.index", "checkpoint":
        bucket.client.put_object(Bucket=bucket.name, Key=name, Body=b"theirs")
    assert ckptcheck("push", run, bucket.url, status=1)["transfer"][0]["different"] == 2
    assert list(stored(bucket).values()) == [b"theirs"] * 3
    ckptcheck("push", "--force", run, bucket.url)
    assert stored(bucket) == contents(run)


def test_minio_resumes_our_upload_and_no_other(bucket, run):
    place = {"Bucket": bucket.name, "Key": "big.npy"}

    def uploads():
        listed = bucket.client.list_multipart_uploads(Bucket=bucket.name, Prefix="big.npy")
        return [upload["UploadId"] for upload in listed.get("Uploads", [])]

    theirs = bucket.client.create_multipart_upload(**place)["UploadId"]
    words = [COMMAND, "push", "-q", "-j1", "--max-rate=10M", run / "big.npy", bucket.url]
    with subprocess.Popen(words) as push:
        while not any(
            bucket.client.list_parts(**place, UploadId=u).get("Parts") for u in uploads()
        ):
            assert push.poll() is None
            time.sleep(0.02)
        push.kill()
    bucket.meter.reset()
    ckptcheck("push", run / "big.npy", bucket.url)
    assert bucket.meter.traffic < 10 * MIB
    assert bucket.read("big.npy") == (run / "big.npy").read_bytes()
    assert len(uploads()) == 1
    bucket.client.abort_multipart_upload(**place, UploadId=theirs)


def test_against_what_boto3_uploaded(bucket, run):
    for name in contents(run):
        bucket.client.upload_file(run / name, bucket.name, name)
    assert copy_of(ckptcheck("check", bucket.url, "--against", run))["status"] == "verified"
    bucket.client.upload_file(run / "ckpt-1.index", bucket.name, "ckpt-2.index")
    (finding,) = copy_of(ckptcheck("check", bucket.url, "--against", run, status=1))["findings"]
    assert (finding["code"], finding["file"]) == ("checksum", f"{bucket.url}/ckpt-2.index")


def uploader(program, bucket, source):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    if program == "aws":
        return ["aws", "--endpoint-url", bucket.meter.url, "s3", "sync", source, bucket.url]
    options = ["--s3-provider=Minio", "--s3-env-auth", f"--s3-endpoint={bucket.meter.url}"]
    return ["rclone", *options, "copy", source, f":s3:{bucket.name}"]


@pytest.mark.parametrize("program", ["aws", "rclone"])
def test_gate_runs_real_uploaders(bucket, run, program, monkeypatch):
    # Once MinIO has answered an empty PUT that says Expect, botocore loses the headers of the next
    # reply on that connection. If that is a part's, aws fails with KeyError: 'ETag'.
    monkeypatch.setenv("BOTO_EXPERIMENTAL__NO_EMPTY_CONTINUE", "true")
    words = uploader(program, bucket, run)
    np.save(run / "weights.npy", np.array([1, np.inf], np.float32))
    ckptcheck("gate", run, "--", *words, status=1)
    assert bucket.keys() == []
    (run / "weights.npy").unlink()
    lines = ckptcheck("gate", run, "--confirm", bucket.url, "--", *words)
    assert outcomes(lines) == {"identical"}
    assert stored(bucket) == contents(run)
    deep = ckptcheck("check", "--deep", bucket.url, "--against", run)
    assert copy_of(deep)["status"] == "verified"
