"""Private. Builds IR graphs for the front end and the passes: infers types, folds constants and drops no-ops."""

from emx.builder.operations import Builder, Operand, axis_index

__all__ = ["Builder", "Operand", "axis_index"]
