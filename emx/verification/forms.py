"""With `--io` or `--input-layout`, a tensor has one form in the model and another in the library."""

import numpy as np

from emx.ir.elementwise import Dequantize, Quantize
from emx.ir.graph import Port, Quantization
from emx.ir.types import FLOAT32, INT8, UINT8, Array
from emx.reference.run import apply


def _flipped(codes: Array) -> Array:
    return np.asarray(codes.view(UINT8) ^ np.uint8(0x80)).view(INT8 if codes.dtype == UINT8 else UINT8)


def _signed(port: Port) -> Quantization:
    assert port.quantization
    return port.quantization._replace(zero_point=port.quantization.zero_point - 128 * (port.tensor.dtype == UINT8))


def to_library(value: Array, port: Port, *, channels_last: bool) -> Array:
    if value.dtype == FLOAT32 and port.tensor.dtype != FLOAT32:
        value = apply(Quantize(_signed(port)), [value])[0]
    value = value if value.dtype == port.tensor.dtype else _flipped(value)
    return np.moveaxis(value, 1, -1) if channels_last and value.ndim == 4 else value


def to_model(value: Array, port: Port, declared: Port, *, channels_last: bool = False) -> Array:
    if value.dtype != declared.tensor.dtype and declared.tensor.dtype == FLOAT32:
        value = apply(Dequantize(_signed(port)), [value if value.dtype == INT8 else _flipped(value)])[0]
    value = value if value.dtype == declared.tensor.dtype else _flipped(value)
    return np.moveaxis(value, -1, 1) if channels_last and value.ndim == 4 else value
