"""What a guard does with the seal that a save already has."""

import os
import time
from pathlib import Path

import pytest
from weights import LONG_AGO, date, files_in, weights, write

import ckptcheck

MODEL = "m/model.safetensors"


@pytest.fixture(params=["m", MODEL], ids=["folder", "file"])
def target(request):
    write(MODEL, weights(1))
    write("m/notes.txt", b"0.8")
    ckptcheck.seal(request.param, parity=10, sums=True).raise_for_damage()
    date("m")
    return request.param


def parity():
    return list(Path("m").glob("*.parity"))


def assert_rejected_untouched(target, code, file=MODEL):
    before = files_in("m")
    with pytest.raises(ckptcheck.DamageError) as raised:
        ckptcheck.Guard(seal=True, settle=0).check(target)
    assert (code, os.path.abspath(file)) in [(f.code, f.file) for f in raised.value.report.problems]
    assert files_in("m") == before


@pytest.mark.parametrize("newer", ["m/eval.txt", "m/notes.txt"])
@pytest.mark.parametrize("bits", [1, 0x55])
@pytest.mark.parametrize("mtime", [LONG_AGO - 5, LONG_AGO])
def test_another_newer_file_excuses_no_damage(target, newer, bits, mtime):
    data = bytearray(weights(1))
    data[9000] ^= bits
    write(MODEL, data, mtime)
    write(newer, b"newer")
    assert_rejected_untouched(target, "checksum")


def test_a_newer_time_alone_outdates_nothing(target):
    os.utime(MODEL)
    write("m/eval.txt", b"newer")
    before = files_in("m")
    ckptcheck.Guard().check(target)
    assert files_in("m") == before


@pytest.mark.parametrize("seal", [False, True])
@pytest.mark.parametrize("mtime", [LONG_AGO, None], ids=["same second", "later"])
def test_a_real_overwrite_passes(target, seal, mtime):
    write(MODEL, weights(2), mtime)
    ckptcheck.Guard(seal=seal).check(target)
    assert ckptcheck.check("m").usable
    assert not seal or parity() and os.path.exists("m/SHA256SUMS")


def test_mostly_frozen_weights_may_be_rewritten_within_the_second(target):
    date("m", now := int(time.time()))
    write(MODEL, weights(1)[:-400] + weights(2)[-400:], now)
    ckptcheck.Guard().check(target)
    assert ckptcheck.check("m").usable


def test_a_broken_overwrite_leaves_the_seal_and_parity(target):
    write(MODEL, weights(1)[:-100])
    assert_rejected_untouched(target, "truncated")


@pytest.mark.parametrize("target", ["m"], indirect=True)
def test_files_that_were_left_alone_keep_their_parity(target):
    os.utime(MODEL, (1, 1))
    write("m/notes.txt", b"0.9")
    ckptcheck.Guard().check(target)
    write(MODEL, weights(1)[:-100], 1)
    assert ckptcheck.repair("m") and Path(MODEL).read_bytes() == weights(1)


@pytest.mark.parametrize("target", ["m"], indirect=True)
def test_lost_weights_pass_only_if_others_took_their_place(target):
    os.remove(MODEL)
    write("m/notes.txt", b"0.9")
    assert_rejected_untouched(target, "missing")
    write("m/renamed.safetensors", weights(2))
    ckptcheck.Guard().check(target)
    assert ckptcheck.check("m").usable


def test_a_replacement_is_sealed_with_the_parity_of_the_old_save(target):
    with ckptcheck.saving(target, overwrite=True, seal=True) as aside:
        write(aside + MODEL.removeprefix(target), weights(2))
    assert len(parity()) == 1 and ckptcheck.check("m").usable


def test_sealing_again_keeps_the_parity_unless_told(target):
    assert ckptcheck.seal(target) and parity()
    assert ckptcheck.seal(target, no_parity=True) and not parity()


@pytest.mark.parametrize("target", [MODEL], indirect=True)
def test_the_sums_of_a_damaged_seal_go_with_its_save(target):
    write(MODEL + ".seal", b"cut")
    with ckptcheck.saving(MODEL) as aside:
        write(aside, weights(2))
    assert sorted(os.listdir("m")) == ["model.safetensors", "notes.txt"]


@pytest.mark.parametrize("target", [MODEL], indirect=True)
@pytest.mark.parametrize("seal", [False, True])
def test_an_overwrite_that_is_checked_through_a_link_outdates_the_seal(target, seal):
    os.mkdir("links")
    os.symlink(f"../{MODEL}", link := "links/last.safetensors")
    before = files_in("m")
    ckptcheck.Guard().check(link)
    assert files_in("m") == before
    write(MODEL, weights(2))
    ckptcheck.Guard(seal=seal).check(link)
    assert ckptcheck.check("m").usable and ckptcheck.check(link).usable
