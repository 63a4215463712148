"""The result of a check, and the errors that carry it."""

from __future__ import annotations

import ctypes
import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Literal

from ._library import created, each, escaped, lib, number, owned

Status = Literal["verified", "wellformed", "damaged", "unchecked"]
Severity = Literal["note", "warning", "trouble", "error"]
Verdict = Literal["usable", "unusable", "in progress", "undecided"]

VALUES = (None, "scanned", "sealed", "not scanned")  # by ckpt_values
STATISTICS = ("min", "max", "rms", "zero_share")  # by ckpt_statistic
MOST_ARTIFACTS_SHOWN = 20


class Error(Exception):
    """Something is not known to be sound. `report` is the check behind that, if there was one."""

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report


class DamageError(Error):
    """Something is unusable: the command's exit status 1."""


class IncompleteError(Error):
    """No damage was seen, but the work could not finish: the command's exit status 2."""


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    message: str
    denied: bool
    file: str | None
    item: str | None
    offset: int | None
    length: int | None
    cause: str | None
    next: str | None
    rules_out_use: bool

    def __str__(self) -> str:
        place = ", ".join(filter(None, (self.file, self.item)))
        return escaped(": ".join(filter(None, (self.code, place, self.message))))


@dataclass(frozen=True)
class Listing:
    """A tensor, or a member if it has no shape."""

    name: str
    dtype: str | None
    shape: tuple[int, ...] | None
    size: int | None
    status: Status
    nan: int
    inf: int
    min: float | None = None
    max: float | None = None
    rms: float | None = None
    zero_share: float | None = None


@dataclass(frozen=True)
class Artifact:
    path: str
    format: str
    status: Status
    verdict: Verdict
    usable: bool
    size: int | None
    step: int | None
    written_by: str | None
    description: str
    reason: str | None
    last_read: int | None
    values: str | None
    findings: tuple[Finding, ...]
    listings: tuple[Listing, ...] = field(repr=False)

    @property
    def problems(self) -> tuple[Finding, ...]:
        """The findings that are more than notes."""
        return tuple(f for f in self.findings if f.severity != "note" or f.denied)

    def __str__(self) -> str:
        steps = dict.fromkeys(f.next for f in self.problems if f.next)
        lines = [escaped(f"{self.verdict} {self.path}: {self.description}")]
        lines += [str(finding) for finding in self.problems]
        lines += [escaped(f"next: {step}") for step in steps]
        return "\n  ".join(lines)


class Outcome:
    """What every result has. It is true only if all went well."""

    exit_status: int

    @property
    def ok(self) -> bool:
        return self.exit_status == 0

    def __bool__(self) -> bool:
        return self.ok

    def raise_for_damage(self) -> None:
        """Raises DamageError for what is unusable, and IncompleteError for what is undecided."""
        if not self.ok:
            kind = DamageError if self.exit_status == 1 else IncompleteError
            raise kind(str(self), getattr(self, "report", self))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Report(Outcome):
    exit_status: int
    verdict: Verdict
    artifacts: tuple[Artifact, ...]
    unrecognised: tuple[str, ...]
    complaints: tuple[str, ...]
    notices: tuple[str, ...]
    bytes_read: int
    hashes_matched: int
    next: str | None
    fuller_save: str | None

    @property
    def usable(self) -> bool:
        """Whether all of it can be used; the same as `ok`."""
        return self.verdict == "usable"

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for artifact in self.artifacts for finding in artifact.findings)

    @property
    def problems(self) -> tuple[Finding, ...]:
        """The findings that are more than notes."""
        return tuple(finding for artifact in self.artifacts for finding in artifact.problems)

    def count(self, status: Status) -> int:
        return sum(artifact.status == status for artifact in self.artifacts)

    def _lines(self) -> Iterator[str]:
        faulty = [artifact for artifact in self.artifacts if artifact.problems]
        faulty.sort(key=lambda artifact: (artifact.verdict != "unusable", artifact.usable))
        yield from map(str, faulty[:MOST_ARTIFACTS_SHOWN])
        if len(faulty) > MOST_ARTIFACTS_SHOWN:
            yield f"and {len(faulty) - MOST_ARTIFACTS_SHOWN:,} more"
        yield from map(escaped, self.complaints)
        kinds = Counter(a.status if a.usable else a.verdict for a in self.artifacts)
        tally = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
        if skipped := sum(artifact.last_read is not None for artifact in self.artifacts):
            tally += f"; {skipped:,} skipped, having passed earlier"
        yield f"{self.verdict}: {tally or 'nothing was checked'}"

    def __str__(self) -> str:
        return "\n".join(self._lines())


