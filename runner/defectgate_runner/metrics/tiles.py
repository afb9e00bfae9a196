"""Measures of one class over tiles. `weights` is how much each tile counts. With Resamples, each gives a value."""

import numpy as np
from numpy.typing import NDArray

from defectgate_runner.metrics.resamples import Resamples

Mask = NDArray[np.bool_]
Floats = NDArray[np.floating]
Indices = NDArray[np.intp]
Weights = Floats | Resamples


def ratio(numerator: Floats | float, denominator: Floats | float) -> Floats:
    """0 where there is nothing to count."""
    return np.asarray(numerator / np.where(np.equal(denominator, 0), 1, denominator))


def share(mask: Mask | np.bool_, weights: Floats | None = None) -> float:
    return float(np.average(mask, weights=weights)) if mask.size else 0.0


def precision_recall(truth: Mask, scores: Floats, weights: Floats | None = None) -> tuple[Floats, Floats, Floats]:
    """Precision and recall at each distinct score, and those scores, from the highest down."""
    order = np.argsort(-scores, kind="stable")
    ranked = scores[order]
    counted = np.ones(len(order)) if weights is None else weights[order]
    last_of_tie = np.append(ranked[1:] != ranked[:-1], True)
    found = np.cumsum(counted * truth[order])[last_of_tie]
    flagged = np.cumsum(counted)[last_of_tie]
    return ratio(found, flagged), ratio(found, found[-1:]), ranked[last_of_tie]


def average_precision(truth: Mask, scores: Floats, weights: Weights | None = None) -> Floats:
    """Recall rises only at the scores of true tiles, so each tile is counted at the first of those that flags it."""
    counted = np.ones(len(truth)) if weights is None else weights
    cuts = np.unique(-scores[truth])
    steps, size = np.searchsorted(cuts, -scores), len(cuts) + 1

    def mean_precision(found: np.ndarray, flagged: np.ndarray) -> Floats:
        precision = ratio(found.cumsum(axis=-1), flagged.cumsum(axis=-1))
        return ratio((found * precision).sum(axis=-1), found.sum(axis=-1))

    if not isinstance(counted, Resamples):
        return mean_precision(np.bincount(steps[truth], counted[truth], size), np.bincount(steps, counted, size))
    found, flagged = counted[truth].totals_by(steps[truth], size), counted.totals_by(steps, size)
    return np.concatenate(list(map(mean_precision, found, flagged)))


def f1(truth: Mask, flagged: Mask, weights: Weights | None = None) -> Floats:
    counted = np.ones(len(truth)) if weights is None else weights
    return ratio(2 * (counted @ (truth & flagged)), counted @ truth + counted @ flagged)


def best_threshold(truth: Mask, scores: Floats, weights: Floats | None = None) -> float:
    """The threshold with the highest F1, midway between the two scores that it separates."""
    precision, recall, cuts = precision_recall(truth, scores, weights)
    best = int(np.argmax(ratio(2 * precision * recall, precision + recall)))
    return float(cuts[best] + np.append(cuts, 0)[best + 1]) / 2


def auc(truth: Mask, scores: Floats, weights: Floats | None = None) -> float:
    """The chance that a tile with the class outscores one without it."""
    counted = np.ones(len(truth)) if weights is None else weights
    _, ranks = np.unique(scores, return_inverse=True)
    having, lacking = np.bincount(ranks, counted * truth), np.bincount(ranks, counted * ~truth)
    return float(ratio(having @ (lacking.cumsum() - lacking / 2), having.sum() * lacking.sum()))


def effective_count(weights: Floats) -> float:
    """How many tiles of equal weight would tell as much (Kish)."""
    return float(ratio(weights.sum() ** 2, weights @ weights))
