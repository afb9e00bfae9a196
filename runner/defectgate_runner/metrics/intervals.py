"""An interval for each metric."""

import math
from dataclasses import replace

import numpy as np

from defectgate_runner.metrics.noise import Jackknife
from defectgate_runner.metrics.regions import RegionMatches
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.summary import tile_metrics
from defectgate_runner.metrics.tile_table import numbered
from defectgate_runner.metrics.tiles import Floats, Mask


def intervals(scores: Scores, alpha: float = 0.05, *, unseen: bool = True) -> dict[str, tuple[float, float]]:
    """Covers the choice of groups and, with `unseen`, errors too rare to have shown, which a jackknife cannot see."""
    noise = Jackknife(scores)
    # What was never seen can still be expected this many times (Poisson).
    count = -math.log(alpha / 2)
    extremes = [tile_metrics(_with_more(scores, count, right=right)) for right in (False, True) if unseen]
    bounds = {}
    for name, values in tile_metrics(scores, noise.resamples).items():
        value, like = values[0], None if name == "intact_false_positives" else name
        margin = noise.margin(like, values[1:], alpha / 2)
        shifts = [0.0, *(float(each[name] - value) for each in extremes)]
        below, above = math.hypot(margin, min(shifts)), math.hypot(margin, max(shifts))
        bounds[name] = (max(0.0, float(value) - below), min(1.0, float(value) + above))
    return bounds


def region_intervals(scores: Scores, alpha: float = 0.05) -> dict[str, tuple[float, float]]:
    """Covers the choice of frames."""
    matches = RegionMatches(scores)
    if not (metrics := matches.metrics()):
        return {}
    if not matches.frames.any():
        return dict.fromkeys(metrics, (0.0, 1.0))
    table = matches.placed.table
    noise = Jackknife(matches.placed, table.groups if table.groups.any() else numbered(table.cells[:, 0].astype(str)))
    resampled, bounds = matches.resampled(noise.resamples), {}
    for name, value in metrics.items():
        like = "macro_ap" if name == "ap50_95" else name.removesuffix("50")
        margin = noise.margin(like, resampled[name][1:], alpha / 2)
        bounds[name] = (max(0.0, value - margin), min(1.0, value + margin))
    return bounds


def bounds_by_name(bounds: dict[str, tuple[float, float]]) -> dict[str, float]:
    """As a report lists them."""
    return {f"{name}_{side}": ends[at] for name, ends in bounds.items() for at, side in enumerate(("low", "high"))}


def _with_more(scores: Scores, count: float, *, right: bool) -> Scores:
    """The scores with `count` more tiles of each class and without it, on which the model is all right or all wrong."""
    tiles, rows = [], [scores.probabilities]
    flagged = _clearly_flagged(scores)

    def add(labels: dict[str, bool], like: Mask, *, flag: bool) -> None:
        weight = count * scores.mean(scores.weights, like)
        tiles.append(replace(scores.tiles[0], labels=dict.fromkeys(scores.classes) | labels, weight=weight))
        rows.append(flagged[None] * flag)

    for column, name in enumerate(scores.classes):
        add({name: True}, scores.labels[:, column] == 1, flag=right)
    add(dict.fromkeys(scores.ranked, False), (scores.labels == 0).any(axis=1), flag=not right)
    return replace(scores, tiles=scores.table.followed_by(tiles), probabilities=np.concatenate(rows))


def _clearly_flagged(scores: Scores) -> Floats:
    """Outputs that flag every class, each as surely as the surest quarter of its found tiles."""
    outputs = np.ones(len(scores.model.classes))
    for name in scores.classes:
        truth, confidence, flagged = scores.of_class(name)
        if (found := truth & flagged).any():
            outputs[scores.model.classes.index(name)] = np.quantile(confidence[found], 0.75)
    return outputs
