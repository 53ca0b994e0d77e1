"""Primitives that only move elements."""

import numpy as np

from emx.ir.movement import Concat, Gather, Pad, SelectPixels, Slice, Transpose, View
from emx.ir.types import Array
from emx.reference.run import IndexOutOfRangeError, evaluates


def wrap_indices(indices: Array, size: Array | int) -> Array:
    if ((indices < -size) | (indices >= size)).any():
        raise IndexOutOfRangeError
    return np.where(indices < 0, indices + size, indices)


@evaluates(View)
def _view(op: View, x: Array) -> Array:
    return x.reshape(op.shape)


@evaluates(Transpose)
def _transpose(op: Transpose, x: Array) -> Array:
    return x.transpose(op.perm)


@evaluates(Slice)
def _slice(op: Slice, x: Array) -> Array:
    for axis, (start, step, count) in enumerate(zip(op.starts, op.steps, op.shape, strict=True)):
        x = x[(slice(None),) * axis + (slice(start, None, step or None),)]
        x = x[(slice(None),) * axis + (slice(count if step else 1),)]
    return np.broadcast_to(x, op.shape)


@evaluates(Concat)
def _concat(op: Concat, *parts: Array) -> Array:
    return np.concatenate(parts, op.axis)


@evaluates(Pad)
def _pad(op: Pad, x: Array, value: Array) -> Array:
    padded = np.full(tuple(map(sum, zip(op.before, x.shape, op.after, strict=True))), value.reshape(()), x.dtype)
    padded[tuple(slice(start, start + size) for start, size in zip(op.before, x.shape, strict=True))] = x
    return padded


@evaluates(Gather)
def _gather(op: Gather, x: Array, indices: Array) -> Array:
    return np.take(x, wrap_indices(indices, x.shape[op.axis]), op.axis)


@evaluates(SelectPixels)
def _select_pixels(op: SelectPixels, x: Array) -> Array:
    return x[:, op.rows][:, :, op.columns]
