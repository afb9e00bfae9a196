"""A backbone that costs nothing, for the stories of policy and store, in which the weights do not matter.

Its tiles are 14 px wide and show their labels as bright columns, which the backbone reads back.
"""

import zlib
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from defectgate_api.spec.model import DEFECTS, ModelSpec
from defectgate_runner.backends.embedder import Embedder
from defectgate_runner.backends.head import Head
from defectgate_runner.backends.preprocess import Preprocessor
from defectgate_runner.backends.split import SplitBackend
from defectgate_runner.checkpoint.digests import tensor_digests
from defectgate_runner.checkpoint.layout import Weights, whole_checkpoint
from defectgate_runner.data.synthetic.sets import training_tiles
from defectgate_runner.training.fit import Examples, fit_head
from defectgate_runner.training.recipe import Recipe

SIDE = 14
FAKE_MODEL = {"backbone": "fake", "imageSize": SIDE}


def pixels_of(tile, seed=0):
    brightness = np.random.default_rng([seed, zlib.crc32(tile.name.encode())]).normal(70, 12, SIDE)
    brightness[: len(DEFECTS)] += [120 * bool(tile.labels.get(name)) for name in DEFECTS]
    return np.broadcast_to(brightness.clip(0, 255).astype(np.uint8)[None, :, None], (SIDE, SIDE, 3)).copy()


def loaded_by(tiles, loaders):
    """The same tiles from other loaders, which are in the order of `tiles.loaders`."""
    source = iter(loaders)
    core = [replace(tile, load=next(source)) for tile in tiles.core]
    variants = {name: [replace(each, load=next(source)) for each in group] for name, group in tiles.variants.items()}
    return replace(tiles, core=core, variants=variants)


def with_fake_pixels(tiles):
    shown = [*tiles.core, *(tiles.core[each.original] for group in tiles.variants.values() for each in group)]
    return loaded_by(tiles, [partial(pixels_of, tile) for tile in shown])


class FakeNetwork:
    side_by_side = False
    batch_size = None
    module = torch.nn.Identity()

    def __init__(self, backbone, model):
        self.preprocessor, self._backbone = Preprocessor(model, torch.device("cpu")), backbone

    def embed(self, images, *, normalised=True, cls_only=False):
        columns = self.preprocessor.batch(images, normalised=normalised).float()[:, 1].mean(dim=1)
        features = columns * self._backbone["norm.weight"] + self._backbone["norm.bias"]
        return torch.stack([features] * (1 if cls_only else 2), dim=1).numpy()


class FakeBlueprint:
    structure = None

    def __init__(self, request, checkpoint, backbone, sibling=None):
        def under(prefix, tensors):
            return {key.removeprefix(prefix): value for key, value in tensors.items() if key.startswith(prefix)}

        own = under("backbone.", checkpoint) or under("backbone.", backbone or {}) or sibling.weights.backbone
        self.weights, self.backbone_digests = Weights(own, under("head.", checkpoint), []), tensor_digests(own)
        self._model = request.spec.model
        same = sibling and sibling.backbone_digests == self.backbone_digests and sibling._model == self._model
        self._embedder = sibling._embedder if same else None

    def build(self, progress, cache):
        borrowed = self._embedder is not None
        self._embedder = self._embedder or Embedder(FakeNetwork(self.weights.backbone, self._model), progress)
        return SplitBackend(self._embedder, Head(self.weights.head, self._model), borrowed)


def trained_tensors():
    model, tiles = ModelSpec.model_validate(FAKE_MODEL), training_tiles(DEFECTS, 240, 0)
    backbone = {"norm.weight": torch.ones(SIDE), "norm.bias": torch.zeros(SIDE)}
    examples = Examples(tiles, FakeNetwork(backbone, model).embed([pixels_of(tile) for tile in tiles]))
    recipe = Recipe(epochs=12, dropout=0, learning_rate=1e-2)
    return whole_checkpoint(backbone, fit_head(model, examples, examples, recipe).head)
