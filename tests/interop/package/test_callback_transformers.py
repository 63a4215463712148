"""ckptcheck.transformers inside a real Trainer."""

import pytest
from training import cut, hugging_face, names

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
    trainer = hugging_face("run", [callback], cut_at(step))
    with pytest.raises(ckptcheck.DamageError, match=f"truncated: .*-{step}/optimizer.pt"):
        trainer.train()
    assert names("run")[:2] == checkpoints(step - 1, step) and trainer.args.save_total_limit == 1
    hugging_face("run", [callback]).train(f"run/checkpoint-{step - 1}")
    assert names("run") == checkpoints(4) and "ckptcheck.seal" in names("run/checkpoint-4")


def test_unusable_saves_are_kept_and_do_not_count(background):
    callback = ckptcheck.transformers.CheckSaves(on_unusable="warn", background=background)
    hugging_face("run", [callback], cut_at(2, 4)).train()
    assert names("run") == checkpoints(2, 3, 4)


def test_a_lost_file_is_noticed():
    def lose(trainer, save):
        if trainer.state.global_step == 2:
            (save / "scheduler.pt").unlink()

    with pytest.raises(ckptcheck.DamageError, match="scheduler.pt"):
        hugging_face("run", [ckptcheck.transformers.CheckSaves()], lose).train()
    assert names("run") == checkpoints(1, 2)


def test_a_step_that_is_saved_again_is_sealed_again():
    for resume in (None, "run/checkpoint-2"):
        callback = ckptcheck.transformers.CheckSaves(seal=True)
        arguments = {"save_total_limit": None, "seed": 2 if resume else 1}
        hugging_face("run", [callback], **arguments).train(resume)
    assert ckptcheck.check("run").usable
