"""`restarts.py FRAMEWORK` kills and restarts one run, and writes what happened to counts.json.

The framework is imported once, and each life of the job is forked. A life is killed at one of its
changes to the run's folder, or else after three steps. Others meet a bucket that is down, diverge,
or find that the disk has lost the newest save, which the bucket still has. Each must resume from
the newest save that the framework's own loader finds whole and finite.
"""

import json
import logging
import os
import random
import shutil
import signal
import sys
import traceback
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import boto3
from restarted_jobs import JOBS, RUN

import ckptcheck

sys.path.append(str(Path(__file__).parents[1] / "remote"))
from minio_server import client_variables, running_minio

URL = "s3://bucket/run"
NOWHERE = "http://127.0.0.1:1"  # The namespace is ours alone.
CHANGES = ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.link")
DIVERGED = 3  # an exit status


def record(event):
    with open("events", "a") as events:
        print(event, file=events)


class Recorder(logging.Handler):
    def emit(self, entry):
        if "was not pushed" in entry.getMessage():
            record("failed uploads")


@dataclass
class Life:
    number: int
    ranks: int = 1
    changes: int = 0  # at which of them it is killed; 0 for none
    is_cut_off: bool = False  # from the bucket, until its second step is saved
    diverges: bool = False
    ends: bool = False
    rank: int = 0
    start: int = 0

    @property
    def end(self):
        return self.start + 4

    @property
    def options(self):
        return {"push": URL, "seal": True, "background": self.number % 2 == 1}

    def after_step(self, step):
        """Just before the step is saved. Returns whether its weights are to hold a NaN."""
        if step == self.start + 3:
            os.environ["AWS_ENDPOINT_URL"] = self.endpoint
        if step == self.end and self.rank == 0 and not (self.ends or self.diverges):
            os.killpg(0, signal.SIGKILL)
        return self.diverges and step >= self.start + 2

    def count_change(self, event, arguments):
        is_read = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if event in CHANGES and not is_read and RUN in Path(str(arguments[0])).parts:
            self.changes -= 1
            if self.changes == 0:
                record("killed within a save")
                os.killpg(0, signal.SIGKILL)

    def live(self, job):
        self.endpoint = os.environ["AWS_ENDPOINT_URL"]
        if self.is_cut_off:
            os.environ["AWS_ENDPOINT_URL"] = NOWHERE
        logging.getLogger("ckptcheck").addHandler(Recorder())
        self.start = max(job.whole_saves().values(), default=0)
        save = ckptcheck.latest(RUN, allow_none=True)
        assert (job.step_of(Path(save)) if save else 0) == self.start, (save, self.start)
        if self.rank == 0:
            record("resumed" if save else "started afresh")
            sys.addaudithook(self.count_change)
        job.train(self, save and save.path)


def fork(work, group=0):
    if pid := os.fork():
        os.setpgid(pid, group)
        return pid
    status = 1
    try:
        os.setpgid(0, group)
        work()
        status = 0
    except ckptcheck.DamageError:
        status = DIVERGED
        traceback.print_exc(limit=0)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stderr.flush()
        os._exit(status)


def run(life, job):
    """Returns the exit status of the first rank, after which a launcher ends the others."""
    pids = []
    for rank in range(life.ranks):
        pids.append(fork(partial(replace(life, rank=rank).live, job), pids[0] if pids else 0))
    status = os.waitstatus_to_exitcode(os.waitpid(pids[0], 0)[1])
    for pid in pids[1:]:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    return status


def lose_newest(job):
    saves = job.whole_saves()
    for save in [save for save in saves if saves[save] == max(saves.values())]:
        for path in [*save.parent.glob(save.name), *save.parent.glob(f"{save.name}.*")]:
            (shutil.rmtree if path.is_dir() else os.remove)(path)


def lives():
    rng = random.Random(1)
    for number in range(24):
        life = Life(number, ranks=2 if number % 8 in (2, 3) else 1, is_cut_off=number in (5, 18))
        life.diverges, life.ends = number in (7, 16), number == 12
        if not (life.diverges or life.ends or life.is_cut_off or number == 13):
            life.changes = rng.randint(1, 16) if number else 0
        yield life
    yield Life(24, is_cut_off=True, ends=True)


def compare_with_bucket(job):
    local, remote = ckptcheck.latest(RUN), ckptcheck.latest(URL)
    assert job.step_of(Path(local)) == job.step_of(Path(RUN, Path(remote.path).name)), remote
    record("agreed")


def main(job):
    counts, ranks = Counter(), 1
    os.mkdir(RUN)
    for life in lives():
        print(life, file=sys.stderr, flush=True)
        if life.number == 13:
            assert os.waitpid(fork(lambda: lose_newest(job)), 0)[1] == 0
        status = run(life, job)
        expected = DIVERGED if life.diverges else 0 if life.ends else -signal.SIGKILL
        assert status == expected, (life, status, sorted(os.listdir(RUN)))
        counts[{DIVERGED: "diverged", 0: "ended"}.get(status, "killed")] += 1
        counts["rank changes"] += life.ranks != ranks
        ranks = life.ranks
    assert os.waitpid(fork(lambda: compare_with_bucket(job)), 0)[1] == 0
    return counts + Counter(Path("events").read_text().splitlines())


if __name__ == "__main__":
    with running_minio() as endpoint:
        os.environ.update(client_variables(endpoint), CKPTCHECK_HTTP_ATTEMPTS="1")
        client = boto3.client("s3")
        client.create_bucket(Bucket="bucket")
        counts = main(JOBS[sys.argv[1]]())
        listing = client.list_objects_v2(Bucket="bucket", Prefix="run/", Delimiter="/")
        counts["kept"] = sum("replaced" in p["Prefix"] for p in listing.get("CommonPrefixes", ()))
        Path("counts.json").write_text(json.dumps(counts))
