"""Shares the processor's cores among batches."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

import torch

Item = TypeVar("Item")


class Workers(ThreadPoolExecutor):
    """A batch on each core beats all cores on one batch, where each waits for the slowest at every layer."""

    def __init__(self, batches_at_once: int) -> None:
        cores = torch.get_num_threads()
        self.count = max(1, min(cores, batches_at_once))
        super().__init__(self.count, initializer=torch.set_num_threads, initargs=(cores // self.count,))


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
