import shutil

import pytest

from emx.device import doctor


@pytest.fixture
def only(tmp_path, monkeypatch):
    """Leaves on the PATH the named real programs, and scripts that print the given text."""

    def arrange(*real, **printing):
        for program in real:
            (tmp_path / program).symlink_to(shutil.which(program))
        for program, text in printing.items():
            (tmp_path / program).write_text(f"#!/bin/sh\necho '{text}'\n")
            (tmp_path / program).chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return arrange


def failures(checks):
    return {check.name: check.detail for check in checks if not check.ok}


def test_this_computer_has_everything():
    assert failures(doctor.run_checks()) == {}


def test_one_line_installs_all_that_is_missing(only):
    only("cmake", "make", "cc", dnf="")
    checks = doctor.run_checks()
    assert set(failures(checks)) == {"arm-none-eabi-gcc", "qemu-system-arm"}
    assert doctor.install_advice(checks).endswith(
        "dnf install -y arm-none-eabi-gcc-cs arm-none-eabi-newlib qemu-system-arm"
    )


def test_tools_that_are_there_but_will_not_do(only, monkeypatch, tmp_path):
    printing = {"cmake": "cmake version 3.9.1", "qemu-system-arm": "microbit", "arm-none-eabi-gcc": "nano.specs"}
    only("ninja", "cc", **printing)
    monkeypatch.setenv("EMX_CACHE_DIR", str(tmp_path))
    monkeypatch.delenv("EMX_CMSIS_NN_DIR", raising=False)
    found = failures(doctor.run_checks())
    assert "older than 3.20" in found["cmake"]
    assert "mps3-an547" in found["qemu-system-arm"]
    assert "no C library" in found["arm-none-eabi-gcc"]
    assert "emx cmsis install" in found["CMSIS-NN"]
