"""Every verb and Python give one verdict on the same bytes, on disk and in a bucket."""

import json
import math
import os
import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from test_going_on import bucket  # noqa: F401
from weights import LONG_AGO, date, files_in, write

import ckptcheck

COUNT = 1024
LAYOUTS = ["step_{}.safetensors", "ckpt-{}/model.safetensors", "epoch={}/net/w.safetensors"]
HARMLESS = ["none", "prefix", "half", "renamed", "metric", "side file", "remains"]
FAULTS = ["nan", "inf", "cut", "lost", "lost twice", "narrow"]


def command(*words):
    return subprocess.run([os.environ["CKPTCHECK"], *words], capture_output=True, text=True)


def model(rng, change):
    count = COUNT // 2 if change == "narrow" else COUNT
    stem = {"prefix": "_orig_mod.layer", "renamed": "block"}.get(change, "layer")
    tensors = {
        f"{stem}{index}.weight": [rng.uniform(0.1, 1) for _ in range(count)]
        for index in range(19 if change.startswith("lost") else 20)
    }
    if change in ("nan", "inf"):
        tensors["layer0.weight"][rng.randrange(count)] = float(change)
    if change == "metric":
        tensors["val_loss"] = [math.nan]
    dtype, letter = ("F16", "e") if change == "half" else ("F32", "f")
    header, data = {}, b""
    for name, values in tensors.items():
        start, data = len(data), data + struct.pack(f"<{len(values)}{letter}", *values)
        shape = [len(values) // 32, 32] if len(values) > 1 else []
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, len(data)]}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + (data[:-9] if change == "cut" else data)


def build_run(rng, change):
    """Returns the saves, the oldest first. Only the last one or two have the change."""
    layout = rng.choice(LAYOUTS)
    steps = sorted(rng.sample(range(1, 2000), rng.randint(3, 4)))
    changed = steps[-2:] if change == "lost twice" else steps[-1:]
    for step in steps:
        write(f"run/{layout.format(step)}", model(rng, change if step in changed else "none"))
    if change == "side file":
        write(Path("run", layout.format(steps[0])).with_name("eval_0.61.json"), b"{}")
    if change == "remains":
        write(f"run/.ckptcheck-tmp-abc/{layout.format(steps[0])}", model(rng, "cut"))
        write(f"run/step_{steps[0]}.safetensors.unusable/w.safetensors", model(rng, "nan"))
    date("run")
    return [f"run/{layout.format(step).split('/')[0]}" for step in steps]


def watched(process, save):
    """The next verdict on that save."""
    lines = map(json.loads, process.stdout)
    return next(line["verdict"] for line in lines if line.get("save") == save)


@pytest.fixture
def watch():
    started = []

    def start():
        words = [os.environ["CKPTCHECK"], "watch", "--json", "--settle=0", "--interval=0.1", "run"]
        started.append(subprocess.Popen(words, stdout=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        process.terminate()
        process.communicate()


@pytest.mark.parametrize("seed", range(len(HARMLESS + FAULTS)))
@pytest.mark.usefixtures("bucket")
def test_all_agree(seed, watch):
    rng, change = random.Random(seed), (HARMLESS + FAULTS)[seed]
    saves = build_run(rng, change)
    newest, status = saves[-1], int(change in FAULTS)
    shutil.copytree("run", "bucket/copy")
    parts = rng.randint(1, 3)
    for target in "run", newest:
        texts = [command("--part", f"{index}/{parts}", target).stdout for index in range(parts)]
        write("parts", "".join(texts).encode())
        for words in [target], ["merge", "parts"], ["gate", target, "--", "true"]:
            assert command(*words).returncode == status, (change, words)
        assert ckptcheck.check(target).exit_status == status
    assert command("s3://bucket/copy").returncode == status
    assert command("push", "run", "s3://bucket/pushed").returncode == status
    assert not [name for name in files_in("bucket/pushed") if "tmp" in name or "unusable" in name]
    chosen = "" if change == "lost twice" else saves[-1 - status]
    for place in "run", "s3://bucket/copy":
        done = command("latest", place)
        expected = (0 if chosen else 2, chosen.replace("run", place, 1))
        assert (done.returncode, done.stdout.strip()) == expected, change
    assert watched(watch(), newest) == ["usable", "unusable"][status]
    assert command("seal", "--fast", newest).returncode == status
    guard = ckptcheck.Guard(on_unusable="warn")
    guard.check(newest)
    assert guard.report.exit_status == status


@pytest.mark.usefixtures("bucket")
def test_only_the_commands_gate_and_push_doubt_unknown_bytes():
    write("run/step_1/model.safetensors", model(random.Random(0), "none"))
    write("run/step_1/state.xyz", random.Random(0).randbytes(1 << 18))
    date("run")
    assert command("run").returncode == 0
    assert command("--deny", "unrecognised", "run").returncode == 1
    assert command("gate", "run", "--", "true").returncode == 2
    assert command("push", "run", "s3://bucket/a").returncode == 2
    assert command("push", "--allow", "unrecognised", "run", "s3://bucket/a").returncode == 0
    with ckptcheck.Guard(push="s3://bucket/b") as guard:
        guard.check("run/step_1")
    assert files_in("bucket/b") == files_in("run")


def test_a_diverged_save_is_no_measure_for_the_next():
    rng = random.Random(0)
    for step, change in enumerate(["lost", "nan", "lost"]):
        write(f"run/step_{step}.safetensors", model(rng, change), LONG_AGO)
    assert command("run/step_2.safetensors").returncode == 0
    assert command("latest", "run").stdout == "run/step_2.safetensors\n"


def test_a_run_starts_afresh_only_if_nothing_was_committed():
    cut = model(random.Random(0), "cut")
    write("run/step_1.safetensors.tmp", cut, LONG_AGO)
    write("run/.ckptcheck-tmp-abc/step_1.safetensors", cut, LONG_AGO)
    done = command("latest", "--allow-none", "run")
    assert (done.returncode, done.stdout) == (0, "")
    os.rename("run/.ckptcheck-tmp-abc", "run/step_1.safetensors.unusable")
    assert command("latest", "--allow-none", "run").returncode == 1


def test_a_watch_looks_again_at_a_save_that_was_mended_with_its_old_time(watch):
    save = "run/step_1.safetensors"
    write(save, model(random.Random(0), "nan"), LONG_AGO)
    process = watch()
    assert watched(process, save) == "unusable"
    write(save, model(random.Random(0), "none"), LONG_AGO)
    assert watched(process, save) == "usable"
