"""Reading and writing elements by index."""

from emx.frontend.context import Context
from emx.frontend.registry import onnx_op
from emx.ir.graph import Tensor


@onnx_op("Gather")
def gather(b: Context, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return b.gather(x, indices, axis)
