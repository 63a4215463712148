"""Stores beside their own clients: the Hub's on our mock, Python's web server, and MinIO."""

import json
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from checker import COMMAND

ROOT = Path(__file__).parents[3]
SAMPLES = ROOT / "tests/samples"

# In a process of its own, since the client reads its variables once.
HUB_CLIENT = """
import json, sys
from huggingface_hub import HfApi, hf_hub_download
tree = HfApi().list_repo_tree("org/name", recursive=True, revision="refs/pr/1")
files = {each.path: each.size for each in tree if hasattr(each, "size")}
for path in files:
    hf_hub_download("org/name", path, revision="refs/pr/1", local_dir=sys.argv[1])
print(json.dumps(files))
"""


def verdicts(root):
    """What a deep check says of each artifact, by its path below `root`."""
    done = subprocess.run([COMMAND, "--deep", "--json", f"{root}/"], capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    return {
        line["path"].removeprefix(f"{root}/"): (
            line["status"],
            [(each["code"], each.get("item"), each.get("offset")) for each in line["findings"]],
        )
        for line in map(json.loads, done.stdout.splitlines())
        if line["type"] == "artifact"
    }


@pytest.fixture
def samples(tmp_path):
    folder = tmp_path / "samples"
    for name in (
        "tensorflow/good-saved-model",
        "torch/good-dcp",
        "jax/good-orbax",
        "keras/bad-raised",
    ):
        shutil.copytree(SAMPLES / name, folder / name)
    shutil.make_archive(folder / "é +&" / "run", "gztar", SAMPLES / "tensorflow/good-checkpoint")
    return folder


def test_minio_gives_the_verdicts_of_the_disk(samples, bucket):
    for path in filter(Path.is_file, samples.rglob("*")):
        key = f"all/{path.relative_to(samples)}"
        bucket.client.put_object(Bucket=bucket.name, Key=key, Body=path.read_bytes())
    assert verdicts(f"{bucket.url}/all") == verdicts(samples)


def test_a_web_server_without_ranges_gives_the_verdicts_of_the_disk(samples):
    class Server(ThreadingHTTPServer):
        request_queue_size = 512

    with Server(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=samples)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            found = verdicts(f"http://127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()
    assert found == verdicts(samples)


def test_the_hubs_client_reads_the_mock_alike(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(ROOT / "tests/mocks")
    from hub import Hub

    repo = tmp_path / "repo"
    shutil.copytree(SAMPLES / "hub/good-sharded", repo / "a model+é")
    (tmp_path / "token").write_text("hf_dummy\n")
    with closing(Hub(root=str(repo), branch="refs/pr/1", page="2", token="hf_dummy")) as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_DISABLE_XET", "1")
        client = [sys.executable, "-c", HUB_CLIENT, tmp_path / "copy"]
        listed = json.loads(subprocess.run(client, stdout=subprocess.PIPE, check=True).stdout)
        found = verdicts("hf://org/name@refs/pr/1")
    files = filter(Path.is_file, repo.rglob("*"))
    assert listed == {str(path.relative_to(repo)): path.stat().st_size for path in files}
    assert found == {"a model+é": ("verified", [])}
    # The client has recorded the hashes that it understood the mock to give.
    assert verdicts(tmp_path / "copy")["a model+é"] == ("verified", [])
