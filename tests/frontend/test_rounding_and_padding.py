"""Casts to the narrow float types, and padding that picks from its input."""

import ml_dtypes
import numpy as np
from onnx import TensorProto

from tests.frontend.models import check, floats, one_node
from tests.support.models import Net
from tests.support.running import compiled, run


def test_a_cast_to_a_narrow_float_rounds():
    net = Net()
    edges = [65504, 65519.9, 65520, -7e4, 3.4e38, -np.inf, np.nan, 2049, 2051, 257, 259, 2**-25, 3 * 2**-25, 1e-40, 0]
    x = np.concatenate([net.floats(200) * 10.0 ** net.random.integers(-9, 6, 200), edges]).astype(np.float32)
    given, types = net.input(x.shape), {TensorProto.FLOAT16: np.float16, TensorProto.BFLOAT16: ml_dtypes.bfloat16}
    model = net.model(*(net.node("Cast", net.node("Cast", given, to=to), to=TensorProto.FLOAT) for to in types))
    (outputs,) = run(compiled(model, target="host"), [[x]], sanitize=False)
    for y, dtype in zip(outputs, types.values(), strict=True):
        with np.errstate(over="ignore"):
            np.testing.assert_array_equal(y, x.astype(dtype).astype(np.float32))


def test_padding_that_mirrors_or_wraps():
    random = np.random.default_rng(0)
    cases = [
        ((2, 3, 5, 4), [0, 0, 2, 1, 0, 0, 1, 3], "reflect"),
        ((1, 5, 4, 3), [0, 2, 1, 0, 0, 1, 3, 0], "wrap"),
        ((3, 4, 5), [1] * 6, "edge"),
        ((1, 900), [0, 200, 0, 0], "reflect"),
    ]
    check(one_node("Pad", [floats(random, *shape), pads], constants=[1], mode=mode) for shape, pads, mode in cases)


def test_a_long_signal_is_mirrored_without_a_table_of_its_samples():
    model, _ = one_node("Pad", [np.zeros((1, 16000), np.float32), [0, 200, 0, 200]], constants=[1], mode="reflect")
    assert compiled(model).report["constant_bytes"] < 1000
