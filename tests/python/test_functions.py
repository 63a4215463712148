"""check, latest, seal, repair and diff."""

import dataclasses
import hashlib
import json
import os
import pickle
import subprocess
from pathlib import Path

import pytest

import ckptcheck

RUN = "tensorflow/good-checkpoint"
DATA = "run/ckpt-2.data-00000-of-00001"
WEIGHTS = "hub/good-model.safetensors"


JSON_ONLY = ("type", "verdict", "allow")


def test_a_sound_run_raises_nothing(sample):
    report = ckptcheck.check(sample(RUN, "run"))
    report.raise_for_damage()
    assert report and report.ok and report.usable and report.count("verified") == 2
    assert str(report) == "usable: 2 verified, 1 wellformed"


def test_a_report_says_what_the_command_says(sample, damage):
    sample(RUN, "run")
    sample("torch/good-nan", "run/nan")
    damage(DATA, 100)
    report = ckptcheck.check("run")
    done = subprocess.run([os.environ["CKPTCHECK"], "--json", "run"], capture_output=True)
    *artifacts, summary = map(json.loads, done.stdout.splitlines())
    assert (report.exit_status, report.bytes_read) == (done.returncode, summary["bytes_read"])
    for ours, theirs in zip(dataclasses.asdict(report)["artifacts"], artifacts, strict=True):
        findings = zip(ours.pop("findings"), theirs.pop("findings"), strict=True)
        for mine, other in [*findings, (ours, theirs)]:
            assert {k: v for k, v in other.items() if k not in JSON_ONLY}.items() <= mine.items()


def test_damage_raises_a_readable_error_that_can_be_pickled(sample, damage):
    sample(RUN, "run")
    damage(DATA)
    with pytest.raises(ckptcheck.DamageError, match=f"truncated: {DATA}") as raised:
        ckptcheck.check("run").raise_for_damage()
    assert "next: resume from run/ckpt-1" in str(raised.value)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (str(copy), copy.report) == (str(raised.value), raised.value.report)
    assert not copy.report


@pytest.mark.parametrize("target", ["absent", "."])
def test_finding_nothing_is_no_pass(target):
    with pytest.raises(ckptcheck.IncompleteError, match="nothing was checked"):
        ckptcheck.check(target).raise_for_damage()


def test_nan_is_no_damage_but_is_not_usable(sample):
    path = sample("torch/good-nan/zip.pt", "a.pt")
    report = ckptcheck.check(path)
    assert (report.ok, report.verdict, report.problems[0].code) == (False, "unusable", "nan")
    assert ckptcheck.check(path, allow=["nan", "inf"]).usable
    assert ckptcheck.check(path, deny="nan").exit_status == 1


def test_names_stay_exact_in_results_and_are_escaped_in_messages(sample, damage):
    path = sample(WEIGHTS, os.fsdecode(b"\x1b[2J\xff.safetensors"))
    damage(path)
    report = ckptcheck.check(os.fsencode(path))
    assert os.path.exists(report.artifacts[0].path)
    assert "\\x1b[2J\\xff" in str(report) and "\x1b" not in str(report)


def test_targets_may_be_several_or_a_list(sample):
    paths = [sample(WEIGHTS, f"{name}.safetensors") for name in "abc"]
    assert ckptcheck.check(*paths) == ckptcheck.check(iter(paths))
    assert len(ckptcheck.check(paths, quick=True, jobs=1, settle=0.5).artifacts) == 3


def test_listings_name_the_tensors(sample):
    (artifact,) = ckptcheck.check(
        sample("torch/good-nan/weight.npy", "w.npy"), listings=True
    ).artifacts
    (tensor,) = artifact.listings
    assert tensor.nan > 0 and tensor.shape and tensor.dtype
    assert tensor.rms is None
    (tensor,) = ckptcheck.check("w.npy", stats=True).artifacts[0].listings
    assert tensor.min <= tensor.rms <= tensor.max and 0 <= tensor.zero_share < 1


@pytest.mark.parametrize(
    "call, kind, text",
    [
        (lambda: ckptcheck.check(), ValueError, "name something"),
        (lambda: ckptcheck.check("a\0b"), ValueError, "null byte"),
        (lambda: ckptcheck.check(3), TypeError, "int"),
        (lambda: ckptcheck.check("a", quik=True), TypeError, "'quik'"),
        (lambda: ckptcheck.check("a", allow="nann"), ValueError, "'nann'"),
        (lambda: ckptcheck.check("a", jobs=-1), ValueError, "jobs"),
        (lambda: ckptcheck.check("a", max_rate="1M"), TypeError, "a number"),
        (lambda: ckptcheck.seal("a", parity=0.05), ValueError, "percentage"),
        (lambda: ckptcheck.seal("a", fast=True, sums=True), ValueError, "SHA-256"),
        (lambda: ckptcheck.repair(), ValueError, "one target"),
        (lambda: ckptcheck.repair(python="", rollback=True), ValueError, "rollback"),
        (lambda: ckptcheck.repair("a", "b", undo=True), ValueError, "undo"),
    ],
)
def test_misuse_is_named(call, kind, text):
    with pytest.raises(kind, match=text):
        call()


