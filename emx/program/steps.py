"""A planned program: steps in the order they start, and the plan that runs them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from emx.backends.call import KernelCall
from emx.ir.graph import Graph, Node, Tensor
from emx.memory.plan import Plan
from emx.memory.problem import Buffer, Task
from emx.program.storage import Storage

_QUANTIZERS = ("QuantizeLinear", "DequantizeLinear")


@dataclass(frozen=True, eq=False)
class Step:
    node: Node
    backend: str
    call: KernelCall
    declined: tuple[tuple[str, str], ...]
    task: Task
    bodies: tuple[Program, ...] = ()  # of a loop or a branch; they run in the step's scratch

    @property
    def kernel(self) -> str:
        return self.call.kernel or self.call.function

    @property
    def name(self) -> str:
        return self.task.name

    @property
    def onnx_ops(self) -> list[str]:
        """Quantize and Dequantize are named only by the steps that do nothing else."""
        operators = [origin.operator for origin in self.node.origins]
        is_float = self.call.dtype.kind == "f"
        return [name for name in operators if is_float or name not in _QUANTIZERS] or operators


@dataclass(frozen=True, eq=False)
class Program:
    graph: Graph
    steps: tuple[Step, ...]
    storage: Storage
    plan: Plan

    @cached_property
    def _port_offsets(self) -> dict[Buffer | Tensor, int]:
        return dict(zip(self.output_buffers, self.plan.output_offsets, strict=True))

    @property
    def output_buffers(self) -> tuple[Buffer, ...]:
        return planned_buffers(self.storage, self.graph.results)

    def input_offset(self, tensor: Tensor) -> int:
        place = self.storage.place(tensor)
        buffers = planned_buffers(self.storage, [port.tensor for port in self.graph.inputs])
        return dict[Buffer | Tensor, int](zip(buffers, self.plan.input_offsets, strict=True))[place.home] + place.offset

    def output_offset(self, tensor: Tensor) -> int:
        place = self.storage.place(tensor)
        return self._port_offsets[place.home] + place.offset

    def all_steps(self) -> list[Step]:
        return [
            inner for step in self.steps for inner in (step, *(s for body in step.bodies for s in body.all_steps()))
        ]


def planned_buffers(storage: Storage, tensors: list[Tensor]) -> tuple[Buffer, ...]:
    return tuple(dict.fromkeys(home for x in tensors if isinstance(home := storage.place(x).home, Buffer)))
