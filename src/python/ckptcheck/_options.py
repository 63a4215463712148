"""Keyword arguments as a ckpt_options. They are the command's options, with _ for -."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypedDict, TypeVar

from ._library import NO_NUMBER, Progress, StrPath, encoded, interruptible, lib, owned, succeed

T = TypeVar("T")


class Options(TypedDict, total=False):
    """What every function takes. Sizes are in bytes and times in seconds."""

    quick: bool
    strict: bool
    no_values: bool
    direct: bool
    listings: bool
    stats: bool
    deep: bool
    instance_credentials: bool
    jobs: int
    settle: float
    older_than: float
    max_rate: int
    max_memory: int
    max_depth: int
    max_unpacked: int
    max_window: int
    max_spool: int
    only: str | Iterable[str]
    exclude: str | Iterable[str]
    require: str | Iterable[str]
    allow: str | Iterable[str]
    deny: str | Iterable[str]
    python: StrPath
    key: StrPath | Iterable[StrPath]
    progress: Callable[[int, int], object]


# The ids of ckptcheck.h.
FLAGS = {
    "quick": 0,
    "strict": 1,
    "no_values": 2,
    "direct": 3,
    "listings": 4,
    "deep": 5,
    "instance_credentials": 6,
    "stats": 8,
}
NUMBERS = {
    "jobs": 0,
    "settle": 1,
    "max_rate": 2,
    "max_memory": 3,
    "max_depth": 4,
    "max_unpacked": 5,
    "max_window": 6,
    "max_spool": 7,
    "older_than": 9,
}
TIMES = ("settle", "older_than")
RULES = {"only": 0, "exclude": 1, "require": 2, "allow": 3, "deny": 4, "python": 5, "key": 6}


def several(value: StrPath | Iterable[StrPath]) -> list[StrPath]:
    return [value] if isinstance(value, (str, bytes, os.PathLike)) else list(value)


def absolute(path: StrPath) -> str:
    """Unlike os.path.abspath it keeps "..", which may follow a link."""
    return str(Path(os.fsdecode(path)).absolute())


def _set(handle: int, name: str, value: Any) -> None:
    if name in FLAGS:
        succeed(lib.options_set_flag(handle, FLAGS[name], bool(value)))
    elif name in NUMBERS:
        if not isinstance(value, (int, float)):
            raise TypeError(f"{name} takes a number, not {value!r}")
        amount = value * 1000 if name in TIMES else value
        if not 0 <= amount < NO_NUMBER:
            raise ValueError(f"{name} cannot be {value!r}")
        succeed(lib.options_set_number(handle, NUMBERS[name], int(amount)))
    elif name in RULES:
        for rule in several(value):
            error = lib.options_add_rule(handle, RULES[name], encoded(rule))
            succeed(error, f"{name} cannot be {rule!r}")


@contextmanager
def _native(options: Mapping[str, Any]) -> Iterator[int]:
    with owned(lib.options_new(), lib.options_free) as handle:
        for name, value in options.items():
            if name not in Options.__annotations__:
                raise TypeError(f"ckptcheck has no option {name!r}")
            if value is not None:
                _set(handle, name, value)
        yield handle


def reusable(options: Mapping[str, Any]) -> Any:
    """A copy for repeated use, later or in another directory. A mistake in it is raised now."""
    copy = {
        name: several(value) if name in RULES and value is not None else value
        for name, value in options.items()
    }
    if copy.get("key"):
        copy["key"] = [absolute(key) for key in copy["key"]]
    if copy.get("python"):  # A bare name may be one on PATH.
        copy["python"] = [absolute(p) if os.path.exists(p) else p for p in copy["python"]]
    with _native(copy):
        return copy


def allowing(options: Options, code: str) -> Options:
    allowed = [*map(os.fsdecode, several(options.get("allow") or ())), code]
    return {**options, "allow": allowed}


def run(options: Mapping[str, Any], work: Callable[[int], T]) -> T:
    """Gives `work` a ckpt_options through which Ctrl-C, or an error in `progress`, cancels it."""
    tell = options.get("progress")

    def run_until(cancelled: threading.Event) -> T:
        errors: list[BaseException] = []

        def proceed(_: int, done: int, total: int) -> bool:
            try:
                if tell and not errors:
                    tell(done, total)
            except BaseException as error:
                errors.append(error)
            return not errors and not cancelled.is_set()

        progress = Progress(proceed)
        try:
            with _native(options) as handle:
                lib.options_set_progress(handle, progress, None)
                return work(handle)
        finally:
            if errors:
                raise errors[0]

    return interruptible(run_until)
