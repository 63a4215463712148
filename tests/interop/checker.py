"""Runs the built command, and damages files as crashes and transfers do."""

import faulthandler
import json
import os
import signal
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

COMMAND = os.environ.get("CKPTCHECK", str(Path(__file__).parents[2] / "build/ckptcheck"))


@dataclass
class Report:
    exit: int
    artifacts: list
    summary: dict

    def findings(self, severity):
        found = (f for artifact in self.artifacts for f in artifact.get("findings", []))
        return [f for f in found if f["severity"] == severity]

    @property
    def errors(self):
        return self.findings("error")

    @property
    def warnings(self):
        return self.findings("warning")

    @property
    def statuses(self):
        return {artifact["status"] for artifact in self.artifacts}


def check(*arguments, env=None):
    command = [COMMAND, "check", "--json", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, timeout=900, env=env)
    assert done.returncode in (0, 1, 2), done.stderr
    *artifacts, summary = map(json.loads, done.stdout.split(b"\n")[:-1])
    return Report(done.returncode, artifacts, summary)


def succeeds(function, *arguments):
    """In a process of its own, since some loaders abort, crash and hang on damage."""
    if (child := os.fork()) == 0:
        try:
            signal.alarm(1)
            faulthandler.disable()
            function(*arguments)
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


@contextmanager
def replaced(path, content):
    """Gives a file other content for a while. Its mtime stays."""
    path = Path(path)
    original, stat = path.read_bytes(), path.stat()

    def write(data):
        path.write_bytes(data)
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    write(content)
    try:
        yield
    finally:
        write(original)


def flipped(data, offset, bit=0):
    return data[:offset] + bytes([data[offset] ^ 1 << bit]) + data[offset + 1 :]


def zeroed(data, offset, size):
    return data[:offset] + bytes(len(data[offset : offset + size])) + data[offset + size :]
