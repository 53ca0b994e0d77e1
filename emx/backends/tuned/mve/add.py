"""Int8 Add; see `emx_mve_add_s8.h`."""

from emx.backends.call import Declined, Field, KernelCall, Params, Read, Write
from emx.backends.tuned.mve.stages import divider, output_fields
from emx.backends.windowed import even_rows, map_rows
from emx.ir.fixed_point import Factor
from emx.ir.graph import Node
from emx.ir.quantized import ADD_LEFT_SHIFT, QuantizedBinary
from emx.ir.types import INT8
from emx.memory.problem import Cost
from emx.target import Target

HALF = Factor(2**30, 0)


def add_s8(node: Node, target: Target) -> KernelCall | Declined:
    op, y = node.op, node.output
    assert isinstance(op, QuantizedBinary)
    if op.kind != "add":
        return Declined(f"the operation is {op.kind}; needs add")
    if any(x.shape != y.shape for x in node.inputs) or not y.size:
        return Declined(f"the inputs are {node.inputs[0]} and {node.inputs[1]}; needs equal shapes, not empty")
    if HALF not in op.input_factors or max(factor.shift for factor in op.input_factors) > 0:
        return Declined("neither input has the factor one half; needs TensorFlow Lite's scaling")
    if op.factor.shift >= 0:
        return Declined(f"the output's shift is {op.factor.shift}; needs a shift to the right")
    coarse = op.input_factors.index(HALF)
    fine = 1 - coarse
    fine_factor, rows = op.input_factors[fine], map_rows(y)
    fields: dict[str, Field] = {
        "fine_offset": -op.zero_points[fine] << ADD_LEFT_SHIFT,
        "fine_multiplier": fine_factor.multiplier,
        "coarse_offset": -op.zero_points[coarse] << (ADD_LEFT_SHIFT - 1),
        "multiplier": op.factor.multiplier,
        "fine_divider": int(divider(-fine_factor.shift)),
        "fine_sign_shift": -31 if fine_factor.shift else 32,
        "divider": int(divider(-op.factor.shift)),
        "output": output_fields(op.output),
        "row_size": y.size // rows,
    }
    row_map = even_rows(y, rows)
    return KernelCall(
        function="emx_mve_add_s8",
        params=Params("emx_mve_add_s8_params", fields),
        args=[Read(node.inputs[coarse], row_map), Read(node.inputs[fine], row_map), Write(y, row_map)],
        dtype=INT8,
        rows=rows,
        cost=Cost(5.5 * y.size / rows, per_call=70),
        in_place=True,
    )
