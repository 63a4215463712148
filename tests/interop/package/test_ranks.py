"""Two real ranks: each must raise for a bad save, and none may hang."""

import pytest


@pytest.mark.parametrize("job", ["torch", "tensorflow", "keras"])
def test_every_rank_gets_the_verdict(run_isolated, job):
    run_isolated("two_ranks.py", job)
