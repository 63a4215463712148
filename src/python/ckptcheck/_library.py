"""libckptcheck through ctypes: its declarations, and calls that Ctrl-C can end."""

from __future__ import annotations

import ctypes
import itertools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any, TypeVar, Union

T = TypeVar("T")
StrPath = Union[str, bytes, os.PathLike[str], os.PathLike[bytes]]

SONAME = "libckptcheck.so.0"
NO_NUMBER = 2**64 - 1
ERROR_MEMORY, ERROR_ARGUMENT, ERROR_CANCELLED = 1, 2, 3

Progress = ctypes.CFUNCTYPE(c_bool, c_void_p, c_uint64, c_uint64)
Writer = ctypes.CFUNCTYPE(c_bool, c_void_p, c_void_p, c_size_t)
Watcher = ctypes.CFUNCTYPE(c_bool, c_void_p, c_char_p, c_void_p)
Strings, Out = POINTER(c_char_p), POINTER(c_void_p)

# Each is the result, then the arguments. These do the work, and release the GIL.
SLOW: dict[str, tuple[Any, ...]] = {
    "check": (c_int, c_void_p, Strings, c_size_t, Out),
    "check_save": (c_int, c_void_p, c_char_p, c_char_p, Out),
    "check_save_as": (c_int, c_void_p, c_char_p, c_char_p, POINTER(c_int), Out),
    "old_seal_find": (c_int, c_void_p, c_char_p, Out),
    "saves_find": (c_int, c_void_p, c_char_p, Out),
    "saves_choose": (c_int, c_void_p, Watcher, c_void_p, POINTER(c_int)),
    "write_seal": (c_int, c_void_p, c_void_p, c_char_p, Out),
    "repair_plan": (c_int, c_void_p, c_char_p, Strings, c_size_t, c_uint, Out),
    "repair_apply": (c_bool, c_void_p),
    "push": (c_int, c_void_p, c_char_p, c_char_p, c_uint, Out),
    "pull": (c_int, c_void_p, c_char_p, c_char_p, c_uint, Out),
    "push_try": (c_int, c_void_p, c_char_p, Out),
    "check_part": (c_int, c_void_p, Strings, c_size_t, c_size_t, c_size_t, Out),
    "merge": (c_int, c_void_p, Strings, POINTER(c_size_t), c_size_t, Out),
    "diff_run": (c_int, c_void_p, c_char_p, c_char_p, Out),
    "report_write_json": (c_int, c_void_p, Writer, c_void_p),
}


def _each(names: str, *signature: Any) -> dict[str, tuple[Any, ...]]:
    return dict.fromkeys(names.split(), signature)


# These keep it: taking the GIL back from a busy thread costs 5 ms, and a report needs many calls.
QUICK = {
    "version": (c_char_p,),
    "name_supersedes": (c_bool, c_char_p, c_char_p),
    "write_escaped": (c_bool, c_char_p, Writer, c_void_p),
    "options_set_number": (c_int, c_void_p, c_int, c_uint64),
    "options_add_rule": (c_int, c_void_p, c_int, c_char_p),
    "options_set_progress": (None, c_void_p, Progress, c_void_p),
    "seal_options_set_parity": (c_int, c_void_p, c_uint),
    "seal_options_set_key": (c_int, c_void_p, c_char_p, c_char_p),
    "is_url": (c_bool, c_char_p),
    "old_seal_parity": (c_uint, c_void_p),
    "listing_statistic": (ctypes.c_double, c_void_p, c_int),
    "listing_shape": (POINTER(c_uint64), c_void_p, POINTER(c_size_t)),
    **_each("options_new seal_options_new", c_void_p),
    **_each("options_set_flag seal_options_set_flag", c_int, c_void_p, c_int, c_bool),
    **_each(
        """options_free seal_options_free report_free saves_free sealing_free repair_free
        transfer_free old_seal_free""",
        None,
        c_void_p,
    ),
    **_each(
        "error_text status_name severity_name code_name usability_name action_name outcome_name",
        c_char_p,
        c_int,
    ),
    **_each(
        """report_exit_status report_usability artifact_status listing_status finding_code
        finding_severity sealing_exit_status repair_step_action transfer_exit_status artifact_values
        artifact_usability transfer_file_outcome""",
        c_int,
        c_void_p,
    ),
    **_each(
        "artifact_is_usable finding_is_denied finding_rules_out_use old_seal_has_sums",
        c_bool,
        c_void_p,
    ),
    **_each(
        """report_bytes_read report_hashes_matched artifact_size artifact_step listing_size
        listing_nan_count listing_inf_count finding_offset finding_length sealing_size
        transfer_file_size artifact_last_read""",
        c_uint64,
        c_void_p,
    ),
    **_each(
        """report_advice report_fuller_save artifact_path artifact_format artifact_written_by
        artifact_description listing_name listing_type finding_file finding_item finding_cause
        finding_message finding_next saves_doubt sealing_failure repair_trouble repair_undo_record
        repair_step_file repair_step_message transfer_failure transfer_file_path
        artifact_reason transfer_file_destination transfer_file_message transfer_path""",
        c_char_p,
        c_void_p,
    ),
    "transfer_passed_over": (c_void_p, c_void_p, c_size_t, Strings),
    "diff_free": (None, c_void_p),
    "diff_failure": (c_char_p, c_void_p),
    "diff_same_count": (c_uint64, c_void_p),
    "diff_difference": (c_void_p, c_void_p, c_size_t),
    "difference_file": (c_char_p, c_void_p, c_int),
    "difference_name": (c_char_p, c_int),
    **_each("diff_exit_status difference_kind_of", c_int, c_void_p),
    **_each("diff_report difference_tensor", c_void_p, c_void_p, c_int),
    **_each("sealing_report repair_report transfer_report", c_void_p, c_void_p),
    **_each(
        "report_artifact artifact_finding artifact_listing repair_step_at transfer_file_at",
        c_void_p,
        c_void_p,
        c_size_t,
    ),
    **_each(
        """report_unrecognised report_complaint report_notice sealing_output
        sealing_file sealing_sha256 old_seal_file old_seal_remainder""",
        c_char_p,
        c_void_p,
        c_size_t,
    ),
}


