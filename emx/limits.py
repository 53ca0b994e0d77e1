"""Sizes past which a model is refused before anything is allocated. All are far above what a microcontroller holds."""

MAX_TENSOR_BYTES = 128 << 20
MAX_FOLDED_BYTES = 512 << 20  # all constants computed at compile time, together
MAX_NODES = 100_000  # after functions are inlined
MAX_NESTING = 16  # subgraphs and functions
MAX_RANK = 16
