"""Ends the guards that nobody ended, so that a job whose last save failed does not exit 0."""

from __future__ import annotations

import atexit
import ctypes
import os
from collections.abc import Callable

# Each ends a guard's work in this process alone, and tells whether all went well.
unfinished: set[Callable[[], bool]] = set()
has_run = False


def finish_all() -> None:
    global has_run
    has_run = True
    results = [finish() for finish in list(unfinished)]
    unfinished.clear()
    if not all(results):
        # Python ignores what its exit handlers raise, and os._exit here would skip the others and
        # lose buffered files. So the C library calls _exit(1), once the interpreter has shut down.
        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(1), None)


atexit.register(finish_all)
os.register_at_fork(after_in_child=unfinished.clear)
