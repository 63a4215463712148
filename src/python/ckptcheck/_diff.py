"""`diff`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ._library import StrPath, created, each, encoded, escaped, lib, owned
from ._options import Options, run
from ._report import Listing, Outcome, Report, read_listing, read_report

if TYPE_CHECKING:
    from typing_extensions import Unpack

SIDE_A, SIDE_B = 0, 1
MOST_DIFFERENCES_SHOWN = 20


@dataclass(frozen=True)
class Difference:
    """`a` or `b` is None for a tensor that only the other side has, and so is its file."""

    kind: str
    name: str
    a: Listing | None
    b: Listing | None
    a_file: str | None
    b_file: str | None

    def __str__(self) -> str:
        return escaped(f"{self.kind} {self.name}")


@dataclass(frozen=True)
class Diff(Outcome):
    exit_status: int
    failure: str | None
    same: int
    differences: tuple[Difference, ...] = field(repr=False)
    reports: tuple[Report, ...] = field(repr=False)

    @property
    def report(self) -> Report:
        """The check of the side that is at fault, or else of the first."""
        return max(self.reports, key=lambda report: not report.ok)

    def __str__(self) -> str:
        summary = self.failure or f"tensors: {self.same:,} the same, {len(self.differences):,} not"
        return "\n".join([escaped(summary), *map(str, self.differences[:MOST_DIFFERENCES_SHOWN])])


def _read_difference(difference: int) -> Difference:
    a, b = (lib.difference_tensor(difference, side) for side in (SIDE_A, SIDE_B))
    return Difference(
        kind=lib.difference_name(lib.difference_kind_of(difference)),
        name=lib.listing_name(a or b),
        a=read_listing(a) if a else None,
        b=read_listing(b) if b else None,
        a_file=lib.difference_file(difference, SIDE_A),
        b_file=lib.difference_file(difference, SIDE_B),
    )


def diff(a: StrPath, b: StrPath, **options: Unpack[Options]) -> Diff:
    """Names the tensors that differ between two targets, of any formats and in any stores."""
    targets = encoded(a), encoded(b)
    misuse = "diff compares every byte of two targets, so quick and python do not apply"

    def work(native: int) -> Diff:
        with owned(created(lib.diff_run, native, *targets, misuse=misuse), lib.diff_free) as result:
            return Diff(
                exit_status=lib.diff_exit_status(result),
                failure=lib.diff_failure(result),
                same=lib.diff_same_count(result),
                differences=tuple(map(_read_difference, each(lib.diff_difference, result))),
                reports=tuple(read_report(lib.diff_report(result, s)) for s in (SIDE_A, SIDE_B)),
            )

    return run(options, work)
