"""`seal`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypedDict

from ._library import StrPath, created, each, encoded, lib, owned, succeed
from ._options import Options, run
from ._report import Outcome, Report, explained, read_report

if TYPE_CHECKING:
    from typing_extensions import Unpack


class SealOptions(TypedDict, total=False):
    """What a Guard passes on to `seal`."""

    parity: int
    fast: bool
    sums: bool
    sign: StrPath
    password: str


@dataclass(frozen=True)
class Sealing(Outcome):
    exit_status: int
    failure: str | None
    outputs: tuple[str, ...]
    files: dict[str, str | None] = field(repr=False)  # each one's SHA-256
    size: int
    report: Report = field(repr=False)

    def __str__(self) -> str:
        if self.ok:
            return explained(None, "sealed: " + ", ".join(self.outputs))
        return explained(self.report, self.failure)


def _read_sealing(sealing: int) -> Sealing:
    files = enumerate(each(lib.sealing_file, sealing))
    return Sealing(
        exit_status=lib.sealing_exit_status(sealing),
        failure=lib.sealing_failure(sealing),
        outputs=tuple(each(lib.sealing_output, sealing)),
        files={path: lib.sealing_sha256(sealing, index) for index, path in files},
        size=lib.sealing_size(sealing),
        report=read_report(lib.sealing_report(sealing)),
    )


def validate(how: Mapping[str, Any]) -> None:
    """Raises for a mistake in SealOptions."""
    if unknown := set(how) - set(SealOptions.__annotations__):
        raise TypeError(f"seal has no option {min(unknown)!r}")
    parity = how.get("parity", 0)
    if not isinstance(parity, int) or not 0 <= parity <= 100:
        raise ValueError(f"parity is a whole percentage up to 100, not {parity!r}")
    if how.get("fast") and (how.get("sums") or how.get("sign")):
        raise ValueError("sums and sign need the SHA-256 that fast leaves out")
    if how.get("sign") is not None:
        os.stat(how["sign"])


def seal(
    target: StrPath,
    *,
    parity: int = 0,
    fast: bool = False,
    sums: bool = False,
    force: bool = False,
    no_parity: bool = False,
    sign: StrPath | None = None,
    password: str | None = None,
    **options: Unpack[Options],
) -> Sealing:
    """Checks a target and, unless it is damaged, records its checksums.

    `parity` is a percentage, and `sign` a private key in a PEM file. Without `parity`, that of
    an earlier seal is kept, unless `no_parity` drops it.
    """
    validate({"parity": parity, "fast": fast, "sums": sums, "sign": sign})
    if parity and no_parity:
        raise ValueError("parity and no_parity contradict each other")
    password = password or os.environ.get("CKPTCHECK_KEY_PASSWORD")
    misuse = "sealing reads every byte, so quick does not apply"

    def work(native: int) -> Sealing:
        with owned(lib.seal_options_new(), lib.seal_options_free) as how:
            succeed(lib.seal_options_set_parity(how, parity))
            for flag, is_on in enumerate((fast, sums, force, no_parity)):
                succeed(lib.seal_options_set_flag(how, flag, is_on))
            if sign is not None:
                secret = None if password is None else encoded(password)
                succeed(lib.seal_options_set_key(how, encoded(sign), secret))
            sealing = created(lib.write_seal, native, how, encoded(target), misuse=misuse)
        with owned(sealing, lib.sealing_free) as handle:
            return _read_sealing(handle)

    return run(options, work)
