"""Changes of layout; see `emx_mve_transpose.h`."""

import math

from emx.backends.call import Declined, KernelCall, Params, Read, Write
from emx.backends.windowed import even_rows, map_rows
from emx.ir.graph import Node
from emx.ir.movement import Transpose
from emx.memory.problem import Cost
from emx.target import Target


def transpose(node: Node, target: Target) -> KernelCall | Declined:
    op, x, y = node.op, node.input, node.output
    assert isinstance(op, Transpose)
    if x.dtype.itemsize not in (1, 4):
        return Declined(f"the elements have {x.dtype.itemsize} bytes; needs 1 or 4")
    order = [axis for axis in op.perm if x.shape[axis] > 1]
    turn = order.index(min(order)) if order else 0
    if not (turn and y.size) or order[turn:] + order[:turn] != sorted(order):
        return Declined(f"the order of axes is {list(op.perm)}; needs the first ones moved to the end")
    height, rows = math.prod(x.shape[axis] for axis in order[turn:]), map_rows(y)
    width = y.size // height
    fields = {"height": height, "width": width, "element_bytes": x.dtype.itemsize, "row_columns": width // rows}
    return KernelCall(
        function="emx_mve_transpose",
        params=Params("emx_mve_transpose_params", fields),
        args=[Read(x), Write(y, even_rows(y, rows))],
        dtype=x.dtype,
        rows=rows,
        cost=Cost(1.2 * y.size / rows, per_call=70 + 8 * min(height, width)),
    )
