"""Compile ONNX models into C libraries for Arm Cortex-M.

The names in `__all__` and the module `emx.backend` are public. Every other module is private and may change.
"""

from emx.api import compile, profile, verify
from emx.errors import BudgetError, EmxError, FirmwareError, InputError, MissingToolError, UnsupportedModelError
from emx.quantizer.api import quantize

__version__ = "0.1.0"
__all__ = [
    "BudgetError",
    "EmxError",
    "FirmwareError",
    "InputError",
    "MissingToolError",
    "UnsupportedModelError",
    "compile",
    "profile",
    "quantize",
    "verify",
]
