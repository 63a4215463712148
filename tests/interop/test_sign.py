"""Signatures, both ways, against the model-signing package. Keys only, so nothing is contacted."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from checker import COMMAND, check, flipped, replaced
from cryptography.hazmat.primitives import serialization as pem
from cryptography.hazmat.primitives.asymmetric import ec
from model_signing import hashing, signing, verifying

SAMPLES = Path(__file__).parents[1] / "samples"
CURVES = [ec.SECP256R1(), ec.SECP384R1(), ec.SECP521R1()]


def make_keys(folder, curve=CURVES[0], password=None):
    key = ec.generate_private_key(curve)
    lock = pem.BestAvailableEncryption(password.encode()) if password else pem.NoEncryption()
    private, public = folder / "key.pem", folder / "key.pub"
    private.write_bytes(key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, lock))
    public.write_bytes(
        key.public_key().public_bytes(pem.Encoding.PEM, pem.PublicFormat.SubjectPublicKeyInfo)
    )
    return private, public


@pytest.fixture
def model(tmp_path):
    """The names sort differently as text and as paths."""
    folder = tmp_path / "bert"
    for name in ["a/b", "a-b", "a.txt", 'é "x"\\:1', ".hidden", ".gitignore", ".git/HEAD"]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name * 20)
    (folder / "empty").touch()
    shutil.copy(SAMPLES / "hub/good-model.safetensors", folder / "model.safetensors")
    for path in folder.rglob("*"):
        os.utime(path, (1e9, 1e9))
    return folder


def run(*arguments, env=None):
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, env=env)
    assert done.returncode == 0, done


def they_sign(model, signature, private, config=None):
    config = (config or hashing.Config()).set_ignored_paths(paths=[signature])
    signer = signing.Config().use_elliptic_key_signer(private_key=private)
    signer.set_hashing_config(config).sign(model, signature)


def they_accept(model, signature, public, *, links=False, others=False):
    config = hashing.Config().set_ignored_paths(paths=[signature]).set_allow_symlinks(links)
    verifier = verifying.Config().use_elliptic_key_verifier(public_key=public)
    try:
        verifier.set_hashing_config(config).set_ignore_unsigned_files(others)
        verifier.verify(model, signature)
    except ValueError:
        return False
    return True


def expect_both_to_notice(model, signature, public):
    def verdicts():
        return they_accept(model, signature, public), check("--key", public, model).exit

    assert verdicts() == (True, 0)
    weights = model / "model.safetensors"
    with replaced(weights, flipped(weights.read_bytes(), weights.stat().st_size - 4)):
        assert verdicts() == (False, 1)
    (model / "a/extra").touch()
    assert verdicts() == (False, 1)
    (model / "a/extra").unlink()
    (model / "empty").unlink()
    assert verdicts() == (False, 1)


@pytest.mark.parametrize("curve", CURVES, ids=lambda curve: curve.name)
def test_they_verify_ours(model, curve):
    private, public = make_keys(model.parent, curve)
    run("seal", "--key", private, "--parity", "20%", "--sums", model)
    expect_both_to_notice(model, model / "model.sig", public)


@pytest.mark.parametrize("curve", CURVES, ids=lambda curve: curve.name)
@pytest.mark.parametrize("place", ["bert/model.sig", "model.sig", "bert.sig"])
def test_we_verify_theirs(model, curve, place):
    private, public = make_keys(model.parent, curve)
    they_sign(model, model.parent / place, private)
    expect_both_to_notice(model, model.parent / place, public)


@pytest.mark.parametrize(
    "config",
    [
        hashing.Config().use_shard_serialization(shard_size=64),
        hashing.Config().use_shard_serialization(),
        hashing.Config().use_file_serialization(hashing_algorithm="blake2"),
    ],
    ids=["small-shards", "shards", "blake2"],
)
def test_we_verify_their_other_methods(model, config):
    private, public = make_keys(model.parent)
    they_sign(model, model / "model.sig", private, config)
    assert check("--key", public, model).exit == 0
    with replaced(model / "a.txt", b"a.txt" * 19 + b"A.txt"):
        assert {error["code"] for error in check("--key", public, model).errors} == {"checksum"}


def test_a_single_file_both_ways(model):
    private, public = make_keys(model.parent)
    weights = model / "model.safetensors"
    they_sign(weights, model / "model.sig", private)
    assert check("--key", public, weights).statuses == {"verified"}
    (model / "model.sig").unlink()
    run("seal", "--key", private, weights)
    assert they_accept(weights, model / "model.safetensors.sig", public)
    assert check("--key", public, weights).statuses == {"verified"}


@pytest.mark.parametrize(
    ("sample", "pattern"),
    [("tensorflow/good-checkpoint", "*.index"), ("inference/good-external", "*.onnx")],
)
def test_an_artifact_of_several_files(tmp_path, sample, pattern):
    private, public = make_keys(tmp_path)
    folder = Path(shutil.copytree(SAMPLES / sample, tmp_path / "run"))
    target = str(min(folder.glob(pattern))).removesuffix(".index")
    run("seal", "--key", private, target)
    assert check("--key", public, target).statuses == {"verified"}
    assert they_accept(folder, target + ".sig", public, others=True)


def test_links_and_a_password(model):
    private, public = make_keys(model.parent, password="open sesame")
    (model / "link").symlink_to("a.txt")
    (model / "again").symlink_to("a")
    run("seal", "--key", private, model, env=os.environ | {"CKPTCHECK_KEY_PASSWORD": "open sesame"})
    assert they_accept(model, model / "model.sig", public, links=True)
    assert check("--key", public, model).exit == 0


def test_sealing_their_model_keeps_it_signed(model):
    private, public = make_keys(model.parent)
    they_sign(model, model / "model.sig", private)
    run("seal", "--parity", "20%", "--sums", model)
    assert check("--key", public, model).exit == 0
