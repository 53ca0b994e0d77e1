"""Patterns of real exports that once failed, rebuilt small."""

import numpy as np
from onnx import TensorProto, helper

from tests.support.models import Net
from tests.support.running import verified


def test_keras_gru_loop_has_a_fixed_length_and_keeps_its_weights_in_flash():
    """Keras ends its loop by comparing a counter, and carries the weights from trip to trip."""
    net, info = Net(), helper.make_tensor_value_info
    x, weights = net.input([5, 1, 32]), net.floats(32, 32, scale=0.2)
    nodes = [
        helper.make_node("Add", ["count", net.constant(np.int32(1))], ["next_count"]),
        helper.make_node("Less", ["next_count", net.constant(np.int32(5))], ["more"]),
        helper.make_node("Gather", [x, "count"], ["frame"]),
        helper.make_node("MatMul", ["h", "w"], ["product"]),
        helper.make_node("Add", ["product", "frame"], ["next_h"]),
        helper.make_node("Identity", ["w"], ["next_w"]),
        helper.make_node("Identity", ["next_h"], ["part"]),
    ]
    kinds = [
        (TensorProto.BOOL, []),
        (TensorProto.INT32, []),
        (TensorProto.FLOAT, [1, 32]),
        (TensorProto.FLOAT, [32, 32]),
    ]
    inputs = [
        info("trip", TensorProto.INT64, []),
        *(info(name, *kind) for name, kind in zip(("go", "count", "h", "w"), kinds, strict=True)),
    ]
    names = ("more", "next_count", "next_h", "next_w", "part")
    body = helper.make_graph(
        nodes, "body", inputs, [info(name, *kind) for name, kind in zip(names, [*kinds, kinds[2]], strict=True)]
    )
    *_, sequence = net.node(
        "Loop", np.int64(9), np.True_, np.int32(0), net.floats(1, 32), weights, body=body, outputs=4
    )
    report = verified(net.model(sequence, net.node("ConstantOfShape", net.node("Shape", sequence))))
    assert [port["shape"] for port in report["outputs"]] == [[5, 1, 32]] * 2
    assert report["arena_bytes"] < weights.nbytes
