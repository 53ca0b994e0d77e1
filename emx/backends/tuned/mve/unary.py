"""Tables and quantization; see `emx_mve_table_s8.h` and `emx_mve_quantize_f32.h`."""

import numpy as np

from emx.backends.call import Declined, Field, Flash, KernelCall, Params, Read, Write
from emx.backends.tuned.quantize_map import plain_quantization
from emx.backends.windowed import even_rows, map_rows
from emx.ir.elementwise import Table
from emx.ir.graph import Node
from emx.memory.problem import Cost
from emx.target import Target


def _call(function: str, fields: dict[str, Field], node: Node, cycles: float) -> KernelCall | Declined:
    x, y = node.input, node.output
    if not y.size:
        return Declined("a tensor is empty; needs at least one element")
    rows = map_rows(y)
    return KernelCall(
        function=function,
        params=Params(f"{function}_params", {**fields, "row_size": y.size // rows}),
        args=[Read(x, even_rows(x, rows)), Write(y, even_rows(y, rows))],
        dtype=x.dtype,
        rows=rows,
        cost=Cost(cycles * y.size / rows, per_call=30),
        in_place=True,
    )


def table_s8(node: Node, target: Target) -> KernelCall | Declined:
    assert isinstance(node.op, Table)
    return _call("emx_mve_table_s8", {"entries": Flash("table", np.roll(node.op.entries, 128))}, node, 0.75)


def quantize_f32(node: Node, target: Target) -> KernelCall | Declined:
    quantization = plain_quantization(node)
    if isinstance(quantization, Declined):
        return quantization
    scale, zero_point = np.float32(quantization.scale), quantization.zero_point
    fields: dict[str, Field] = {
        "low": float(np.float32(-128 - zero_point) * scale),
        "high": float(np.float32(127 - zero_point) * scale),
        "scale": float(scale),
        "reciprocal": float(np.float32(1) / scale),
        "zero_point": zero_point,
    }
    return _call("emx_mve_quantize_f32", fields, node, 4.25)
