"""Loops and branches. A body reads nothing but its inputs and constants."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from emx.ir.graph import Graph, Op, Tensor, TensorType
from emx.ir.types import BOOL, require


@dataclass(frozen=True, eq=False)
class Loop(Op):
    """Runs `body` up to `trips` times.

    Inputs: the `carried` initial values, then whatever else the body reads.
    Body inputs: the trip's number (an int32 scalar), the carried values, then those others.
    Body outputs: the next carried values, then this trip's part of each stacked output.
    Outputs: the last carried values, then the stacked ones `[trips, ...]`, zero for trips that did not run.
    When `conditional`, the first carried value is a bool, and a trip starts only while it is true.
    """

    body: Graph
    trips: int
    carried: int
    conditional: bool = False

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        results = [port.tensor for port in self.body.outputs]
        for before, after in zip(inputs[: self.carried], results, strict=False):
            require(before.type == after.type, f"a carried value changes from {before} to {after}")
        stacked = [TensorType((self.trips, *y.shape), y.dtype) for y in results[self.carried :]]
        return [x.type for x in inputs[: self.carried]] + stacked

    @property
    def bodies(self) -> tuple[Graph, ...]:
        return (self.body,)

    def with_bodies(self, bodies: Sequence[Graph]) -> Op:
        return replace(self, body=bodies[0])


@dataclass(frozen=True, eq=False)
class Branch(Op):
    """Inputs: a bool, then the inputs that both bodies take."""

    if_true: Graph
    if_false: Graph

    def infer(self, *inputs: Tensor) -> list[TensorType]:
        require(inputs[0].dtype == BOOL and inputs[0].size == 1, f"the condition is {inputs[0]}; needs one bool")
        first, second = ([port.tensor for port in body.outputs] for body in self.bodies)
        require([y.type for y in first] == [y.type for y in second], f"one branch gives {first}, the other {second}")
        return [y.type for y in first]

    @property
    def bodies(self) -> tuple[Graph, ...]:
        return (self.if_true, self.if_false)

    def with_bodies(self, bodies: Sequence[Graph]) -> Op:
        return Branch(*bodies)
