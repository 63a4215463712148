"""The processes of a training job, as far as the callbacks need them to talk."""

from __future__ import annotations

import io
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Ranks:
    is_leader: bool
    # Waits for every rank, and returns the value of each in order of rank.
    gather: Callable[[Any], list[Any]]


def _alone(value: Any) -> list[Any]:
    return [value]


ALONE = Ranks(True, _alone)


def over_arrays(is_leader: bool, concatenate: Callable[[Any], Any]) -> Ranks:
    """For a framework that can only join int32 vectors of one length, in order of rank."""
    import numpy

    def joined(items: Any) -> Any:
        return numpy.asarray(concatenate(numpy.asarray(items, "int32")))

    def gather(value: Any) -> list[Any]:
        data = pickle.dumps(value)
        size = int(joined([len(data)]).max())
        rows = joined(list(data.ljust(size, b"\0"))).astype("uint8").reshape(-1, size)
        return [pickle.load(io.BytesIO(row.tobytes())) for row in rows]

    return Ranks(is_leader, gather)


def _torch(distributed: Any) -> Ranks | None:
    if not distributed.is_available() or not distributed.is_initialized():
        return None

    def gather(value: Any) -> list[Any]:
        values = [None] * distributed.get_world_size()
        distributed.all_gather_object(values, value)
        return values

    return Ranks(distributed.get_rank() == 0, gather) if distributed.get_world_size() > 1 else None


def _jax(jax: Any) -> Ranks | None:
    # Asking for the count alone would start JAX, and take the GPUs of another framework.
    if not jax.distributed.is_initialized() or jax.process_count() == 1:
        return None
    from jax.experimental.multihost_utils import process_allgather

    return over_arrays(jax.process_index() == 0, process_allgather)


FINDERS = {"torch.distributed": _torch, "jax": _jax}


def current() -> Ranks:
    """The job that this process belongs to. It imports no framework."""
    for name, find in FINDERS.items():
        if (module := sys.modules.get(name)) and (ranks := find(module)):
            return ranks
    return ALONE
