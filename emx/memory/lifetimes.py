"""When each buffer is alive, for one order of the tasks."""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from emx.memory.problem import Buffer, Problem, Task, round_up


def footprint(buffer: Buffer) -> int:
    return round_up(buffer.size, buffer.align)


def operands(task: Task) -> list[Buffer]:
    return list(dict.fromkeys(access.buffer for access in task.reads + task.writes))


def totals(spans: Iterable[tuple[int, int, int]], count: int) -> list[int]:
    """For each time below `count`, the sum of the sizes whose `(first, last, size)` includes it."""
    changes = [0] * (count + 1)
    for first, last, size in spans:
        if first <= last:
            changes[first] += size
            changes[last + 1] -= size
    return list(accumulate(changes[:count]))


class Lifetimes:
    """Times are positions in `tasks`. Inputs are born at -1, and outputs die after the last task."""

    def __init__(self, problem: Problem, tasks: Sequence[Task]) -> None:
        self.problem = problem
        self.tasks = tasks
        self.first = dict.fromkeys(problem.inputs, -1)
        self.last = dict(self.first)
        self.operands = [operands(task) for task in tasks]
        for time, buffers in enumerate(self.operands):
            for buffer in buffers:
                self.first.setdefault(buffer, time)
                self.last[buffer] = time
        for buffer in problem.outputs:
            self.first.setdefault(buffer, len(tasks))
            self.last[buffer] = len(tasks)
        spans = ((first + 1, self.last[buffer], footprint(buffer)) for buffer, first in self.first.items())
        self.held = totals(spans, len(tasks) + 1)  # just before each task, and at the end
        self.ends = max(sum(map(footprint, set(buffers))) for buffers in (problem.inputs, problem.outputs))

    def born(self, time: int) -> list[Buffer]:
        return [buffer for buffer in self.operands[time] if self.first[buffer] == time]

    def dying(self, time: int) -> list[Buffer]:
        """The older buffers that this task is the last to use."""
        return [buffer for buffer in self.operands[time] if self.first[buffer] < time == self.last[buffer]]
