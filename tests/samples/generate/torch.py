"""Writes tests/samples/torch with PyTorch, Lightning, DeepSpeed and NumPy themselves.

Run it as `python -P tests/samples/generate/torch.py [SAMPLE...]`: without -P, this file's name
hides the real package. Megatron needs a GPU, so its folders are laid out here, and only the files
in them come from PyTorch.
"""

import argparse
import contextlib
import importlib
import io
import json
import os
import pickle
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp

WRITERS: dict[str, Callable[[str], None]] = {}
NAN = float("nan")


def sample(name: str) -> Callable[[Callable[[str], None]], Callable[[str], None]]:
    """Registers a writer, which gets the name to write in an empty current folder."""
    return lambda write: WRITERS.setdefault(name, write)


def marked(value: int, *shape: int) -> Any:
    """Floats whose bytes all have that value, so that a test can find the tensor in its file."""
    return torch.full((*shape[:-1], 4 * shape[-1]), value, dtype=torch.uint8).view(torch.float32)


def network() -> Any:
    net = torch.nn.Sequential()
    net.add_module("embed", torch.nn.Linear(4, 8, bias=False))
    net.add_module("head", torch.nn.Linear(8, 2))
    for parameter, value in zip(net.parameters(), b"ABC", strict=True):
        parameter.data = marked(value, *parameter.shape).clone()
    return net


def in_ranks(work: Callable[[int, str], None], name: str) -> None:
    """Runs `work` in two forked processes that form a group over the loopback interface."""

    def run(rank: int, store: str) -> None:
        os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2")
        os.environ.update(GLOO_SOCKET_IFNAME="lo")
        dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
        work(rank, name)
        dist.barrier()

    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(run, (f"{folder}/store",), 2, start_method="fork")


@sample("good-state.pt")
def state(name: str) -> None:
    torch.save(network().state_dict(), name)


@sample("good-module.pt")
def module(name: str) -> None:
    optimizer = {"state": {3: {"exp_avg": marked(ord("D"), 4)}}}
    torch.save([network(), optimizer], name, pickle_protocol=4)


@sample("good-views.pt")
def views(name: str) -> None:
    base = marked(ord("A"), 4, 4)
    buffer = torch.tensor([1, 2, NAN, NAN, 3, 4])
    loop: list[Any] = [torch.ones(2)]
    loop.append(loop)
    tensors = {
        "row": base[1],
        "base": base,
        "transposed": base.t(),
        "front": buffer[:2],
        "back": buffer[4:],
        "expanded": torch.ones(1).expand(1000, 1000),
        "empty": torch.empty(0, 3),
        "meta": torch.empty(5, device="meta"),
        "sparse": torch.eye(3).to_sparse(),
        "packed": torch.quantize_per_tensor(torch.rand(4, 10), 0.1, 0, torch.quint4x2),
        "float8": torch.ones(4).to(torch.float8_e4m3fn),
        "wide": torch.ones(3).to(torch.uint64),
        "storage": torch.UntypedStorage(b"bare"),
        "loop": loop,
    }
    torch.save(tensors, name)


@sample("good-no-crc.pt")
def no_crc(name: str) -> None:
    torch.serialization.set_crc32_options(False)
    state(name)
    torch.serialization.set_crc32_options(True)


@sample("good-skipped-data.pt")
def skipped_data(name: str) -> None:
    tensors = network().state_dict()
    with torch.serialization.skip_data():
        torch.save(tensors, name)


@sample("good-rezipped.pt")
def rezipped(name: str) -> None:
    saved = io.BytesIO()
    torch.save(network().state_dict(), saved)
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(name, "w") as copy:
        copy.writestr(zipfile.ZipInfo("archive/"), b"")
        for member in reversed(source.namelist()):
            copy.writestr(zipfile.ZipInfo(member), source.read(member), zipfile.ZIP_DEFLATED)


@sample("bad-interrupted.pt")
def interrupted(name: str) -> None:
    class Interrupting:
        def __init__(self, writer: Any) -> None:
            self.writer = writer

        def write_record(self, member: str, *arguments: Any) -> None:
            if member == "data/1":
                raise KeyboardInterrupt
            self.writer.write_record(member, *arguments)

    opened = torch.serialization._open_zipfile_writer(name)
    with contextlib.suppress(KeyboardInterrupt), opened as writer:
        torch.serialization._save(network().state_dict(), Interrupting(writer), pickle, 2, False)


@sample("bad-unpicklable.pt")
def unpicklable(name: str) -> None:
    with contextlib.suppress(pickle.PicklingError, AttributeError):
        torch.save({"hook": lambda: None}, name)


