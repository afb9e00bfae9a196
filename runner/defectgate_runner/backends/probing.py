"""Runs the probes, which show whether the device and the cache can be trusted."""

import time
from collections.abc import Callable
from functools import cached_property

import numpy as np

from defectgate_runner.backends.cache import EmbeddingCache, agree
from defectgate_runner.backends.device import gpu_errors
from defectgate_runner.backends.head import Embeddings
from defectgate_runner.backends.passes import Network
from defectgate_runner.backends.protocol import PROBE_BATCHES
from defectgate_runner.backends.workers import Workers
from defectgate_runner.data.probes import probe_images
from defectgate_runner.errors import CannotJudge

Batch = tuple[int, ...]

# One probe alone and in a batch. These run every time, and a cache must agree with them.
_WITNESSES, _OTHERS = PROBE_BATCHES[2:], PROBE_BATCHES[:2]
_KEY = b"probes"


class Prober:
    """A run that computes no tile takes the larger batches from the cache. Any other run computes them all."""

    def __init__(self, network: Network, open_cache: Callable[[Embeddings], EmbeddingCache] | None) -> None:
        self._network, self._open_cache = network, open_cache
        self._computed: dict[Batch, Embeddings] = {}
        self._seconds: dict[Batch, float] = {}

    @property
    def probes_computed(self) -> int:
        return len({probe for batch in self._computed for probe in batch})

    @cached_property
    def batches(self) -> list[Embeddings]:
        """One for each of PROBE_BATCHES."""
        witnesses = self._compute(_WITNESSES)
        others = self._remembered if self._remembered is not None else self._compute(_OTHERS)
        if self._remembered is None and self.cache and self.is_steady:
            self.cache.write({_KEY: others})
        return np.split(np.concatenate([others, witnesses]), np.cumsum([len(each) for each in PROBE_BATCHES[:-1]]))

    @property
    def seconds_a_tile(self) -> float:
        self._compute(_WITNESSES)
        return min(self._seconds[batch] for batch in _WITNESSES)

    @cached_property
    def cache(self) -> EmbeddingCache | None:
        return self._open_cache(self._compute(_WITNESSES)) if self._open_cache else None

    @cached_property
    def is_steady(self) -> bool:
        """Whether each probe gives the same in every batch. If not, nothing that the device computes may be cached.

        Raises if the checks were shown cached batches that the device does not reproduce.
        """
        others, precision = self._compute(_OTHERS), self._network.preprocessor.model.precision
        if self._remembered is not None and not agree(others, self._remembered, precision):
            raise CannotJudge(
                "DeviceUnsteady",
                "This device computes small batches as earlier runs did, and larger batches differently.",
                "Check the hardware, or use another node.",
                retryable=True,
            )
        rows, first = np.concatenate([others, self._compute(_WITNESSES)]), dict[int, Embeddings]()
        probes = (probe for batch in PROBE_BATCHES for probe in batch)
        return all(agree(row, first.setdefault(probe, row), precision) for probe, row in zip(probes, rows, strict=True))

    @cached_property
    def _remembered(self) -> Embeddings | None:
        packs = self.cache.read([_KEY]) if self.cache else ()
        return next((np.asarray(pack[_KEY], np.float32) for pack in packs), None)

    def _compute(self, batches: tuple[Batch, ...]) -> Embeddings:
        def run(batch: Batch) -> None:
            images = [self._network.preprocessor.prepare(probe_images()[probe]) for probe in batch]
            start = time.perf_counter()
            self._computed[batch] = self._network.embed(images)
            self._seconds[batch] = (time.perf_counter() - start) / len(batch) / workers.count

        with gpu_errors(), Workers(len(batches) if self._network.side_by_side else 1) as workers:
            list(workers.map(run, [batch for batch in batches if batch not in self._computed]))
        return np.concatenate([self._computed[batch] for batch in batches])
