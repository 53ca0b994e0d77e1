from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Progress = Callable[[str, int, int], None]  # the stage, how much of it is done, and its total
_Item = TypeVar("_Item")


def counted(items: Iterable[_Item], total: int, stage: str, progress: Progress) -> Iterator[_Item]:
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, total)
