"""Between folders, which needs no server."""

import os

import pytest
from weights import files_in, weights, write

import ckptcheck


def test_pull_and_push_take_folders():
    write("m/model.safetensors", weights(1))
    assert [file.outcome for file in ckptcheck.push("m", "nfs", dry_run=True).files] == ["pending"]
    assert not os.path.exists("nfs")
    assert ckptcheck.push("m", "nfs").ok
    transfer = ckptcheck.pull("nfs", "here")
    assert (transfer.path, str(transfer)) == ("here", "1 downloaded")
    write("here/model.safetensors", weights(2))
    with pytest.raises(ckptcheck.DamageError, match="other contents"):
        ckptcheck.pull("nfs", "here").raise_for_damage()
    assert ckptcheck.pull("nfs", "here", force=True).ok
    assert files_in("here")["model.safetensors"] == weights(1)


def test_pull_latest_answers_as_latest_does(damage):
    os.mkdir("run")
    assert ckptcheck.pull_latest("run", "here", allow_none=True) is None
    with pytest.raises(ckptcheck.IncompleteError, match="no save"):
        ckptcheck.pull_latest("run", "here")
    for step in 1, 2:
        write(f"run/step_{step}/model.safetensors", weights(step))
    damage("run/step_2/model.safetensors")
    save = ckptcheck.pull_latest("run", "here")
    assert (save.path, [bad.path for bad in save.passed_over]) == ("here/step_1", ["run/step_2"])
    assert files_in(save) == files_in("run/step_1")
    damage("run/step_1/model.safetensors")
    with pytest.raises(ckptcheck.DamageError, match="no usable save"):
        ckptcheck.pull_latest("run", "there")
