"""Temperature scaling, and how well confidence matches accuracy."""

from dataclasses import dataclass

import numpy as np

from defectgate_api.spec.model import BACKGROUND, ModelSpec
from defectgate_api.uncertainty import Calibration, ReliabilityBin
from defectgate_runner.metrics.outputs import probabilities
from defectgate_runner.metrics.tile_table import UNKNOWN, numbered
from defectgate_runner.metrics.tiles import Floats

_TEMPERATURES = np.geomspace(1 / 4, 16, 61)
_FOLDS, _BINS = 5, 10


def output_targets(labels: np.ndarray, model: ModelSpec) -> np.ndarray:
    """1, 0 or UNKNOWN for each output, from the labels of `model.defects`."""
    if BACKGROUND not in model.classes:
        return labels
    intact = np.where((labels == 1).any(axis=1), 0, np.where((labels == 0).all(axis=1), 1, UNKNOWN))
    return np.insert(labels, model.classes.index(BACKGROUND), intact, axis=1)


@dataclass(frozen=True)
class Calibrator:
    model: ModelSpec
    logits: Floats
    targets: np.ndarray
    weights: Floats | float = 1.0
    """How many tiles of the whole set each one stands for."""

    def losses(self, temperature: float | Floats, smoothing: float = 0) -> Floats:
        """Each tile's log loss."""
        logits, present = self.logits.astype(np.float64) / temperature, self.targets == 1
        if self.model.output == "sigmoid":
            wanted, known = np.abs(present - smoothing), self.targets != UNKNOWN
            each = np.logaddexp(0, logits) - wanted * logits
            return np.asarray((each * known).sum(axis=1) / known.sum(axis=1).clip(1))
        # A softmax without a background class answers an intact tile with equal scores.
        shares = np.where(present.any(axis=1, keepdims=True), present, 1.0) + smoothing
        surprise = np.logaddexp.reduce(logits, axis=1, keepdims=True) - logits
        return np.asarray((shares * surprise).sum(axis=1) / shares.sum(axis=1))

    def fit(self, groups: list[str]) -> tuple[float, Floats]:
        """The temperature to serve with, and for each tile one that was fitted without its group."""
        # Without smoothing, a model that makes no error here would be sharpened without limit.
        smoothing, units = 1 / (len(groups) + 2), numbered(groups)
        folds = (units if units.any() else np.arange(len(groups))) % _FOLDS
        losses = np.array(
            [np.bincount(folds, self.losses(each, smoothing) * self.weights, _FOLDS) for each in _TEMPERATURES]
        )
        by_fold = _TEMPERATURES[(losses @ (1 - np.eye(_FOLDS))).argmin(axis=0)]
        return float(_TEMPERATURES[losses.sum(axis=1).argmin()]), by_fold[folds, None]

    def measure(self, temperature: float | Floats) -> Calibration:
        outputs = np.where(self.targets == UNKNOWN, -1, probabilities(self.logits / temperature, self.model))
        confidence, correct = outputs.max(axis=1), self.targets[np.arange(len(outputs)), outputs.argmax(axis=1)]
        index = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
        weights, bins, error = np.broadcast_to(self.weights, index.shape), [], 0.0
        for own in (index == each for each in np.unique(index)):
            claimed, accuracy = (np.average(each[own], weights=weights[own]) for each in (confidence, correct))
            bins.append(ReliabilityBin(confidence=claimed, accuracy=accuracy, tiles=own.sum()))
            error += abs(claimed - accuracy) * weights[own].sum() / weights.sum()
        return Calibration(error=error, log_loss=np.average(self.losses(temperature), weights=weights), bins=bins)
