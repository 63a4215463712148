"""ckptcheck.ray on a real Ray."""

from pathlib import Path


def test_parts_equal_one_check_though_a_worker_is_killed(run_isolated, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=":")
    run_isolated("ray_job.py")
