"""Whole models from real exporters."""

import numpy as np
import pytest

from tests.support.running import compiled, run, verified

MLPERF_INT8 = ["kws_int8", "vww_int8", "ic_int8", "ad_int8", "sww_int8"]


@pytest.mark.parametrize("kernels", ["cmsis-nn", "portable", "tuned"])
@pytest.mark.parametrize("target", ["cortex-m0plus", "cortex-m4", "cortex-m55"])
@pytest.mark.parametrize("name", MLPERF_INT8)
def test_mlperf_tiny_equals_tflite_micro(shared, name, target, kernels):
    folder = shared / "models" / name
    library, data = compiled(folder / "model.onnx", target=target, kernels=kernels), np.load(folder / "data.npz")
    assert {step["backend"] for step in library.report["steps"] if step["macs"]} == {kernels}
    assert all(step["onnx_ops"] and "Transpose" not in step["onnx_ops"] for step in library.report["steps"])
    results = run(library, [[x] for x in data["input_0"]])
    np.testing.assert_array_equal([y for (y,) in results], data["tflm_0"])


def test_model_verifies(shared_model):
    is_float = shared_model.name.endswith("_fp32")
    for target in ("host", "cortex-m4") if is_float else ("cortex-m4",):
        report = verified(shared_model / "model.onnx", target=target, data=shared_model / "data.npz", samples=1)
    in_integers = sum(step["macs"] for step in report["steps"] if step["dtype"] == "int8")
    assert is_float or in_integers >= 0.99 * report["macs"]


def pools(shared, name):
    steps = compiled(shared / "models" / name / "model.onnx").report["steps"]
    return [step for step in steps if "MaxPool" in step["onnx_ops"]]


def test_squeezenet_pools_run_on_cmsis_nn(shared):
    assert [step["kernel"] for step in pools(shared, "squeezenet_int8")] == ["arm_max_pool_s8"] * 3


def test_ceil_pool_says_why_it_is_declined(shared):
    first, second = pools(shared, "ceil_pool_int8")
    assert (first["backend"], second["backend"]) == ("cmsis-nn", "portable")
    assert second["declined"] == [{"backend": "cmsis-nn", "reason": "ceil_mode gives 12x13, floor gives 11x12"}]
