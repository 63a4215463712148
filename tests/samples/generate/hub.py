"""Writes tests/samples/hub with safetensors, transformers and huggingface_hub.

The downloads come from a stand-in for the Hub on the loopback interface.
"""

import hashlib
import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

REPO = "acme/tiny"
COMMIT = "c0" * 20


def git_hash(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def listing(name: str, content: bytes) -> dict[str, Any]:
    """A file as the Hub lists it: weights are in LFS, where git knows only their pointer."""
    entry = {"type": "file", "path": name, "size": len(content), "oid": git_hash(content)}
    if not name.endswith(".safetensors"):
        return entry
    digest = hashlib.sha256(content).hexdigest()
    lfs = {"oid": digest, "size": len(content), "pointerSize": 130}
    return entry | {"oid": git_hash(digest.encode()), "lfs": lfs}


@contextmanager
def serve(folder: Path) -> Iterator[str]:
    """Offers a folder as the one commit of REPO, and gives the endpoint."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    files = {str(path.relative_to(folder)): path.read_bytes() for path in paths}

    class Hub(BaseHTTPRequestHandler):
        def answer(self) -> bytes:
            path, headers = self.path.partition("?")[0], {"X-Repo-Commit": COMMIT}
            name, status, body = path.split("/", 5)[-1], 200, b""
            if "/tree/" in path:
                body = json.dumps([listing(*item) for item in files.items()]).encode()
            elif path.startswith("/api/"):
                siblings = [{"rfilename": name} for name in files]
                body = json.dumps({"id": REPO, "sha": COMMIT, "siblings": siblings}).encode()
            elif name in files:
                body, entry = files[name], listing(name, files[name])
                headers["ETag"] = '"{}"'.format(entry.get("lfs", entry)["oid"])
            else:
                status, headers["X-Error-Code"] = 404, "EntryNotFound"
            self.send_response(status)
            for key, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(key, value)
            self.end_headers()
            return body

        def do_HEAD(self) -> None:
            self.answer()

        def do_GET(self) -> None:
            self.wfile.write(self.answer())

        def log_message(self, format: str, *arguments: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def tiny_model() -> Any:
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=16,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        tie_word_embeddings=True,
    )
    return LlamaForCausalLM(config)


def train(output: str, steps: int, **options: Any) -> Any:
    from transformers import Trainer, TrainingArguments

    arguments = TrainingArguments(
        output, max_steps=steps, save_steps=2, use_cpu=True, report_to=[], **options
    )
    rows = [{"input_ids": [1, 2, 3, row], "labels": [1, 2, 3, row]} for row in range(16)]
    return Trainer(tiny_model(), arguments, train_dataset=rows)


def write_single_files(out: Path) -> None:
    import numpy as np
    from safetensors.numpy import save_file

    random = np.random.default_rng(0)
    tensors = {
        "encoder.weight": random.standard_normal((16, 16), np.float32),
        "encoder.bias": random.standard_normal(16).astype(np.float16),
        "head.weight": random.standard_normal((4, 16), np.float32),
        "steps": np.array(7),
        "unused": np.zeros((0, 4), np.float32),
    }
    save_file(tensors, out / "good-model.safetensors", {"format": "np"})


def write_models(out: Path, work: Path) -> None:
    tiny_model().save_pretrained(out / "good-sharded", max_shard_size=900)
    tiny_model().save_pretrained(work / "repo")
    with chdir(work):
        train("run", 2).train()
    shutil.copytree(work / "run/checkpoint-2", out / "good-trainer-checkpoint")


def write_downloads(out: Path, repo: Path) -> None:
    from huggingface_hub import snapshot_download

    (repo / "docs").mkdir()
    (repo / "docs/usage.md").write_text("Load it with transformers.\n")
    (repo / "unwanted.txt").write_text("Listed, but never fetched.\n")
    cache, local = out / "good-cache", out / "good-local-dir"
    with serve(repo) as endpoint:
        options = {"endpoint": endpoint, "ignore_patterns": "*.txt", "token": False}
        snapshot_download(REPO, cache_dir=cache, **options)
        snapshot_download(REPO, local_dir=local, **options)
    (local / ".cache/huggingface/.gitignore").unlink()


def main() -> None:
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_XET="1")
    out = Path(__file__).resolve().parents[1] / "hub"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    write_single_files(out)
    with tempfile.TemporaryDirectory() as work:
        write_models(out, Path(work))
        write_downloads(out, Path(work) / "repo")


if __name__ == "__main__":
    main()
