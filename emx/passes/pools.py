"""A mean or maximum over the spatial axes is a global pool, which CMSIS-NN has and the planner can stream."""

from collections.abc import Callable, Sequence
from itertools import groupby

from emx.builder import Builder
from emx.ir.compute import AveragePool, MaxPool, Pooling, Reduce, split_at
from emx.ir.graph import Graph, Node, Tensor
from emx.ir.window import global_axis, unit_axis
from emx.passes.rewrite import Rewriter, rewrite


def _span(x: Tensor, axes: Sequence[int]) -> tuple[int, int] | None:
    """The first and the last reduced axis, if no other lies between them."""
    real = [axis for axis in axes if x.shape[axis] > 1]
    between = all(axis in axes or x.shape[axis] == 1 for axis in range(real[0], real[-1]))
    return (real[0], real[-1]) if between else None


def pool_over(b: Builder, x: Tensor, axes: Sequence[int], make: Callable[..., Pooling]) -> Tensor:
    """Keeps the axes, with size 1."""
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    span = _span(x, axes)
    if span is None or split_at(x.shape, *span)[2] == 1 < split_at(x.shape, *span)[0]:
        with b.attributed_to():
            x = b.transpose(x, [*axes, *(axis for axis in range(x.rank) if axis not in axes)])
        span = (0, len(axes) - 1)
    outer, cells, inner = split_at(x.shape, *span)
    if outer > 1:  # as rows, which stream, rather than as a batch
        rows = b.reshape(x, (1, outer, cells, inner))
        return b.reshape(b.emit(make(window=(unit_axis(outer), global_axis(cells))), rows), shape)
    image = b.reshape(x, (1, x.shape[span[0]], -1, inner))
    return b.reshape(b.emit(make(window=tuple(map(global_axis, image.shape[1:3]))), image), shape)


def _rule(b: Rewriter, node: Node, inputs: list[Tensor]) -> Tensor | None:
    op, x = node.op, inputs[0]
    if not isinstance(op, Reduce) or op.kind not in ("mean", "max"):
        return None
    if not (span := _span(x, op.axes)) or split_at(x.shape, *span)[2] == 1:
        return None
    return pool_over(b, x, op.axes, AveragePool if op.kind == "mean" else MaxPool)


def reductions_to_pools(graph: Graph) -> Graph:
    return rewrite(graph, _rule)


def _split_rule(b: Rewriter, node: Node, inputs: list[Tensor]) -> Tensor | None:
    op, x = node.op, inputs[0]
    if not isinstance(op, Reduce) or op.kind.startswith("arg"):
        return None
    for _, run in groupby(reversed([a for a in range(x.rank) if x.shape[a] > 1]), lambda axis: axis in op.axes):
        if (axes := list(run))[0] in op.axes:
            x = b.reduce("sum" if op.kind == "mean" else op.kind, x, axes)
    return b.div(x, inputs[0].size // x.size) if op.kind == "mean" else x


def split_reductions(graph: Graph) -> Graph:
    """Leaves only reductions over neighbouring axes, and a mean as a sum whose division can join the next map."""
    return rewrite(graph, _split_rule)
