"""repair --download finds the origin of what the real huggingface_hub has downloaded."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from checker import COMMAND

ROOT = Path(__file__).parents[3]
MODEL = ROOT / "tests/samples/hub/good-sharded"

sys.path.insert(0, str(ROOT / "tests/mocks"))
from hub import Hub  # noqa: E402
from server import Reply  # noqa: E402


class HubWithRevisions(Hub):
    """A download of a whole snapshot first asks for its commit."""

    def handle(self, request):
        if request.path == "/api/models/org/name/revision/main":
            return Reply(200, json.dumps({"id": "org/name", "sha": self.do_commit()}))
        return super().handle(request)


@pytest.mark.parametrize("local_dir", [None, "model"])
def test_a_rotten_shard_and_a_lost_one_come_back(isolated, local_dir, tmp_path, monkeypatch):
    hub = HubWithRevisions(root=str(MODEL))
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HUB_DISABLE_XET", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_UPDATE_CHECK", "1")
    monkeypatch.chdir(tmp_path)
    script = f"import huggingface_hub as h; print(h.snapshot_download('org/name', {local_dir=}))"
    folder = Path(subprocess.check_output([sys.executable, "-c", script], text=True).strip())
    rotten, lost, _ = sorted(folder.glob("model-*"))
    status, content = rotten.stat(), rotten.read_bytes()
    rotten.write_bytes(content[:-4] + bytes([content[-4] ^ 1]) + content[-3:])
    os.utime(rotten, ns=(status.st_atime_ns, status.st_mtime_ns))
    lost.resolve().unlink()
    subprocess.run([COMMAND, "repair", "--download", folder], check=True, timeout=300)
    for path in MODEL.iterdir():
        assert (folder / path.name).read_bytes() == path.read_bytes()
    hub.close()
