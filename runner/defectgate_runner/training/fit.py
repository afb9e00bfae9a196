"""Optimises the head on embeddings."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import nn
from torch.nn import functional

from defectgate_api.spec.model import ModelSpec
from defectgate_runner.backends.head import ACTIVATIONS, Embeddings, head_input
from defectgate_runner.checkpoint.reading import Tensors
from defectgate_runner.data.tiles import Tile
from defectgate_runner.errors import CannotJudge
from defectgate_runner.metrics.calibration import output_targets
from defectgate_runner.metrics.scores import label_matrix
from defectgate_runner.metrics.tile_table import UNKNOWN
from defectgate_runner.progress import Progress, silent
from defectgate_runner.training.recipe import Recipe


@dataclass(frozen=True)
class Examples:
    tiles: list[Tile]
    embeddings: Embeddings


@dataclass(frozen=True)
class Fitted:
    head: Tensors
    epoch: int
    validation_loss: float


def fit_head(
    model: ModelSpec, train: Examples, validation: Examples, recipe: Recipe, progress: Progress = silent
) -> Fitted:
    features, held_out = (torch.tensor(head_input(each.embeddings, model)) for each in (train, validation))
    objective = _Objective(model, train.tiles)
    targets, held_out_targets = objective.targets(train.tiles), objective.targets(validation.tiles)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        head = nn.Sequential(*_layers(model, features.shape[1], recipe.dropout))
        optimiser = torch.optim.AdamW(head.parameters(), lr=recipe.learning_rate, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, recipe.epochs, recipe.learning_rate / 10)
        best = Fitted({}, 0, math.inf)
        for epoch in range(1, recipe.epochs + 1):
            progress("Training the head", epoch, recipe.epochs)
            head.train()
            # Even batches, since a batch norm cannot train on a last batch of one.
            for batch in torch.randperm(len(features)).tensor_split(math.ceil(len(features) / recipe.batch_size)):
                optimiser.zero_grad()
                torch.autograd.backward(objective.loss(head(features[batch]), targets[batch]))
                optimiser.step()
            schedule.step()
            with torch.no_grad():
                loss = float(objective.loss(head.eval()(held_out), held_out_targets))
            if loss < best.validation_loss:
                best = Fitted(_without_dropout(head), epoch, loss)
            elif epoch - best.epoch >= recipe.patience:
                break
    if not best.head:
        raise CannotJudge("TrainingDiverged", "The validation loss was never finite.", "Lower --learning-rate.")
    return best


def _layers(model: ModelSpec, width: int, dropout: float) -> Iterator[nn.Module]:
    # Dropout on the embedding too: a few photographs of a rare class are otherwise learnt by heart.
    yield nn.Dropout(dropout)
    for hidden in model.hidden:
        yield nn.Linear(width, hidden)
        if model.norm != "none":
            yield nn.BatchNorm1d(hidden) if model.norm == "batch" else nn.LayerNorm(hidden)
        yield ACTIVATIONS[model.activation]()
        yield nn.Dropout(dropout)
        width = hidden
    yield nn.Linear(width, len(model.classes))


def _without_dropout(head: nn.Sequential) -> Tensors:
    served = nn.Sequential(*(layer for layer in head if not isinstance(layer, nn.Dropout)))
    return {key: value.clone() for key, value in served.state_dict().items()}


class _Objective:
    """Cross-entropy for a softmax, or a loss for each class for a sigmoid, with rare classes weighted up."""

    def __init__(self, model: ModelSpec, train: list[Tile]) -> None:
        self._model = model
        unknown = (label_matrix(train, model.defects) == UNKNOWN).mean(axis=0)
        # A softmax learns from an intact tile only if every class is known, which a seldom labelled one would prevent.
        self._absent_unless_labelled = unknown > 0.5 if model.output == "softmax" else unknown == 1
        positives = self.targets(train).clamp(min=0).sum(dim=0).clamp(min=1)
        self._weights = (positives.max() / positives).clamp(max=20)

    def targets(self, tiles: list[Tile]) -> torch.Tensor:
        """1, 0 or UNKNOWN for each output. A class that no image labels is trained never to fire."""
        labels = label_matrix(tiles, self._model.defects)
        labels[(labels == UNKNOWN) & self._absent_unless_labelled] = 0
        return torch.tensor(output_targets(labels, self._model), dtype=torch.float32)

    def loss(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        present, known = targets.clamp(min=0), targets != UNKNOWN
        if self._model.output == "sigmoid":
            return functional.binary_cross_entropy_with_logits(logits, present, known.float(), pos_weight=self._weights)
        # Without a background class, an intact tile is trained towards equal scores, which no threshold flags.
        intact = (targets == 0).all(dim=1, keepdim=True)
        shares = torch.where(intact, 1 / targets.shape[1], present * self._weights / present.sum(1, True).clamp(min=1))
        return functional.cross_entropy(logits, shares)
