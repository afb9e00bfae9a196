"""The metrics that a report lists."""

import numpy as np

from defectgate_runner.metrics.regions import RegionMatches
from defectgate_runner.metrics.resamples import Resamples
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tiles import Floats, Mask, Weights, average_precision, f1, ratio

CLASS_METRICS = ("recall", "precision", "f1", "ap", "ap50")


def headline(scores: Scores, resamples: Resamples | None = None) -> dict[str, Floats]:
    """Tile AP and F1 by class, and their means. A class without negatives has its recall in their place.

    Each metric estimates the whole set. With `resamples`, it has a value for each of their rows.
    """
    weights, metrics = resamples or scores.weights, {}
    for name in scores.classes:
        (truth, confidence, flagged), counted = scores.of_class(name), weights[scores.known(name)]
        if name in scores.ranked:
            metrics[f"class_{name}_ap"] = average_precision(truth, confidence, counted)
            metrics[f"class_{name}_f1"] = f1(truth, flagged, counted)
        else:
            metrics[f"class_{name}_recall"] = _rate(flagged, truth, counted)
    for kind in ("ap", "f1") if scores.ranked else ():
        metrics[f"macro_{kind}"] = np.mean([metrics[f"class_{name}_{kind}"] for name in scores.ranked], axis=0)
    return metrics


def tile_metrics(scores: Scores, resamples: Resamples | None = None) -> dict[str, Floats]:
    """The headline, with each class's precision and recall, and the share of intact tiles that are flagged."""
    weights, metrics = resamples or scores.weights, headline(scores, resamples)
    for name in scores.ranked:
        (truth, _, flagged), counted = scores.of_class(name), weights[scores.known(name)]
        metrics[f"class_{name}_precision"] = _rate(truth, flagged, counted)
        metrics[f"class_{name}_recall"] = _rate(flagged, truth, counted)
    if scores.intact.any():
        metrics["intact_false_positives"] = _rate(np.asarray(scores.flags.any(axis=1)), scores.intact, weights)
    return metrics


def summarise(scores: Scores) -> dict[str, float]:
    metrics = {name: float(value) for name, value in tile_metrics(scores).items()}
    metrics["prediction_entropy"] = scores.mean(_entropies(scores.probabilities), scores.defective)
    return metrics | RegionMatches(scores).metrics()


def _rate(held: Mask, among: Mask, weights: Weights) -> Floats:
    return ratio(weights @ (held & among), weights @ among)


def _entropies(probabilities: Floats) -> Floats:
    # Scaling each row to a sum of 1 changes nothing for a softmax, and gives a sigmoid the same measure.
    padded = probabilities.astype(np.float64) + 1e-30
    shares = padded / padded.sum(axis=1, keepdims=True)
    return np.asarray(-(shares * np.log(shares)).sum(axis=1))


def squared_error(scores: Scores) -> float:
    """The mean squared error of the known labels, with each class's positives weighing as much as its negatives."""
    # A class without negatives would reward whatever raises the scores.
    errors, columns = (scores.confidences - scores.labels) ** 2, [scores.classes.index(name) for name in scores.ranked]
    sides = [errors[scores.labels[:, at] == side, at] for at in columns for side in (0, 1)]
    return float(np.mean([side.mean() for side in sides if side.size] or 0))
