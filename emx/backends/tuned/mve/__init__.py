"""Kernels for Helium, the vector extension of the Cortex-M55 and M85."""

from emx.backends.call import Checkers
from emx.backends.tuned import fpu
from emx.backends.tuned.mve.binary import binary_s8
from emx.backends.tuned.mve.conv import conv_s8
from emx.backends.tuned.mve.pool import average_pool_s8, max_pool_s8
from emx.backends.tuned.mve.unary import quantize_f32, table_s8
from emx.ir.compute import MaxPool
from emx.ir.elementwise import Map, Table
from emx.ir.quantized import QuantizedAveragePool, QuantizedBinary, QuantizedConv

CHECKERS: Checkers = {
    **fpu.CHECKERS,
    QuantizedConv: conv_s8,
    QuantizedBinary: binary_s8,
    QuantizedAveragePool: average_pool_s8,
    MaxPool: max_pool_s8,
    Table: table_s8,
    Map: quantize_f32,
}
