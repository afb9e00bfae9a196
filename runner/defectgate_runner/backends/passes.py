"""Sends inputs through a network in batches, while other threads load the next ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import numpy as np
import torch

from defectgate_runner.backends.device import is_out_of_memory
from defectgate_runner.backends.head import Embeddings
from defectgate_runner.backends.preprocess import Prepared, Preprocessor
from defectgate_runner.backends.workers import Workers, batched
from defectgate_runner.threads import mapped

LARGEST_BATCH = 64
_CPU_BATCH_PIXELS = 2 * 224**2
_FEWEST_LOADING_THREADS = 4

Step = Callable[[Sequence[np.ndarray]], np.ndarray]
"""From a batch of inputs to a row for each."""


class Network(Protocol):
    """The frozen backbone, a model from a team's own code, or an exported one."""

    module: Any
    """None for an exported model."""
    preprocessor: Preprocessor
    side_by_side: bool
    """Whether several threads may run it at once, and gain by that."""
    batch_size: int | None
    """Where it needs one of its own."""

    def embed(self, images: Sequence[Prepared], *, normalised: bool = True, cls_only: bool = False) -> Embeddings: ...


def loading_threads() -> ThreadPoolExecutor:
    """A GPU needs every core to keep it fed."""
    return ThreadPoolExecutor(max(_FEWEST_LOADING_THREADS, torch.get_num_threads()))


class Passes:
    def __init__(self, network: Network) -> None:
        self._side_by_side, self._fitting = network.side_by_side, LARGEST_BATCH
        on_cpu = min(max(1, _CPU_BATCH_PIXELS // network.preprocessor.model.image_size**2), LARGEST_BATCH // 2)
        on_gpu = network.preprocessor.device.type == "cuda"
        self._batch_size = network.batch_size or (LARGEST_BATCH if on_gpu else on_cpu)

    def rows(self, step: Step, inputs: Sequence[Callable[[], np.ndarray]]) -> Iterator[np.ndarray]:
        """One for each input, in order."""
        at_once = math.ceil(len(inputs) / self._batch_size) if self._side_by_side else 1
        with loading_threads() as loading, Workers(at_once) as workers:
            # Few inputs are shared out evenly, so that no worker idles.
            size = max(1, min(self._batch_size, math.ceil(len(inputs) / workers.count)))
            batches = batched(mapped(loading, lambda load: load(), inputs, LARGEST_BATCH), size)
            for rows in mapped(workers, lambda batch: self._within_memory(step, batch), batches, 2 * workers.count):
                yield from rows

    def _within_memory(self, step: Step, inputs: Sequence[np.ndarray]) -> np.ndarray:
        """Halves the batch, for the rest of the run, until the GPU has room for it."""
        parts: list[np.ndarray] = []
        while inputs:
            batch = inputs[: self._fitting]
            try:
                parts.append(step(batch))
                inputs = inputs[len(batch) :]
            except Exception as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self._fitting = len(batch) // 2
        return np.concatenate(parts)
