"""The core of the callbacks, with copies of samples for saves and threads for ranks."""

import errno
import importlib
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

import ckptcheck
from ckptcheck import _files, _landing, _old_seal, _ranks, _replace

GOOD, OTHER, NAN = "torch/good-state.pt", "torch/good-views.pt", "torch/good-nan/zip.pt"
FULLER = "hub/good-trainer-checkpoint/optimizer.pt"
FOLDER = "hub/good-trainer-checkpoint"


@pytest.fixture
def save(sample):
    def write(name, path, guard=None, overwrite=False, **options):
        with (guard or ckptcheck).saving(path, overwrite=overwrite, **options) as aside:
            assert os.path.basename(aside) == os.path.basename(path)
            sample(name, aside)

    return write


def listing(folder="run"):
    return sorted(os.listdir(folder))


def test_a_save_is_synced_and_checked_before_it_gets_its_name(save, monkeypatch):
    events = []
    monkeypatch.setattr(os, "fsync", lambda fd: events.append(os.readlink(f"/proc/self/fd/{fd}")))
    rename = os.replace
    monkeypatch.setattr(os, "replace", lambda *paths: (events.append("rename"), rename(*paths)))
    save(GOOD, "run/model.pt")
    assert events[0].endswith("/model.pt") and ".ckptcheck-tmp-" in events[0]
    assert events[-2:] == ["rename", os.path.abspath("run")]
    assert listing() == ["model.pt"]


def test_an_unusable_save_is_kept_and_displaces_nothing(save):
    save(GOOD, "run/model.pt")
    good = Path("run/model.pt").read_bytes()
    for home in ("model.pt.unusable", "model.pt.unusable-2"):
        with pytest.raises(ckptcheck.DamageError, match=f"nan: .*run/{home}/model.pt") as raised:
            save(NAN, "run/model.pt")
        finding = raised.value.report.problems[0]
        assert (finding.code, finding.file) == ("nan", os.path.abspath(f"run/{home}/model.pt"))
        assert ckptcheck.check(f"run/{home}/model.pt").verdict == "unusable"
    assert Path("run/model.pt").read_bytes() == good
    assert ckptcheck.latest("run", allow=["nan", "inf"]).path == "run/model.pt"


def test_a_save_that_lacks_tensors_of_the_one_before_is_unusable(save):
    save(FULLER, "run/step_9.pt")
    with pytest.raises(ckptcheck.DamageError, match="shrunk.*step_9.pt"):
        save(GOOD, "run/step_10.pt")
    assert ckptcheck.latest("run").path == "run/step_9.pt"
    save(GOOD, "run/step_10.pt", allow="shrunk")
    save(GOOD, "run/step_8.pt")
    save(GOOD, "run/other_11.pt")


@pytest.mark.parametrize(
    "first, second",
    [
        ("model-00001-of-00002.pt", "model-00002-of-00002.pt"),
        ("step_900_rank0.pt", "step_900_rank1.pt"),
        ("step_900_rank_7.pt", "step_1000_rank_0.pt"),
        ("mp_rank_00_model_states.pt", "mp_rank_01_model_states.pt"),
        ("resnet18.pt", "resnet50.pt"),
        ("resnet18_step_1.pt", "resnet50_step_2.pt"),
        ("fold_1_step_1.pt", "fold_2_step_2.pt"),
    ],
)
def test_another_shard_or_model_is_not_the_save_before(save, first, second):
    save(FULLER, f"run/{first}")
    save(GOOD, f"run/{second}")
    assert listing() == sorted([first, second])
    if "step" in first and "rank" not in first:
        assert ckptcheck.latest("run").path == f"run/{second}"


WORDS = "step iter epoch ckpt chkpt checkpoint snapshot"


