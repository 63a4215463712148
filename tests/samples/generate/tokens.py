"""Writes tests/samples/tokens with megatron-core, mosaicml-streaming, litdata, array-record and
tensorflow-datasets. llm.c is no package, so its files are written here after its description.

Run it as `python -P tests/samples/generate/tokens.py`: without -P, the files beside this one hide
the real packages. tests/interop/test_tokens.py uses its writers too.
"""

import contextlib
import os
import shutil
import struct
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", LITDATA_DISABLE_VERSION_CHECK="1"
)

import numpy as np
import streaming
import tensorflow_datasets as tfds
import torch
from array_record.python.array_record_module import ArrayRecordWriter
from litdata.streaming import Cache
from litdata.streaming.item_loader import TokensLoader
from litdata.utilities.encryption import FernetEncryption
from streaming.base.hashing import get_hashes
from streaming.base.util import merge_index

# megatron-core decorates its kernels with TorchScript on import, which torch has dropped.
vars(torch.jit).setdefault("script", lambda function: function)
from megatron.core.datasets.indexed_dataset import IndexedDatasetBuilder  # noqa: E402

SAMPLES = Path(__file__).resolve().parents[1] / "tokens"
MDS_CODECS = ("br", "bz2", "gz", "snappy", "zstd:7")


def write_megatron(prefix: str, dtype: Any = np.uint16, multimodal: bool = False) -> None:
    """Twelve sequences, of which number N has N % 5 tokens, in documents of three."""
    builder = IndexedDatasetBuilder(f"{prefix}.bin", dtype, multimodal)
    for number in range(12):
        builder.add_item(torch.arange(number % 5) + number, number % 2)
        if number % 3 == 2:
            builder.end_document()
    builder.finalize(f"{prefix}.idx")


def write_mds(folder: str, count: int = 6, **options: Any) -> None:
    columns = {"id": "int", "text": "str"}
    with streaming.MDSWriter(out=folder, columns=columns, size_limit=400, **options) as writer:
        for number in range(count):
            writer.write({"id": number, "text": f"sample {number:03} ".ljust(40, ".")})


def write_text_shards(folder: str, kind: Any, **options: Any) -> None:
    with kind(out=folder, columns={"id": "int", "text": "str"}, **options) as writer:
        for number in range(3):
            writer.write({"id": number, "text": f"sample {number:03}"})


def tuples(count: int = 8) -> list[Any]:
    """Without an array among its fields, the writer would compress no item."""
    return [(f"sample {number:03} ".ljust(40, "."), np.arange(2)) for number in range(count)]


def write_litdata(folder: str, items: list[Any], chunk_size: int = 5, **options: Any) -> None:
    cache = Cache(folder, chunk_size=chunk_size, **options)
    for number, item in enumerate(items):
        cache[number] = item
    cache.done()
    cache.merge()


LITDATA_KINDS: dict[str, Callable[[str], None]] = {
    "plain": lambda folder: write_litdata(folder, tuples()),
    "tokens": lambda folder: write_litdata(
        folder, [torch.arange(4) + n for n in range(8)], 20, item_loader=TokensLoader(4)
    ),
    "batch": lambda folder: write_litdata(
        folder, tuples(), compression="zstd", compression_batch_size=2
    ),
    "sample": lambda folder: write_litdata(
        folder, tuples(), compression="zstd", compression_level="sample"
    ),
    "chunk": lambda folder: write_litdata(
        folder, tuples(), compression="zstd", compression_level="chunk"
    ),
    "rows": lambda folder: write_litdata(
        folder, [{"text": text, "tags": ["a"]} for text, _ in tuples()], compression="zstd"
    ),
}


def write_array_record(path: str, records: Iterable[bytes], options: str) -> None:
    writer = ArrayRecordWriter(path, options)
    for record in records:
        writer.write(record)
    writer.close()


class Reviews(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    counts = {"train": 6, "test": 4}

    def _info(self) -> Any:
        features = tfds.features.FeaturesDict({"text": tfds.features.Text()})
        return tfds.core.DatasetInfo(builder=self, features=features)

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {split: self._generate_examples(count) for split, count in self.counts.items()}

    def _generate_examples(self, count: int) -> Iterator[tuple[int, dict[str, str]]]:
        for number in range(count):
            yield number, {"text": f"review {number:03}"}


def write_tfds(root: str, file_format: str, shard_count: int, **counts: int) -> None:
    builder = Reviews(data_dir=root, file_format=file_format)
    builder.counts = counts or builder.counts
    config = tfds.download.DownloadConfig(try_download_gcs=False, num_shards=shard_count)
    builder.download_and_prepare(download_config=config)
    shutil.rmtree(Path(root, "downloads"), ignore_errors=True)


def megatron() -> None:
    write_megatron("wiki_text_document")
    write_megatron("captions", np.int32, multimodal=True)


def mds_merged() -> None:
    for part in ("0", "1"):
        write_mds(part, 3)
    merge_index(os.getcwd())


def mds_kinds() -> None:
    for codec in MDS_CODECS:
        write_mds(codec.partition(":")[0], 3, compression=codec, hashes=["md5"])
    write_mds("all-hashes", 3, hashes=sorted(get_hashes()))
    write_text_shards("json", streaming.JSONWriter, hashes=["xxh32"], compression="gz")


def litdata_kinds() -> None:
    for name, write in LITDATA_KINDS.items():
        write(name)
    for level in ("sample", "chunk"):
        write_litdata(f"encrypted-{level}", tuples(2), encryption=FernetEncryption("word", level))


def array_record() -> None:
    """Chunks of two records. The fourth is interrupted by the header of the second block."""
    records = [f"record {number:03} ".encode().ljust(9000, b".") for number in range(1, 11)]
    write_array_record("train.array_record", records, "group_size:2,uncompressed")


def riegeli() -> None:
    """What stands before the footer of an ArrayRecord file is a plain Riegeli file."""
    path = Path("train.riegeli")
    write_array_record(path.name, [b"record %03d" % n for n in range(1, 7)], "group_size:2,zstd")
    whole, end = path.read_bytes(), 64
    for _ in range(3):
        end += 40 + struct.unpack_from("<Q", whole, end + 8)[0]
    path.write_bytes(whole[:end])


def llmc() -> None:
    def write(name: str, header: list[int], body: Any) -> None:
        Path(name).write_bytes(np.array(header, "<i4").tobytes().ljust(1024, b"\0") + bytes(body))

    for number in (1, 2):
        write(f"web_train_{number:06}.bin", [20240520, 1, 20], np.arange(20, dtype="<u2"))
    write("llama_val.bin", [20240801, 7, 20], np.arange(20, dtype="<u4"))
    examples = [[65535, 32, number, 0, 4, 2, 7, 8, *[1, 9] * 4] for number in range(3)]
    write("swag_val.bin", [20240522, 1, 3, 32], np.array(examples, "<u2"))


def main() -> None:
    writers: dict[str, Callable[[], None]] = {
        "megatron": megatron,
        "mds": lambda: write_mds(".", hashes=["sha1", "xxh64"]),
        "mds-merged": mds_merged,
        "mds-kinds": mds_kinds,
        "litdata": litdata_kinds,
        "array-record": array_record,
        "riegeli": riegeli,
        "tfds": lambda: write_tfds(os.getcwd(), "tfrecord", 2),
        "tfds-array": lambda: write_tfds(os.getcwd(), "array_record", 1, train=6),
        "llmc": llmc,
    }
    for name, write in writers.items():
        folder = SAMPLES / f"good-{name}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with contextlib.chdir(folder):
            write()


if __name__ == "__main__":
    main()
