"""Planning problems shaped like networks, built without a model."""

import random
from dataclasses import replace
from typing import NamedTuple

from emx.memory.plan import Call
from emx.memory.problem import Access, Buffer, Cost, Problem, RowMap, Stripe, Task


class Image(NamedTuple):
    buffer: Buffer
    rows: int
    offset: int = 0
    size: int | None = None

    @property
    def nbytes(self):
        return self.buffer.size if self.size is None else self.size

    @property
    def row_bytes(self):
        return self.nbytes // self.rows

    def whole(self):
        return Access(self.buffer, self.offset, self.nbytes)

    def by_row(self):
        return replace(self.whole(), rows=RowMap.one_to_one(self.rows, self.row_bytes))


class Net:
    def __init__(self, cycles_per_byte=50):
        self.tasks, self.inputs = [], []
        self.cycles_per_byte = cycles_per_byte
        self.align = 4

    def image(self, rows, row_bytes):
        return Image(Buffer(f"t{len(self.tasks)}", rows * row_bytes, self.align), rows)

    def input(self, rows, row_bytes):
        self.inputs.append(Buffer(f"input{len(self.inputs)}", rows * row_bytes, self.align))
        return Image(self.inputs[-1], rows)

    def task(self, reads, writes, rows, scratch=0, **options):
        name = f"step{len(self.tasks)}"
        cost = Cost(self.cycles_per_byte * max(access.size for access in reads + writes) / (rows or 1))
        buffers = (Buffer(f"{name} scratch", scratch, self.align),) if scratch else ()
        self.tasks.append(Task(name, tuple(reads), tuple(writes), cost, buffers, rows, **options))

    def conv(self, x, row_bytes, kernel=3, stride=1, pad=None, scratch=0, into=None):
        pad = kernel // 2 if pad is None else pad
        rows = (x.rows + 2 * pad - kernel) // stride + 1
        tops = [row * stride - pad for row in range(rows)]
        first, stop = ([min(max(top + shift, 0), x.rows) for top in tops] for shift in (0, kernel))
        y = self.image(rows, row_bytes)
        read = replace(x.whole(), rows=RowMap(x.row_bytes, first, stop))
        self.task([read], [into or y.by_row()], rows, scratch)
        return y

    def add(self, *xs):
        y = self.image(xs[0].rows, xs[0].row_bytes)
        self.task([x.by_row() for x in xs], [y.by_row()], y.rows, in_place=tuple(range(len(xs))))
        return y

    def fire(self, x, widths):
        """Convolutions that each write some channels of one tensor."""
        y = self.image(x.rows, 2 * sum(widths))
        for at, width in enumerate(widths):
            stripe = Stripe(sum(widths), sum(widths[:at]), width)
            self.conv(x, 0, kernel=1 + 2 * at, into=replace(y.by_row(), stripe=stripe))
        return y

    def stack(self, x, count):
        """Convolutions that each write some rows of one tensor. Returns it, and the first part."""
        y = self.image(x.rows * count, x.row_bytes)
        parts = [Image(y.buffer, x.rows, at * x.nbytes, x.nbytes) for at in range(count)]
        for part in parts:
            self.conv(x, 0, into=part.by_row())
        return y, parts[0]

    def transpose(self, x):
        y = self.image(x.rows, x.row_bytes)
        self.task([x.whole()], [y.by_row()], y.rows)
        return y

    def global_pool(self, x, size):
        y = self.image(1, size)
        self.task([x.by_row()], [y.whole()], x.rows, scratch=4 * size, keeps_scratch=True)
        return y

    def dense(self, xs, size, scratch=0):
        y = self.image(1, size)
        self.task([x.whole() for x in xs], [y.whole()], None, scratch)
        return y

    def on_backend_without_rows(self):
        """The last task runs whole, and keeps its present form as the variant."""
        task = self.tasks.pop()
        reads, writes = (tuple(replace(a, rows=None) for a in accesses) for accesses in (task.reads, task.writes))
        cost = Cost(task.cost.per_row * task.rows * 0.8)
        self.tasks.append(Task(task.name, reads, writes, cost, streaming_variant=task))

    def problem(self, *outputs):
        return Problem(tuple(self.tasks), tuple(self.inputs), tuple(y.buffer for y in outputs))


def separable_net(blocks=4):
    net = Net()
    x = net.conv(net.input(49, 10), 320, kernel=9, stride=2, scratch=160)
    for _ in range(blocks):
        x = net.conv(net.conv(x, 320), 320, kernel=1, scratch=256)
    return net.problem(net.dense([net.global_pool(x, 64)], 12))


def residual_net(blocks=1):
    net = Net()
    x = net.conv(net.input(32, 96), 512, scratch=108)
    for _ in range(blocks):
        x = net.add(x, net.conv(net.conv(x, 512, scratch=576), 512, scratch=576))
    for _ in range(2):
        main = net.conv(net.conv(x, 512, stride=2, scratch=576), 512, scratch=1152)
        x = net.add(net.conv(x, 512, kernel=1, stride=2), main)
    return net.problem(net.dense([net.global_pool(x, 64)], 10))


def random_problem(seed, steps=None):
    rng = random.Random(seed)
    net = Net(rng.choice([5, 500]))
    width = lambda: rng.choice([0, 1, 3, 8, 17, 32, 32, 64, 100])  # noqa: E731
    images = [net.input(rng.choice([1, 7, 16, 24, 33, 300]), width()) for _ in range(rng.randint(1, 2))]
    for _ in range(rng.randint(0, 14) if steps is None else steps):
        net.align = rng.choice([1, 4, 4, 4, 8, 16])
        x = images[-1] if rng.random() < 0.7 else rng.choice(images[-6:])
        kind = rng.choice(["conv"] * 6 + ["add", "add", "fire", "stack", "transpose", "pool", "dense"])
        if kind == "conv":
            kernel = rng.randint(1, 5)
            pad = rng.choice([kernel // 2, kernel // 2, kernel + 1, 0 if kernel <= x.rows else kernel])
            images.append(net.conv(x, width(), kernel, rng.choice([1, 1, 1, 2, 3]), pad, rng.choice([0, 0, 37])))
            net.tasks[-1] = replace(net.tasks[-1], cost=net.tasks[-1].cost._replace(row_tile=rng.randint(1, 3)))
            if rng.random() < 0.15:
                net.on_backend_without_rows()
        elif kind == "add":
            images.append(net.add(x, rng.choice([y for y in images[-8:] if (y.rows, y.nbytes) == (x.rows, x.nbytes)])))
        elif kind == "fire":
            images.append(net.fire(x, [rng.randint(1, 20) for _ in range(rng.randint(2, 3))]))
        elif kind == "stack" and x.rows < 100:
            images += net.stack(x, 2)[:: rng.choice([1, -1])]
        elif kind == "pool":
            images.append(net.global_pool(x, width()))
        elif kind == "dense":
            images.append(net.dense([x, rng.choice(images[-6:])], width(), width()))
        else:
            images.append(net.transpose(x))
    return net.problem(images[-1], *rng.sample(images, rng.randint(0, 1)))


def calls_of(plan):
    return [action for stage in plan.stages for action in stage if isinstance(action, Call)]


def cycles_of(plan):
    return sum(call.task.cost.per_call + call.task.cost.per_row * call.rows for call in calls_of(plan))
