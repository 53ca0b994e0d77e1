"""The constant arrays of a library. Equal ones are stored once."""

from dataclasses import dataclass

import numpy as np

from emx.c_syntax import c_type, float_literal, integer_literal
from emx.emit.names import Names
from emx.ir.types import FLOAT32, Array


@dataclass
class Constant:
    symbol: str
    array: Array  # flat, and never empty
    align: int

    @property
    def c_type(self) -> str:
        return c_type(self.array.dtype)

    def rows(self) -> list[str]:
        array = self.array
        if array.dtype == FLOAT32 and np.isfinite(array).all():
            words = [f"{value:.8e}f" for value in array.tolist()]
        elif array.dtype.itemsize < 4:
            words = list(map(str, array.astype(np.int32).tolist()))
        else:
            words = list(map(float_literal if array.dtype == FLOAT32 else integer_literal, array.tolist()))
        count = 24 if array.dtype.itemsize == 1 else 8
        return [", ".join(words[start : start + count]) for start in range(0, len(words), count)]


class Constants:
    def __init__(self, prefix: str) -> None:
        self._prefix, self._names = prefix, Names()
        self._by_content: dict[tuple[str, bytes], Constant] = {}

    def symbol(self, label: str, array: Array, align: int = 4) -> str:
        flat = np.ascontiguousarray(array).reshape(-1) if array.size else np.zeros(1, array.dtype)
        key = (flat.dtype.str, flat.tobytes())
        if key not in self._by_content:
            # Labels never hold two underscores in a row, so symbols of different models cannot coincide.
            self._by_content[key] = Constant(f"{self._prefix}__{self._names.unique(label)}", flat, flat.dtype.itemsize)
        constant = self._by_content[key]
        constant.align = max(constant.align, align)
        return constant.symbol

    def all(self) -> list[Constant]:
        return list(self._by_content.values())

    @property
    def nbytes(self) -> int:
        return sum(-(-constant.array.nbytes // constant.align) * constant.align for constant in self.all())