def _read_finding(finding: int) -> Finding:
    return Finding(
        code=lib.code_name(lib.finding_code(finding)),
        severity=lib.severity_name(lib.finding_severity(finding)),
        message=lib.finding_message(finding),
        denied=lib.finding_is_denied(finding),
        file=lib.finding_file(finding),
        item=lib.finding_item(finding),
        offset=number(lib.finding_offset(finding)),
        length=number(lib.finding_length(finding)),
        cause=lib.finding_cause(finding),
        next=lib.finding_next(finding),
        rules_out_use=lib.finding_rules_out_use(finding),
    )


def read_listing(listing: int) -> Listing:
    rank = ctypes.c_size_t()
    shape = lib.listing_shape(listing, ctypes.byref(rank))
    stats = {name: lib.listing_statistic(listing, i) for i, name in enumerate(STATISTICS)}
    return Listing(
        name=lib.listing_name(listing),
        dtype=lib.listing_type(listing),
        shape=tuple(shape[: rank.value]) if shape else None,
        size=number(lib.listing_size(listing)),
        status=lib.status_name(lib.listing_status(listing)),
        nan=lib.listing_nan_count(listing),
        inf=lib.listing_inf_count(listing),
        **{name: value for name, value in stats.items() if not math.isnan(value)},
    )


def _read_artifact(artifact: int) -> Artifact:
    return Artifact(
        path=lib.artifact_path(artifact),
        format=lib.artifact_format(artifact),
        status=lib.status_name(lib.artifact_status(artifact)),
        verdict=lib.usability_name(lib.artifact_usability(artifact)),
        usable=lib.artifact_is_usable(artifact),
        size=number(lib.artifact_size(artifact)),
        step=number(lib.artifact_step(artifact)),
        written_by=lib.artifact_written_by(artifact),
        description=lib.artifact_description(artifact),
        reason=lib.artifact_reason(artifact),
        last_read=number(lib.artifact_last_read(artifact)),
        values=VALUES[lib.artifact_values(artifact)],
        findings=tuple(map(_read_finding, each(lib.artifact_finding, artifact))),
        listings=tuple(map(read_listing, each(lib.artifact_listing, artifact))),
    )


def read_report(report: int) -> Report:
    """A copy of a borrowed ckpt_report."""
    return Report(
        exit_status=lib.report_exit_status(report),
        verdict=lib.usability_name(lib.report_usability(report)),
        artifacts=tuple(map(_read_artifact, each(lib.report_artifact, report))),
        unrecognised=tuple(each(lib.report_unrecognised, report)),
        complaints=tuple(each(lib.report_complaint, report)),
        notices=tuple(each(lib.report_notice, report)),
        bytes_read=lib.report_bytes_read(report),
        hashes_matched=lib.report_hashes_matched(report),
        next=lib.report_advice(report),
        fuller_save=lib.report_fuller_save(report),
    )


def report_of(function: Callable[..., int], *arguments: object) -> Report:
    """Calls a function that hands out a ckpt_report."""
    with owned(created(function, *arguments), lib.report_free) as report:
        return read_report(report)


def moved(result: Any, old: str, new: str) -> Any:
    """A report, or a piece of one, as if what it calls `old` had been at `new`."""
    if isinstance(result, str):
        return result.replace(old, new)
    if isinstance(result, tuple):
        return tuple(moved(item, old, new) for item in result)
    if is_dataclass(result) and not isinstance(result, type):
        members = {f.name: moved(getattr(result, f.name), old, new) for f in fields(result)}
        return replace(result, **members)
    return result


def explained(report: Report | None, *remarks: str | None) -> str:
    """Sentences from the library, and then the report if something is wrong in it."""
    lines = [escaped(remark) for remark in remarks if remark]
    if (
        report is not None
        and (report.artifacts or report.complaints)
        and (report.problems or not report.usable)
    ):
        lines.append(str(report))
    return "\n".join(lines)
