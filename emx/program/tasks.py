"""Tells the planner about a kernel call."""

from dataclasses import replace

from emx.backends.call import KernelCall, Read, Scratch, Write
from emx.memory.problem import Access, Buffer, Cost, Task
from emx.program.storage import Storage


def is_planned(argument: Read | Write, storage: Storage) -> bool:
    return isinstance(storage.place(argument.tensor).home, Buffer)


def _access(argument: Read | Write, storage: Storage, by_rows: bool) -> Access:
    place, rows = storage.place(argument.tensor), argument.rows if by_rows else None
    assert isinstance(place.home, Buffer)
    if rows and place.stripe:
        rows = replace(rows, row_bytes=rows.row_bytes // place.stripe.width * place.stripe.period)
    return Access(place.home, place.offset, place.size, rows, place.stripe)


def _may_overlap(read: Read, write: Write) -> bool:
    """Elements of another type may share bytes only when characters are written."""
    x, y = read.tensor, write.tensor
    return x.size == y.size and (x.dtype == y.dtype or y.dtype.itemsize == 1)


def task_for(name: str, call: KernelCall, storage: Storage) -> Task:
    """Its reads, writes and scratch follow the order of the call's arguments."""
    reads = [arg for arg in call.args if isinstance(arg, Read) and is_planned(arg, storage)]
    writes = [arg for arg in call.args if isinstance(arg, Write)]
    scratch = [
        Buffer(f"{name} (scratch)", arg.size, arg.align) for arg in call.args if isinstance(arg, Scratch) and arg.size
    ]
    rows = call.rows if call.images == 1 else None
    cost = call.cost or Cost(
        (2 * call.macs + 10 * sum(arg.tensor.size for arg in writes)) / (call.images * (call.rows or 1))
    )
    if rows is None:
        cost = Cost(call.images * (cost.per_call + cost.per_row * (call.rows or 1)), 0)
    return Task(
        name,
        tuple(_access(arg, storage, rows is not None) for arg in reads),
        tuple(_access(arg, storage, rows is not None) for arg in writes),
        cost,
        tuple(scratch),
        rows,
        call.keeps_scratch,
        tuple(k for k, read in enumerate(reads) if call.in_place and _may_overlap(read, writes[0])),
    )
