"""Which bytes hold each tensor."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from emx.backends.call import KernelCall, Read, Write
from emx.ir.graph import Graph, Node, Tensor
from emx.ir.movement import View
from emx.memory.problem import Buffer, Stripe


@dataclass(frozen=True)
class Place:
    """`size` bytes from `offset` in `home`. A home that is a tensor lies outside the plan: a constant, a state, or an
    input of a loop's body. With a stripe, the tensor is only that part of each period of those bytes."""

    home: Buffer | Tensor
    offset: int
    size: int
    stripe: Stripe | None = None


@dataclass
class Storage:
    places: dict[Tensor, Place]
    free_nodes: set[Node]  # need no call, as their output is already in place

    def place(self, tensor: Tensor) -> Place:
        return self.places.get(tensor) or Place(tensor, 0, tensor.nbytes)


def assign_storage(graph: Graph, calls: Mapping[Node, KernelCall], outside: Collection[Tensor]) -> Storage:
    """`calls` has every node but the views. The `outside` inputs get no buffer."""
    storage = Storage({}, set())
    align = max((arg.align for call in calls.values() for arg in call.args if isinstance(arg, Read | Write)), default=4)

    def allocate(tensor: Tensor, name: str) -> None:
        buffer = Buffer(name, tensor.nbytes, max(align, 4, tensor.dtype.itemsize))
        storage.places[tensor] = Place(buffer, 0, tensor.nbytes)

    for port in graph.inputs:
        if port.tensor not in outside:
            allocate(port.tensor, port.name)
    for node in graph.nodes:
        if isinstance(node.op, View):
            storage.places[node.output] = storage.place(node.input)
            storage.free_nodes.add(node)
        else:
            for y in node.outputs:
                allocate(y, node.origins[0].name if node.origins else type(node.op).__name__.lower())
    return storage
