"""Real training loops under `watch`: killed while they save, and resumed from `latest`.

Each campaign runs in a process of its own, which imports its framework once and forks every
trainer before any thread has started.
"""

import ctypes
import hashlib
import importlib
import json
import os
import random
import shutil
import signal
import struct
import subprocess
import sys
import time
import traceback
from contextlib import contextmanager
from pathlib import Path

import pytest
from checker import COMMAND

KILLS = 50
KEPT = 3
WIDTH = 256
PATIENCE = 300


class TensorFlowManager:
    module = "tensorflow"

    def __init__(self, run):
        import tensorflow as tf

        self.tf = tf
        self.weights = [tf.Variable(tf.random.normal([WIDTH, WIDTH]) / WIDTH) for _ in range(3)]
        self.velocities = [tf.Variable(tf.zeros_like(each)) for each in self.weights]
        self.counter = tf.Variable(0)
        self.checkpoint = tf.train.Checkpoint(
            weights=self.weights, velocities=self.velocities, step=self.counter
        )
        self.manager = tf.train.CheckpointManager(self.checkpoint, str(run), max_to_keep=KEPT)

    @staticmethod
    def name(step):
        return f"ckpt-{step}"

    def train(self):
        tf = self.tf
        with tf.GradientTape() as tape:
            values = tf.random.normal([4, WIDTH])
            for weight in self.weights:
                values = tf.tanh(values @ weight)
            loss = tf.reduce_mean((values - 1) ** 2)
        gradients = tape.gradient(loss, self.weights)
        for i, gradient in enumerate(gradients):
            self.velocities[i].assign(0.9 * self.velocities[i] + gradient)
            self.weights[i].assign_sub(0.1 * self.velocities[i])

    def save(self, step):
        self.counter.assign(step)
        self.manager.save(checkpoint_number=step)

    def load(self, path):
        self.checkpoint.restore(path).assert_consumed()
        return int(self.counter)

    def arrays(self):
        return [each.numpy() for each in [*self.weights, *self.velocities]]


class TorchFile:
    """Writes each save under its final name, as most scripts do."""

    module = "torch._dynamo"  # which the first optimizer would import, slowly

    def __init__(self, run):
        import torch

        self.torch, self.run = torch, run
        self.model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH) for _ in range(3)))
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.1, momentum=0.9)

    @staticmethod
    def name(step):
        return f"ckpt_{step}.pt"

    def train(self):
        self.optimizer.zero_grad()
        (self.model(self.torch.randn(4, WIDTH)) - 1).square().mean().backward()
        self.optimizer.step()

    def save(self, step):
        state = {"model": self.model.state_dict(), "optimizer": self.optimizer.state_dict()}
        self.torch.save({**state, "step": step}, self.run / self.name(step))
        (self.run / self.name(step - KEPT)).unlink(missing_ok=True)

    def load(self, path):
        state = self.torch.load(path)
        self.model.load_state_dict(state["model"])
        self.optimizer.load_state_dict(state["optimizer"])
        return state["step"]

    def arrays(self):
        weights = list(self.model.parameters())
        velocities = [self.optimizer.state[each]["momentum_buffer"] for each in weights]
        return [each.detach().numpy() for each in weights + velocities]


class TorchFolder(TorchFile):
    """Fills a plain folder file by file, so that only its predecessor shows what it lacks."""

    @staticmethod
    def name(step):
        return f"step_{step}"

    def save(self, step):
        folder = self.run / self.name(step)
        folder.mkdir(exist_ok=True)
        self.torch.save(self.model.state_dict(), folder / "model.pt")
        # Not last, since a save that lacks only a small side file counts as whole.
        (folder / "progress.json").write_text(json.dumps({"step": step}))
        self.torch.save(self.optimizer.state_dict(), folder / "optimizer.pt")
        shutil.rmtree(self.run / self.name(step - KEPT), ignore_errors=True)

    def load(self, path):
        self.model.load_state_dict(self.torch.load(Path(path, "model.pt")))
        self.optimizer.load_state_dict(self.torch.load(Path(path, "optimizer.pt")))
        return json.loads(Path(path, "progress.json").read_text())["step"]


TRAINERS = {each.__name__: each for each in (TensorFlowManager, TorchFile, TorchFolder)}


def kill_self_in(seconds):
    """Has the kernel send SIGKILL, which a second process could not time as finely."""
    libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
    event = struct.pack("Pii", 0, signal.SIGKILL, 0).ljust(64, b"\0")
    assert libc.timer_create(time.CLOCK_MONOTONIC, event, ctypes.byref(timer)) == 0
    delay = struct.pack("4l", 0, 0, *divmod(int(seconds * 1e9) + 1, 10**9))
    assert libc.timer_settime(timer, 0, delay, None) == 0


