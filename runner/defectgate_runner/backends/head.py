"""The MLP head, built from its own tensors."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from defectgate_api.spec.model import ModelSpec
from defectgate_runner.checkpoint.reading import Tensors
from defectgate_runner.facts.weights import HeadLayer
from defectgate_runner.metrics import outputs
from defectgate_runner.metrics.tiles import Floats

Embeddings = NDArray[np.float32]
"""Tiles by vector by width. The vectors are the CLS token, the mean of the patch tokens, and then the CLS tokens of
earlier blocks, latest first. Keeping them all lets any head be scored without the backbone. Where every head reads
the CLS token alone, there may be only that."""

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
ACTIVATIONS: dict[str, type[nn.Module]] = {"gelu": nn.GELU, "relu": nn.ReLU}
_TILES_AT_ONCE = 2**14


def head_input(embeddings: Embeddings, model: ModelSpec) -> Floats:
    tokens = [*range(model.layers, 1, -1), 0] if "cls" in model.pooling else []
    vectors = tokens + [1] * ("mean" in model.pooling)
    # One vector needs no copy, which for a million tiles would take gigabytes.
    joined = embeddings[:, vectors if len(vectors) > 1 else vectors[0]].reshape(len(embeddings), -1)
    if model.normalize == "l2":
        with np.errstate(all="ignore"):
            return np.asarray(joined / np.maximum(np.linalg.norm(joined, axis=1, keepdims=True), 1e-12))
    return joined


def reads_cls_alone(model: ModelSpec) -> bool:
    return (model.pooling, model.layers) == ("cls", 1)


def head_layers(tensors: Tensors) -> list[HeadLayer]:
    indices = sorted({int(index) for key in tensors if (index := key.partition(".")[0]).isdecimal()})
    return [layer for index in indices if (layer := _layer(index, tensors))]


def _layer(index: int, tensors: Tensors) -> HeadLayer | None:
    weight = tensors.get(f"{index}.weight")
    if weight is None or weight.ndim not in (1, 2):
        return None
    if weight.ndim == 2:
        return HeadLayer(index, "linear", inputs=weight.shape[1], outputs=weight.shape[0])
    return HeadLayer(index, "batch" if f"{index}.running_mean" in tensors else "layer", len(weight), len(weight))


def empty_head(layers: list[HeadLayer], activation: str) -> nn.Sequential:
    with torch.device("meta"):
        return nn.Sequential(*_modules({layer.index: layer for layer in layers}, activation))


def _modules(layers: dict[int, HeadLayer], activation: str) -> Iterator[nn.Module]:
    for index in range(max(layers, default=-1) + 1):
        match layers.get(index):
            case None:
                yield ACTIVATIONS[activation]()
            case HeadLayer(kind="linear") as layer:
                yield nn.Linear(layer.inputs, layer.outputs)
            case HeadLayer(kind="batch", inputs=width):
                yield nn.BatchNorm1d(width)
            case HeadLayer(inputs=width):
                yield nn.LayerNorm(width)


class Head:
    """Runs on the CPU, where it costs milliseconds and gives the same scores whatever made the embeddings."""

    def __init__(self, tensors: Tensors, model: ModelSpec) -> None:
        self.tensors, self.model = tensors, model
        self.module = empty_head(head_layers(tensors), model.activation)
        self.module.load_state_dict(tensors, assign=True)
        self.module.to(DTYPES[model.precision]).eval()

    @property
    def first_layer(self) -> Floats | None:
        """The weights that meet the embedding, unless a norm comes first."""
        layer = next(iter(self.module), None)
        return layer.weight.detach().float().numpy() if isinstance(layer, nn.Linear) else None

    def pooled(self, embeddings: Embeddings) -> Floats:
        return head_input(embeddings, self.model)

    @torch.inference_mode()
    def logits(self, embeddings: Embeddings) -> Floats:
        """One column for each of `model.classes`."""
        parts = np.array_split(embeddings, 1 + len(embeddings) // _TILES_AT_ONCE)
        features = (torch.tensor(self.pooled(part)).to(DTYPES[self.model.precision]) for part in parts)
        return np.asarray(torch.cat(list(map(self.module, features))).float(), np.float32)

    def probabilities(self, embeddings: Embeddings) -> Floats:
        return outputs.probabilities(self.logits(embeddings), self.model)
