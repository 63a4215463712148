"""Each script of ckptcheck-recipes(7). That for pre-commit is in package/test_install.py."""

import os
import py_compile
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy
import pytest
import recipes
from checker import COMMAND
from prometheus_client.parser import text_string_to_metric_families

SAMPLES = Path(__file__).parents[2] / "samples"

# Saves the two steps after the one that it resumes from. The second of them may hold NaN.
TRAIN = """
import os, sys, numpy
options = dict(zip(sys.argv[1::2], sys.argv[2::2]))
step = int(numpy.load(options["--resume"])["step"]) if "--resume" in options else 0
print("resumed from", step)
for step, value in (step + 1, 1.0), (step + 2, float(os.environ.get("VALUE", 1))):
    numpy.savez(f"{options['--output']}/step_{step}.npz", step=step, kernel=numpy.full(99, value))
"""


@pytest.fixture(autouse=True)
def in_empty_folder(isolated, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folders = [tmp_path / "bin", Path(COMMAND).parent, Path(sys.executable).parent]
    monkeypatch.setenv("PATH", os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    Path("bin").mkdir()
    Path("train.py").write_text(TRAIN)


def run(heading, status=0, **variables):
    command = ["sh", "-c", recipes.script(heading)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def metrics(path):
    families = text_string_to_metric_families(Path(path).read_text())
    samples = [sample for family in families for sample in family.samples]
    return {(s.name, s.labels.get("verdict") or s.labels.get("code")): s.value for s in samples}


def test_restart_on_the_same_disk():
    recipe = "RESTART AFTER PREEMPTION, ON THE SAME DISK"
    assert "from 0" in run(recipe, RUN="run")
    assert "from 2" in run(recipe, RUN="run", VALUE="nan")
    assert "from 3" in run(recipe, RUN="run")
    assert run(recipe, 1, RUN="unmounted/run") == ""


def test_restart_on_a_new_node(bucket):
    recipe, url = "RESTART AFTER PREEMPTION, ON A NEW NODE", f"{bucket.url}/run"
    assert "from 0" in run(recipe, RUN="first", URL=url)
    assert "from 2" in run(recipe, RUN="second", URL=url)
    assert bucket.keys() == [f"run/step_{step}.npz" for step in (1, 2, 3, 4)]
    assert "from 4" in run(recipe, 1, RUN="third", URL=url, VALUE="nan")
    assert set(bucket.keys()).isdisjoint(["run/step_6.npz"])


def test_scan_site_packages():
    """In an installation of our own, so that no repair can touch the machine's."""
    name = "python{}.{}".format(*sys.version_info)
    site = Path("lib", name, "site-packages")
    site.mkdir(parents=True)
    shutil.copy(os.path.realpath(sys.executable), f"bin/{name}")
    os.symlink(name, "bin/python3")
    shutil.copy(os.__file__, site.parent)
    shutil.copy(re.__file__, site / "module.py")
    cache = Path(py_compile.compile(site / "module.py"))
    py_compile.compile(site.parent / "os.py")
    os.truncate(cache, 100)
    os.utime(cache, (0, 0))
    run("SCAN SITE-PACKAGES IN AN IMAGE BUILD")
    assert not cache.exists() and not list(Path().rglob("*undo"))
    (site / "sourceless.pyc").write_bytes(b"")
    assert "sourceless.pyc" in run("SCAN SITE-PACKAGES IN AN IMAGE BUILD", 1)


def test_gate_a_release(bucket):
    shutil.copytree(SAMPLES / "hub/good-trainer-checkpoint", "model")
    variables = {"MODEL": "model", "URL": f"{bucket.url}/v1"}
    os.rename("model/config.json", "config.json")
    run("GATE A RELEASE IN CI", 1, **variables)
    assert bucket.keys() == []
    os.rename("config.json", "model/config.json")
    run("GATE A RELEASE IN CI", **variables)
    assert {"v1/ckptcheck.seal", "v1/config.json"} < set(bucket.keys())


def test_scrub_a_store():
    shutil.copytree(SAMPLES / "tensorflow/good-checkpoint", "store")
    assert run("SCRUB A STORE NIGHTLY", STORE="store", METRICS=".") == ""
    assert metrics("scrub.prom")["ckptcheck_exit_status", None] == 0
    os.truncate("store/ckpt-2.data-00000-of-00001", 100)
    assert "truncated" in run("SCRUB A STORE NIGHTLY", 1, STORE="store", METRICS=".")
    assert metrics("scrub.prom")["ckptcheck_findings", "truncated"] == 1


def test_alert_on_a_bad_save():
    Path("bin/mail").write_text('#!/bin/sh\n(echo "$@"; cat) >draft; mv draft sent\n')
    Path("bin/mail").chmod(0o755)
    os.mkdir("run")
    numpy.savez("run/step_1.npz", kernel=numpy.full(99, numpy.nan))
    variables = os.environ | {"RUN": "run", "METRICS": ".", "ONCALL": "root"}
    watch = subprocess.Popen(["sh", "-c", recipes.script("ALERT ON A BAD SAVE")], env=variables)
    deadline = time.monotonic() + 60
    while not os.path.exists("sent") and time.monotonic() < deadline:
        time.sleep(0.05)
    watch.terminate()
    assert watch.wait() == 0
    subject, body = Path("sent").read_text().splitlines()
    assert subject == "-s save is unusable root" and "step_1.npz is unusable: nan" in body
    seen = metrics("run.prom")
    assert seen["ckptcheck_saves_total", "unusable"] == 1
    named = re.findall(r"ckptcheck_\w+", recipes.script("ALERT ON A BAD SAVE", 1))
    assert set(named) <= {name for name, _ in seen}
