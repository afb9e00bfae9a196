"""Shares the processor's cores among batches."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers(ThreadPoolExecutor):
    """A batch on each core beats all cores on one batch, where each waits for the slowest at every layer."""

    def __init__(self, batches_at_once: int) -> None:
        cores = torch.get_num_threads()
        self.count = max(1, min(cores, batches_at_once))
        super().__init__(self.count, initializer=torch.set_num_threads, initargs=(cores // self.count,))


def mapped(pool: Executor, function: Callable[[Item], Result], items: Iterable[Item], ahead: int) -> Iterator[Result]:
    """Like `pool.map`, but it works only so far ahead of its reader, which bounds the memory."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
