"""Our datasets and verdicts against h5py's, over every way in which it can lay a file out."""

import json
import random
import subprocess

import h5py
import numpy as np
import pytest
from checker import COMMAND, check, flipped, replaced, succeeds, zeroed

RNG = np.random.default_rng(1)


def values(*shape):
    return RNG.normal(size=shape).astype("f4")


def types(file):
    for code in [
        "?",
        "i1",
        "i2",
        "i4",
        "i8",
        "u1",
        "u2",
        "u4",
        "u8",
        "f2",
        "f4",
        "f8",
        "c8",
        "c16",
        ">f4",
        ">i4",
        ">c8",
        "g",
        "S5",
        "V2",
        "V7",
    ]:
        file[f"types/{code}"] = np.ones((2, 3), "u1").astype(code.replace("V", "S")).view(code)
    file["scalar"] = 1.5
    file["empty"] = np.zeros((0, 3))
    file["null"] = h5py.Empty("f4")
    file["text"] = np.array(["a", "", "long" * 3000], h5py.string_dtype())
    file["named"] = np.dtype([("a", "i4"), ("b", "f8", (2,))])
    file["named"].attrs.create("own", np.zeros(1, file["named"].dtype), dtype=file["named"])
    file.create_dataset("a_of_named", (3,), dtype=file["named"])
    file.create_dataset("enum", data=[1], dtype=h5py.enum_dtype({"a": 1, "b": 2}, "i2"))
    file.create_dataset("ragged", (1,), h5py.vlen_dtype("i4"))[0] = [1, 2]
    file.create_dataset("references", (1,), h5py.ref_dtype)[0] = file["scalar"].ref
    file.create_dataset("unwritten", (1 << 20, 1 << 20), "f4")
    file["scale"] = values(2)
    file["scale"].make_scale("x")
    file["types/f4"].dims[0].attach_scale(file["scale"])


def links(file):
    file["data"] = values(3)
    file["a/b/up"] = file["/"]
    file["soft"] = h5py.SoftLink("/nowhere")
    file.require_group("outside")["link"] = h5py.ExternalLink("other.h5", "/x")
    file["caf\u00e9 \U0001f600"] = values(1)
    file.require_group("long")["n" * 5000] = file["data"]
    for i in range(4000):
        file[f"wide/{i:0150}"] = file["data"] if i % 100 else values(2)
    file["deep/" * 300 + "end"] = values(2)


def deletions(file):
    rng, group = random.Random(2), file.create_group("g")
    for _ in range(3000):
        name = str(rng.randrange(500))
        if name in group:
            del group[name], group.attrs[name]
        else:
            group[name] = values(rng.randrange(1, 9))
            group.attrs[name] = "x" * rng.randrange(300)
    for i in range(50):
        file[f"gone/{i}"] = values(1)
    for i in range(50):
        del file[f"gone/{i}"]


def attributes(file):
    file["data"] = values(3)
    for i in range(700):
        file.attrs[f"n{i}"] = [np.bytes_("s" * 900), "v" * i, values(i), ["a", ""]][i % 4]
    file["data"].attrs["huge"] = values(10000)
    file["data"].attrs["null"] = h5py.Empty("S1")
    file["data"].attrs["layer_names"] = ["not", "keras"]


def filters(file):
    options = [
        {},
        {"compression": "gzip"},
        {"compression": "gzip", "shuffle": True, "fletcher32": True},
        {"compression": "lzf", "fletcher32": True},
        {"compression": "szip"},
        {"scaleoffset": 3},
        {"fletcher32": True},
    ]
    for i, option in enumerate(options):
        for j, limit in enumerate([(45, 37), (90, 99), (None, 37), (50, None), (None, None)]):
            for chunks in (8, 8), (45, 37):
                name = f"{i}/{j}/{chunks[0]}"
                file.create_dataset(
                    name, data=values(45, 37), chunks=chunks, maxshape=limit, **option
                )
    file.create_dataset("odd", data=np.full(99999, 255, "u1"), chunks=(33333,), fletcher32=True)
    file.create_dataset("large", data=values(1 << 20), chunks=(1 << 19,), fletcher32=True)
    direct = file.create_dataset("direct", (8,), "f4", chunks=(4,), compression="gzip")
    direct.id.write_direct_chunk((0,), values(4).tobytes(), filter_mask=1)


def indexes(file):
    for i, limit in enumerate([(300, 20), (None, 20), (None, None)]):
        data = values(300, 20)
        file.create_dataset(f"many{i}", data=data, chunks=(1, 1), maxshape=limit, fletcher32=True)
        file.create_dataset(f"shrunk{i}", data=data, chunks=(7, 7), maxshape=limit).resize((9, 9))
    for i, limit in enumerate([1 << 21, None]):
        sparse = file.create_dataset(
            f"sparse{i}", (1 << 21,), "f4", chunks=(2,), maxshape=(limit,), fletcher32=True
        )
        for at in range(0, len(sparse), 100003):
            sparse[at] = 1


def storage(file):
    for name, change in {
        "compact": lambda plist: plist.set_layout(h5py.h5d.COMPACT),
        "early": lambda plist: (plist.set_chunk((3,)), plist.set_alloc_time(1)),
        "summed_first": lambda p: (p.set_chunk((3,)), p.set_fletcher32(), p.set_deflate(1)),
    }.items():
        plist = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        change(plist)
        space = h5py.h5s.create_simple((8,))
        dataset = h5py.h5d.create(file.id, name.encode(), h5py.h5t.IEEE_F32LE, space, plist)
        h5py.Dataset(dataset)[:] = values(8)
    layout = h5py.VirtualLayout((8,), "f4")
    layout[:] = h5py.VirtualSource(file["compact"])
    file.create_virtual_dataset("virtual", layout)
    file.create_dataset("external", data=values(4), external=f"{file.filename}.raw")
    file.create_dataset("timed", data=values(4), track_times=True)


