"""The S3 service beside boto3: the same credentials, and each other's checksums."""

import json
import re
import subprocess
from contextlib import closing
from pathlib import Path

import boto3
import numpy as np
import pytest
from boto3.s3.transfer import TransferConfig
from checker import COMMAND

ROOT = Path(__file__).parents[3]
MIB = 1 << 20
IN_PARTS = TransferConfig(5 * MIB, multipart_chunksize=5 * MIB, preferred_transfer_client="classic")


def ckptcheck(*words, status=0):
    done = subprocess.run([COMMAND, *map(str, words)], capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def status_of_copy(url, original, status=0):
    lines = ckptcheck("check", "--json", url, "--against", original, status=status).splitlines()
    found = (json.loads(line) for line in lines if line.startswith("{"))
    return next(line["status"] for line in found if line.get("format") == "copy")


def save(path, size, seed=0):
    path.parent.mkdir(exist_ok=True)
    np.save(path, np.random.default_rng(seed).integers(0, 256, size, np.uint8))
    return path


def forget_keys(monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")


@pytest.fixture
def mock(isolated, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tests/mocks")
    from s3 import S3

    with closing(S3(root=str(tmp_path / "bucket"), page="2")) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


@pytest.mark.parametrize("size", [1000, 6 * MIB])
@pytest.mark.parametrize("algorithm", ["CRC32", "CRC32C", "CRC64NVME", "SHA1", "SHA256"])
def test_each_checksum_that_boto3_stores(bucket, tmp_path, algorithm, size):
    original = save(tmp_path / "run/step=1 é+%41.npy", size)
    extra = {"ChecksumAlgorithm": algorithm}
    bucket.client.upload_file(original, bucket.name, original.name, extra, Config=IN_PARTS)
    is_comparable = algorithm.startswith("CRC") or size < IN_PARTS.multipart_threshold
    assert status_of_copy(bucket.url, original.parent) == "verified"
    assert (bucket.meter.traffic < 16 << 10) == is_comparable
    save(original, size, seed=1)
    assert status_of_copy(bucket.url, original.parent, status=1) == "damaged"


def test_boto3_validates_what_was_pushed(bucket, tmp_path):
    for size in 1000, 17 * MIB:
        original = save(tmp_path / f"{size}.npy", size)
        ckptcheck("push", original, bucket.url + "/")
        stored = bucket.client.get_object(
            Bucket=bucket.name, Key=original.name, ChecksumMode="ENABLED"
        )
        assert "-" not in stored["ChecksumCRC32C"]
        assert stored["Body"].read() == original.read_bytes()


def test_temporary_keys_from_a_process(bucket, minio, tmp_path, monkeypatch):
    bucket.client.upload_file(save(tmp_path / "a.npy", 10), bucket.name, "a.npy")
    role = {"RoleArn": "arn:aws:iam::123456789012:role/any", "RoleSessionName": "test"}
    keys = boto3.Session().client("sts", endpoint_url=minio).assume_role(**role)["Credentials"]
    keys |= {"Version": 1, "Expiration": keys["Expiration"].isoformat()}
    (tmp_path / "keys").write_text(json.dumps(keys))
    (tmp_path / "config").write_text(f"[default]\ncredential_process = cat {tmp_path}/keys\n")
    forget_keys(monkeypatch)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    assert "1 wellformed" in ckptcheck(bucket.url)


def test_only_a_public_bucket_needs_no_keys(bucket, tmp_path, monkeypatch):
    bucket.client.upload_file(save(tmp_path / "a.npy", 10), bucket.name, "a.npy")
    forget_keys(monkeypatch)
    assert "--instance-credentials" in ckptcheck(bucket.url, status=2)
    statement = {
        "Effect": "Allow",
        "Principal": "*",
        "Action": ["s3:GetObject", "s3:ListBucket"],
        "Resource": [f"arn:aws:s3:::{bucket.name}", f"arn:aws:s3:::{bucket.name}/*"],
    }
    policy = json.dumps({"Version": "2012-10-17", "Statement": [statement]})
    bucket.client.put_bucket_policy(Bucket=bucket.name, Policy=policy)
    assert "1 wellformed" in ckptcheck(bucket.url)


def keys(name):
    return f"aws_access_key_id = {name}\naws_secret_access_key = secret\n"


PROCESS = (
    """credential_process = echo '{"Version": 1, "AccessKeyId": "P", "SecretAccessKey": "zz"}'\n"""
)


@pytest.mark.parametrize(
    ("credentials", "config", "profile"),
    [
        (f"[default]\n{keys('A')}", f"[default]\n{PROCESS}{keys('B')}", None),
        ("[default]\nregion = us-east-1\n", f"[default]\n{keys('B')}{PROCESS}", None),
        (f"[default]\n{PROCESS}", f"[profile default]\n{keys('B')}", None),
        (f"[default]\n{keys('A')}", f"[w]\n{keys('B')}[profile  w]\n{keys('C')}", "w"),
        (f"[profile a b]\n{keys('A')}", f'[profile "a b"]\n{keys("B")}', "a b"),
        ("[w] ; note\r\n  AWS_Access_Key_Id: A\r\n  aws_secret_access_key=zz\r\n", "", "w"),
        ("", f"[default]\n{keys('B')}s3 =\n  aws_access_key_id = C\n", None),
        (f"[DEFAULT]\n{keys('A')}[w]\n", f"[profile w]\n{keys('B')}", "w"),
        (f"[DEFAULT]\n{keys('A')}", f"[default]\nsso_start_url = x\n{keys('B')}", None),
    ],
)
def test_the_keys_are_those_that_botocore_finds(mock, monkeypatch, credentials, config, profile):
    folder = Path.home() / ".aws"
    folder.mkdir()
    (folder / "credentials").write_text(credentials)
    (folder / "config").write_text(config)
    forget_keys(monkeypatch)
    if profile:
        monkeypatch.setenv("AWS_PROFILE", profile)
    assert "InvalidAccessKeyId" in ckptcheck("s3://bucket", status=2)
    used = set(re.findall(r"Credential=(\w+)/", mock.do_log()))
    assert used == {boto3.Session().get_credentials().access_key}


def test_the_mock_suits_boto3(mock, tmp_path):
    """So the mock and the service do not merely share a misreading."""
    client = boto3.Session().client("s3", endpoint_url=mock.url)
    original = save(tmp_path / "a.npy", 6 * MIB)
    names = ["a b+é", "c/../d", "step=1/e"]
    for name in names:
        client.put_object(Bucket="bucket", Key=name, Body=name.encode(), ChecksumAlgorithm="CRC32C")
    pages = client.get_paginator("list_objects_v2").paginate(Bucket="bucket")
    assert [entry["Key"] for page in pages for entry in page["Contents"]] == names
    for algorithm in "CRC32", "CRC64NVME":
        client.upload_file(
            original, "bucket", "f", {"ChecksumAlgorithm": algorithm}, None, IN_PARTS
        )
        stored = client.get_object(Bucket="bucket", Key="f", ChecksumMode="ENABLED")
        assert stored["Body"].read() == original.read_bytes()
        assert stored[f"Checksum{algorithm}"].endswith("-2") == (algorithm == "CRC32")