@pytest.mark.parametrize(
    "name",
    [
        *(f"{word}{{count}}.pt" for word in WORDS.split()),
        "resnet50_step{count}_rank0.pt",
        "epoch={count}-val_loss=0.{score}.pt",
        "val_loss=0.{score}-epoch={count}.pt",
    ],
)
def test_the_save_before_is_the_one_that_latest_falls_back_to(sample, damage, name):
    paths = {count: f"run/{name.format(count=count, score=20 - count)}" for count in (9, 8, 10, 11)}
    for path in paths.values():
        sample(FULLER, path)
    damage(paths[10])
    damage(paths[11])
    assert ckptcheck.latest("run").path == paths[9]
    sample(GOOD, paths[11])
    guard = ckptcheck.Guard()
    guard.check(paths[11])
    (finding,) = guard.report.problems
    assert finding.code == "shrunk" and paths[9] in finding.message
    assert ckptcheck.latest("run").path == paths[9]


def test_a_folder_that_lacks_a_file_of_the_one_before_is_unusable(sample):
    sample(GOOD, "run/step_1/model.pt")
    sample(GOOD, "run/step_1/optimizer.pt")
    sample(GOOD, "run/step_2/model.pt")
    guard = ckptcheck.Guard()
    guard.check("run/step_1")
    with pytest.raises(ckptcheck.DamageError, match="(?s)kept where it is.*shrunk"):
        guard.check("run/step_2/")


def test_a_failed_writer_leaves_nothing(sample):
    with pytest.raises(ZeroDivisionError), ckptcheck.saving("run/model.pt") as aside:
        sample(GOOD, aside)
        raise ZeroDivisionError
    nothing = pytest.raises(ckptcheck.IncompleteError, match="nothing was written")
    with nothing, ckptcheck.saving("run/model.pt"):
        pass
    assert listing() == []


def test_a_save_under_way_does_not_disturb_latest(sample, save):
    save(GOOD, "run/step_1.pt")
    with ckptcheck.saving("run/step_2.pt") as aside:
        sample(GOOD, aside)
        assert ckptcheck.latest("run").path == "run/step_1.pt"
    assert ckptcheck.latest("run").path == "run/step_2.pt"


def test_a_full_folder_is_replaced_only_on_request(save):
    save(FOLDER, "run/last")
    Path("run/last/notes.txt").touch()
    with pytest.raises(FileExistsError, match="overwrite"):
        save(FOLDER, "run/last")
    save(FOLDER, "run/last", overwrite=True)
    assert listing() == ["last"] and "notes.txt" not in listing("run/last")


def test_a_folder_keeps_its_name_if_the_new_one_cannot_take_it(save, monkeypatch):
    save(FOLDER, "run/last")

    def rename(source, path, real=os.rename):
        if ".ckptcheck-tmp-" in source:
            raise OSError(errno.EDQUOT, "over quota")
        real(source, path)

    def as_on_nfs(*_):
        raise OSError(errno.EINVAL, "no exchange")

    monkeypatch.setattr(_replace, "_exchange", as_on_nfs)
    monkeypatch.setattr(os, "rename", rename)
    with pytest.raises(ckptcheck.IncompleteError, match="over quota"):
        save(FOLDER, "run/last", overwrite=True)
    assert ckptcheck.check("run/last").usable


def test_a_file_never_replaces_a_folder(sample, save):
    sample(FOLDER, "run/last.pt")
    with pytest.raises(ckptcheck.IncompleteError, match="the save at .*-tmp-.*IsADirectory"):
        save(GOOD, "run/last.pt", overwrite=True)
    assert ckptcheck.check("run/last.pt")


def test_every_file_of_a_prefix_is_moved(sample):
    with ckptcheck.saving("run/ckpt-1") as aside:
        for ending in (".index", ".data-00000-of-00001"):
            sample(f"tensorflow/good-checkpoint/ckpt-1{ending}", aside + ending)
    assert ckptcheck.latest("run").path == "run/ckpt-1" and len(listing()) == 2


def test_a_replaced_save_keeps_its_mode_and_loses_its_seal(save):
    save(GOOD, "run/model.pt", seal={"parity": 10})
    assert [Path(name).suffix for name in listing()] == [".pt", ".seal", ".parity"]
    os.chmod("run/model.pt", 0o600)
    save(OTHER, "run/model.pt")
    assert listing() == ["model.pt"] and os.stat("run/model.pt").st_mode & 0o777 == 0o600


def test_a_seal_goes_only_if_its_save_was_written_over(sample):
    path = sample(GOOD, "run/model.pt")
    guard = ckptcheck.Guard()
    ckptcheck.seal(path)
    guard.check(path)
    assert listing() == ["model.pt", "model.pt.seal"]
    os.utime("run/model.pt.seal", (1, 1))
    guard.check(sample(OTHER, path))
    assert listing() == ["model.pt"]