@sample("good-legacy.pt")
def legacy(name: str) -> None:
    torch.save(network().state_dict(), name, _use_new_zipfile_serialization=False)


@sample("good-legacy-framed.pt")
def legacy_framed(name: str) -> None:
    tensors = network().state_dict()
    torch.save(tensors, name, pickle_protocol=4, _use_new_zipfile_serialization=False)


def without_sources(name: str) -> None:
    """Drops what holds the paths of source files, which no loader needs."""
    with zipfile.ZipFile(name) as source:
        members = {member.split("/", 1)[1]: source.read(member) for member in source.namelist()}
    writer = torch._C.PyTorchFileWriter(name)
    for member, data in members.items():
        if not member.endswith(("debug_pkl", "debug_handles.pkl", "serialization_id")):
            writer.write_record(member, data, len(data))
    writer.write_end_of_file()


@sample("good-script.pt")
def script(name: str) -> None:
    torch.jit.script(network()).save(name)
    without_sources(name)


@sample("good-frozen.ptl")
def frozen(name: str) -> None:
    torch.jit.freeze(torch.jit.script(network().eval()))._save_for_lite_interpreter(name)
    without_sources(name)


@sample("good-export.pt2")
def export(name: str) -> None:
    program = torch.export.export(network(), (torch.ones(1, 4),))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, name)


@sample("good-lightning.ckpt")
def lightning(name: str) -> None:
    import pytorch_lightning as pl

    class Model(pl.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.layer = torch.nn.Linear(2, 1)

        def training_step(self, batch: Any) -> Any:
            return self.layer(batch).sum()

        def configure_optimizers(self) -> Any:
            return torch.optim.SGD(self.parameters(), 0.1)

    trainer = pl.Trainer(max_steps=3, barebones=True)
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(4, 2)))
    trainer.save_checkpoint(name)


def save_sharded(name: str, collectives: bool = True) -> None:
    from torch.distributed.tensor import Shard, distribute_tensor, init_device_mesh

    mesh = init_device_mesh("cpu", (2,))
    weight = torch.cat([marked(ord("A"), 2, 4), marked(ord("B"), 1, 4)])
    tensors = {"weight": weight, "gate": marked(ord("C"), 1, 4)}
    sharded = {key: distribute_tensor(value, mesh, [Shard(0)]) for key, value in tensors.items()}
    dcp.save({**sharded, "step": 7}, checkpoint_id=name, use_collectives=collectives)


@sample("good-dcp")
def distributed(name: str) -> None:
    in_ranks(lambda rank, name: save_sharded(name), name)


@sample("good-dcp-per-rank")
def distributed_per_rank(name: str) -> None:
    in_ranks(lambda rank, name: save_sharded(name, collectives=False), name)


@sample("good-dcp-threads")
def distributed_threads(name: str) -> None:
    writer = dcp.FileSystemWriter(name, thread_count=3)
    dcp.save({"weight": torch.ones(2)}, storage_writer=writer)


@sample("good-dcp-zstd")
def distributed_zstd(name: str) -> None:
    from torch.distributed.checkpoint._extension import ZStandard

    writer = dcp.FileSystemWriter(name, _extensions=[ZStandard()])
    dcp.save({"weight": torch.ones(2), "step": 7}, storage_writer=writer)


@sample("good-dcp-safetensors")
def distributed_safetensors(name: str) -> None:
    from torch.distributed.checkpoint.filesystem import SerializationFormat

    writer = dcp.FileSystemWriter(name, serialization_format=SerializationFormat.SAFETENSORS)
    dcp.save({**network().state_dict(), "step": 7}, storage_writer=writer)


def save_zero(stage: int, name: str) -> None:
    import deepspeed

    # The shared-memory collectives would have to be compiled first.
    vars(importlib.import_module("deepspeed.comm.torch"))["build_shm_op"] = lambda: None
    net = network()
    sharding = {"stage": stage, "reduce_bucket_size": 64, "allgather_bucket_size": 64}
    config = {"train_micro_batch_size_per_gpu": 1, "zero_optimization": sharding}
    optimizer = torch.optim.Adam(net.parameters())
    engine, *_ = deepspeed.initialize(model=net, optimizer=optimizer, config=config)
    engine.global_steps = 5  # autograd does not run in a forked process
    engine.save_checkpoint(name)


def zero(stage: int, name: str) -> None:
    in_ranks(lambda rank, name: save_zero(stage, name), name)
    for copied_script in Path(name).glob("*.py"):
        copied_script.unlink()


