"""For Ray: `ckptcheck.ray.check(target)` splits one check among the cluster's workers."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from ctypes import c_char_p, c_size_t
from typing import TYPE_CHECKING, Any

from ._guard import normalised
from ._library import StrPath, created, lib, owned, strings, succeed, written
from ._options import Options, reusable, run, several
from ._report import Report, report_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

MOST_PARTS = 65536  # CKPT_MOST_PARTS
# Each part reads all the metadata, so more than this would mostly repeat one another.
MOST_PARTS_BY_DEFAULT = 64


def _check_part(targets: list[str], index: int, count: int, options: Options) -> bytes:
    def work(native: int) -> bytes:
        misuse = "standard input and listings cannot be split into parts"
        part = created(lib.check_part, native, *strings(targets), index, count, misuse=misuse)
        with owned(part, lib.report_free) as report:
            error, text = written(lib.report_write_json, report)
        succeed(error)
        return text

    return run(options, work)


def _merge(parts: list[bytes], options: Options) -> Report:
    texts = (c_char_p * len(parts))(*parts)
    sizes = (c_size_t * len(parts))(*map(len, parts))
    return run(options, lambda native: report_of(lib.merge, native, texts, sizes, len(parts)))


def check(
    *targets: StrPath | Iterable[StrPath],
    parts: int | None = None,
    remote: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Report:
    """Returns the report that ckptcheck.check would, from `parts` tasks: by default one a CPU.

    Every worker must see the targets under the same paths. `remote` holds options of ray.remote,
    such as `max_retries`. Ray runs a task again if its worker dies, and raises when it gives up.
    """
    import ray

    paths = [normalised(path) for target in targets for path in several(target)]
    if not paths:
        raise ValueError("name something to check")
    if parts is not None and not 1 <= parts <= MOST_PARTS:
        raise ValueError(f"parts is from 1 to {MOST_PARTS}, not {parts!r}")
    if options.get("listings") or options.get("stats") or options.get("progress"):
        raise ValueError("listings, stats and progress do not apply to a check in parts")
    remote = {"num_cpus": 1, "scheduling_strategy": "SPREAD", **(remote or {})}
    options = reusable({"jobs": max(int(remote["num_cpus"]), 1), **options})
    if not ray.is_initialized():
        ray.init()
    cpus = int(ray.cluster_resources().get("CPU", 0))
    count = parts or min(max(cpus, 1), MOST_PARTS_BY_DEFAULT)
    task = ray.remote(**remote)(_check_part)
    pending = [task.remote(paths, index, count, options) for index in range(count)]
    try:
        return _merge(ray.get(pending), options)
    except BaseException:
        for part in pending:
            ray.cancel(part)
        raise
