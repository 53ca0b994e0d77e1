"""Int8 kernels for any core. They are tuned for Armv6-M, which has no 64-bit multiply and eight handy registers."""

from emx.backends.call import Checkers
from emx.backends.tuned.scalar.add import check_add
from emx.backends.tuned.scalar.conv import check_conv
from emx.backends.tuned.scalar.quantize import check_quantize
from emx.ir.elementwise import Map
from emx.ir.quantized import QuantizedBinary, QuantizedConv

CHECKERS: Checkers = {QuantizedConv: check_conv, Map: check_quantize, QuantizedBinary: check_add}
