"""Layers on each side of every bound on an int32, with the inputs that reach the bound, under the sanitizers."""

import numpy as np
import pytest

import emx
from emx.ir.fixed_point import INT32_MAX
from tests.support.models import Net
from tests.support.running import compiled, verified

LARGEST_LEVEL = 255


def widest_input(net, shape, scale=1.0):
    return net.codes_input(shape, scale, -128)


def add_conv(net, name, depth, output_scale, *, weight=127, bias=0, weight_zero_point=0):
    """Two filters of opposite signs."""
    x = net.node("Transpose", widest_input(net, (1, 2, 2, depth)), perm=[0, 3, 1, 2])
    codes, zeros = (
        np.int8([weight, ~weight]),
        np.int8([weight_zero_point, ~weight_zero_point * bool(weight_zero_point)]),
    )
    weights = net.node(
        "DequantizeLinear", np.repeat(codes, depth).reshape(2, depth, 1, 1), np.float32([1, 1]), zeros, axis=0
    )
    biases = net.node("DequantizeLinear", np.int32([bias, -bias]), np.float32(1))
    net.output(net.quantize(net.node("Conv", x, weights, biases, name=name), output_scale, 3))


def kernels_by_name(net, **options):
    """Verifies on inputs of all 127, of all -128, and of any codes."""
    model, data = net.model(), {}
    for x in model.graph.input:
        shape = [dim.dim_value for dim in x.type.tensor_type.shape.dim]
        data[x.name] = np.int8([np.full(shape, 127), np.full(shape, -128), net.random.integers(-128, 128, shape)])
    report = verified(model, data=data, cflags=("-O1",), **options)
    return {step["name"]: (step["kernel"], step["dtype"]) for step in report["steps"]}


def accumulator_layers():
    net, depth = Net(), 4000
    room = INT32_MAX - 128 - 256 * 128 * depth
    add_conv(net, "bias_fits", depth, 2**24.2, bias=room)
    add_conv(net, "bias_overflows", depth, 2**24.2, bias=INT32_MAX)
    add_conv(net, "shift_fits", 7, 2**-12.99)
    add_conv(net, "shift_overflows", 9, 2**-12.99)
    add_conv(net, "shift_past_31", 3, 2**-40)
    add_conv(net, "zero_points_overflow", INT32_MAX // LARGEST_LEVEL**2 + 9, 2**24.2, weight_zero_point=-128)
    return net


@pytest.mark.parametrize(
    ("options", "fast"),
    [
        ({"kernels": "portable"}, "emx_conv_s8"),
        pytest.param({"kernels": "cmsis-nn"}, "arm_convolve_wrapper_s8", marks=pytest.mark.slow),
        pytest.param({"target": "cortex-m55"}, "arm_convolve_wrapper_s8", marks=pytest.mark.slow),
    ],
)
def test_a_convolution_that_could_overflow_takes_the_wide_kernel(options, fast):
    steps = kernels_by_name(accumulator_layers(), **options)
    assert [steps[name][0] for name in ("bias_fits", "shift_fits")] == [fast] * 2
    for name in ("bias_overflows", "shift_overflows", "shift_past_31", "zero_points_overflow"):
        assert steps[name][0] == "emx_conv_wide_s8", name


def test_other_layers_stay_int8_up_to_their_bounds_and_turn_float_past_them():
    net, deepest = Net(), INT32_MAX // LARGEST_LEVEL**2

    def add(name, operator, shapes, output_scale, zero_point=0):
        y = net.node(operator, *(widest_input(net, shape) for shape in shapes), name=name)
        net.output(net.quantize(y, output_scale, zero_point))

    for side, step in (("inside", 0), ("past", 1)):
        add(f"matmul_{side}", "MatMul", [(1, deepest + step), (deepest + step, 2)], 2**24.2)
        add(f"mul_{side}", "Mul", [(1, 40)] * 2, 2 ** (-13.99 - step), 127)
        add(f"add_{side}", "Add", [(1, 40)] * 2, 2 ** (-16.99 - step), 127)
    add("matmul_shifted", "MatMul", [(1, 300), (300, 2)], 2**-20)
    add("softmax_511", "Softmax", [(1, 511)], 1 / 256, -128)
    add("softmax_512", "Softmax", [(1, 512)], 1 / 256, -128)
    add("softmax_fine", "Softmax", [(1, 5000)], 2**-24, -128)
    add("pool_fine", "GlobalAveragePool", [(1, 2, 300, 300)], 2**-40)
    add("pool_coarse", "GlobalAveragePool", [(1, 2, 300, 300)], 500)
    steps = kernels_by_name(net)
    layers = {name: dtype for name, (_, dtype) in steps.items() if name.startswith(("m", "add", "softmax", "pool"))}
    assert {name for name, dtype in layers.items() if dtype != "int8"} >= {"matmul_past"}
    assert all(layers.get(f"{kind}_past") != "int8" for kind in ("mul", "add"))
    inside = ["matmul_inside", "mul_inside", "add_inside", "matmul_shifted", "softmax_fine", "pool_fine", "pool_coarse"]
    assert {layers[name] for name in inside} == {"int8"}
    assert (steps["softmax_511"][0], steps["softmax_512"][0]) == ("arm_softmax_s8", "emx_softmax_rescaled_s8")


def far_reaching(dilation):
    net = Net()
    x = net.codes_input((1, 64, 3, 64))
    weights, bias, scale = net.int8_parameters(x, (2, 64, 3, 1))
    y = net.node("Conv", x, weights, bias, dilations=[dilation, 1], pads=[dilation, 0, dilation, 0])
    return net.model(net.quantize(y, scale))


def test_a_window_whose_offsets_would_overflow_is_refused():
    with pytest.raises(emx.EmxError, match="32-bit offsets"):
        compiled(far_reaching(2**20))


@pytest.mark.slow
@pytest.mark.parametrize("kernels", ["portable", "tuned"])
def test_a_window_just_within_32_bit_offsets(kernels):
    verified(far_reaching(43000), kernels=kernels, samples=1)
