"""Each small case meets its expect.json, and int8 gives the same bytes on every core and backend."""

import json

import numpy as np
import onnx
import pytest

from tests.support.running import compiled, run

INT8_BUILDS = [
    ("host", "cmsis-nn"),
    ("cortex-m4", "cmsis-nn"),
    ("cortex-m55", "cmsis-nn"),
    ("cortex-m4", "portable"),
    ("cortex-m0plus", "tuned"),
    ("cortex-m4", "tuned"),
    ("cortex-m55", "tuned"),
]
FLOAT_BUILDS = [("host", "portable"), ("cortex-m4", "portable"), ("cortex-m4", "tuned"), ("cortex-m55", "tuned")]


def joined(folders):
    """One model of many cases, each a local function so that it keeps its own opset."""
    nodes, inputs, outputs, functions = [], [], [], []
    for number, folder in enumerate(folders):
        model = onnx.load(folder / "model.onnx")
        graph, known = model.graph, {tensor.name for tensor in model.graph.initializer}
        own = [value for value in graph.input if value.name not in known]
        body = [onnx.helper.make_node("Constant", [], [tensor.name], value=tensor) for tensor in graph.initializer]
        formal = [[value.name for value in values] for values in (own, graph.output)]
        function = onnx.helper.make_function("cases", folder.name, *formal, [*body, *graph.node], model.opset_import)
        functions += [function, *model.functions]
        for k, value in enumerate([*own, *graph.output]):
            value.name = f"{folder.name} {number} {k}"
        nodes.append(
            onnx.helper.make_node(folder.name, [x.name for x in own], [y.name for y in graph.output], domain="cases")
        )
        inputs += own
        outputs += graph.output
    opsets = [onnx.helper.make_opsetid("", 21), onnx.helper.make_opsetid("cases", 1)]
    return onnx.helper.make_model(
        onnx.helper.make_graph(nodes, "cases", inputs, outputs), opset_imports=opsets, functions=functions
    )


def arrays(folder, kind):
    data = np.load(folder / "data.npz")
    return [data[f"{kind}_{k}"] for k in range(sum(key.startswith(kind) for key in data))]


@pytest.mark.parametrize(("kind", "part"), [("int8", 0), ("int8", 1), ("fp32", 0), ("fp32", 1)])
def test_cases_meet_their_expectations(shared, kind, part):
    folders = sorted(shared.glob(f"cases/*_{kind}"))[part::2]
    inputs = [x for folder in folders for x in arrays(folder, "input")]
    samples = [[x[k % len(x)] for x in inputs] for k in range(max(map(len, inputs)))]
    expected = [(folder, y) for folder in folders for y in arrays(folder, "output")]
    model, first = joined(folders), None
    for target, kernels in INT8_BUILDS if kind == "int8" else FLOAT_BUILDS:
        results = run(compiled(model, target=target, kernels=kernels), samples)
        first = first or results
        for k, outputs in enumerate(results):
            for actual, earlier, (folder, y) in zip(outputs, first[k], expected, strict=True):
                where = f"{folder.name} on {target} with {kernels}"
                limit = json.loads((folder / "expect.json").read_text())["max_abs_error"]
                np.testing.assert_allclose(actual, y[k % len(y)], rtol=0, atol=limit, err_msg=where)
                assert kind != "int8" or actual.tobytes() == earlier.tobytes(), where


def test_case_runs_on_the_right_backend_and_in_integers(shared_case):
    steps = compiled(shared_case / "model.onnx", io="int8").report["steps"]
    for operator, backend in json.loads((shared_case / "expect.json").read_text()).get("backend", {}).items():
        assert {step["backend"] for step in steps if operator in step["onnx_ops"]} == {backend}
    if shared_case.name.endswith("_int8"):
        assert not [step for step in steps if step["dtype"] == "float32"]
