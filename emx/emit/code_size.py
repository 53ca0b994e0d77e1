"""An upper bound on a library's code, without a compiler."""

from emx.emit.sources import Sources
from emx.target import Target

_CMSIS_NN_BYTES = 32 << 10


def code_bytes(sources: Sources, target: Target) -> int:
    text = sum(len(text) for path, text in sources.files.items() if path.endswith(".c") and "_weights" not in path)
    return 2 * text + _CMSIS_NN_BYTES * sources.uses_cmsis_nn
