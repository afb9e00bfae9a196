"""A model that is seen only from outside: an ONNX graph or an endpoint."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from defectgate_api.report import Inference
from defectgate_api.spec.served import ServedInput, ServedPrecision
from defectgate_runner.backends.cache import EmbeddingCache
from defectgate_runner.backends.embedder import Embedder
from defectgate_runner.backends.head import Embeddings
from defectgate_runner.backends.preprocess import Prepared, Preprocessor
from defectgate_runner.backends.protocol import Outputs, Probes
from defectgate_runner.backends.signature import Signature
from defectgate_runner.backends.workers import batched
from defectgate_runner.data.tiles import Loader
from defectgate_runner.errors import CannotJudge
from defectgate_runner.metrics.outputs import probabilities
from defectgate_runner.metrics.tiles import Floats
from defectgate_runner.progress import Progress

# Quantised probabilities come in steps of 1/256.
_SUM_TOLERANCE = 0.1


class Runtime(Protocol):
    @property
    def signature(self) -> Signature: ...

    @property
    def precision(self) -> ServedPrecision: ...

    @property
    def largest_batch(self) -> int:
        """Where the signature leaves the batch size open."""

    @property
    def side_by_side(self) -> bool:
        """Whether several threads may run it at once, and gain by that."""

    def run(self, batch: np.ndarray) -> list[np.ndarray]: ...

    def misshapen(self, detail: str) -> CannotJudge:
        """`detail` completes a sentence that opens with the model's name."""


class _ExportedNetwork:
    """Gives each tile's scores in place of its embedding."""

    module: Any = None

    def __init__(self, runtime: Runtime, preprocessor: Preprocessor, takes: ServedInput) -> None:
        self._runtime, self._signature, self._takes = runtime, runtime.signature, takes
        self.preprocessor = preprocessor if takes == "normalised" else replace(preprocessor, custom=None)
        self.side_by_side = runtime.side_by_side
        # Dynamic quantisation takes its ranges from the whole batch, so there a tile shares it only with its copies.
        self._size = 1 if runtime.precision == "int8" else self._signature.batch or runtime.largest_batch
        self.batch_size: int | None = self._size
        self._widths: set[int] = set()

    def embed(self, images: Sequence[Prepared], *, normalised: bool = True, cls_only: bool = False) -> Embeddings:
        rows = []
        for batch in batched(images, self._size):
            padded = batch + batch[-1:] * ((self._signature.batch or 0) - len(batch))
            outputs = self._runtime.run(self._input(padded, self._takes if normalised else "0-1"))
            rows.append(self._scores_among(outputs, len(padded))[: len(batch)])
        self._widths.update(each.shape[1] for each in rows)
        if len(self._widths) > 1:
            raise self._runtime.misshapen("gives rows of different lengths")
        return np.concatenate(rows, dtype=np.float32)[:, None]

    def _input(self, images: list[Prepared], takes: ServedInput) -> np.ndarray:
        if takes == "0-255":
            planes = np.stack(images).transpose(0, 3, 1, 2)
        else:
            planes = self.preprocessor.batch(images, normalised=takes == "normalised").numpy()
        arranged = planes.transpose(0, 2, 3, 1) if self._signature.channels_last else planes
        return arranged.astype(self._signature.input.dtype, order="C")

    def _scores_among(self, outputs: list[np.ndarray], batch: int) -> np.ndarray:
        """The first output with a value for each class. An export may also give embeddings or labels."""
        floats = [each for each in outputs if each.dtype.kind == "f" and each.size]
        rows = [each.reshape(batch, -1) for each in floats if batch == 1 or each.shape[:1] == (batch,)]
        if not rows:
            shapes = ", ".join(f"{each.dtype} {list(each.shape)}" for each in outputs[:5])
            raise self._runtime.misshapen(
                f"gives {shapes or 'nothing'} for {batch} tiles, not a row of scores for each"
            )
        return next((each for each in rows if each.shape[1] == len(self.preprocessor.model.classes)), rows[0])


class ExportedBackend:
    head = None
    layers = None

    def __init__(
        self,
        runtime: Runtime,
        preprocessor: Preprocessor,
        progress: Progress,
        takes: ServedInput = "normalised",
        open_cache: Callable[[Embeddings], EmbeddingCache] | None = None,
    ) -> None:
        self.runtime, self._preprocessor, self._progress = runtime, preprocessor, progress
        self._model = preprocessor.model
        self.takes: ServedInput = "0-255" if runtime.signature.input.dtype == "uint8" else takes
        self.normalises = self.takes == "normalised" and preprocessor.custom is None
        self._embedder = Embedder(_ExportedNetwork(runtime, preprocessor, self.takes), progress, open_cache)
        self.notes: list[str] = []

    @property
    def inference(self) -> Inference:
        return self._embedder.inference

    def taking(self, takes: ServedInput) -> "ExportedBackend":
        """The same model, fed pixels in another range."""
        other = ExportedBackend(self.runtime, self._preprocessor, self._progress, takes)
        other._gives_probabilities = self._gives_probabilities
        return other

    def probe(self) -> Probes:
        prober = self._embedder.prober
        return Probes([Outputs(self._logits(rows[:, 0])) for rows in prober.batches], prober.seconds_a_tile)

    def score(
        self, loaders: Sequence[Loader], activity: str, *, normalised: bool = True, own_pooling_only: bool = False
    ) -> Outputs:
        return Outputs(self._logits(self._by_class(loaders, activity, normalised=normalised)))

    def probabilities(self, loaders: Sequence[Loader], activity: str) -> Floats:
        """A model's own probabilities are left as they are, so that another last activation shows."""
        raw = self._by_class(loaders, activity)
        return raw if self._gives_probabilities else probabilities(raw, self._model)

    def forget(self) -> None:
        self._embedder.forget()

    @cached_property
    def _gives_probabilities(self) -> bool:
        """The probes are so unlike each other that logits would not all stay between 0 and 1."""
        raw = np.concatenate(self._embedder.prober.batches)
        return bool(0 <= raw.min() < raw.max() <= 1 + 1e-6)

    def _logits(self, raw: Floats) -> Floats:
        if not self._gives_probabilities:
            return raw
        tiny = np.finfo(np.float32).tiny
        logits = np.log(np.maximum(raw, tiny))
        if self._model.output == "sigmoid":
            return np.asarray(logits - np.log(np.maximum(1 - raw, 2.0**-25)))
        if (np.abs(raw.sum(axis=1) - 1) > _SUM_TOLERANCE).any():
            raise self.runtime.misshapen("gives probabilities that do not sum to 1, and model.output is softmax")
        return np.asarray(logits)

    def _by_class(self, loaders: Sequence[Loader], activity: str, *, normalised: bool = True) -> Floats:
        raw = self._embedder.embed(loaders, activity, normalised=normalised)[:, 0]
        if raw.shape[1] != len(self._model.classes):
            raise self.runtime.misshapen(
                f"gives {raw.shape[1]} values a tile, and model.classes has {len(self._model.classes)}"
            )
        return raw
