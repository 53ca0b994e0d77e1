"""Calls into Arm's CMSIS-NN, where every version of it is right."""

from emx.backends.call import Checkers

CHECKERS: Checkers = {}