class Library:
    """The functions of ckptcheck.h without their prefix. Strings come back as `str`."""

    def __init__(self) -> None:
        bundled = Path(__file__).with_name(SONAME)
        path = os.environ.get("CKPTCHECK_LIBRARY") or (bundled if bundled.exists() else SONAME)
        try:
            self._handle = ctypes.CDLL(str(path))
        except OSError as error:
            raise ImportError(f"ckptcheck cannot load its library: {error}") from error

    def __getattr__(self, name: str) -> Any:
        if name not in SLOW and name not in QUICK:
            raise AttributeError(name)
        signature = SLOW.get(name) or QUICK[name]
        prototype = (ctypes.CFUNCTYPE if name in SLOW else ctypes.PYFUNCTYPE)(*signature)
        function = prototype((f"ckpt_{name}", self._handle))
        if signature[0] is c_char_p:
            function.errcheck = _decoded
        setattr(self, name, function)
        return function


def _decoded(text: Any, *_: object) -> Any:
    return None if text is None else os.fsdecode(text)


lib = Library()


def encoded(text: StrPath) -> bytes:
    raw = os.fsencode(text)
    if b"\0" in raw:
        raise ValueError(f"{text!r} holds a null byte")
    return raw


def strings(texts: Iterable[StrPath]) -> tuple[ctypes.Array[c_char_p], int]:
    """The two arguments for an array of strings."""
    items = [encoded(text) for text in texts]
    return (c_char_p * len(items))(*items), len(items)


def each(accessor: Callable[[int, int], Any], owner: int) -> Iterator[Any]:
    items = (accessor(owner, index) for index in itertools.count())
    return itertools.takewhile(lambda item: item is not None, items)


def number(value: int) -> int | None:
    return None if value == NO_NUMBER else value


def succeed(error: int, misuse: str = "") -> None:
    """Raises what a ckpt_error stands for."""
    if error == ERROR_ARGUMENT:
        raise ValueError(misuse or lib.error_text(error))
    if error:
        kind = {ERROR_MEMORY: MemoryError, ERROR_CANCELLED: InterruptedError}.get(error, OSError)
        raise kind(lib.error_text(error))


@contextmanager
def owned(handle: int | None, free: Callable[[int], None]) -> Iterator[int]:
    if handle is None:
        raise MemoryError
    try:
        yield handle
    finally:
        free(handle)


def created(function: Callable[..., int], *arguments: object, misuse: str = "") -> int | None:
    """What a function hands out through its last argument."""
    handle = c_void_p()
    succeed(function(*arguments, ctypes.byref(handle)), misuse)
    return handle.value


def written(function: Callable[..., int], subject: object) -> tuple[int, bytes]:
    """A function's result, and all that it gave to a ckpt_writer."""
    pieces = []

    def write(_: int, text: int, size: int) -> bool:
        pieces.append(ctypes.string_at(text, size))
        return True

    return function(subject, Writer(write), None), b"".join(pieces)


def escaped(text: str) -> str:
    """Text from a file, made harmless to a terminal or a log."""
    return written(lib.write_escaped, os.fsencode(text))[1].decode()


def interruptible(work: Callable[[threading.Event], T]) -> T:
    """Runs `work`, which must end soon after the event is set.

    Signal handlers run only in the main thread and only between bytecodes, so that thread waits
    while another is in C. The other owns all that the C code uses, so a second Ctrl-C can abandon
    it in a read that never returns.
    """
    cancelled, ended = threading.Event(), threading.Event()
    if threading.current_thread() is not threading.main_thread():
        return work(cancelled)
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work(cancelled))
        except BaseException as error:
            outcome.set_exception(error)
        ended.set()

    worker = threading.Thread(target=run, name="ckptcheck", daemon=True)
    try:
        try:
            worker.start()
        except RuntimeError:  # Some versions start no thread for an atexit handler.
            run()
        # The timeout is for a signal that the kernel gave to another thread.
        while not ended.wait(0.1):
            pass
    except BaseException:
        cancelled.set()
        if worker.is_alive():
            ended.wait()
        raise
    return outcome.result()