def test_latest_passes_over_damage_and_says_why(sample, damage):
    sample(RUN, "run")
    assert os.fspath(ckptcheck.latest("run")) == "run/ckpt-2"
    damage(DATA)
    save = ckptcheck.latest(Path("run"))
    assert (str(save), save.report.usable) == ("run/ckpt-1", True)
    assert [(s.path, s.report.problems[0].code) for s in save.passed_over] == [
        ("run/ckpt-2", "truncated")
    ]
    damage("run/ckpt-1.index")
    with pytest.raises(ckptcheck.DamageError, match="run holds no usable save"):
        ckptcheck.latest("run", allow_none=True)


def test_latest_starts_afresh_only_when_that_is_certain(sample):
    os.mkdir("run")
    assert ckptcheck.latest("run", allow_none=True) is None
    with pytest.raises(ckptcheck.IncompleteError, match="run holds no save"):
        ckptcheck.latest("run")
    with pytest.raises(ckptcheck.IncompleteError, match="absent"):
        ckptcheck.latest("absent", allow_none=True)
    sample("torch/good-state.pt", "run/step_1/model.pt")
    os.symlink("/nowhere", "run/step_2")
    with pytest.raises(ckptcheck.IncompleteError, match="cannot judge run/step_2"):
        ckptcheck.latest("run")


def test_parity_mends_and_undo_takes_it_back(sample, damage):
    path = sample(WEIGHTS, "m/model.safetensors")
    os.utime(path, (1_600_000_000, 1_600_000_000))
    sealing = ckptcheck.seal("m", parity=50)
    assert sealing.files == {path.name: hashlib.sha256(path.read_bytes()).hexdigest()}
    assert sealing.outputs[0] == "m/ckptcheck.seal" and sealing.outputs[1].endswith(".parity")
    original = damage(path, -1)
    plan = ckptcheck.repair("m", dry_run=True)
    assert (plan.exit_status, plan.steps[0].action) == (1, "mend") and path.read_bytes() != original
    repair = ckptcheck.repair("m")
    assert repair and repair.report.usable and os.path.exists(repair.undo_record)
    assert path.read_bytes() == original
    assert ckptcheck.repair("m", undo=True) and path.read_bytes() != original


def test_damage_is_not_sealed_and_needs_a_copy(sample, damage):
    sample(RUN, "run")
    original = damage(DATA, 100)
    for outcome in (ckptcheck.seal("run"), ckptcheck.repair("run")):
        with pytest.raises(ckptcheck.DamageError, match=f"checksum: {DATA}") as raised:
            outcome.raise_for_damage()
        assert raised.value.report is outcome.report
    assert ckptcheck.repair("run", sample(RUN, "backup"), no_undo=True).undo_record is None
    assert Path(DATA).read_bytes() == original


def test_rollback_moves_the_pointer(sample, damage):
    sample(RUN, "run")
    damage(DATA)
    ckptcheck.repair("run", rollback=True)
    assert Path("run/checkpoint").read_text().startswith('model_checkpoint_path: "ckpt-1"')


def test_a_seal_can_be_signed(sample):
    sample(WEIGHTS, "m/model.safetensors")
    keys = """openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 \
        -aes128 -pass pass:word -out key.pem
        openssl pkey -in key.pem -passin pass:word -pubout -out key.pub"""
    subprocess.run(keys, shell=True, check=True, capture_output=True)
    assert ckptcheck.seal("m", sign="key.pem", password="wrong").exit_status == 2
    assert not ckptcheck.check("m", key="key.pub")
    assert ckptcheck.seal("m", sign="key.pem", password="word")
    assert ckptcheck.check("m", key="key.pub")


def test_diff_names_the_tensor_that_changed(sample):
    a, b = sample("torch/good-state.pt", "a.pt"), Path(sample("torch/good-legacy.pt", "b.pt"))
    assert ckptcheck.diff(a, b).same == 3
    b.write_bytes(b.read_bytes().replace(b"BBBB", b"BBBC", 1))
    result = ckptcheck.diff(a, b)
    (difference,) = result.differences
    assert (result.exit_status, difference.kind, difference.name) == (1, "values", "head.weight")
    assert (difference.b.shape, difference.b_file) == ((2, 8), str(b))
    with pytest.raises(ckptcheck.IncompleteError, match=r"absent\.pt could not be read"):
        ckptcheck.diff(a, "absent.pt").raise_for_damage()
