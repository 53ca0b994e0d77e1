"""What CI is told must be what happened."""

import json
import os
import subprocess
import time
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest

import emx
from emx import cli
from tests.support.models import Net
from tests.workflow.helpers import EMX, ROOT, dense_model


@pytest.mark.parametrize(
    ("content", "refusal", "reason"),
    [(dense_model(0).SerializeToString(), emx.BudgetError, "does not fit"), (b"", emx.InputError, "is empty")],
    ids=["budget", "file"],
)
def test_a_refusal_replaces_an_earlier_pass(tmp_path, content, refusal, reason):
    model, junit, result = tmp_path / "model.onnx", tmp_path / "junit.xml", tmp_path / "result.json"
    model.write_bytes(content)
    junit.write_text('<testsuites failures="0"/>')
    with pytest.raises(refusal):
        emx.verify(model, max_ram=1, junit=junit, json=result)
    assert reason in ElementTree.parse(junit).find(".//failure").text
    assert json.loads(result.read_text())["passed"] is False


@pytest.mark.parametrize("command", [emx.verify, emx.profile])
def test_a_result_never_replaces_a_side_file(tmp_path, command):
    onnx.save(dense_model(0), tmp_path / "m.onnx", save_as_external_data=True, location="m.data", size_threshold=0)
    with pytest.raises(emx.InputError, match="one of the command's inputs"):
        command(tmp_path / "m.onnx", json=tmp_path / "m.data")


@pytest.mark.parametrize("seconds", [0, -1, np.nan])
def test_a_timeout_is_positive(seconds):
    with pytest.raises(emx.InputError, match="--timeout"):
        emx.verify(dense_model(0), timeout=seconds)


def test_a_profile_names_the_core_that_ran_and_keeps_a_baseline_that_it_missed(tmp_path):
    baseline, messages = tmp_path / "baseline.json", []
    totals = {"instructions": 1, "flash_bytes": 1, "ram_bytes": 1}
    baseline.write_text(before := json.dumps({"format": 1, "target": "cortex-m3", "steps": [], **totals}))
    flags = "-mcpu=cortex-m3 -mfloat-abi=soft"
    result = emx.profile(dense_model(0), cflags=flags, baseline=baseline, json=baseline, progress=messages.append)
    assert (result.target, result.passed, baseline.read_text()) == ("cortex-m3", False, before)
    assert any("planned for cortex-m4" in message for message in messages)


@pytest.mark.parametrize(("reserve", "warns"), [(0, True), (2048, False)])
def test_the_verdict_says_when_no_room_is_left_for_the_stack(tmp_path, reserve, warns):
    net = Net()
    model = net.model(net.node("Relu", net.input([(4096 - reserve) // 4])))
    pack = ROOT / "tests/device/acme.pdsc"
    verdict = emx.compile(model, tmp_path, device="AC000", pack=pack, reserve_ram=reserve)["device"]["verdict"]
    assert verdict.startswith("Fits") and ("--reserve-ram" in verdict) == warns


def test_a_report_never_replaces_a_file_of_the_library(tmp_path):
    with pytest.raises(emx.InputError, match="a file of the library"):
        emx.compile(dense_model(0), tmp_path, html=tmp_path / "report.json")


@pytest.mark.parametrize(("fault", "words"), [(OSError(28, "No space left"), "No space"), (MemoryError(), "memory")])
def test_a_full_disk_or_memory_gives_no_traceback(monkeypatch, capsys, fault, words):
    def fail(*arguments, **options):
        raise fault

    monkeypatch.setattr("emx.api.verify", fail)
    monkeypatch.setattr("sys.argv", ["emx", "verify", "model.onnx"])
    with pytest.raises(SystemExit, match="2"):
        cli.main()
    assert words in capsys.readouterr().err


@pytest.mark.slow
def test_a_terminated_verify_leaves_no_emulator_and_no_files(tmp_path):
    tools, scratch, started = tmp_path / "tools", tmp_path / "scratch", tmp_path / "pid"
    tools.mkdir(), scratch.mkdir()
    emulator = tools / "qemu-system-arm"
    emulator.write_text(f'#!/bin/sh\necho $$ > "{started}.new"\nmv "{started}.new" "{started}"\nexec sleep 30\n')
    emulator.chmod(0o755)
    onnx.save(dense_model(0), tmp_path / "model.onnx")
    environment = os.environ | {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}", "TMPDIR": str(scratch)}
    with subprocess.Popen([*EMX, "verify", tmp_path / "model.onnx"], env=environment) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.2)
        process.terminate()
    assert (process.returncode, list(scratch.glob("emx-*"))) == (143, [])
    with pytest.raises(ProcessLookupError):
        os.kill(int(started.read_text()), 0)


@pytest.mark.parametrize(("budget", "advice"), [(100, "constants alone"), (400, "emx profile")])
def test_a_missed_flash_budget_says_whether_linking_could_help(tmp_path, budget, advice):
    with pytest.raises(emx.BudgetError, match=advice):
        emx.compile(dense_model(0), tmp_path, max_flash=budget)
