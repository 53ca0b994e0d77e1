"""Pools. All read their window with `read_window`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from emx.frontend.context import Context
from emx.frontend.registry import onnx_op
from emx.frontend.window import read_window
from emx.ir.compute import AveragePool, MaxPool, Pooling
from emx.ir.graph import Tensor
from emx.ir.types import FLOAT32, require
from emx.ir.window import Axis, unit_axis


def pool(b: Context, x: Tensor, window: Sequence[Axis], make: Callable[..., Pooling]) -> Tensor:
    require(len(window) <= 3, f"the window has {len(window)} axes; at most 3 are supported")
    pixels = b.channels_last(x)
    if len(window) == 1:
        return b.channels_first(b.squeeze(b.emit(make(window=(*window, unit_axis(1))), b.unsqueeze(pixels, 2)), 2))
    return b.channels_first(b.emit(make(window=tuple(window)), pixels))


@onnx_op("MaxPool")
def max_pool(b: Context, x: Tensor, *, storage_order: int = 0, **attributes: Any) -> Tensor:
    return pool(b, x, read_window(x.shape[2:], **attributes), MaxPool)


@onnx_op("AveragePool")
def average_pool(b: Context, x: Tensor, *, count_include_pad: int = 0, **attributes: Any) -> Tensor:
    require(x.dtype == FLOAT32, f"needs floats, not {x.dtype}")
    window = read_window(x.shape[2:], **attributes)
    padded = any(axis.pad_before or min(axis.pad_after, axis.overhang) > 0 for axis in window)
    return pool(b, x, window, partial(AveragePool, count_padding=bool(count_include_pad) and padded))


@onnx_op("GlobalAveragePool")
def global_average_pool(b: Context, x: Tensor) -> Tensor:
    return b.reduce("mean", x, range(2, x.rank))


@onnx_op("GlobalMaxPool")
def global_max_pool(b: Context, x: Tensor) -> Tensor:
    return b.reduce("max", x, range(2, x.rank))
