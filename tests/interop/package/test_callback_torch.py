"""ckptcheck.saving around the real torch.save."""

import pytest
import torch
from training import cut, names

import ckptcheck


def test_a_save_has_the_bytes_that_it_would_have_had():
    state = torch.nn.Linear(4, 4).state_dict()
    torch.save(state, "model.pt")
    with ckptcheck.saving("run/model.pt") as aside:
        torch.save(state, aside)
    digests = [ckptcheck.seal(path).files for path in ("model.pt", "run/model.pt")]
    assert digests[0] == digests[1]


def test_a_cut_save_does_not_overwrite_the_last():
    with ckptcheck.saving("run/model.pt") as aside:
        torch.save({"weight": torch.ones(1000)}, aside)
    truncated = pytest.raises(ckptcheck.DamageError, match="truncated")
    with truncated, ckptcheck.saving("run/model.pt") as aside:
        torch.save({"weight": torch.zeros(1000)}, aside)
        cut(aside)
    assert torch.load("run/model.pt")["weight"].sum() == 1000
    assert names("run") == ["model.pt", "model.pt.unusable"]
