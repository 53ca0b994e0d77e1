"""Runs float graphs, whole or a node at a time, with ONNX Runtime."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, helper

from emx.data import Samples
from emx.errors import InputError
from emx.quantizer.network import Network


@contextmanager
def _running() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no narrower base class.
        raise InputError(f"ONNX Runtime cannot run the float model, which calibration needs: {error}") from error


class Session:
    def __init__(self, model: onnx.ModelProto) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Literal and on one thread, so that the same data gives the same model.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        self._outputs = [value.name for value in model.graph.output]
        with _running():
            self._session = onnxruntime.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=False
            )

    def __call__(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        with _running():
            return dict(zip(self._outputs, self._session.run(self._outputs, feed), strict=True))


def node_session(network: Network, node: NodeProto, example: Mapping[str, Any]) -> Session:
    """Runs one node on values of the same types as `example`."""
    inputs = [_describe(name, value) for name, value in example.items()]
    return Session(network.to_model([node], inputs, [name for name in node.output if name]))


def _describe(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        dtype = value[0].dtype if value else np.dtype(np.float32)
        return helper.make_tensor_sequence_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), None)


def observe(
    network: Network, tensors: Sequence[str], samples: Samples, indices: Sequence[int] | None = None
) -> Iterator[dict[str, Any]]:
    """The values of these tensors, one sample at a time."""
    inner = [name for name in dict.fromkeys(tensors) if name not in network.inputs]
    session = Session(network.to_model(outputs=inner or network.outputs))
    for index in range(len(samples)) if indices is None else indices:
        feed = dict(zip(network.inputs, samples[index], strict=True))
        yield feed | session(feed)


def record_shapes(network: Network, samples: Samples) -> None:
    """From a real run, which also sees through what ONNX's shape inference cannot."""
    values = next(observe(network, list(network.producers()), samples))
    network.shapes = {
        name: value.shape
        for name, value in values.items()
        if isinstance(value, np.ndarray) and value.dtype == np.float32 and name not in network.constants
    }


def spread(count: int, at_most: int) -> list[int]:
    """Indices from all over the data, which is often sorted by class."""
    return sorted(np.random.default_rng(0).permutation(count)[:at_most].tolist())
