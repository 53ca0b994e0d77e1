"""Holds a tensor's value for each sample on disk, so that memory does not grow with their number."""

import pickle
import tempfile
from collections.abc import Iterator
from typing import Any


class Spool:
    """Append every value first, then iterate as often as needed. The file has no name, so only we write it."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(max_size=1 << 16)  # noqa: SIM115
        self._offsets: list[int] = []

    def append(self, value: Any) -> None:
        self._offsets.append(self._file.tell())
        pickle.dump(value, self._file, pickle.HIGHEST_PROTOCOL)

    def __iter__(self) -> Iterator[Any]:
        for offset in self._offsets:
            self._file.seek(offset)
            yield pickle.load(self._file)

    def close(self) -> None:
        self._file.close()
