"""Sends each distinct input through the backbone once."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from defectgate_api.report import Inference
from defectgate_runner.backends.cache import EmbeddingCache, Entries
from defectgate_runner.backends.device import gpu_errors
from defectgate_runner.backends.frozen_outputs import FrozenOutputs
from defectgate_runner.backends.head import Embeddings
from defectgate_runner.backends.input_keys import Input, InputKeys
from defectgate_runner.backends.passes import LARGEST_BATCH, Network, Passes, loading_threads
from defectgate_runner.backends.probing import Prober
from defectgate_runner.backends.workers import batched
from defectgate_runner.data.probes import PROBE_COUNT
from defectgate_runner.data.tiles import Loader
from defectgate_runner.progress import Progress
from defectgate_runner.threads import mapped


class Embedder:
    def __init__(
        self,
        network: Network,
        progress: Progress,
        open_cache: Callable[[Embeddings], EmbeddingCache] | None = None,
        frozen: FrozenOutputs | None = None,
    ) -> None:
        """`open_cache` is given the embeddings of some probes, by which a cache tells the entries that it can trust."""
        self.network, self._progress, self._frozen = network, progress, frozen
        self.prober = Prober(network, open_cache)
        self._input_keys, self._passes = InputKeys(network.preprocessor), Passes(network)
        self._keys: dict[Loader, bytes] = {}
        self._known: Entries = {}
        self._used: set[bytes] = set()
        self._computed = 0

    @property
    def inference(self) -> Inference:
        probes = self.prober.probes_computed
        return Inference(tiles=len(self._used) + (PROBE_COUNT if probes else 0), computed=self._computed + probes)

    @property
    def notes(self) -> list[str]:
        notes = self._frozen.notes if self._frozen else []
        distrusted = self._computed and self.prober.cache and self.prober.cache.distrusted
        if distrusted or (self._frozen and self._frozen.distrusted):
            return ["Cached embeddings disagreed with this device's own, so the tiles were computed again.", *notes]
        return notes

    def embed(
        self, loaders: Sequence[Loader], activity: str, *, normalised: bool = True, cls_only: bool = False
    ) -> Embeddings:
        """`cls_only` is quicker, and gives embeddings that only a head with CLS pooling can use."""
        form = bytes([normalised, cls_only])
        unseen = [load for load in loaders if self._keys.get(load, b"") + form not in self._known]
        fresh: Entries = {}
        with gpu_errors():
            for done, inputs in self._keyed(unseen):
                self._progress(activity, done, len(unseen))
                missing = self._not_cached(inputs, form)
                done += len(inputs) - len(missing)
                for count, (key, embedding) in enumerate(self._compute(missing, normalised, cls_only), 1):
                    self._known[key + form] = fresh[key + form] = embedding
                    self._progress(activity, done + count, len(unseen))
        if unseen:
            self._progress(activity, len(unseen), len(unseen))
        self._computed += len(fresh)
        if fresh and self.prober.cache and self.prober.is_steady:
            self.prober.cache.write(fresh)
        keys = [self._keys[load] + form for load in loaders]
        self._used.update(keys)
        return np.stack([self._known[key] for key in keys]).astype(np.float32, copy=False)

    def forget(self) -> None:
        self._keys.clear()
        self._known.clear()
        self._used.clear()

    def _keyed(self, loaders: list[Loader]) -> Iterator[tuple[int, dict[bytes, Input]]]:
        """In lots, each with the number of loaders before it. A lot that had to be decoded is small."""

        def keyed(load: Loader) -> tuple[bytes, Input]:
            self._keys[load], prepared = self._input_keys.keyed(load)
            return self._keys[load], prepared

        to_decode = [load for load in loaders if self._input_keys.needs_pixels(load)]
        if done := len(loaders) - len(to_decode):
            yield 0, dict(keyed(load) for load in loaders if not self._input_keys.needs_pixels(load))
        with loading_threads() as pool:
            for lot in batched(mapped(pool, keyed, to_decode, LARGEST_BATCH), LARGEST_BATCH):
                yield done, dict(lot)
                done += len(lot)

    def _not_cached(self, inputs: dict[bytes, Input], form: bytes) -> dict[bytes, Input]:
        if self.prober.cache:
            for pack in self.prober.cache.read([key + form for key in inputs if key + form not in self._known]):
                self._known |= pack
        return {key: prepared for key, prepared in inputs.items() if key + form not in self._known}

    def _compute(
        self, inputs: dict[bytes, Input], normalised: bool, cls_only: bool
    ) -> Iterator[tuple[bytes, np.ndarray]]:
        if inputs and self.prober.cache and self.prober.is_steady and self._frozen:
            inputs = yield from self._frozen.embed(inputs, self._passes, normalised=normalised, cls_only=cls_only)
        step = partial(self.network.embed, normalised=normalised, cls_only=cls_only)
        yield from zip(inputs, self._passes.rows(step, list(inputs.values())), strict=True)
