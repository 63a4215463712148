"""`push`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from ._library import StrPath, created, each, encoded, escaped, lib, number, owned
from ._options import Options, run
from ._report import Outcome, Report, explained, read_report

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")

FORCE, KEEP, DRY_RUN = 1, 2, 4  # ckpt_push_flag
FAULTS = ("missing", "different", "changed", "failed")
MOST_FAULTS_SHOWN = 20


@dataclass(frozen=True)
class TransferFile:
    path: str
    destination: str | None
    size: int | None
    outcome: str
    message: str | None

    def __str__(self) -> str:
        return escaped(": ".join(filter(None, (f"{self.outcome} {self.path}", self.message))))


@dataclass(frozen=True)
class Transfer(Outcome):
    exit_status: int
    failure: str | None
    files: tuple[TransferFile, ...] = field(repr=False)
    report: Report = field(repr=False)
    path: str | None = None

    def __str__(self) -> str:
        if self.ok:
            outcomes = Counter(file.outcome for file in self.files)
            return ", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items())
        faults = [str(file) for file in self.files if file.outcome in FAULTS]
        return "\n".join([explained(self.report, self.failure), *faults[:MOST_FAULTS_SHOWN]])


def _read_file(file: int) -> TransferFile:
    return TransferFile(
        path=lib.transfer_file_path(file),
        destination=lib.transfer_file_destination(file),
        size=number(lib.transfer_file_size(file)),
        outcome=lib.outcome_name(lib.transfer_file_outcome(file)),
        message=lib.transfer_file_message(file),
    )


def read_transfer(transfer: int) -> Transfer:
    return Transfer(
        exit_status=lib.transfer_exit_status(transfer),
        failure=lib.transfer_failure(transfer),
        files=tuple(map(_read_file, each(lib.transfer_file_at, transfer))),
        report=read_report(lib.transfer_report(transfer)),
        path=lib.transfer_path(transfer),
    )


def push(
    target: StrPath,
    url: StrPath,
    *,
    force: bool = False,
    dry_run: bool = False,
    **options: Unpack[Options],
) -> Transfer:
    """Sends a target to s3://, gs:// or a folder if it passes the gate, and confirms what arrived.

    A folder's contents go below the URL; so does a file or prefix, under its own name.
    """
    return with_flags(target, url, (FORCE if force else 0) | (DRY_RUN if dry_run else 0), options)


def with_flags(target: StrPath, url: StrPath, flags: int, options: Options) -> Transfer:
    return transferred(read_transfer, options, lib.push, encoded(target), encoded(url), flags)


def try_destination(url: str, options: Options) -> Transfer:
    """The exit status is 1 if a push would be refused, and 2 if the bucket is down."""
    return transferred(read_transfer, options, lib.push_try, encoded(url))


def transferred(
    read: Callable[[int], T], options: Options, function: Callable[..., int], *arguments: object
) -> T:
    misuse = "pushing and pulling read every byte, so quick does not apply"

    def work(native: int) -> T:
        handle = created(function, native, *arguments, misuse=misuse)
        with owned(handle, lib.transfer_free) as transfer:
            return read(transfer)

    return run(options, work)
