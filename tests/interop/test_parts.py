"""Split checks of real checkpoints, by hand and under real launchers.

Slurm and MPI run in a network namespace that has only the loopback interface, which takes root.
"""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
from checker import COMMAND, check

README = Path(__file__).parents[2] / "README.md"
MIB = 1 << 20
ENVIRONMENT = {"PATH": f"{Path(COMMAND).parent}:/usr/sbin:/usr/bin:/bin", "HOME": "/nonexistent"}

SLURM_CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def weights(*sizes):
    """One tensor is most of the checkpoint, so that no dealing of whole tensors could be even."""
    random = np.random.default_rng(0)
    shapes = [(size // 4096, 1024) for size in sizes]
    return {f"w{i}": random.random(shape, np.float32) for i, shape in enumerate(shapes)}


def save_tensorflow(folder, arrays):
    import tensorflow as tf

    tf.train.Checkpoint(**{k: tf.Variable(v) for k, v in arrays.items()}).write(f"{folder}/ckpt-1")


def save_torch(folder, arrays):
    import torch

    torch.save({k: torch.from_numpy(v) for k, v in arrays.items()}, folder / "model.pt")


def flip_middle(folder):
    path = max(folder.iterdir(), key=lambda each: each.stat().st_size)
    stat = path.stat()
    with path.open("r+b") as file:
        byte = os.pread(file.fileno(), 1, stat.st_size // 2)[0]
        os.pwrite(file.fileno(), bytes([byte ^ 1]), stat.st_size // 2)
    os.utime(path, (1_700_000_000, 1_700_000_000))


def part_reports(target, count):
    commands = ([COMMAND, "--part", f"{index}/{count}", target] for index in range(count))
    return [subprocess.run(each, capture_output=True, check=True).stdout for each in commands]


def assert_merges_to_single_run(text, target):
    done = subprocess.run([COMMAND, "merge", "--json", "-"], input=text, capture_output=True)
    *artifacts, summary = map(json.loads, done.stdout.splitlines())
    single = check(target)
    assert (done.returncode, artifacts) == (single.exit, single.artifacts), done.stderr
    assert summary | {"bytes_read": 0} == single.summary | {"bytes_read": 0}
    return single


@pytest.mark.parametrize("save", [save_tensorflow, save_torch])
def test_each_part_of_a_big_checkpoint_reads_an_equal_share(save, tmp_path):
    save(tmp_path, weights(384 * MIB, *[MIB] * 100, *[4096] * 100, 28 * MIB))
    size = sum(path.stat().st_size for path in tmp_path.iterdir())
    for count in (2, 7, 64):
        reports = part_reports(tmp_path, count)
        shares = [
            json.loads(each.splitlines()[-1])["bytes_read"] * count / size for each in reports
        ]
        print(f"{count} parts read {min(shares):.3f} to {max(shares):.3f} of an equal share")
        assert min(shares) > 0.9 and max(shares) < 1.1
        assert assert_merges_to_single_run(b"".join(reports), tmp_path).statuses == {"verified"}
    flip_middle(tmp_path)
    single = assert_merges_to_single_run(b"".join(part_reports(tmp_path, 7)), tmp_path)
    assert [error["code"] for error in single.errors] == ["checksum"]
    for path in tmp_path.iterdir():
        path.unlink()


@contextmanager
def running(command, **options):
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="module")
def enclosed():
    """The words that run a command in the namespace."""
    if os.geteuid() != 0:
        pytest.skip("only root can make a network namespace and run Slurm in it")
    # Without a second address, getaddrinfo takes the machine to have no IPv4 at all.
    script = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && echo && exec sleep infinity"
    command = ["unshare", "--net", "sh", "-c", script]
    with running(command, stdout=subprocess.PIPE, env=ENVIRONMENT) as holder, holder.stdout:
        assert holder.stdout.readline()
        yield ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.fixture(scope="module")
def slurm(enclosed, tmp_path_factory):
    """The environment in which Slurm's commands reach a cluster of this one node."""
    folder = tmp_path_factory.mktemp("slurm")
    host = socket.gethostname().split(".")[0]
    (folder / "slurm.conf").write_text(SLURM_CONF.format(host=host, folder=folder))
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    (folder / "spool").mkdir()
    env = ENVIRONMENT | {"SLURM_CONF": str(folder / "slurm.conf")}
    files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    # --force, since pytest's folders are closed to other users.
    munged = ["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files]
    state = [*enclosed, "sinfo", "--noheader", "--format=%T"]
    with ExitStack() as daemons:
        daemons.enter_context(running([*enclosed, *munged], env=env))
        wait_until((folder / "munge.socket").exists)
        for daemon in ("slurmctld", "slurmd"):
            daemons.enter_context(running([*enclosed, daemon, "-D"], env=env))
        wait_until(lambda: subprocess.run(state, env=env, capture_output=True).stdout == b"idle\n")
        yield env


@pytest.fixture
def run(tmp_path):
    """A checkpoint among so many shards that each part's report has many lines."""
    folder = tmp_path / "run"
    folder.mkdir()
    np.savez(folder / "model.npz", **weights(24 * MIB, MIB))
    for index in range(1000):
        np.savez(folder / f"shard{index}.npz", tokens=np.arange(index, index + 100))
    return folder


def test_the_readme_line_under_slurm(enclosed, slurm, run):
    line = next(each for each in README.read_text().splitlines() if each.startswith("srun "))

    def shell(script):
        command = [*enclosed, "bash", "-c", script]
        return subprocess.run(
            command, env=slurm, cwd=run.parent, capture_output=True, text=True, timeout=300
        )

    done = shell(line)
    assert done.returncode == 0 and done.stdout.endswith(": 1,001 verified\n"), done
    flip_middle(run)
    done = shell(line)
    assert done.returncode == 1 and done.stdout.startswith("unusable   run/model.npz"), done
    done = shell(f"srun --label --kill-on-bad-exit -n 5 ckptcheck --part auto {run}")
    assert done.returncode == 0 and done.stdout.count('"summary"') == 5, done.stderr
    assert_merges_to_single_run(done.stdout.encode(), run)
    done = shell(
        line.replace("ckptcheck", "sh -c 'test $SLURM_PROCID = 3 || \"$@\"' - ckptcheck", 1)
    )
    assert done.returncode == 2 and "part 3 of 8 is absent" in done.stderr, done


LAUNCHERS = {
    "openmpi": "mpiexec.openmpi --allow-run-as-root --oversubscribe -n 4"
    " --mca oob_tcp_if_include lo",
    "mpich": "mpiexec.mpich -launcher fork -hosts 127.0.0.1 -n 4",
    "torchrun": f"{sys.executable} -m torch.distributed.run --master-addr 127.0.0.1"
    " --nproc-per-node 4 --no-python",
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_a_launcher_gives_each_process_its_part(enclosed, run, launcher):
    flip_middle(run)
    # What a batch script would leave for the ranks to inherit.
    env = ENVIRONMENT | {"SLURM_PROCID": "0", "SLURM_NTASKS": "2"}
    command = [*enclosed, *LAUNCHERS[launcher].split(), COMMAND, "--part", "auto", run]
    done = subprocess.run(command, env=env, capture_output=True, timeout=300)
    assert done.returncode == 0 and done.stdout.count(b'"summary"') == 4, done.stderr
    assert assert_merges_to_single_run(done.stdout, run).exit == 1
