"""Real servers on loopback. No client here can find the user's credentials or a real service."""

import os
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import boto3
import pytest
from meter import Meter
from minio_server import KEY, SECRET, client_variables, running_minio
from other_servers import running_ceph, running_seaweedfs

NOWHERE = "http://127.0.0.1:1"
SERVICE_PREFIXES = ("AWS_", "GOOGLE_", "GCE_", "CLOUDSDK_", "HF_", "HUGGING", "XDG_", "BOTO")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    for name in list(os.environ):
        if name.startswith(SERVICE_PREFIXES) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    variables = client_variables(NOWHERE) | {
        "HOME": str(tmp_path_factory.mktemp("home")),
        "STORAGE_EMULATOR_HOST": NOWHERE,
        "NO_GCE_CHECK": "true",
        "HF_ENDPOINT": NOWHERE,
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def minio():
    with running_minio() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def ceph():
    with running_ceph() as endpoint:
        yield endpoint


@pytest.fixture(scope="module")
def seaweedfs():
    """Ends with each file of tests, because it can keep a core busy when nothing is asked of it."""
    with running_seaweedfs() as endpoint:
        yield endpoint


@dataclass
class Bucket:
    name: str
    client: Any  # boto3's, which goes around the meter
    meter: Meter

    @property
    def url(self):
        return f"s3://{self.name}"

    def keys(self):
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def read(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def head(self, key):
        return self.client.head_object(Bucket=self.name, Key=key, ChecksumMode="ENABLED")


@contextmanager
def new_bucket(endpoint, monkeypatch):
    client = boto3.client(
        "s3",
        "us-east-1",
        endpoint_url=endpoint,
        aws_access_key_id=KEY,
        aws_secret_access_key=SECRET,
    )
    name = uuid.uuid4().hex
    client.create_bucket(Bucket=name)
    with Meter(endpoint) as meter:
        monkeypatch.setenv("AWS_ENDPOINT_URL", meter.url)
        yield Bucket(name, client, meter)


@pytest.fixture
def bucket(isolated, minio, monkeypatch):
    """A new bucket, which programs that the test starts reach through `bucket.meter`."""
    with new_bucket(minio, monkeypatch) as made:
        yield made


@pytest.fixture(params=["minio", "ceph", "seaweedfs"])
def any_bucket(isolated, request, monkeypatch):
    """The same on each of the servers."""
    with new_bucket(request.getfixturevalue(request.param), monkeypatch) as made:
        yield made
