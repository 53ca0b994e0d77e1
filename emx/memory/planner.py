"""Plan the arena."""

from emx.errors import BudgetError
from emx.memory.plan import Call, Plan, Residence
from emx.memory.problem import Buffer, Problem


def plan_memory(problem: Problem, max_bytes: int | None = None, *, overlap: bool = True) -> Plan:
    last_stage = max(len(problem.tasks) - 1, 0)
    spans: dict[Buffer, list[int]] = {buffer: [0, 0] for buffer in problem.inputs}
    for index, task in enumerate(problem.tasks):
        for buffer in (*(access.buffer for access in task.reads + task.writes), *task.scratch):
            spans.setdefault(buffer, [index, index])[1] = index
    for buffer in problem.outputs:
        spans.setdefault(buffer, [last_stage, last_stage])[1] = last_stage
    placed: dict[Buffer, Residence] = {}
    for buffer in sorted(spans, key=lambda buffer: -buffer.size):
        first, last = spans[buffer]
        offset = 0
        for other in sorted(placed.values(), key=lambda other: other.offset):
            if other.first_stage <= last and first <= other.last_stage and other.offset < offset + buffer.size:
                offset = max(offset, -(-(other.offset + other.size) // buffer.align) * buffer.align)
        placed[buffer] = Residence(buffer, offset, buffer.size, first, last)
    stages = tuple(
        (
            Call(
                task,
                0,
                task.rows or 1,
                *(
                    tuple(
                        placed[a.buffer].offset + a.offset + (a.rows.first[0] * a.rows.row_bytes if a.rows else 0)
                        for a in accesses
                    )
                    for accesses in (task.reads, task.writes)
                ),
                tuple(placed[buffer].offset for buffer in task.scratch),
            ),
        )
        for task in problem.tasks
    )
    loads = [sum(r.size for r in placed.values() if r.first_stage <= i <= r.last_stage) for i in range(last_stage + 1)]
    arena = max([1, *(r.offset + r.size for r in placed.values())])
    if max_bytes is not None and arena > max_bytes:
        raise BudgetError(f"the least arena is {arena} bytes")
    return Plan(
        stages,
        tuple(placed[buffer].offset for buffer in problem.inputs),
        tuple(placed[buffer].offset for buffer in problem.outputs),
        arena,
        max(loads),
        tuple(placed.values()),
        loads.index(max(loads)),
    )
