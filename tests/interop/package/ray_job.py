"""ckptcheck.ray on a local Ray, whose workers are killed in the middle of their parts."""

import dataclasses
import os
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import psutil
import pytest
from readme import run_python

import ckptcheck

SIZE = 8 << 20


def start_ray(home):
    # Even with usage statistics off, Ray asks the clouds' metadata addresses where it runs,
    # unless this file tells it. The last variable keeps it from seeking an outside interface.
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ.update(HOME=home, RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    # For a busy machine.
    os.environ.update(
        RAY_raylet_start_wait_time_s="300",
        RAY_worker_register_timeout_seconds="300",
        RAY_agent_register_timeout_ms="300000",
    )
    import ray

    ray.init(
        "local", num_cpus=2, include_dashboard=False, object_store_memory=80 << 20, _temp_dir=home
    )
    return ray


def comparable(report):
    return dataclasses.replace(report, bytes_read=0)


def kill_a_reader(path, check):
    """Kills one of our Ray's workers once it has the file open."""
    while not check.done():
        for process in psutil.Process().children(recursive=True):
            try:
                if any(file.path == path for file in process.open_files()):
                    return os.kill(process.pid, signal.SIGKILL)
            except psutil.Error:
                pass
        time.sleep(0.02)
    pytest.fail("the check ended before a worker could be killed")


def check_and_kill(path, **options):
    with ThreadPoolExecutor(1) as pool:
        check = pool.submit(ckptcheck.ray.check, path, parts=2, max_rate=SIZE // 16, **options)
        kill_a_reader(path, check)
        return check.result()


def main(ray):
    os.mkdir("run")
    path = os.path.abspath("run/weights.npz")
    numpy.savez(path, kernel=numpy.random.default_rng(0).random(SIZE // 8))
    sound = ckptcheck.ray.check("run/weights.npz")
    assert sound.count("verified") == 1 and comparable(sound) == comparable(ckptcheck.check(path))
    run_python("ckptcheck.ray")
    assert ckptcheck.ray.check("absent", parts=3).exit_status == 2

    with open(path, "r+b") as file:
        file.seek(SIZE * 3 // 4)
        file.write(b"spoilt")
    with pytest.raises(ckptcheck.DamageError, match="checksum"):
        run_python("ckptcheck.ray")
    damaged = check_and_kill(path)
    assert [(f.code, f.file) for f in damaged.problems if f.severity == "error"] == [
        ("checksum", path)
    ]
    assert comparable(damaged) == comparable(ckptcheck.check(path))

    with pytest.raises(ray.exceptions.WorkerCrashedError):
        check_and_kill(path, remote={"max_retries": 0})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        ray = start_ray(home)
        try:
            main(ray)
        finally:
            ray.shutdown()
