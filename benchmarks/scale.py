"""How the time and memory of `emx compile` grow with the nodes and with the weights.

python benchmarks/scale.py
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.support.models import Net

# Linux counts the parent's memory in a child's peak, so a small process starts the command.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
"""


def deep(nodes):
    """An int8 network of residual blocks."""
    net = Net()
    x = net.codes_input([1, 8, 8, 8])
    while len(net.nodes) < nodes:
        weights, bias, scale = net.int8_parameters(x, (8, 8, 3, 3))
        y = net.qdq(net.node("Relu", net.node("Conv", x, weights, bias, pads=[1] * 4)), scale, -128)
        x = net.qdq(net.node("Add", x, y), 0.05)
    return net.model(x)


def heavy(megabytes, dtype):
    net, depth = Net(), (megabytes << 20) // (1024 * np.dtype(dtype).itemsize)
    if dtype == np.float32:
        return net.model(net.node("MatMul", net.input([1, depth]), net.floats(depth, 1024)))
    x = net.codes_input([1, depth])
    weights, bias, scale = net.int8_parameters(x, (1024, depth))
    return net.model(net.quantize(net.node("Gemm", x, weights, bias, transB=1), scale))


def measure(model):
    """Processor seconds and peak megabytes of the whole command, the least of three runs."""
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/model.onnx")
        runs = []
        for run in range(3):
            command = [sys.executable, "-m", "emx", "compile", f"{folder}/model.onnx", "-o", f"{folder}/{run}"]
            runs.append(subprocess.check_output([sys.executable, "-c", LAUNCHER, *command]).split())
    return np.array(runs, float).min(axis=0)


def main():
    print("| Model | Seconds | Ratio | Peak MB | Ratio |\n|---|---|---|---|---|")
    for title, make in (
        ("600 and 6,000 nodes", lambda times: deep(600 * times)),
        ("1 and 10 MB of int8 weights", lambda times: heavy(times, np.int8)),
        ("1 and 10 MB of float weights", lambda times: heavy(times, np.float32)),
    ):
        (t1, m1), (t10, m10) = measure(make(1)), measure(make(10))
        print(f"| {title} | {t1:.1f}, {t10:.1f} | {t10 / t1:.1f} | {m1:.0f}, {m10:.0f} | {m10 / m1:.1f} |")


if __name__ == "__main__":
    main()
