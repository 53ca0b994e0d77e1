"""Commands and models that the workflow tests share."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime

from tests.support.models import Net

ROOT = Path(__file__).parents[2]
KEYWORD = ROOT / "examples" / "keyword" / "model.onnx"
KEYWORD_LINES = [f"played {word}, heard {word}" for word in ("silence", "rise", "fall", "arch", "warble", "steady")]
EMX = (sys.executable, "-m", "emx")


def run(*command, status=0, cwd=None, **environment):
    """Returns all that it printed. `status=None` wants any failure."""
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=os.environ | environment, stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600,
    )  # fmt: skip
    assert done.returncode != 0 if status is None else done.returncode == status, done.stdout
    return done.stdout


def path_without_emx():
    return os.pathsep.join(folder for folder in os.get_exec_path() if not Path(folder, "emx").exists())


def path_with_emx():
    return os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])


def dense_model(seed, *, softmax=False, rows=1):
    """Floats in and out: 8 to a row, then 4."""
    net = Net(seed)
    y = net.node("MatMul", net.input([rows, 8], name="x"), net.floats(8, 4, scale=0.2))
    return net.model(net.node("Softmax", y) if softmax else y)


def quantized_model(seed=0, name="Conv", shape=(1, 2, 6, 6)):
    net = Net(seed)
    x = net.qdq(net.input(shape, name="audio/frames:0"), 0.05, -7)
    weights, bias, scale = net.int8_parameters(x, (4, shape[1], 3, 3))
    net.qdq(net.node("Conv", x, weights, bias, name=name), scale, 11)
    net.nodes[-1].output[0] = "scores"
    return net.model("scores")


def onnx_runtime(model, *inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return session.run(None, {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)})


def numbers(text):
    return np.array(text.split(), float)
