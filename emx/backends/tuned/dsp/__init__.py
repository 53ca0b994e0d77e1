"""Int8 kernels for cores with the DSP extension. What they cannot do passes to the scalar kernels."""

from emx.backends.call import Checkers
from emx.backends.tuned.dsp.conv import check_conv
from emx.backends.tuned.dsp.pool import check_average_pool, check_max_pool
from emx.backends.tuned.scalar.add import check_add
from emx.backends.tuned.scalar.quantize import check_quantize
from emx.ir.compute import MaxPool
from emx.ir.elementwise import Map
from emx.ir.quantized import QuantizedAveragePool, QuantizedBinary, QuantizedConv

CHECKERS: Checkers = {
    QuantizedConv: check_conv,
    Map: check_quantize,
    QuantizedBinary: check_add,
    MaxPool: check_max_pool,
    QuantizedAveragePool: check_average_pool,
}
