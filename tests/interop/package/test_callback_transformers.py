"""ckptcheck.transformers inside a real Trainer."""

from pathlib import Path

import pytest
from training import cut, hugging_face, names
from transformers.trainer_utils import get_last_checkpoint

import ckptcheck


def cut_at(*steps):
    return lambda trainer, save: trainer.state.global_step in steps and cut(save / "optimizer.pt")


def checkpoints(*steps):
    return [f"checkpoint-{step}" for step in steps]


@pytest.mark.parametrize("limit", [None, 1, 2])
@pytest.mark.parametrize("keeps_best", [False, True])
def test_sound_saves_rotate_as_they_do_without_it(limit, keeps_best, background):
    arguments = {"save_total_limit": limit}
    if keeps_best:  # The highest loss, which is the first.
        arguments |= {"eval_strategy": "steps", "eval_steps": 1, "load_best_model_at_end": True}
        arguments |= {"metric_for_best_model": "loss", "greater_is_better": True}
    hugging_face("plain", [], **arguments).train()
    trainer = hugging_face(
        "run", [ckptcheck.transformers.CheckSaves(background=background)], **arguments
    )
    trainer.train()
    assert names("run") == names("plain") and trainer.args.save_total_limit == limit


@pytest.mark.parametrize("step", [2, 4])
def test_a_cut_save_raises_before_the_last_good_one_is_deleted(step, background):
    callback = ckptcheck.transformers.CheckSaves(background=background, seal=True)
    trainer = hugging_face("run", [callback], cut_at(step, step + 1))
    with pytest.raises(ckptcheck.DamageError, match=f"truncated: .*-{step}/optimizer.pt"):
        trainer.train()
    assert (
        get_last_checkpoint("run") == ckptcheck.latest("run").path == f"run/checkpoint-{step - 1}"
    )
    assert trainer.args.save_total_limit == 1
    hugging_face("run", [callback]).train(resume_from_checkpoint=True)
    assert [name for name in names("run") if not name.endswith(".unusable")] == checkpoints(4)
    assert "ckptcheck.seal" in names("run/checkpoint-4") and ckptcheck.check("run").usable


def test_unusable_saves_are_kept_and_do_not_count(background):
    callback = ckptcheck.transformers.CheckSaves(on_unusable="warn", background=background)
    hugging_face("run", [callback], cut_at(2, 4)).train()
    assert names("run") == checkpoints("2.unusable", 3, "4.unusable")


def test_a_lost_file_is_noticed():
    def lose(trainer, save):
        if trainer.state.global_step == 2:
            (save / "optimizer.pt").unlink()

    with pytest.raises(ckptcheck.DamageError, match="shrunk|missing"):
        hugging_face("run", [ckptcheck.transformers.CheckSaves()], lose).train()
    assert names("run") == checkpoints(1, "2.unusable")


def test_a_smaller_model_after_a_restart_trains_on_and_spares_the_fuller_save(caplog):
    hugging_face("run", [ckptcheck.transformers.CheckSaves()], max_steps=1).train()
    trainer = hugging_face("run", [ckptcheck.transformers.CheckSaves()], save_steps=2)
    trainer.model.transformer.h.requires_grad_(False)  # so the optimizer has less state
    trainer.train()
    assert names("run") == checkpoints(1, 4) and "checkpoint-1 is kept" in caplog.text


def test_a_step_that_is_saved_again_is_sealed_again():
    for resume in (None, "run/checkpoint-2"):
        callback = ckptcheck.transformers.CheckSaves(seal=True)
        arguments = {"save_total_limit": None, "seed": 2 if resume else 1}
        hugging_face("run", [callback], **arguments).train(resume)
    assert ckptcheck.check("run").usable


@pytest.mark.parametrize("evaluation", [{}, {"eval_strategy": "steps", "eval_steps": 1}])
def test_a_step_that_is_saved_again_replaces_only_if_usable(evaluation, background):
    def train(spoil=None):
        callback = ckptcheck.transformers.CheckSaves(background=background)
        hugging_face("run", [callback], spoil, max_steps=1, **evaluation).train()

    train()
    model = Path("run/checkpoint-1/optimizer.pt")
    model.chmod(0o600)
    model.parent.chmod(0o750)
    good = model.read_bytes()
    with pytest.raises(ckptcheck.DamageError, match="truncated: .*-1.unusable/checkpoint-1/opt"):
        train(cut_at(1))
    assert model.read_bytes() == good
    train()
    assert names("run") == ["checkpoint-1", "checkpoint-1.unusable"]
    assert [path.stat().st_mode & 0o777 for path in (model, model.parent)] == [0o600, 0o750]


def test_a_best_checkpoint_that_has_gone_bad_is_not_the_only_one_kept():
    def spoil_the_first(trainer, save):
        if trainer.state.global_step == 4:
            cut(save.with_name("checkpoint-1") / "optimizer.pt")

    best = {"eval_strategy": "steps", "eval_steps": 1, "metric_for_best_model": "loss"}
    callback = ckptcheck.transformers.CheckSaves(allow="shrunk", settle=0)
    hugging_face("run", [callback], spoil_the_first, greater_is_better=True, **best).train()
    assert names("run") == checkpoints(1, 4)
