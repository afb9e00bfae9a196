"""Works on many items in threads, in bounded memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_AHEAD_FOR_EACH_THREAD = 4


def mapped(pool: Executor, work: Callable[[_Item], _Result], items: Iterable[_Item], ahead: int) -> Iterator[_Result]:
    """Like `pool.map`, but it works only so far ahead of its reader."""
    pending: deque[Future[_Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def in_threads(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int = 8) -> Iterator[_Result]:
    """For work that waits for a disk or a network."""
    with ThreadPoolExecutor(threads) as pool:
        yield from mapped(pool, work, items, _AHEAD_FOR_EACH_THREAD * threads)
