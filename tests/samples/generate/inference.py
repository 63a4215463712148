"""Writes tests/samples/inference with the gguf and onnx packages."""

import shutil
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SAMPLES = Path(__file__).parents[1] / "inference"


def weights(*shape: int) -> np.ndarray:
    return np.random.default_rng(1).standard_normal(shape).astype(np.float32)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    if any(writer.tensors):
        writer.write_tensors_to_file()
    writer.close()


def start(name: str, **options: Any) -> gguf.GGUFWriter:
    (SAMPLES / name).parent.mkdir(exist_ok=True)
    writer = gguf.GGUFWriter(SAMPLES / name, "llama", **options)
    writer.add_token_list(["alpha", "beta", "gamma"])
    writer.add_token_scores([0.0, -1.0, -2.0])
    return writer


def write_gguf(name: str, **options: Any) -> None:
    writer = start(name, **options)
    kind = gguf.GGMLQuantizationType.Q8_0
    writer.add_uint32("general.alignment", 32)
    writer.add_tensor("embed", weights(2, 5))
    writer.add_tensor("quant", gguf.quantize(weights(2, 32), kind), raw_dtype=kind)
    writer.add_tensor("final", weights(16).astype(np.float16))
    finish(writer)


def write_every_type() -> None:
    """One block of each type. No float of any width that is made of these bytes is NaN."""
    writer = start("good-types.gguf")
    for kind, (items, size) in gguf.GGML_QUANT_SIZES.items():
        block = np.full(size if items > 1 else 3 * size, 0x11, np.uint8)
        writer.add_tensor(kind.name, block, raw_dtype=kind)
    finish(writer)


def onnx_model() -> onnx.ModelProto:
    """Has tensors in the graph, in a node and in a subgraph, both raw and typed."""
    output = helper.make_tensor_value_info("out", TensorProto.FLOAT, [4, 8])
    constant = helper.make_node(
        "Constant", [], ["out"], value=numpy_helper.from_array(weights(4, 8))
    )
    branch = helper.make_graph([constant], "branch", [], [output])
    choice = helper.make_node("If", ["flag"], ["result"], then_branch=branch, else_branch=branch)
    initializers = [
        numpy_helper.from_array(weights(8, 8), "dense"),
        numpy_helper.from_array(np.array(-np.inf, np.float32), "fill"),
        helper.make_tensor("floats", TensorProto.FLOAT, [6], weights(6).tolist()),
        helper.make_tensor("counts", TensorProto.INT64, [3], [1, 300, -1]),
        helper.make_tensor("nibbles", TensorProto.INT4, [3], [1, 2, 3]),
        numpy_helper.from_array(np.array([b"a", b"b"], object), "words"),
        helper.make_tensor("empty", TensorProto.FLOAT, [0], []),
    ]
    flag = helper.make_tensor_value_info("flag", TensorProto.BOOL, [])
    result = helper.make_tensor_value_info("result", TensorProto.FLOAT, [4, 8])
    graph = helper.make_graph([choice], "main", [flag], [result], initializers)
    return helper.make_model(graph, producer_name="sampler", producer_version="1.2")


def write_external(name: str, **options: Any) -> None:
    (SAMPLES / name).mkdir()
    onnx.save(
        onnx_model(),
        SAMPLES / name / "model.onnx",
        save_as_external_data=True,
        size_threshold=100,
        **options,
    )


def main() -> None:
    shutil.rmtree(SAMPLES, ignore_errors=True)
    SAMPLES.mkdir()
    write_gguf("good-model.gguf")
    write_gguf("good-big-endian.gguf", endianess=gguf.GGUFEndian.BIG)
    write_gguf("good-splits/m.gguf", split_max_tensors=2, small_first_shard=True)
    finish(start("good-vocabulary.gguf"))
    write_every_type()
    onnx.save(onnx_model(), SAMPLES / "good-inline.onnx")
    write_external("good-external", location="model.onnx.data", convert_attribute=True)
    write_external("good-file-each", all_tensors_to_one_file=False)


if __name__ == "__main__":
    main()
