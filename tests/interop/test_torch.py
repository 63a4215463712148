"""Our verdicts against those of torch.load, torch.distributed.checkpoint, np.load and pickle."""

import collections
import io
import pickle
import random
import zipfile

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp
import torch.utils.serialization
from checker import check, flipped, replaced, zeroed

pytestmark = pytest.mark.filterwarnings("ignore")


class Tagged(torch.Tensor):
    """Subclasses are rebuilt through _rebuild_from_type_v2."""


def state():
    torch.manual_seed(0)
    return {"embed.weight": torch.randn(64, 48), "head.weight": torch.randn(48, 64).bfloat16()}


def same(loaded, wanted):
    return loaded.keys() == wanted.keys() and all(
        torch.equal(torch.as_tensor(loaded[key]), torch.as_tensor(wanted[key])) for key in wanted
    )


def loads_right(load, wanted):
    try:
        return same(load(), wanted)
    except BaseException:  # a distributed load raises no Exception
        return False


def damages(data, count=40):
    chance = random.Random(0)
    for _ in range(count):
        offset = chance.randrange(len(data))
        yield f"cut at {offset}", data[:offset]
        yield f"flip at {offset}", flipped(data, offset, chance.randrange(8))
        yield f"zeros at {offset}", zeroed(data, offset, 512)
    yield "CRLF", data.replace(b"\n", b"\r\n")
    yield "restarted", data[: len(data) // 3] + data


def expect_no_false_comfort(target, file, load, wanted):
    assert check(target).statuses == {"verified"}
    for label, data in damages(file.read_bytes()):
        with replaced(file, data):
            assert check(target).exit == 1 or loads_right(load, wanted), label


def odd_objects():
    base = torch.randn(6, 8)
    net = torch.nn.Sequential(torch.nn.LSTM(3, 4), torch.nn.BatchNorm1d(4))
    optimizer = torch.optim.Adam(net.parameters())
    sum(parameter.sum() for parameter in net.parameters()).backward()
    optimizer.step()
    tagged = torch.ones(3).as_subclass(Tagged)
    tagged.extra = torch.ones(2)
    dtypes = {value for value in vars(torch).values() if isinstance(value, torch.dtype)}
    storable = [d for d in sorted(dtypes, key=str) if can_save(d)]
    return {
        "module": net,
        "optimizer": optimizer,
        "views": [base, base.t(), base[1:3], base[:, 2], base[0].expand(5, 8), base[6:]],
        "sparse": [base.to_sparse(), base.to_sparse_csr()],
        "nested": torch.nested.nested_tensor([base[:2], base]),
        "conjugate": torch.randn(3, dtype=torch.complex64).conj(),
        "tagged": tagged,
        "dtypes": [torch.ones(16, dtype=torch.uint8).view(dtype) for dtype in storable],
        "containers": (collections.deque([base]), collections.defaultdict(list), {(1, 2): base}),
        "random": [random.getstate(), np.random.get_state(), torch.get_rng_state()],
        "single": torch.tensor(1.0),
        "nothing": None,
    }


def can_save(dtype):
    if str(dtype).startswith("torch.q"):
        return False
    try:
        torch.save(torch.ones(16, dtype=torch.uint8).view(dtype), io.BytesIO())
    except (KeyError, RuntimeError):
        return False
    return True


@pytest.mark.parametrize("protocol", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("zipped", [True, False])
def test_whatever_torch_saves_is_sound(tmp_path, protocol, zipped):
    for name, value in odd_objects().items():
        options = {"pickle_protocol": protocol, "_use_new_zipfile_serialization": zipped}
        torch.save(value, tmp_path / f"{name}.pt", **options)
    report = check(tmp_path)
    assert report.statuses == {"verified" if zipped else "wellformed"}
    assert not report.warnings


@pytest.mark.parametrize("protocol", range(6))
def test_whatever_pickle_dumps_is_sound_until_cut(tmp_path, protocol):
    path = tmp_path / "objects.pkl"
    data = pickle.dumps([odd_objects()["views"], np.ones((300, 300)), "é" * 5000], protocol)
    path.write_bytes(data)
    report = check(path)
    assert (report.statuses, report.warnings) == ({"wellformed"}, [])
    for size in random.Random(0).sample(range(len(data)), 20):
        path.write_bytes(data[:size])
        assert {error["code"] for error in check(path).errors} == {"truncated"}


def test_a_flip_that_torch_loads_silently_names_its_tensor(tmp_path):
    path = tmp_path / "model.pt"
    torch.save(state(), path)
    data = path.read_bytes()
    with replaced(path, flipped(data, data.index(state()["embed.weight"].numpy().tobytes()))):
        assert not same(torch.load(path), state())
        assert [(e["code"], e["item"]) for e in check(path).errors] == [
            ("checksum", "embed.weight")
        ]


def test_a_damaged_zip_is_never_verified(tmp_path):
    path = tmp_path / "model.pt"
    torch.save(state(), path)
    expect_no_false_comfort(path, path, lambda: torch.load(path), state())


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_npz_is_never_verified(tmp_path, save):
    path = tmp_path / "arrays.npz"
    arrays = {key: value.float().numpy() for key, value in state().items()}
    save(path, **arrays)
    expect_no_false_comfort(path, path, lambda: dict(np.load(path)), arrays)


def test_a_damaged_distributed_save_is_never_verified(tmp_path):
    def load():
        loaded = {key: torch.empty_like(value) for key, value in state().items()}
        dcp.load(loaded, checkpoint_id=tmp_path)
        return loaded

    dcp.save(state(), checkpoint_id=tmp_path)
    expect_no_false_comfort(tmp_path, tmp_path / "__0_0.distcp", load, state())


@pytest.mark.parametrize("junk", [1, 60_000, 80_000])
def test_junk_at_the_end_is_damage_when_torch_refuses_it(tmp_path, junk):
    path = tmp_path / "model.pt"
    torch.save(state(), path)
    path.write_bytes(path.read_bytes() + b"x" * junk)
    assert (check(path).exit == 0) == loads_right(lambda: torch.load(path), state())


def test_every_cut_of_a_legacy_file_is_found(tmp_path):
    path = tmp_path / "pytorch_model.bin"
    torch.save(state(), path, _use_new_zipfile_serialization=False)
    data = path.read_bytes()
    for size in [*range(0, 700, 23), len(data) // 2, len(data) - 1]:
        with replaced(path, data[:size]):
            assert not loads_right(lambda: torch.load(path), state())
            assert {error["code"] for error in check(path).errors} == {"truncated"}


def test_wide_alignment_and_an_exported_program_verify(tmp_path):
    with torch.utils.serialization.config.patch({"save.storage_alignment": 4096}):
        torch.save(state(), tmp_path / "aligned.pt")
    net = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))
    net[1].weight = net[0].weight
    torch.export.save(torch.export.export(net.eval(), (torch.ones(2, 4),)), tmp_path / "net.pt2")
    report = check(tmp_path)
    assert (report.statuses, report.warnings, len(report.artifacts)) == ({"verified"}, [], 2)


def test_a_member_over_4_gib(tmp_path):
    path, size = tmp_path / "big.pt", (4 << 30) + 12345
    big = torch.empty(size, dtype=torch.uint8)  # untouched pages take no memory
    big[-4:] = 7
    try:
        torch.save({"big": big, "after": torch.ones(5)}, path)
        assert check(path).statuses == {"verified"}
        assert torch.load(path, mmap=True)["big"][-1] == 7
        with zipfile.ZipFile(path) as archive:
            after = archive.getinfo("big/data/1").header_offset
        with path.open("r+b") as file:
            file.seek(after - 1000)
            file.write(b"\x55")
        assert [(e["code"], e["item"]) for e in check(path).errors] == [("checksum", "big")]
        with path.open("r+b") as file:
            file.truncate(after + 40)
        assert ("truncated", "after") in [(e["code"], e["item"]) for e in check(path).errors]
    finally:
        path.unlink(missing_ok=True)
