"""Caches what the frozen blocks give, so that a model with newly trained last blocks runs only those."""

from collections.abc import Callable, Generator, Iterator, Sequence
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from defectgate_runner.backends.cache import PACK_BYTES, EmbeddingCache, Entries
from defectgate_runner.backends.head import Embeddings
from defectgate_runner.backends.input_keys import Input
from defectgate_runner.backends.passes import Passes
from defectgate_runner.backends.preprocess import Prepared, Preprocessor
from defectgate_runner.backends.workers import batched
from defectgate_runner.data.probes import probe_images
from defectgate_runner.metrics.tiles import Floats

# Every token is kept, which is a hundred times an embedding. The rest of the cache is left to embeddings.
_SHARE_OF_CACHE = 0.8


class SplitNetwork(Protocol):
    preprocessor: Preprocessor

    def frozen_output(self, images: Sequence[Prepared], *, normalised: bool = True) -> Floats: ...

    def embed_frozen(self, outputs: Sequence[Floats], *, cls_only: bool = False) -> Embeddings: ...


class FrozenOutputs:
    def __init__(self, network: SplitNetwork, open_cache: Callable[[Floats, float], EmbeddingCache]) -> None:
        self._network, self._open_cache = network, open_cache
        self._reused = 0

    @property
    def notes(self) -> list[str]:
        reused = f"For {self._reused:,} inputs, only the trained blocks ran, on the cached output of the frozen ones."
        return [reused] if self._reused else []

    @property
    def distrusted(self) -> bool:
        return "_cache" in vars(self) and self._cache.distrusted > 0

    def embed(
        self, inputs: dict[bytes, Input], passes: Passes, *, normalised: bool, cls_only: bool
    ) -> Generator[tuple[bytes, Floats], None, dict[bytes, Input]]:
        """Yields embeddings, and returns the inputs that the cache neither holds nor has room for."""
        waiting = {key + bytes([normalised]): prepared for key, prepared in inputs.items()}

        def finished(outputs: Entries) -> Iterator[tuple[bytes, Floats]]:
            keys = [key for key in outputs if waiting.pop(key, None)]
            step = partial(self._network.embed_frozen, cls_only=cls_only)
            rows = passes.rows(step, [partial(outputs.__getitem__, key) for key in keys])
            return zip((key[:-1] for key in keys), rows, strict=True)

        for pack in self._cache.read(list(waiting)):
            yield from finished(pack)
        self._reused += len(inputs) - len(waiting)

        step, size = partial(self._network.frozen_output, normalised=normalised), self._of_a_probe.nbytes
        for keys in batched(list(waiting), max(1, PACK_BYTES // size - 1)):
            if not (keys := keys[: self._cache.room_for(size)]):
                break
            outputs = dict(zip(keys, passes.rows(step, [waiting[key] for key in keys]), strict=True))
            self._cache.write(outputs)
            yield from finished(outputs)
        return {key[:-1]: prepared for key, prepared in waiting.items()}

    @cached_property
    def _of_a_probe(self) -> Floats:
        return self._network.frozen_output([self._network.preprocessor.prepare(probe_images()[0])])

    @cached_property
    def _cache(self) -> EmbeddingCache:
        tokens = self._of_a_probe[0]
        return self._open_cache(np.stack([tokens[0], tokens.mean(axis=0)]), _SHARE_OF_CACHE)
