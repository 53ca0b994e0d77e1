"""From a float ONNX model to a standard int8 QDQ one that suits the device's kernels."""

from typing import Literal

Method = Literal["mse", "minmax", "percentile"]  # of choosing ranges
