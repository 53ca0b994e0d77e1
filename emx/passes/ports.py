"""The quantization of a model's inputs and outputs, and `--io`, with which the caller passes codes."""

from collections import defaultdict
from dataclasses import replace

from emx.ir.elementwise import Dequantize, Map, Quantize
from emx.ir.graph import Graph, Node, Port, Quantization, Tensor
from emx.ir.types import FLOAT32, INT8, UINT8, DType
from emx.passes.rewrite import Rewriter, made_by, rewrite


def _passes_codes(node: Node) -> bool:
    return node.op.moves_data or (isinstance(node.op, Map) and node.op.function == "flip_sign")


def _for_type(quantization: Quantization, held_as: DType, wanted: DType) -> Quantization:
    return Quantization(quantization.scale, quantization.zero_point + 128 * ((wanted == UINT8) - (held_as == UINT8)))


def _readers(graph: Graph) -> defaultdict[Tensor, list[Node]]:
    readers = defaultdict(list)
    for node in graph.nodes:
        for x in node.inputs[: node.op.data_inputs]:
            readers[x].append(node)
    return readers


def describe_ports(graph: Graph) -> Graph:
    """Gives an 8-bit port the quantization that the graph reads or writes it with, if there is just one."""
    readers = _readers(graph)

    def described(port: Port, is_input: bool) -> Port:
        found, seen = set(), {port.tensor}
        pending = [port.tensor] if port.tensor.dtype in (INT8, UINT8) else []
        for x in pending:
            for node in readers[x] if is_input else filter(None, [x.producer]):
                if isinstance(node.op, Dequantize if is_input else Quantize):
                    found.add(_for_type(node.op.quantization, INT8, port.tensor.dtype))
                elif _passes_codes(node):
                    pending += set(node.outputs if is_input else node.inputs[: node.op.data_inputs]) - seen
                    seen.update(pending)
        return replace(port, quantization=found.pop()) if len(found) == 1 else port

    return replace(
        graph, inputs=[described(x, True) for x in graph.inputs], outputs=[described(y, False) for y in graph.outputs]
    )


def pass_codes(graph: Graph, dtype: DType) -> Graph:
    """Makes every quantized port `dtype`, dropping the outer Quantize and Dequantize."""
    b, readers, dropped = Rewriter(graph), _readers(graph), dict[Node, Tensor]()
    for index, port in enumerate(graph.inputs):
        x, quantizers = port.tensor, readers[port.tensor]
        wanted = {node.op.quantization if isinstance(node.op, Quantize) else None for node in quantizers}
        if len(wanted) == 1 and (quantization := wanted.pop()):
            b.inputs[index] = Port(port.name, Tensor(x.shape, dtype), _for_type(quantization, INT8, dtype))
            codes = b.flip_sign(b.inputs[index].tensor) if dtype == UINT8 else b.inputs[index].tensor
            dropped |= dict.fromkeys(quantizers, codes)
            b.substitute(x, b.emit(Dequantize(quantization), codes))
        elif port.quantization and x.dtype != dtype:
            b.inputs[index] = Port(port.name, Tensor(x.shape, dtype), _for_type(port.quantization, x.dtype, dtype))
            b.substitute(x, b.flip_sign(b.inputs[index].tensor))
    for node in graph.nodes:
        b.origins = node.origins
        results = [dropped[node]] if node in dropped else b.repeat(node, [b.current(x) for x in node.inputs])
        for old, new in zip(node.outputs, results, strict=True):
            b.substitute(old, new)
    b.origins, outputs = (), []
    for port in graph.outputs:
        y, quantization = b.current(port.tensor), port.quantization
        if source := made_by(y, Dequantize):
            y, quantization = source.inputs[0], source.op.quantization
        if quantization and y.dtype != dtype:
            y, quantization = b.flip_sign(y), _for_type(quantization, y.dtype, dtype)
        outputs.append(Port(port.name, y, quantization, port.dims and b.current(port.dims)))
    for kind, ports, end in (("input", b.inputs, "quantize it first"), ("output", outputs, "dequantize it last")):
        for port in ports:
            if port.tensor.dtype == FLOAT32:
                b.note(f"--io {dtype}: {kind} {port.name!r} stays float32, as the model does not {end}")
    return rewrite(b.finish(outputs), _cancel_flips)


def _cancel_flips(b: Rewriter, node: Node, inputs: list[Tensor]) -> Tensor | None:
    return b.flip_sign(inputs[0]) if isinstance(node.op, Map) and node.op.function == "flip_sign" else None
