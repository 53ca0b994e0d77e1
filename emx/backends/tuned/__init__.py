"""emx's own kernels, by instruction set."""

from emx.backends.call import Checkers

CHECKERS: Checkers = {}