CONTENTS = [types, links, deletions, attributes, filters, indexes, storage]
OPTIONS = {
    "default": {},
    "ordered": {"track_order": True, "userblock_size": 4096},
    "v108": {"libver": ("v108", "latest"), "alignment_interval": 64},
    "latest": {"libver": "latest"},
    "paged": {"libver": "latest", "fs_strategy": "page", "fs_persist": True, "track_order": True},
}


def datasets(path):
    found = {}
    with h5py.File(path) as file:
        file.visititems(lambda name, item: found.update({name: item}))
        for name, item in found.items():
            if isinstance(item, h5py.Dataset):
                yield name, item


def listed(path):
    output = subprocess.run([COMMAND, "list", "--json", path], capture_output=True).stdout
    rows = map(json.loads, output.split(b"\n")[:-1])
    return {row["name"]: row for row in rows if row["type"] == "tensor"}


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("fill", CONTENTS)
def test_sound_files_pass_with_the_datasets_of_h5py(tmp_path, fill, options):
    path = tmp_path / "file.h5"
    with h5py.File(path, "w", **OPTIONS[options]) as file:
        fill(file)
    report = check(path)
    unread = {"virtual", "external"} if fill is storage else set()
    assert (report.exit, report.errors) == (2 if unread else 0, [])
    assert {warning["item"] for warning in report.warnings} == unread
    ours = listed(path)
    for name, dataset in datasets(path):
        row = ours.pop(name)
        assert row["shape"] == ([0] if dataset.shape is None else list(dataset.shape))
        if dataset.dtype.kind in "biufc" and dataset.dtype != np.longdouble:
            assert row["dtype"] == dataset.dtype.name
    assert not ours


@pytest.mark.parametrize("options", OPTIONS)
@pytest.mark.parametrize("fill", [filters, indexes])
def test_every_checksummed_chunk_is_found_where_h5py_has_it(tmp_path, fill, options):
    path = tmp_path / "file.h5"
    with h5py.File(path, "w", **OPTIONS[options]) as file:
        fill(file)
    data, rng = path.read_bytes(), random.Random(3)
    for name, dataset in [pair for pair in datasets(path) if pair[1].fletcher32]:
        with h5py.File(path) as file:
            chunks = []
            file[name].id.chunk_iter(chunks.append)
        for chunk in chunks[-1], rng.choice(chunks):
            with replaced(path, flipped(data, chunk.byte_offset + chunk.size - 1)):
                found = [(f["code"], f["item"], f["offset"]) for f in check(path).errors]
            assert found == [("checksum", name, chunk.byte_offset)], dataset


@pytest.mark.parametrize("options", OPTIONS)
def test_values_are_found_where_h5py_has_them(tmp_path, options):
    path = tmp_path / "weights.h5"  # in a file of data, NaN is only a note
    with h5py.File(path, "w", **OPTIONS[options]) as file:
        types(file)
    data = path.read_bytes()
    for name in "types/f2", "types/f4", "types/>f4", "types/c16":
        with h5py.File(path) as file:
            nan = np.array([np.nan], file[name].dtype).tobytes()
            at = file[name].id.get_offset() + 5 * len(nan)
        with replaced(path, data[:at] + nan + data[at + len(nan) :]):
            assert [(f["code"], f["item"]) for f in check(path).warnings] == [("nan", name)]


def read_all(path):
    def read(_, item):
        dict(item.attrs)
        if isinstance(item, h5py.Dataset):
            item[()]

    with h5py.File(path) as file:
        dict(file.attrs)
        file.visititems(read)


@pytest.mark.parametrize("options", ["default", "ordered", "latest"])
def test_a_zeroed_block_that_stops_h5py_is_damage(tmp_path, options):
    path = tmp_path / "file.h5"
    with h5py.File(path, "w", **OPTIONS[options]) as file:
        for i in range(12):
            file[f"layer{i}/kernel"] = values(9, 9)
            file[f"layer{i}"].attrs["size"] = np.bytes_("x" * 40)
        file.create_dataset("zipped", data=values(900), chunks=(100,), compression="gzip")
    assert succeeds(read_all, path)
    data = path.read_bytes()
    for offset in range(0, len(data), 512):
        with replaced(path, zeroed(data, offset, 512)):
            assert succeeds(read_all, path) or check(path).exit == 1, offset


def test_layouts_that_are_not_read_are_no_damage(tmp_path):
    plist = h5py.h5p.create(h5py.h5p.FILE_CREATE)
    plist.set_sizes(4, 4)
    small = h5py.h5f.create(bytes(tmp_path / "small.h5"), fcpl=plist)
    for file in h5py.File(small), h5py.File(tmp_path / "split", "w", driver="split"):
        with file:
            file["data"] = values(9000)
    for name in "small.h5", "split-m.h5":
        report = check(tmp_path / name)
        assert (report.errors, report.statuses) == ([], {"unchecked"})
    with h5py.File(tmp_path / "part%d.h5", "w", driver="family", memb_size=8192) as file:
        file["data"] = values(9000)
    assert check(tmp_path).errors == []
