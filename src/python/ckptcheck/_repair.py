"""`repair`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from ._library import StrPath, created, each, encoded, escaped, lib, owned, strings, succeed
from ._options import FLAGS, Options, run, several
from ._report import Outcome, Report, explained, read_report, report_of

if TYPE_CHECKING:
    from typing_extensions import Unpack

# The values of ckpt_repair_flag.
FORCE, RECOMPILE, NO_UNDO, UNDO, ROLLBACK, DOWNLOAD = (1 << bit for bit in range(6))


@dataclass(frozen=True)
class Step:
    action: Literal["mend", "create", "remove", "hold", "leave"]
    file: str
    message: str

    @property
    def is_change(self) -> bool:
        return self.action not in ("hold", "leave")

    def __str__(self) -> str:
        return escaped(f"{self.action} {self.file}: {self.message}")


@dataclass(frozen=True)
class Repair(Outcome):
    exit_status: int
    failure: str | None
    steps: tuple[Step, ...]
    undo_record: str | None
    report: Report | None = field(repr=False)  # of the target as it now is; None after `undo`

    def __str__(self) -> str:
        lines = (*map(str, self.steps), explained(self.report, self.failure))
        return "\n".join(filter(None, lines)) or "nothing needs repair"


def _read_step(step: int) -> Step:
    action = lib.action_name(lib.repair_step_action(step))
    return Step(action, lib.repair_step_file(step), lib.repair_step_message(step))


def _carry_out(native: int, plan: int, targets: list[StrPath], dry_run: bool) -> Repair:
    steps = tuple(map(_read_step, each(lib.repair_step_at, plan)))
    changes = {step.action for step in steps if step.is_change}
    before = lib.repair_report(plan)
    report = None if before is None else read_report(before)
    if not dry_run and lib.repair_trouble(plan) is None:
        lib.repair_apply(plan)
    record = lib.repair_undo_record(plan)
    if (trouble := lib.repair_trouble(plan)) is not None:
        return Repair(2, trouble, steps, record, report)
    if report is not None and changes and not dry_run:
        succeed(lib.options_set_flag(native, FLAGS["quick"], False))
        report = report_of(lib.check, native, *strings(targets))
    # With its broken caches, the last thing to check may have gone.
    is_moot = report is None or (changes == {"remove"} and not report.artifacts)
    status = 0 if report is None or is_moot else report.exit_status
    return Repair(status if all(s.is_change for s in steps) else 1, None, steps, record, report)


def repair(
    target: StrPath | None = None,
    copies: StrPath | Iterable[StrPath] = (),
    *,
    download: bool = False,
    dry_run: bool = False,
    force: bool = False,
    recompile: bool = False,
    no_undo: bool = False,
    undo: bool = False,
    rollback: bool = False,
    **options: Unpack[Options],
) -> Repair:
    """Mends a target from its parity or from `copies`, with proven bytes only, and checks again."""
    sources = strings(several(copies))
    if (target is None) == (options.get("python") is None):
        raise ValueError("name one target, or an interpreter as python")
    if rollback and target is None:
        raise ValueError("rollback does not go with python")
    if undo and (sources[1] or download or recompile or no_undo or rollback):
        raise ValueError("undo does not go with copies, download, recompile, no_undo or rollback")
    switches = {FORCE: force, RECOMPILE: recompile, NO_UNDO: no_undo, UNDO: undo}
    switches |= {ROLLBACK: rollback, DOWNLOAD: download}
    flags = sum(flag for flag, is_on in switches.items() if is_on)
    path = None if target is None else encoded(target)

    def work(native: int) -> Repair:
        with owned(
            created(lib.repair_plan, native, path, *sources, flags), lib.repair_free
        ) as plan:
            return _carry_out(native, plan, [] if path is None else [path], dry_run)

    return run(options, work)
