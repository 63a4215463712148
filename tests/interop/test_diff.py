"""One set of weights through the real writers: `diff` sees no difference until there is one."""

import json
import pickle
import subprocess

import numpy as np
import pytest
import safetensors.numpy
from checker import COMMAND

pytestmark = pytest.mark.filterwarnings("ignore")


def weights():
    generator = np.random.default_rng(0)
    shapes = {"conv": (6, 5, 3, 3), "dense": (70, 33), "bias": (33,), "square": (16, 16)}
    return {name: generator.normal(size=shape).astype("f4") for name, shape in shapes.items()}


def tensors(arrays):
    import torch

    return {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}


def strided(arrays):
    """Channels last, transposed, and cut out of a wider matrix."""
    import torch

    state = tensors(arrays)
    wider = torch.cat([torch.ones(16, 3), state["square"], torch.ones(16, 2)], dim=1)
    return state | {
        "conv": state["conv"].contiguous(memory_format=torch.channels_last),
        "dense": state["dense"].t().contiguous().t(),
        "square": wider[:, 3:19],
    }


def flat(arrays):
    import torch

    buffer = torch.cat([tensor.flatten() for tensor in tensors(arrays).values()])
    pieces = buffer.split([array.size for array in arrays.values()])
    return {name: p.view(arrays[name].shape) for name, p in zip(arrays, pieces, strict=True)}


def torch_file(arrange, **options):
    def write(folder, arrays):
        import torch

        torch.save(arrange(arrays), folder / "model.pt", **options)

    return write


def torch_dcp(folder, arrays):
    import torch.distributed.checkpoint as dcp

    dcp.save(strided(arrays), checkpoint_id=folder)


def numpy_odd(folder, arrays):
    swapped = {name: np.asfortranarray(array.astype(">f4")) for name, array in arrays.items()}
    np.savez_compressed(folder / "model.npz", **swapped)


def pickled(folder, arrays):
    (folder / "model.pkl").write_bytes(pickle.dumps(arrays, protocol=4))


def tiles(array):
    return tuple(size // 2 + 1 for size in array.shape)


def hdf5(**options):
    def write(folder, arrays):
        import h5py

        with h5py.File(folder / "model.h5", "w") as file:
            for name, array in arrays.items():
                chunks = tiles(array) if options else None
                file.create_dataset(name, data=array, chunks=chunks, **options)

    return write


def zarr_tiles(folder, arrays):
    import tensorstore

    for name, array in arrays.items():
        grid = {"name": "regular", "configuration": {"chunk_shape": tiles(array)}}
        metadata = {"chunk_grid": grid, "codecs": [{"name": "bytes"}, {"name": "zstd"}]}
        spec = {"driver": "zarr3", "kvstore": f"file://{folder}/{name}/", "metadata": metadata}
        store = tensorstore.open(spec, create=True, dtype=array.dtype, shape=array.shape).result()
        store.write(array).result()


def orbax(folder, arrays):
    import orbax.checkpoint as ocp

    with ocp.StandardCheckpointer() as checkpointer:
        checkpointer.save(folder / "state", arrays)


def flax(folder, arrays):
    from flax import serialization

    (folder / "flax_model.msgpack").write_bytes(serialization.msgpack_serialize(arrays))


def tensorflow_columns(folder, arrays):
    import tensorflow as tf

    names, slices, pieces = [], [], []
    for name, array in arrays.items():
        whole, width = " ".join(map(str, array.shape)), array.shape[-1]
        for start, end in ((0, 1), (1, width)):
            names.append(name)
            slices.append(f"{whole} {'-:' * (array.ndim - 1)}{start},{end - start}")
            pieces.append(array[..., start:end])
    tf.raw_ops.SaveV2(
        prefix=str(folder / "ckpt"), tensor_names=names, shape_and_slices=slices, tensors=pieces
    )


def gguf_file(folder, arrays):
    import gguf

    writer = gguf.GGUFWriter(folder / "model.gguf", "llama")
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def onnx_file(folder, arrays):
    import onnx

    initializers = [onnx.numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = onnx.helper.make_graph([], "weights", [], [], initializers)
    onnx.save(onnx.helper.make_model(graph), folder / "model.onnx")


WRITERS = {
    "torch": torch_file(tensors),
    "torch-strided": torch_file(strided),
    "torch-flat": torch_file(flat),
    "torch-legacy": torch_file(strided, _use_new_zipfile_serialization=False),
    "torch-dcp": torch_dcp,
    "numpy": numpy_odd,
    "pickle": pickled,
    "hdf5": hdf5(),
    "hdf5-filters": hdf5(shuffle=True, compression="gzip", fletcher32=True),
    "zarr": zarr_tiles,
    "orbax": orbax,
    "flax": flax,
    "tensorflow": tensorflow_columns,
    "gguf": gguf_file,
    "onnx": onnx_file,
}


def diff(a, b):
    done = subprocess.run([COMMAND, "diff", "--json", a, b], capture_output=True, timeout=60)
    *differences, summary = map(json.loads, done.stdout.splitlines())
    changes = [(d["kind"], d.get("a", d.get("b"))["name"]) for d in differences]
    return done.returncode, summary["same"], changes


@pytest.mark.parametrize("writer", WRITERS)
def test_only_values_matter(tmp_path, writer):
    original, folder = tmp_path / "original.safetensors", tmp_path / "other"
    folder.mkdir()
    WRITERS[writer](folder, weights())
    safetensors.numpy.save_file(weights(), original)
    assert diff(original, folder) == (0, 4, [])

    for name, array in weights().items():
        array.flat[[1, -1]] = array.flat[[-1, 1]]
        safetensors.numpy.save_file(weights() | {name: array}, original)
        assert diff(original, folder) == (1, 3, [("values", name)])


def test_a_broadcast_tensor_equals_its_copy(tmp_path):
    import torch

    expanded = torch.randn(5, 1, 3).expand(6, 5, 7, 3)
    torch.save({"w": expanded}, tmp_path / "a.pt")
    torch.save({"w": expanded.contiguous()}, tmp_path / "b.pt")
    assert diff(tmp_path / "a.pt", tmp_path / "b.pt") == (0, 1, [])


def test_tied_weights_are_compared_however_many(tmp_path):
    import torch

    shared = torch.randn(512, 512)
    state = {f"layer{i}": shared for i in range(100)}
    torch.save(state, tmp_path / "a.pt")
    torch.save(state | {"layer7": shared.t()}, tmp_path / "b.pt")
    assert diff(tmp_path / "a.pt", tmp_path / "b.pt") == (1, 99, [("values", "layer7")])
