"""Where the data folders are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_ROOT = _PACKAGE / "_data" if (_PACKAGE / "_data").is_dir() else _PACKAGE.parent

BOARDS = _ROOT / "boards"
CMAKE = _ROOT / "cmake"
RUNTIME_C = _ROOT / "runtime_c"
TARGETS = _ROOT / "targets"
