"""The model that the manifest declares: a timm backbone under an MLP head."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from defectgate_api.spec.model import ModelSpec
from defectgate_runner.backends.cache import EmbeddingCache
from defectgate_runner.backends.cache_area import CacheArea
from defectgate_runner.backends.device import gpu_errors
from defectgate_runner.backends.embedder import Embedder
from defectgate_runner.backends.frozen_outputs import FrozenOutputs
from defectgate_runner.backends.head import Head, empty_head, head_layers
from defectgate_runner.backends.input_keys import input_settings
from defectgate_runner.backends.preprocess import Preprocessor
from defectgate_runner.backends.protocol import Blueprint
from defectgate_runner.backends.split import SplitBackend
from defectgate_runner.backends.timm_import import import_timm
from defectgate_runner.checkpoint.digests import digests_beside
from defectgate_runner.checkpoint.layout import Weights
from defectgate_runner.checkpoint.reading import Tensors
from defectgate_runner.checkpoint.recognition import recognise_backbone, shapes
from defectgate_runner.digests import digest_of
from defectgate_runner.facts.trained_blocks import block_count, trained_names
from defectgate_runner.facts.weights import Structure
from defectgate_runner.progress import Progress
from defectgate_runner.request import RunRequest
from defectgate_runner.store.blobs import Blobs


def embedding_settings(model: ModelSpec) -> dict[str, object]:
    """What decides an embedding, beside the weights and the resized pixels."""
    return model.model_dump(include={"backbone", "image_size", "mean", "std", "precision"})


class DeclaredBlueprint:
    def __init__(
        self, weights: Weights, request: RunRequest, preprocessor: Preprocessor, sibling: Blueprint | None = None
    ) -> None:
        """A checkpoint with the sibling's backbone, or with none, shares the sibling's network."""
        self._request, self._model, self._preprocessor = request, request.spec.model, preprocessor
        known = (sibling.weights.backbone, sibling.backbone_digests) if sibling and sibling.weights else ({}, {})
        with ThreadPoolExecutor(1) as pool:
            hashing = pool.submit(digests_beside, weights.backbone, *known)
            # Importing timm takes seconds: broken files are refused before it, and hashing runs beside it.
            import_timm()
            from defectgate_runner.backends.network import embedding_width, empty_backbone, fit_positions

            self.weights, self.backbone_digests = weights, hashing.result()
        self._lender: DeclaredBlueprint | None = None
        if isinstance(sibling, DeclaredBlueprint):
            if not weights.backbone:
                self.weights = replace(weights, backbone=sibling.weights.backbone)
                self.backbone_digests = sibling.backbone_digests
            alike = embedding_settings(sibling._model) == embedding_settings(self._model)
            alike &= sibling._model.layers >= self._model.layers
            self._lender = sibling if alike and self.backbone_digests == sibling.backbone_digests else None
        self._module: Any = self._lender._module if self._lender else empty_backbone(self._model)
        self._fitted: Tensors = (
            self._lender._fitted if self._lender else fit_positions(self.weights.backbone, self._module)
        )
        self._width = embedding_width(self._module)
        self._embedder: Embedder | None = None

    @property
    def shares_network(self) -> bool:
        """Whether the sibling's embeddings are this model's too."""
        return self._lender is not None

    @property
    def structure(self) -> Structure:
        head, layers = self.weights.head, head_layers(self.weights.head)
        expected_head = empty_head(layers, self._model.activation).state_dict()
        expected = shapes(self._module.state_dict(), "backbone.") | shapes(expected_head, "head.")
        actual = shapes(self._fitted, "backbone.") | shapes(head, "head.") | dict.fromkeys(self.weights.stray, ())
        width = self._width * self._model.joined_vectors
        return Structure(self._model, expected, actual, layers, width, recognise_backbone(actual))

    def build(self, progress: Progress, cache: Blobs | None) -> SplitBackend:
        head = Head(self.weights.head, self._model)
        if self._lender and self._lender._embedder:
            return SplitBackend(self._lender._embedder, head, borrowed=True)
        self._embedder = self.embedder(progress, cache)
        return SplitBackend(self._embedder, head)

    def embedder(self, progress: Progress, cache: Blobs | None = None) -> Embedder:
        """The backbone alone."""
        from defectgate_runner.backends.backbone import Backbone

        with gpu_errors():
            backbone = Backbone(self._module, self._fitted, self._preprocessor)
        if cache is None:
            return Embedder(backbone, progress)
        model, digests = self._model, self.backbone_digests
        settings = model.backbone, input_settings(self._preprocessor)
        area, frozen = CacheArea(cache, self._request), None
        if backbone.frozen_blocks:
            later = trained_names(digests, block_count(digests) - backbone.frozen_blocks)
            key = digest_of({name: digests[name] for name in digests.keys() - later}, *settings, "frozen")
            frozen = FrozenOutputs(backbone, partial(EmbeddingCache, area, key, model.precision))
        key = digest_of(digests, *settings, model.layers)
        return Embedder(backbone, progress, partial(EmbeddingCache, area, key, model.precision), frozen)
