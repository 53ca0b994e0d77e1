"""Builds loops and branches from Python functions, which may read any tensor of the enclosing graph."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from emx.frontend.context import Context
from emx.ir.control import Branch, Loop
from emx.ir.graph import Graph, Port, Tensor
from emx.ir.types import INT32, require
from emx.limits import MAX_NODES

Body = Callable[..., Sequence[Tensor]]


def trace(b: Context, body: Body, *like: Tensor) -> Graph:
    """The graph of `body` for inputs of these types. It still reads outer tensors directly."""
    with b.new_graph():
        results = body(*(b.input(f"in{k}", x.shape, x.dtype) for k, x in enumerate(like)))
        return replace(b.finish([Port(f"out{k}", y) for k, y in enumerate(results)]), notes=[])


def _close(*bodies: Graph) -> list[Tensor]:
    """Makes the outer tensors that any of the bodies reads into further inputs of each, and returns them."""
    outer: dict[Tensor, None] = {}
    for body in bodies:
        own = {port.tensor for port in body.inputs} | {y for node in body.nodes for y in node.outputs}
        read = [*(x for node in body.nodes for x in node.inputs), *body.results]
        outer |= dict.fromkeys(x for x in read if x not in own and not x.is_constant)
    for body in bodies:
        inner = {x: Tensor(x.shape, x.dtype) for x in outer}
        body.inputs += [Port(f"outer{k}", x) for k, x in enumerate(inner.values())]
        body.outputs = [replace(port, tensor=inner.get(port.tensor, port.tensor)) for port in body.outputs]
        for node in body.nodes:
            node.inputs = tuple(inner.get(x, x) for x in node.inputs)
    return list(outer)


def loop(b: Context, trips: int, carried: Sequence[Tensor], body: Body, *, conditional: bool = False) -> list[Tensor]:
    """`body(trip, *carried)` gives the next carried values, then its part of each stacked output. See `Loop`."""
    first = b.constant(0, INT32)
    if trips == 1 and not conditional:
        results = list(body(first, *carried))
        return results[: len(carried)] + [b.unsqueeze(y, 0) for y in results[len(carried) :]]
    graph = trace(b, body, first, *carried)
    inputs = [*carried, *_close(graph)]
    is_folded = all(x.is_constant for x in inputs)
    require(trips <= MAX_NODES or not is_folded, f"a loop over constants may run past the limit of {MAX_NODES} trips")
    return list(b.emit_all(Loop(graph, trips, len(carried), conditional), *inputs))


def branch(b: Context, condition: Tensor, if_true: Body, if_false: Body) -> list[Tensor]:
    if condition.data is not None:
        return list((if_true if b.number(condition) else if_false)())
    first, second = trace(b, if_true), trace(b, if_false)
    outer = _close(first, second)
    return list(b.emit_all(Branch(first, second), condition, *outer))
