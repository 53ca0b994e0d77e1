"""Matrix products."""

from emx.frontend.context import Context
from emx.frontend.registry import onnx_op
from emx.ir.graph import Tensor
from emx.ir.types import FLOAT32, require


@onnx_op("MatMul")
def matmul(b: Context, x: Tensor, w: Tensor) -> Tensor:
    return b.matmul(x, w)


def _scaled(b: Context, x: Tensor, factor: float) -> Tensor:
    return x if factor == 1 else b.cast(b.mul(b.cast(x, FLOAT32), factor), x.dtype)


@onnx_op("Gemm")
def gemm(
    b: Context, x: Tensor, w: Tensor, bias: Tensor | None = None, *,
    alpha: float = 1.0, beta: float = 1.0, transA: int = 0, transB: int = 0,
) -> Tensor:  # fmt: skip
    require(x.rank == w.rank == 2, f"needs two matrices, not {x} and {w}")
    product = b.matmul(b.transpose(x, (1, 0)) if transA else x, b.transpose(w, (1, 0)) if transB else w)
    y = _scaled(b, product, alpha)
    return b.add(y, _scaled(b, bias, beta)) if bias and beta else y