def test_the_sums_of_a_save_go_when_it_is_replaced_or_rotated(save):
    for name, path in [(GOOD, "run/a.pt"), (GOOD, "run/[a].pt"), (OTHER, "run/[a].pt")]:
        save(name, path, seal={"sums": True})
    for path, left in [("run/[a].pt", ["SHA256SUMS", "a.pt", "a.pt.seal"]), ("run/a.pt", [])]:
        subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd="run", check=True)
        os.remove(path)
        _old_seal.discard(path)
        assert listing() == left


def test_a_folder_is_sealed_anew_if_written_over_but_not_for_a_repair(sample):
    sample(GOOD, "run/last/model.pt")
    os.utime("run/last/model.pt", (1, 1))
    guard = ckptcheck.Guard(seal={"sums": True})
    guard.check("run/last/.")
    os.utime("run/last/ckptcheck.seal", (2, 2))
    Path("run/last/repair.1.ckptcheck-undo").touch()
    ckptcheck.Guard().check("run/last")
    assert {"SHA256SUMS", "ckptcheck.seal"} < set(listing("run/last"))
    guard.check(sample(OTHER, "run/last/model.pt").parent)
    assert ckptcheck.check("run/last").usable


def test_paths_in_options_outlast_a_change_of_directory(sample, monkeypatch):
    keys = """openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out key.pem
        openssl pkey -in key.pem -pubout -out key.pub"""
    subprocess.run(keys, shell=True, check=True, capture_output=True)
    guards = [ckptcheck.Guard(seal={"sign": "key.pem"}), ckptcheck.Guard(key="key.pub")]
    monkeypatch.chdir(sample(GOOD, "run/model.pt").parent)
    for guard in guards:
        guard.check("model.pt")
        assert guard.report.usable


def test_an_asynchronous_save_is_warned_of_once(sample, caplog):
    landing = _landing.Landing(os.path.abspath(sample(NAN, "a.pt")), _ranks.ALONE)
    with ckptcheck.Guard(on_unusable="warn") as guard:
        guard.submit(landing, background=True)
    assert caplog.text.count("a.pt is unusable") == 1


def test_a_warning_or_a_function_can_stand_for_the_error(save, caplog):
    save(NAN, "run/a.pt", on_unusable="warn")
    assert "a.pt is unusable" in caplog.text
    errors = []
    save(NAN, "run/b.pt", on_unusable=errors.append)
    assert [type(error) for error in errors] == [ckptcheck.DamageError]
    assert listing() == ["a.pt.unusable", "b.pt.unusable"]


def test_a_background_check_lets_training_go_on(save, monkeypatch, caplog):
    proceed = threading.Event()
    monkeypatch.setattr(_files, "sync", lambda _: proceed.wait(60))
    with ckptcheck.Guard(background=True) as guard:
        save(NAN, "run/a.pt", guard)
        assert guard.report is None and "a.pt.unusable" not in listing()
        proceed.set()
        guard.join()
        assert "a.pt is unusable" in caplog.text
        with pytest.raises(ckptcheck.DamageError, match="a.pt"):
            save(GOOD, "run/b.pt", guard)
        save(GOOD, "run/c.pt", guard)
    assert listing() == ["a.pt.unusable", "c.pt"] and guard.report.usable
    assert guard.report.artifacts[0].path == os.path.abspath("run/c.pt")


def test_a_forked_child_leaves_the_verdict_to_its_parent(save, monkeypatch):
    proceed = threading.Event()
    monkeypatch.setattr(_files, "sync", lambda _: proceed.wait(60))
    guard = ckptcheck.Guard(background=True)
    save(NAN, "run/a.pt", guard)
    child = multiprocessing.get_context("fork").Process(target=guard.finish, daemon=True)
    child.start()
    child.join(30)
    proceed.set()
    assert child.exitcode == 0
    with pytest.raises(ckptcheck.DamageError, match="a.pt"):
        guard.wait()