def digest_of(trainer):
    return hashlib.sha256(b"".join(each.tobytes() for each in trainer.arrays())).hexdigest()


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


class Campaign:
    def __init__(self, kind, home):
        self.kind, self.home, self.run = kind, home, home / "run"
        self.run.mkdir(parents=True)

    def note(self, log, *words):
        with (self.home / log).open("a") as file:
            print(*words, file=file)

    def notes(self, log):
        path = self.home / log
        return path.read_text().splitlines() if path.exists() else []

    def path(self, step):
        return str(self.run / self.kind.name(step))

    def last_step(self, log):
        return max((int(line.split()[0]) for line in self.notes(log)), default=0)

    def latest(self):
        done = subprocess.run(
            [COMMAND, "latest", "--allow-none", self.run], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.removesuffix("\n"), done.stderr

    def resume(self):
        """The loader must give back exactly what was saved, and no finished save may be lost."""
        trainer = self.kind(self.run)
        path, _ = self.latest()
        step = trainer.load(path) if path else 0
        assert step >= self.last_step("finished")
        assert not path or f"{step} {digest_of(trainer)}" in self.notes("begun")
        return trainer, step

    def advance(self, trainer, step, kill_after=None):
        """Returns how long the save took."""
        trainer.train()
        self.note("begun", step, digest_of(trainer))
        started = time.monotonic()
        if kill_after is not None:
            kill_self_in(kill_after)
        trainer.save(step)
        duration = time.monotonic() - started
        self.note("finished", step)
        return duration

    def train_until_killed(self, share):
        trainer, step = self.resume()
        duration = min(self.advance(trainer, step + i) for i in (1, 2))
        self.advance(trainer, step + 3, kill_after=share * duration)
        signal.pause()

    def train_in_peace(self):
        trainer, step = self.resume()
        for burst in (1, 1, 2, 7, 1, 30, 1):
            for _ in range(burst):
                step += 1
                self.advance(trainer, step)
            self.wait_for_verdict("usable", step)

    def wait_for_verdict(self, verdict, step):
        wait_until(lambda: self.path(step) in self.notes(verdict), f"{verdict} {self.path(step)}")

    @contextmanager
    def watched(self, *options):
        hooks = [f'--on-{each}=echo "$CKPTCHECK_PATH" >>{each}' for each in ("usable", "unusable")]
        with (self.home / "watch.log").open("w") as log:
            command = [COMMAND, "watch", *hooks, *options, self.run]
            watch = subprocess.Popen(command, cwd=self.home, stdout=log, stderr=log)
            try:
                yield
            finally:
                watch.terminate()
                status = watch.wait(PATIENCE)
        assert status == 0


def forked(work, *arguments):
    """Returns the exit code, which is negative for a signal."""
    assert len(os.listdir("/proc/self/task")) == 1, "a thread would not survive the fork"
    child = os.fork()
    if child == 0:
        try:
            work(*arguments)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def run_killed(campaign):
    shares = random.Random(campaign.kind.__name__)
    harmed, passed_over = set(), 0
    with campaign.watched("--settle=5s"):
        for _ in range(KILLS):
            assert forked(campaign.train_until_killed, shares.random()) == -signal.SIGKILL
            step = campaign.last_step("begun")
            if step > campaign.last_step("finished"):
                harmed |= {campaign.path(step), campaign.path(step - KEPT)}
            if f"passed over {campaign.path(step)}:" in campaign.latest()[1]:
                passed_over += 1
                if passed_over == 1:
                    campaign.wait_for_verdict("unusable", step)
        assert forked(campaign.resume) == 0
    print(f"{KILLS} kills and resumes; {passed_over} left a save that latest passed over")
    assert passed_over > 0
    assert set(campaign.notes("unusable")) <= harmed


def run_undisturbed(campaign):
    with campaign.watched():
        assert forked(campaign.train_in_peace) == 0
    usable = campaign.notes("usable")
    print(f"{campaign.last_step('finished')} undisturbed saves; {len(usable)} were checked")
    assert campaign.notes("unusable") == []
    assert len(usable) == len(set(usable))


@pytest.mark.parametrize("trainer", TRAINERS)
def test_training_resumes_after_every_kill_and_raises_no_false_alarm(trainer, tmp_path):
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    # TensorFlow imports pyarrow if it is there, whose allocator would start a thread.
    one_thread["JE_ARROW_MALLOC_CONF"] = "background_thread:false"
    subprocess.run(
        [sys.executable, __file__, trainer, tmp_path], env=os.environ | one_thread, check=True
    )


if __name__ == "__main__":
    trainer_kind, folder = TRAINERS[sys.argv[1]], Path(sys.argv[2])
    importlib.import_module(trainer_kind.module)
    run_undisturbed(Campaign(trainer_kind, folder / "undisturbed"))
    run_killed(Campaign(trainer_kind, folder / "killed"))