@sample("good-zero2")
def zero2(name: str) -> None:
    zero(2, name)


@sample("good-zero3")
def zero3(name: str) -> None:
    zero(3, name)


@sample("good-megatron")
def megatron(name: str) -> None:
    arguments = argparse.Namespace(tensor_model_parallel_size=2, pipeline_model_parallel_size=2)
    for rank in ("00_000", "00_001", "01_000", "01_001"):
        folder = Path(name, "iter_0000020", f"mp_rank_{rank}")
        folder.mkdir(parents=True)
        saved = {"args": arguments, "iteration": 20, "model": {"weight": marked(ord("A"), 4)}}
        torch.save(saved, folder / "model_optim_rng.pt")
    Path(name, "latest_checkpointed_iteration.txt").write_text("20")


@sample("good-megatron-dist")
def megatron_distributed(name: str) -> None:
    dcp.save({"weight": marked(ord("A"), 4)}, checkpoint_id=name)
    torch.save({"iteration": 20}, Path(name, "common.pt"))
    backends = {"sharded_backend": "torch_dist", "common_backend": "torch"}
    Path(name, "metadata.json").write_text(json.dumps(backends))


def arrays() -> dict[str, Any]:
    return {
        "encoder": marked(ord("A"), 4, 4).numpy(),
        "blocks/decoder": marked(ord("B"), 8).numpy(),
    }


@sample("good-array.npy")
def array(name: str) -> None:
    np.save(name, arrays()["encoder"])


@sample("good-types")
def types(name: str) -> None:
    import ml_dtypes

    padded = np.dtype([("a", "u1"), (("title", "b"), [("c", "<f8", (2, 3))])], align=True)
    values = {
        "text": np.array(["hello"]),
        "time": np.array([1, 2], "M8[ns]"),
        "bfloat16": np.ones(3, ml_dtypes.bfloat16),
        "long": np.ones(2, np.longdouble),
        "big": np.asfortranarray(np.ones((2, 3), ">f4")),
        "scalar": np.float64(1),
        "empty": np.ones((0, 3)),
        "record": np.zeros(2, padded),
        "unicode": np.zeros(2, [("\N{GREEK SMALL LETTER ALPHA}'\"", "<i2")]),
        "objects": np.array([{}, "x"], object),
    }
    os.mkdir(name)
    for stem, value in values.items():
        np.save(Path(name, stem), value)


@sample("good-stored.npz")
def stored(name: str) -> None:
    np.savez(name, **arrays())


@sample("good-deflated.npz")
def deflated(name: str) -> None:
    np.savez_compressed(name, **arrays())


@sample("good-nan")
def nan(name: str) -> None:
    """Sound files in which "weight" is NaN at index 2."""
    os.mkdir(name)
    weight = torch.tensor([1, 2, NAN, 4])
    with contextlib.chdir(name):
        torch.save({"weight": weight.bfloat16()}, "zip.pt")
        torch.save({"weight": torch.cat([torch.ones(4), weight])[4:]}, "slice.pt")
        torch.save({"weight": weight}, "legacy.pt", _use_new_zipfile_serialization=False)
        dcp.save({"weight": weight}, checkpoint_id="dcp")
        np.save("weight.npy", weight.numpy().astype(">f8"))
        np.savez_compressed("deflated.npz", weight=weight.numpy())
        Path("tensor.pkl").write_bytes(pickle.dumps({"weight": weight}, 4))
        Path("array4.pkl").write_bytes(pickle.dumps({"weight": weight.numpy()}, 4))
        Path("array5.pkl").write_bytes(pickle.dumps({"weight": weight.numpy()}, 5))


@sample("good-pickles")
def pickles(name: str) -> None:
    os.mkdir(name)
    loop: tuple[list[Any]] = ([],)
    loop[0].append(loop)
    value = [arrays(), loop, {1, 2}, frozenset("a"), 2**70, -5, 1.5, "\ud800", b"\n", None, True]
    for protocol in range(6):
        Path(name, f"{protocol}.pkl").write_bytes(pickle.dumps(value, protocol))


def main() -> None:
    samples = Path(__file__).resolve().parents[1] / "torch"
    samples.mkdir(exist_ok=True)
    torch.set_num_threads(1)
    for name in sys.argv[1:] or WRITERS:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            WRITERS[name](name)
            shutil.rmtree(samples / name, ignore_errors=True)
            shutil.move(name, samples / name)


if __name__ == "__main__":
    main()
