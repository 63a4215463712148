"""ckptcheck.tensorflow around a real CheckpointManager."""

import os

import pytest
import tensorflow as tf
from training import cut, names, tensorflow_manager

import ckptcheck


def checked(**options):
    return ckptcheck.tensorflow.CheckedManager(tensorflow_manager("run"), **options)


def prefixes():
    return [name.removesuffix(".index") for name in names("run") if name.endswith(".index")]


def test_sound_saves_rotate_with_their_seals(background):
    manager = checked(background=background, seal={"parity": 5})
    assert [manager.save() for _ in range(3)] == ["run/ckpt-1", "run/ckpt-2", "run/ckpt-3"]
    assert manager.checkpoints == [manager.restore_or_initialize()] == ["run/ckpt-3"]
    manager.sync()
    assert {name.partition(".")[0] for name in names("run")} == {"checkpoint", "ckpt-3"}
    assert "ckpt-3.seal" in names("run") and ckptcheck.check("run").usable


@pytest.mark.parametrize("is_async", [False, True])
def test_a_cut_save_is_not_listed_and_deletes_nothing(background, is_async):
    manager = checked(background=background)

    def save(*callbacks):
        options = tf.train.CheckpointOptions(
            enable_async=is_async, experimental_write_callbacks=list(callbacks)
        )
        manager.save(options=options)
        manager.sync()

    save()
    with pytest.raises(ckptcheck.DamageError, match="truncated: .*ckpt-2.data"):
        save(lambda prefix: cut(f"{prefix}.data-00000-of-00001"))
    assert prefixes() == ["ckpt-1", "ckpt-2"] and tf.train.latest_checkpoint("run") == "run/ckpt-1"
    save()
    assert prefixes() == ["ckpt-2", "ckpt-3"] and manager.latest_checkpoint == "run/ckpt-3"


def test_a_run_of_nan_never_rotates_the_good_save_away():
    manager = checked(on_unusable="warn")
    manager.save()
    manager.checkpoint.kernel.assign(tf.fill((8, 8), float("nan")))
    for _ in range(3):
        manager.save()
    assert manager.restore_or_initialize() == ckptcheck.latest("run").path == "run/ckpt-1"
    assert float(tf.reduce_sum(manager.checkpoint.kernel)) == 64


def test_a_fuller_save_of_an_earlier_job_is_not_rotated_away():
    earlier = checked()
    earlier.checkpoint.head = tf.Variable(tf.ones((8, 8)))
    earlier.save(1)
    manager = checked()
    for number in 2, 3:
        manager.save(number)
    assert prefixes() == ["ckpt-1", "ckpt-3"] and manager.latest_checkpoint == "run/ckpt-3"


def test_the_interval_is_the_managers():
    step = tf.Variable(0)
    plain, inner = (tensorflow_manager(f, step_counter=step, checkpoint_interval=3) for f in "ab")
    manager = ckptcheck.tensorflow.CheckedManager(inner)
    for value, check_interval in [(0, True), (0, False), (2, True), (2, False), (5, True)]:
        step.assign(value)
        theirs, ours = (m.save(step, check_interval) for m in (plain, manager))
        assert os.path.basename(theirs or "") == os.path.basename(ours or "")
    assert names("a") == names("b")


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("number", [None, 1, "variable"])
def test_a_repeated_number_replaces_a_save_only_with_a_usable_one(number, is_async):
    def restart_and_save(value):
        manager = checked(seal=True)
        manager.checkpoint.kernel.assign(tf.fill((8, 8), value))
        options = tf.train.CheckpointOptions(enable_async=is_async)
        prefix = manager.save(tf.Variable(1) if number == "variable" else number, options=options)
        manager.sync()
        assert manager.checkpoints == [prefix] == ["run/ckpt-1"]

    def saved():
        return tf.train.load_variable("run", "kernel/.ATTRIBUTES/VARIABLE_VALUE")[0, 0]

    restart_and_save(1.0)
    with pytest.raises(ckptcheck.DamageError, match="nan: .*ckpt-1.unusable/ckpt-1"):
        restart_and_save(float("nan"))
    assert saved() == 1 and "ckpt-1.seal" in names("run")
    restart_and_save(2.0)
    assert saved() == 2 and ckptcheck.check("run/ckpt-1").usable
    assert not [name for name in names("run") if name.startswith(".")]
