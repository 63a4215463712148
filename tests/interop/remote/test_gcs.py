"""GCS as two others see it: a third party's emulator, and Google's client, on loopback."""

import base64
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import google_crc32c
import pytest
from checker import COMMAND
from gcp_storage_emulator.server import create_server
from google.api_core.exceptions import PreconditionFailed
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

ROOT = Path(__file__).parents[3]
CHECKPOINT = ROOT / "tests/samples/tensorflow/good-checkpoint"
SHARD = "ckpt-2.data-00000-of-00001"

sys.path.insert(0, str(ROOT / "tests/mocks"))
from gcs import Gcs  # noqa: E402


def ckptcheck(*words, status=0):
    command = [COMMAND, *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    assert "hush" not in done.stdout + done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def statuses(lines):
    return {line["status"] for line in lines if line.get("format") == "tf-bundle"}


def bucket_at(url, credentials):
    return storage.Client("test", credentials, client_options={"api_endpoint": url}).bucket(
        "bucket"
    )


@pytest.fixture
def mock(tmp_path):
    server = Gcs(root=str(tmp_path / "objects"), page="2", empty_pages="1")
    yield server
    server.close()


@pytest.fixture
def emulator():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket")
    server.start()
    yield f"http://127.0.0.1:{port}"
    server.stop()


@pytest.fixture(params=["emulator", "mock"])
def gcs(request, isolated, monkeypatch):
    server = request.getfixturevalue(request.param)
    url = getattr(server, "url", server)
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
    return bucket_at(url, AnonymousCredentials())


def upload(bucket, key, content, **conditions):
    with bucket.blob(key).open("wb", chunk_size=256 << 10, **conditions) as file:
        file.write(content)


def test_what_googles_client_uploads_is_verified_in_place_and_mends_a_copy(gcs, tmp_path):
    for path in CHECKPOINT.iterdir():
        upload(gcs, f"step=1 ü/{path.name}", path.read_bytes())
    assert statuses(ckptcheck("gs://bucket/step=1 ü")) == {"verified"}

    sound = (CHECKPOINT / SHARD).read_bytes()
    local = shutil.copytree(CHECKPOINT, tmp_path / "run")
    os.truncate(local / SHARD, len(sound) // 2)
    ckptcheck("repair", "--from", "gs://bucket/step=1 ü", local)
    assert (local / SHARD).read_bytes() == sound

    upload(gcs, f"step=1 ü/{SHARD}", bytes([sound[0] ^ 1]) + sound[1:])
    assert "damaged" in statuses(ckptcheck("gs://bucket/step=1 ü", status=1))


def test_googles_client_reads_what_was_pushed(gcs, tmp_path):
    local = shutil.copytree(CHECKPOINT, tmp_path / "run")
    size = 17 << 20  # more than one chunk
    header = json.dumps({"w": {"dtype": "U8", "shape": [size], "data_offsets": [0, size]}}).encode()
    weights = len(header).to_bytes(8, "little") + header + os.urandom(size)
    (local / "a b.safetensors").write_bytes(weights)
    (local / "empty").touch()
    ckptcheck("push", local, "gs://bucket/run")
    blobs = list(gcs.list_blobs(prefix="run/"))
    assert sorted(blob.name for blob in blobs) == sorted(f"run/{p.name}" for p in local.iterdir())
    for blob in blobs:
        content = (tmp_path / blob.name).read_bytes()
        assert blob.download_as_bytes() == content
        assert base64.b64decode(blob.crc32c) == google_crc32c.Checksum(content).digest()


@pytest.mark.parametrize("kind", ["account", "user"])
def test_a_private_bucket_opens_with_either_file(mock, kind, tmp_path, monkeypatch):
    mock.command(f"{kind} {tmp_path}/key.json")
    mock.do_set("anonymous", "nothing")
    monkeypatch.setenv("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE", f"{mock.url}/storage/v1/")
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", f"{tmp_path}/key.json")
    shutil.copytree(CHECKPOINT, tmp_path / "objects")
    assert statuses(ckptcheck("gs://bucket")) == {"verified"}
    assert mock.do_count("^POST /token") == 1


def test_the_mock_has_the_preconditions_and_transcoding_that_googles_client_expects(mock):
    bucket = bucket_at(mock.url, AnonymousCredentials())
    content = os.urandom(600_000)
    upload(bucket, "k", content, if_generation_match=0)
    with pytest.raises(PreconditionFailed):
        bucket.blob("k").delete(if_generation_match=1)
    assert bucket.blob("k").download_as_bytes(start=5, end=9) == content[5:10]
    mock.do_gzip("k")
    assert bucket.get_blob("k").download_as_bytes() == content
