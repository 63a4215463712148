"""The filters and codecs of zarr-python and numcodecs, under the names of both versions."""

import os
import subprocess

import numcodecs
import numpy as np
import pytest
import zarr
from checker import COMMAND, check, replaced, zeroed

pytestmark = pytest.mark.filterwarnings("ignore")

FLOATS = np.round(np.random.default_rng(0).normal(size=(90, 70)), 1).astype("<f4")
WORDS = np.array([f"wörd {i}" * (i % 3) for i in range(500)], np.dtypes.StringDType())
TYPES = {"dtype": "<f4", "astype": "<i2"}

# The elements, the filters, and the codecs of bytes; each a name and its settings.
PIPELINES = [
    *(
        (FLOATS, [], [(name, {})])
        for name in ["blosc", "bz2", "gzip", "lz4", "lzma", "zlib", "zstd"]
    ),
    *((FLOATS, [], [(name, {})]) for name in ["adler32", "crc32", "crc32c", "fletcher32"]),
    (FLOATS, [], [("lzma", {"format": 2})]),
    (FLOATS, [], [("zstd", {}), ("crc32", {"location": "end"})]),
    (FLOATS, [], [("shuffle", {"elementsize": 4}), ("zlib", {}), ("jenkins_lookup3", {})]),
    (FLOATS, [("bitround", {"keepbits": 5})], []),
    (FLOATS, [("delta", {"dtype": "<f4"})], [("blosc", {})]),
    (FLOATS, [("quantize", {"digits": 1, "dtype": "<f4"})], []),
    (FLOATS, [("fixedscaleoffset", {"offset": 0, "scale": 10} | TYPES)], []),
    (FLOATS, [("astype", {"encode_dtype": "<f2", "decode_dtype": "<f4"})], [("zstd", {})]),
    (FLOATS > 0, [("packbits", {})], []),
    (np.arange(900).astype("M8[s]"), [], []),
    (np.zeros(900, [("a", "<i2"), ("b", "<f8")]), [], []),
    (WORDS.astype("U20"), [], []),
    (WORDS, [], []),
    (WORDS, [], [("blosc", {})]),
]


def write(path, version, values, filters, codecs):
    if version == 3:
        filters, codecs = (
            [{"name": f"numcodecs.{name}", "configuration": settings} for name, settings in group]
            for group in (filters, codecs)
        )
    else:
        first = [("vlen-utf8", {})] if values is WORDS else []
        steps = first + filters + codecs
        filters = [numcodecs.get_codec({"id": name} | settings) for name, settings in steps]
        codecs = [filters.pop()] if codecs else None
    chunks = tuple(size * 2 // 3 for size in values.shape)
    options = {"filters": filters, "compressors": codecs, "config": {"write_empty_chunks": True}}
    zarr.create_array(path, data=values, chunks=chunks, zarr_format=version, **options)
    files = sorted(file for file in path.rglob("*") if file.is_file())
    for file in files:
        os.utime(file, (1e9, 1e9))
    return next(file for file in files if file.name[0].isdigit())


def loads(path):
    try:
        zarr.open_array(path, mode="r")[...]
    except Exception:
        return False
    return True


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("values, filters, codecs", PIPELINES)
def test_pipeline(tmp_path, version, values, filters, codecs):
    chunk = write(tmp_path, version, values, filters, codecs)
    report = check(tmp_path)
    assert loads(tmp_path) and (report.exit, report.warnings) == (0, [])
    whole = chunk.read_bytes()
    with replaced(chunk, whole[:-1]):
        assert check(tmp_path).exit == 1
    with replaced(chunk, zeroed(whole, len(whole) // 2, 64)):
        assert loads(tmp_path) or check(tmp_path).exit == 1


@pytest.mark.parametrize("compression", ["lz4", "lz4hc", "zlib", "zstd"])
@pytest.mark.parametrize("shuffle", [0, 1, 2])
@pytest.mark.parametrize("dtype", ["u1", "<f2", "<f8", "S19"])
def test_blosc_gives_the_very_elements(tmp_path, compression, shuffle, dtype):
    values = np.abs(np.tile(FLOATS, (8, 3)) * 10).astype(dtype)
    blosc = ("blosc", {"cname": compression, "shuffle": shuffle, "blocksize": 2048})
    write(tmp_path / "a/array", 2, values, [], [])
    write(tmp_path / "b/array", 2, values, [], [blosc])
    command = [COMMAND, "diff", tmp_path / "a/array", tmp_path / "b/array"]
    assert subprocess.run(command).returncode == 0
