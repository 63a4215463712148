"""Holds our verdicts on GGUF and ONNX files against those of the gguf and onnx packages."""

import random
import shutil
from pathlib import Path

import gguf
import numpy as np
import onnx
import pytest
from checker import check, flipped, replaced
from huggingface_hub import snapshot_download
from onnx import TensorProto, helper, numpy_helper

Kind = gguf.GGMLQuantizationType
QUANTISED = [kind for kind, (items, _) in gguf.GGML_QUANT_SIZES.items() if items > 1]
# The package cannot decode the first three. IQ1_M's scale is no float in a row, and MXFP4's NaN,
# which ggml refuses, is a number to the package.
UNCOMPARED = {Kind.Q8_1, Kind.Q8_K, Kind.Q1_0, Kind.IQ1_M, Kind.MXFP4}


def expect_quiet(target):
    report = check(target)
    assert (report.exit, report.errors, report.warnings) == (0, [], [])


def write_gguf(path, tensors, token_count=1, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_token_list([f"token{number}" for number in range(token_count)])
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def float_tensors():
    chance = np.random.default_rng(1)
    return {f"blk.{n}": (chance.standard_normal((8, 24), np.float32), None) for n in range(5)}


@pytest.mark.parametrize("kind", sorted(set(QUANTISED) - UNCOMPARED), ids=lambda kind: kind.name)
def test_gguf_scales_lie_where_the_package_reads_them(kind, tmp_path):
    size = gguf.GGML_QUANT_SIZES[kind][1]
    path = tmp_path / "model.gguf"
    decoded_badly = set()
    for offset in range(size):
        block = np.full(size, 0x11, np.uint8)
        block[offset] = 0xFF
        with np.errstate(all="ignore"):
            if not np.isfinite(gguf.dequantize(block, kind)).all():
                decoded_badly.add(offset)
        write_gguf(path.with_stem(str(offset)), {"block": (block, kind)})
    assert {int(Path(f["file"]).stem) for f in check(tmp_path).warnings} == decoded_badly


@pytest.mark.parametrize("order", gguf.GGUFEndian, ids=lambda order: order.name)
def test_gguf_cuts_are_found(order, tmp_path):
    path = tmp_path / "model.gguf"
    write_gguf(path, float_tensors(), token_count=300, endianess=order)
    expect_quiet(path)
    whole = path.read_bytes()
    for size in [*random.Random(1).sample(range(len(whole)), 20), len(whole) - 1]:
        with replaced(path, whole[:size]):
            assert [f["code"] for f in check(path).errors] == ["truncated"]


def test_gguf_files_that_only_llama_cpp_refuses_are_no_damage(tmp_path):
    for number, tensors in enumerate([{"n" * 70: (2, 2)}, {"video": (2, 2, 2, 2, 2)}]):
        path = tmp_path / f"{number}.gguf"
        write_gguf(path, {name: (np.ones(shape, "f"), None) for name, shape in tensors.items()})
        assert [tensor.name for tensor in gguf.GGUFReader(path).tensors] == list(tensors)
        report = check(path)
        assert (report.exit, len(report.warnings)) == (0, 1)


def test_gguf_splits_are_one_artifact(tmp_path):
    write_gguf(tmp_path / "model.gguf", float_tensors(), split_max_tensors=2)
    expect_quiet(tmp_path)
    assert len(check(tmp_path).artifacts) == 1
    (tmp_path / "model-00002-of-00003.gguf").unlink()
    assert [f["code"] for f in check(tmp_path).errors] == ["missing"]


def model_of_every_type():
    tensors = []
    for name, number in TensorProto.DataType.items():
        if number not in (TensorProto.UNDEFINED, TensorProto.STRING):
            values = np.ones((3, 7), helper.tensor_dtype_to_np_dtype(number))
            tensors.append(numpy_helper.from_array(values, f"raw {name}"))
            tensors.append(helper.make_tensor(f"typed {name}", number, (3, 7), values))
    return helper.make_model(helper.make_graph([], "main", [], [], tensors))


def onnx_loads(path):
    try:
        for tensor in onnx.load(path).graph.initializer:
            numpy_helper.to_array(tensor)
    except Exception:
        return False
    return True


@pytest.mark.parametrize("one_file", [None, True, False])
def test_onnx_cuts_are_found(one_file, tmp_path):
    path = tmp_path / "model.onnx"
    options = {"all_tensors_to_one_file": one_file, "location": "weights", "size_threshold": 100}
    onnx.save(model_of_every_type(), path, save_as_external_data=one_file is not None, **options)
    assert onnx_loads(path)
    expect_quiet(tmp_path)
    for file in tmp_path.iterdir():
        whole = file.read_bytes()
        for size in [*random.Random(1).sample(range(len(whole)), 4), len(whole) - 1]:
            with replaced(file, whole[:size]):
                assert [(f["code"], f["file"]) for f in check(path).errors] == [
                    ("truncated", str(file))
                ]


def test_onnx_that_does_not_parse_is_damaged(tmp_path):
    path = tmp_path / "model.onnx"
    shutil.copy(Path(__file__).parents[1] / "samples/inference/good-inline.onnx", path)
    whole = path.read_bytes()
    for offset in range(len(whole)):
        data = flipped(whole, offset, offset % 8)
        try:
            onnx.load_from_string(data)
        except Exception:
            with replaced(path, data):
                assert check(path).exit == 1, offset


def test_published_onnx_models_raise_no_alarm():
    snapshot = Path(snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=["*.onnx"]))
    expect_quiet(snapshot)
    for path in snapshot.rglob("*.onnx"):
        (artifact,) = (a for a in check(path).artifacts if a["format"] == "onnx")
        assert artifact["written_by"].startswith(onnx.load(path).producer_name)
