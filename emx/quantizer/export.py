"""Writes the graph with QuantizeLinear and DequantizeLinear round its int8 nodes."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import NodeProto, helper

from emx.data.spec import Array
from emx.quantizer.fitting import QuantizedWeights
from emx.quantizer.layers import Layer
from emx.quantizer.network import Network
from emx.quantizer.placement import Placement
from emx.quantizer.ranges import Grid


@dataclass(frozen=True)
class Export:
    model: onnx.ModelProto
    codes: dict[str, str]  # for a tensor of the float graph, the tensor that holds its codes


def export(
    network: Network, placement: Placement, grids: Mapping[str, Grid], weights: Mapping[str, QuantizedWeights]
) -> Export:
    writer = _Writer(network, placement, grids)
    for name in grids:
        if name in network.inputs or name in network.constants:
            writer.quantize(name, name)
    for node in network.nodes:
        writer.write(node, weights.get(node.name))
    model = network.to_model(writer.nodes)
    model.producer_name, model.producer_version = "emx", ""
    return Export(model, writer.codes)


class _Writer:
    def __init__(self, network: Network, placement: Placement, grids: Mapping[str, Grid]) -> None:
        self._network, self._placement, self._grids = network, placement, grids
        self.nodes: list[NodeProto] = []
        self.codes: dict[str, str] = {}
        self._dequantized: dict[str, str] = {}
        self._renamed: dict[str, str] = {}

    def _add(self, kind: str, inputs: list[str], output: str, axis: int | None = None) -> str:
        name = self._network.fresh_name(f"{output}_{kind}")
        self.nodes.append(helper.make_node(kind, inputs, [output], name, axis=axis))
        return output

    def quantize(self, name: str, source: str) -> None:
        """`source` is what the float value of `name` is called here. If that is another name, `name` is free."""
        network, grid = self._network, self._grids[name]
        parameters = [
            network.add_constant(f"{name}_scale", np.array(grid.scale, np.float32)),
            network.add_constant(f"{name}_zero_point", np.array(grid.zero_point, np.int8)),
        ]
        if name in network.constants:
            codes = network.add_constant(f"{name}_codes", grid.encode(network.constants[name]).astype(np.int8))
        else:
            codes = self._add("QuantizeLinear", [source, *parameters], network.fresh_name(f"{name}_codes"))
            self.codes[name] = codes
        result = network.fresh_name(f"{name}_dequantized") if source == name else name
        self._dequantized[name] = self._add("DequantizeLinear", [codes, *parameters], result)

    def _parameter(self, name: str, codes: Array, scales: Array, axis: int) -> str:
        add = self._network.add_constant
        inputs = [
            add(f"{name}_codes", codes),
            add(f"{name}_scale", scales),
            add(f"{name}_zero_point", np.zeros(scales.shape, codes.dtype)),
        ]
        return self._add("DequantizeLinear", inputs, self._network.fresh_name(f"{name}_dequantized"), axis)

    def write(self, original: NodeProto, weights: QuantizedWeights | None) -> None:
        node = deepcopy(original)
        node.input[:] = [
            self._dequantized[name] if self._placement.reads_codes(node, name) else self._renamed.get(name, name)
            for name in node.input
        ]
        if weights:
            axis = Layer(self._network, original).weight_axis
            node.input[1:] = [
                self._parameter(f"{node.name}_weights", weights.codes, weights.scales, axis),
                self._parameter(f"{node.name}_bias", weights.bias_codes, weights.bias_scales, 0),
            ]
        # The dequantized result takes over the name, so that the graph's outputs and subgraphs need no change.
        for name in node.output:
            if name in self._grids and name in self._placement.int8_results:
                self._renamed[name] = self._network.fresh_name(f"{name}_exact")
        node.output[:] = [self._renamed.get(name, name) for name in node.output]
        self.nodes.append(node)
        for name, source in zip(original.output, node.output, strict=True):
            if name in self._grids:
                self.quantize(name, source)