def test_a_background_save_at_exit_gets_its_name(sample):
    sample(GOOD, "source.pt")
    script = """if True:
        import atexit, os, ckptcheck

        @atexit.register
        def save():
            with ckptcheck.Guard(background=True).saving("run/last.pt") as aside:
                os.rename("source.pt", aside)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
    assert listing() == ["last.pt"]


def test_an_interrupted_check_says_where_the_save_is(save, caplog):
    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_files, "sync", interrupt)
        save(GOOD, "run/a.pt")
    assert ckptcheck.check(caplog.messages[-1].split(" at ")[-1]).usable


@pytest.mark.parametrize(
    "options",
    [
        {"on_unusable": "ignore"},
        {"seal": {"party": 5}},
        {"seal": {"parity": 500}},
        {"seal": {"sign": "absent.pem"}},
        {"seal": True, "quick": True},
        {"push": 3},
        {"allow": "nann"},
        {"backgrund": True},
    ],
)
def test_a_mistake_shows_before_the_first_save(options):
    with pytest.raises((TypeError, ValueError, OSError)):
        ckptcheck.Guard(**options)


def on_three_ranks(work, begin=bool, **options):
    """Returns the error of each. A rank that is left waiting gets a BrokenBarrierError."""
    barrier, values = threading.Barrier(3, timeout=60), [None] * 3

    def run(rank):
        def gather(value):
            values[rank] = value
            barrier.wait()
            gathered = list(values)
            barrier.wait()
            return gathered

        begin(rank)
        with ckptcheck.Guard(**options) as guard:
            guard.ranks = lambda: _ranks.Ranks(rank == 0, gather)
            with guard.saving("run/step_1") as aside:
                work(rank, f"{aside}/model_{rank}.pt")

    with ThreadPoolExecutor(3) as pool:
        return [future.exception() for future in [pool.submit(run, rank) for rank in range(3)]]


@pytest.mark.parametrize("background", [False, True])
def test_every_rank_gets_the_verdict(sample, background):
    errors = on_three_ranks(
        lambda r, path: sample(NAN if r == 2 else GOOD, path), background=background
    )
    assert all(type(e) is ckptcheck.DamageError and "model_2.pt" in str(e) for e in errors)
    assert on_three_ranks(lambda _, path: sample(GOOD, path), background=background) == [None] * 3
    assert listing("run/step_1") == ["model_0.pt", "model_1.pt", "model_2.pt"]


@pytest.mark.parametrize("writes", [False, True])
def test_a_rank_on_another_file_system_may_not_write(sample, monkeypatch, writes):
    monkeypatch.setattr(_files, "any_file_in", lambda _: "/its/disk/1.pt" if writes else None)
    unseen = threading.local()
    is_folder = os.path.isdir
    monkeypatch.setattr(os.path, "isdir", lambda p: is_folder(p) and not vars(unseen))
    errors = on_three_ranks(
        lambda rank, path: rank == 1 or sample(GOOD, path),
        begin=lambda rank: rank == 1 and setattr(unseen, "all", True),
    )
    assert ["rank 1 wrote /its/disk/1.pt" in str(error) for error in errors] == [writes] * 3
    assert os.path.exists("run/step_1") != writes


def test_a_rank_that_cannot_write_stops_the_others(sample):
    def write(rank, path):
        if rank == 1:
            raise OSError("no space", threading.Lock())
        sample(GOOD, path)

    errors = on_three_ranks(write)
    assert [type(error) for error in errors[::2]] == [ckptcheck.IncompleteError] * 2
    assert "rank 1 could not save" in str(errors[0]) and "no space" in str(errors[2])
    assert type(errors[1]) is OSError and listing() == []


def test_a_trainer_that_cannot_find_its_save_tells_the_other_ranks(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", SimpleNamespace(TrainerCallback=object))
    module = importlib.import_module("ckptcheck.transformers")
    del sys.modules[module.__name__], ckptcheck.transformers

    def fail(*_):
        raise OSError("stale handle")

    told = []
    module._newest_save = fail
    callback = module.CheckSaves()
    callback.guard.ranks = lambda: _ranks.Ranks(True, told.append)
    with pytest.raises(OSError):
        callback.on_save(None, None, None)
    assert [str(error) for error in told] == ["stale handle"]
