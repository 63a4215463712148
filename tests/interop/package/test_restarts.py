"""Real jobs that are killed and restarted; see restarts.py."""

import json
from pathlib import Path

import pytest


@pytest.mark.parametrize("framework", ["trainer", "lightning", "keras", "tensorflow"])
def test_a_job_survives_being_killed_again_and_again(run_isolated, framework):
    run_isolated("restarts.py", framework)
    counts = json.loads(Path("counts.json").read_text())
    print(framework, counts)
    assert counts["killed"] >= 20 and counts["resumed"] >= 15 and counts["diverged"] == 2
    assert counts["rank changes"] >= 4 and counts["failed uploads"] >= 2 and counts["kept"] >= 1
