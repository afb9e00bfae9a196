"""Work that waits for a disk or a network, on many items."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_AHEAD_FOR_EACH_THREAD = 4


def in_threads(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int = 8) -> Iterator[_Result]:
    """The results in order. Unlike Executor.map, it works only a little ahead, which bounds its memory."""
    pool, started = ThreadPoolExecutor(threads), deque[Future[_Result]]()
    try:
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) == _AHEAD_FOR_EACH_THREAD * threads:
                yield started.popleft().result()
        yield from (each.result() for each in started)
    finally:
        pool.shutdown(cancel_futures=True)
