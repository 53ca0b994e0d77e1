"""From an ONNX model to the optimised IR."""

from collections.abc import Mapping

import numpy as np
from onnx import ModelProto

from emx.frontend.lower import lower_onnx
from emx.ir.graph import Graph
from emx.passes import optimize
from emx.passes.ports import describe_ports, pass_codes


def lower_model(
    model: ModelProto, dims: Mapping[str, int] | None = None, *, io: str | None = None, input_layout: str | None = None
) -> Graph:
    graph = describe_ports(lower_onnx(model, dims or {}, channels_last_inputs=input_layout == "nhwc"))
    return optimize(graph, lambda graph: pass_codes(graph, np.dtype(io))) if io else optimize(graph)
