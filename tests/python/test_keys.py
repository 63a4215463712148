"""The keys that a guard gives to saves. tests/interop/remote pushes them to a real store."""

import pytest
from weights import weights, write

import ckptcheck
from ckptcheck import _keys


@pytest.mark.parametrize(
    "path, run",
    [
        ("/w/run/step_900.pt", "/w/run"),
        ("/w/run/checkpoints/step_900.pt", "/w/run/checkpoints"),
        ("/w/out/checkpoint-500", "/w/out"),
        ("/w/out/model.pt", "/w/out"),
        ("/w/final-try/last.pt", "/w/final-try"),
        ("/w/48213/step_900.pt", "/w/48213"),
        ("/w/out/best/model.pt", "/w/out"),
        ("/w/out/last/ckpt-3", "/w/out"),
        ("/w/out/global_step9/rank_0.pt", "/w/out"),
        ("/w/out/900/model.pt", "/w/out"),
        ("/w/run/ema/model.pt", "/w/run"),
    ],
)
def test_the_run_follows_from_names(path, run):
    assert _keys.run_of(path, "s3://bucket/run/") == run


def test_a_key_belongs_to_one_save(tmp_path):
    first, second, url = f"{tmp_path}/a/m.safetensors", f"{tmp_path}/b/m.safetensors", "s3://b/x"
    write(first, weights(1))
    assert _keys.claim(first, None, url) == _keys.claim(first, None, url) == "s3://b/x/"
    with pytest.raises(ckptcheck.IncompleteError, match="a/m.safetensors already went to"):
        _keys.claim(second, None, url)
