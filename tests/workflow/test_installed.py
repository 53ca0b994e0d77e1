"""emx as users get it: installed by pip, and run away from the checkout."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.workflow.helpers import KEYWORD, ROOT, path_without_emx, run

pytestmark = pytest.mark.slow


def environment_with_dependencies(folder):
    """It borrows the tests' packages, but not their .pth files, which lead to the checkout."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin"


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_emx_compiles_verifies_and_serves_cmake(tmp_path, origin):
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT)  # by way of the sdist
        (requirement,) = tmp_path.glob("emx_cortex_m-*.whl")
    else:
        requirement = f"git+{ROOT.as_uri()}"
    programs, work = environment_with_dependencies(tmp_path / "my tools"), tmp_path / "my work"
    work.mkdir()
    shutil.copy(KEYWORD, work / "keyword.onnx")

    def user(*command):
        return run(*command, cwd=work, PATH=path_without_emx(), PYTHONPATH="")

    user(programs / "python", "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", requirement)
    cmake_dir = Path(user(programs / "emx", "cmake-dir").strip())
    assert cmake_dir.is_relative_to(tmp_path)

    user(programs / "emx", "compile", "keyword.onnx", "-o", "library", "--html", "report.html")
    assert (work / "library/include/keyword.h").exists()
    assert "PASSED" in user(programs / "emx", "verify", "keyword.onnx", "--kernels", "tuned", "--samples", "1")

    (work / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.21)\nproject(app C)\nfind_package(emx REQUIRED)\n"
        "emx_add_model(keyword MODEL keyword.onnx KERNELS portable)\n"
    )
    toolchain = ["--toolchain", cmake_dir / "arm-none-eabi-gcc.cmake", "-DEMX_TARGET=cortex-m0"]
    assert "keyword for cortex-m0:" in user("cmake", "-B", "build", f"-Demx_DIR={cmake_dir}", *toolchain)
    user("cmake", "--build", "build")
    assert str(ROOT) not in (work / "build/emx-models/keyword.d").read_text()
