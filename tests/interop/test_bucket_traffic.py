"""Saves of 2 GiB in a real MinIO: what checking and mending them costs, counted at the server."""

import os
import subprocess

import boto3
import numpy as np
import pytest
from checker import COMMAND, check
from remote.meter import Meter
from remote.minio_server import KEY, SECRET, client_variables, running_minio

MIB = 1 << 20
TENSORS, TENSOR_SIZE = 128, 16 * MIB


def tensors():
    """They differ, but share their memory."""
    count = TENSOR_SIZE // 4
    values = np.random.default_rng(0).random(count + TENSORS, dtype=np.float32)
    return {f"w{i:03}": values[i : i + count] for i in range(TENSORS)}


def save_tensorflow(folder):
    import tensorflow as tf

    named = tensors()
    tf.raw_ops.SaveV2(
        prefix=str(folder / "ckpt"),
        tensor_names=list(named),
        shape_and_slices=[""] * TENSORS,
        tensors=list(named.values()),
    )
    return folder / "ckpt.data-00000-of-00001", "CRC32C"


def save_torch(folder):
    import torch

    torch.save({name: torch.from_numpy(v) for name, v in tensors().items()}, folder / "model.pt")
    return folder / "model.pt", "CRC32"


def flip_in_w077(path):
    with path.open("r+b") as file:
        offset = 77 * TENSOR_SIZE + TENSOR_SIZE // 2
        os.pwrite(file.fileno(), bytes([os.pread(file.fileno(), 1, offset)[0] ^ 1]), offset)


@pytest.fixture
def server(tmp_path_factory):
    """boto3's client, the meter, and the environment that leads a program through the meter."""
    with running_minio() as endpoint, Meter(endpoint) as meter:
        keys = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        client = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys)
        client.create_bucket(Bucket="saves")
        home = {"HOME": str(tmp_path_factory.mktemp("home"))}
        yield client, meter, client_variables(meter.url) | home


def upload_ungated(client, path, algorithm, kind):
    where = {"Bucket": "saves", "Key": f"run/{path.name}"}
    started = client.create_multipart_upload(
        **where, ChecksumAlgorithm=algorithm, ChecksumType=kind
    )
    where["UploadId"] = started["UploadId"]
    parts = []
    with path.open("rb") as file:
        for number, body in enumerate(iter(lambda: file.read(60_000_000), b""), 1):
            reply = client.upload_part(
                **where, PartNumber=number, Body=body, ChecksumAlgorithm=algorithm
            )
            kept = {name: reply[name] for name in ("ETag", f"Checksum{algorithm}")}
            parts.append(kept | {"PartNumber": number})
    client.complete_multipart_upload(**where, MultipartUpload={"Parts": parts}, ChecksumType=kind)


@pytest.mark.parametrize("save", [save_tensorflow, save_torch])
def test_traffic(server, tmp_path, save):
    client, meter, env = server
    data, algorithm = save(tmp_path)
    try:
        subprocess.run([COMMAND, "push", tmp_path, "s3://saves/run"], env=env, check=True)
        meter.reset()
        assert check("--no-values", "s3://saves/run", env=env).statuses == {"verified"}
        print(f"verified for {meter.traffic} bytes")
        assert meter.traffic < MIB

        flip_in_w077(data)
        meter.reset()
        subprocess.run(
            [COMMAND, "repair", tmp_path, "--from", "s3://saves/run"], env=env, check=True
        )
        print(f"mended for {meter.traffic} bytes")
        assert meter.traffic < 17 * MIB
        assert check(tmp_path).statuses == {"verified"}

        flip_in_w077(data)
        for kind in ("FULL_OBJECT", "COMPOSITE"):
            upload_ungated(client, data, algorithm, kind)
            (error,) = check("s3://saves/run", env=env).errors
            assert (error["code"], error["item"]) == ("checksum", "w077")
    finally:
        data.unlink()
