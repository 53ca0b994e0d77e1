"""Finds CMSIS-NN's sources."""

import hashlib
import os
from pathlib import Path

from emx.device.cache import cache_folder
from emx.errors import InputError, MissingToolError

_MAIN_HEADER = "Include/arm_nnfunctions.h"


def installed_folder() -> Path:
    return cache_folder() / "cmsis-nn"


def holds_sources(folder: Path) -> bool:
    return (folder / _MAIN_HEADER).is_file() and (folder / "Source").is_dir()


def find_sources(given: Path | None = None) -> Path:
    """Looks in the same order as the generated CMakeLists.txt."""
    if named := given or os.environ.get("EMX_CMSIS_NN_DIR"):
        if not holds_sources(Path(named)):
            origin = "" if given else " (from EMX_CMSIS_NN_DIR)"
            raise InputError(f"{named}{origin} is not a copy of CMSIS-NN: it needs {_MAIN_HEADER} and Source/")
        return Path(named).absolute()
    if not holds_sources(installed_folder()):
        raise MissingToolError(
            "CMSIS-NN is not installed. Run `emx cmsis install`, or name a copy with --cmsis-nn or "
            "EMX_CMSIS_NN_DIR, or do without it: --kernels portable"
        )
    return installed_folder()


def source_files(root: Path) -> list[str]:
    """The C files and headers, as sorted relative paths."""
    paths = (path for top in ("Include", "Source") for path in (root / top).rglob("*.[ch]") if path.is_file())
    return sorted(path.relative_to(root).as_posix() for path in paths)


def sources_hash(root: Path) -> str:
    digest = hashlib.sha256()
    for name in source_files(root):
        content = (root / name).read_bytes()
        digest.update(f"{name}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()
