"""Gives a save the owner, mode, ACLs and extended attributes of the one that it replaces."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path

ACLS = ("system.posix_acl_access", "system.posix_acl_default", "system.nfs4_acl")
# These vouch for the old bytes.
NOT_KEPT = ("security.capability", "security.ima", "security.evm")


def _attributes(path: Path) -> list[str]:
    with suppress(OSError):  # Not every file system has them.
        return [name for name in os.listxattr(path) if name not in NOT_KEPT]
    return []


def _copy(old: Path, new: Path) -> None:
    status, names = old.stat(), _attributes(old)
    for owner in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, *owner)
    is_alike = new.stat().st_gid == status.st_gid
    # An ACL that the new file inherited from its folder would admit more people.
    for name in sorted({*names, *set(ACLS).intersection(_attributes(new))}, reverse=True):
        try:
            if name in names:
                os.setxattr(new, name, os.getxattr(old, name))
            else:
                os.removexattr(new, name)
        except OSError:
            is_alike &= name not in ACLS
    mode = stat.S_IMODE(status.st_mode)
    if not is_alike:
        # Other people now count as the group, so it and the rest get what both had.
        shared = 0 if set(ACLS).intersection(names) else mode & mode >> 3 & 0o7
        mode = mode & 0o700 | shared << 3 | shared
    # Mounts such as those of buckets have one mode for all, and refuse to set it.
    if stat.S_IMODE(new.stat().st_mode) != mode:
        os.chmod(new, mode)


def keep(old: str, new: str) -> None:
    """For a file, or a folder and all that is in it.

    A file under a name that is new, such as another shard, is treated as the largest old one.
    """
    top = Path(new)
    if top.is_symlink() or not os.path.exists(old):
        return
    files = (path for path in (Path(old), *Path(old).rglob("*")) if path.is_file())
    largest = max(files, key=os.path.getsize, default=None)
    for path in sorted((top, *top.rglob("*")), reverse=True):
        if path.is_symlink():
            continue
        model = Path(old, path.relative_to(top))
        if model.exists() and model.is_dir() == path.is_dir():
            _copy(model, path)
        elif largest and path.is_file():
            _copy(largest, path)
