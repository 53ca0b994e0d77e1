"""Writes a library's folder: all of it or none, and never over a file that is not emx's."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from emx.emit.render import MARK
from emx.errors import InputError

REPORT = "report.json"


def _own_report(path: Path) -> dict[str, object] | None:
    with suppress(OSError, ValueError):
        report = json.loads(path.read_bytes())
        if isinstance(report, dict) and report.get("generator") == "emx":
            return report
    return None


def _is_own(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    if path.name == REPORT:
        return _own_report(path) is not None
    with path.open("rb") as file:
        return MARK.encode() in file.readline(200)


def _stale(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """What the previous report lists and the new library lacks."""
    listed = (_own_report(folder / REPORT) or {}).get("files")
    present = [path for part in ("include", "src") for path in sorted((folder / part).glob("*"))]
    names = {path: path.relative_to(folder).as_posix() for path in present}
    return [
        path
        for path, name in names.items()
        if isinstance(listed, list) and name in listed and name not in files and _is_own(path)
    ]


def write_library(folder: Path, files: Mapping[str, str]) -> None:
    """Unchanged files are not touched, so builds stay incremental."""
    try:
        wanted = {folder / name: text.encode() for name, text in files.items()}
        if foreign := [path for path in wanted if (path.exists() or path.is_symlink()) and not _is_own(path)]:
            raise InputError(
                f"{foreign[0]} was not written by emx, so it stays; choose another folder with -o, or move it"
            )
        changed = {path: data for path, data in wanted.items() if not path.exists() or path.read_bytes() != data}
        if (stale := _stale(folder, files)) or changed:
            _swap(folder, changed, stale)
    except OSError as error:
        raise InputError(
            f"cannot write the library in {folder}: {error.strerror}; what was there is unchanged"
        ) from None


def _swap(folder: Path, changed: Mapping[Path, bytes], stale: list[Path]) -> None:
    """Everything is written aside first. Then only renames are left, and they are undone if one fails."""
    folder.mkdir(parents=True, exist_ok=True)
    aside = Path(tempfile.mkdtemp(prefix=".emx-", dir=folder))
    moves = [(path, aside / f"old{k}") for k, path in enumerate([*stale, *changed]) if path.exists()]
    try:
        for k, (path, data) in enumerate(changed.items()):
            (aside / f"new{k}").write_bytes(data)
            path.parent.mkdir(exist_ok=True)
            moves.append((aside / f"new{k}", path))
        done = []
        try:
            for source, destination in moves:
                done.append((source, destination))
                source.replace(destination)
        except BaseException:
            for source, destination in reversed(done):
                if not source.exists():
                    destination.replace(source)
            raise
    finally:
        shutil.rmtree(aside, ignore_errors=True)
