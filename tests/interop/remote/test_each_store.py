"""Pushing, replacing and checking on each real S3 server, as boto3 sees the result."""

import shutil

import numpy as np
import pytest
from test_upload import MIB, ROOT, ckptcheck, contents, stored

SAMPLES = ROOT / "tests/samples"
MARKER = b"a bit of this flips"


def open_uploads(bucket):
    return bucket.client.list_multipart_uploads(Bucket=bucket.name).get("Uploads", [])


def sharded_save(folder, seed):
    """Its shards go in one part and its array in two. Each seed gives other bytes."""
    shutil.copytree(SAMPLES / "hub/good-sharded", folder)
    for shard in folder.glob("*.safetensors"):
        data = bytearray(shard.read_bytes())
        data[-4] ^= seed
        shard.write_bytes(data)
    np.save(folder / "big.npy", np.random.default_rng(seed).random(9 * MIB // 8))
    return folder


def test_a_save_is_pushed_replaced_and_checked(any_bucket, tmp_path):
    old, new = sharded_save(tmp_path / "old", 1), sharded_save(tmp_path / "new", 2)
    ckptcheck("push", old, any_bucket.url)
    ckptcheck("push", new, any_bucket.url, status=1)
    assert stored(any_bucket) == contents(old)
    ckptcheck("push", "--force", new, any_bucket.url)
    assert stored(any_bucket) == contents(new)
    assert not open_uploads(any_bucket)
    ckptcheck("check", "--deep", f"{any_bucket.url}/")


def test_the_pointer_moves_forward_only(any_bucket, tmp_path):
    old = shutil.copytree(SAMPLES / "torch/good-zero2", tmp_path / "old")
    new = shutil.copytree(old, tmp_path / "new")
    shutil.copytree(new / "global_step5", new / "global_step10")
    (new / "latest").write_text("global_step10")
    for run in old, new, old:
        ckptcheck("push", run, any_bucket.url)
    assert stored(any_bucket) == contents(new)


@pytest.mark.parametrize("size", [1000, 9 * MIB])
def test_a_bit_that_flips_on_the_way_is_not_stored(any_bucket, tmp_path, size):
    old, new = sharded_save(tmp_path / "old", 1), sharded_save(tmp_path / "new", 2)
    (new / "notes").write_bytes(MARKER * (size // len(MARKER)))
    ckptcheck("push", old, f"{any_bucket.url}/replaced")
    before = stored(any_bucket)
    any_bucket.meter.flip(MARKER)
    ckptcheck("push", "--force", new, f"{any_bucket.url}/replaced", status=2)
    assert stored(any_bucket) == before
    assert not open_uploads(any_bucket)
    ckptcheck("push", new, f"{any_bucket.url}/fresh", status=2)
    assert "fresh/notes" not in stored(any_bucket)
    any_bucket.meter.flip(None)
    ckptcheck("push", new, f"{any_bucket.url}/fresh")
    assert any_bucket.read("fresh/notes") == (new / "notes").read_bytes()


def test_what_was_pushed_is_verified_unread_until_it_is_rewritten(bucket, tmp_path):
    np.save(tmp_path / "w.npy", np.ones(9 * MIB // 8))
    ckptcheck("push", tmp_path / "w.npy", f"{bucket.url}/")
    (pushed,) = ckptcheck("check", f"{bucket.url}/w.npy")["artifact"]
    assert pushed["status"] == "verified" and "pushed" in pushed["reason"]
    bucket.client.copy_object(CopySource=f"{bucket.name}/w.npy", Key="copy.npy", Bucket=bucket.name)
    other, metadata = bucket.read("w.npy")[:-8] + bytes(8), bucket.head("w.npy")["Metadata"]
    bucket.client.put_object(Key="w.npy", Body=other, Metadata=metadata, Bucket=bucket.name)
    for key in "copy.npy", "w.npy":
        assert bucket.head(key)["Metadata"] == metadata
        assert ckptcheck("check", f"{bucket.url}/{key}")["artifact"][0]["status"] == "wellformed"
