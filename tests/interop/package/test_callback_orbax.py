"""ckptcheck.orbax around a real CheckpointManager, and a Checkpointer of the v1 API."""

import os

import numpy as np
import orbax.checkpoint as ocp
import pytest
import readme
from orbax.checkpoint import v1
from training import names

import ckptcheck


def state(value=1.0, layers=2):
    return {f"layer{i}": {"kernel": np.full((32, 32), value, "float32")} for i in range(layers)}


def plain(**options):
    options = ocp.CheckpointManagerOptions(max_to_keep=1, **options)
    return ocp.CheckpointManager(os.path.abspath("run"), options=options)


def save(manager, step, *arguments, **options):
    return manager.save(step, args=ocp.args.StandardSave(state(*arguments, **options)))


def test_sound_saves_rotate_with_their_seals(background):
    inner = plain(enable_async_checkpointing=background, save_interval_steps=2)
    with ckptcheck.orbax.CheckedManager(inner, seal=True) as manager:
        assert [save(manager, step, step + 1) for step in range(5)] == [True, False] * 2 + [True]
        assert manager.restore(None)["layer0"]["kernel"][0, 0] == 5
        assert manager.all_steps() == [4]
    assert names("run") == ["4"] and "ckptcheck.seal" in names("run/4")
    assert ckptcheck.check("run").usable


def test_a_save_of_nan_raises_and_displaces_nothing(background):
    manager = ckptcheck.orbax.CheckedManager(plain(enable_async_checkpointing=background))
    save(manager, 1)
    with pytest.raises(ckptcheck.DamageError, match="nan: .*kernel"):
        save(manager, 2, np.nan)
        manager.wait_until_finished()
    assert names("run") == ["1", "2.unusable"]
    assert manager.all_steps() == plain().all_steps() == [1]
    assert ckptcheck.latest("run").path == "run/1"
    assert save(manager, 2)
    manager.close()
    assert names("run") == ["2", "2.unusable"] and manager.all_steps() == [2]


def test_a_run_of_nan_never_rotates_the_good_save_away():
    with ckptcheck.orbax.CheckedManager(plain(), on_unusable="warn") as manager:
        for step, value in enumerate([1, np.nan, np.nan, np.nan]):
            save(manager, step, value)
    assert plain().restore(None, args=ocp.args.StandardRestore(state()))["layer0"]["kernel"].all()
    assert manager.all_steps() == [0]


def test_a_fuller_save_of_an_earlier_job_is_not_rotated_away():
    with plain() as earlier:
        save(earlier, 1, layers=4)
    with ckptcheck.orbax.CheckedManager(plain()) as manager:
        save(manager, 2)
        save(manager, 3)
    assert names("run") == ["1", "3"]


def test_the_readmes_line():
    manager = readme.run_python("orbax", checkpoints=plain())["checkpoints"]
    save(manager, 1)
    manager.close()
    assert manager.guard.report.usable


def test_an_error_in_training_is_not_hidden_by_the_last_verdict():
    with pytest.raises(KeyError), ckptcheck.orbax.CheckedManager(plain()) as manager:
        save(manager, 1, np.nan)
        raise KeyError
    assert names("run") == ["1.unusable"]
    with pytest.raises(ckptcheck.DamageError):
        manager.guard.finish()


def test_the_checkpointer_of_the_v1_api_is_checked_too():
    policy = v1.training.preservation_policies.LatestN(1)
    inner = v1.training.Checkpointer(os.path.abspath("run"), preservation_policy=policy)
    with ckptcheck.orbax.CheckedManager(inner) as checkpointer:
        checkpointer.save(1, state())
        checkpointer.save_async(2, state()).result()
        with pytest.raises(ckptcheck.DamageError, match="nan"):
            checkpointer.save(3, state(np.nan))
            checkpointer.wait()
        assert checkpointer.latest.step == 2
    assert [name for name in names("run") if name[0].isdigit()] == ["2", "3.unusable"]
