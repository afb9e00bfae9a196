"""How far healthy retrains differ from each other, and whether a model differs more. It needs no labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from defectgate_runner.metrics.noise import Jackknife, t_quantile
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.summary import headline
from defectgate_runner.metrics.tile_table import UNKNOWN, Slice
from defectgate_runner.metrics.tiles import Floats, Indices, Mask, ratio

FEWEST_MODELS = 5
ALPHA, LEAST_WIDTH = 0.02, 0.15
_FEWEST_SLICE_TILES = 30
# Added before a logarithm is taken, so that a change between two tiny values is no large change.
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Cohort:
    """Healthy models on the same tiles, oldest first."""

    models: list[Scores]
    releases: list[int]
    """For each model, the number of its release. Those that the manifest names have 0."""

    @property
    def declared(self) -> list[Scores]:
        """Those that the manifest names, if they are enough to make a range by themselves."""
        count = self.releases.count(0)
        return self.models[:count] if count >= FEWEST_MODELS else []

    @property
    def centre(self) -> list[Scores]:
        """Later releases are left out, so that slow decay cannot move it."""
        return self.models[: max(FEWEST_MODELS, self.releases.count(0))]

    @cached_property
    def headlines(self) -> list[dict[str, Floats]]:
        return [headline(scores) for scores in self.models]

    def spread(self, values: Floats) -> tuple[Floats, int]:
        """The standard deviation over the first axis, and its degrees of freedom. A steady drift does not widen it."""
        design = np.vander(self.releases, 2 if len(set(self.releases)) > 2 else 1).astype(np.float64)
        residuals = values - np.tensordot(design @ np.linalg.pinv(design), values, 1)
        freedom = len(design) - design.shape[1]
        return np.sqrt((residuals**2).sum(axis=0) / freedom), freedom


@dataclass(frozen=True)
class Departure:
    class_name: str
    measure: Literal["ranking", "score"]
    where: Slice | None
    value: float
    """The rank correlation with the healthy models, or the mean score."""
    usual: float
    excess: float
    """Its distance from the centre, as a multiple of what is allowed."""


@dataclass(frozen=True)
class HealthyRange:
    candidate: Scores
    """On the labelled tiles, and then on the unlabelled ones."""
    current: Cohort
    spread_from: Cohort
    """The current cohort, or the one before it while the current one is too small to show a spread."""

    def departures(self, alpha: float = ALPHA, least: float = LEAST_WIDTH) -> list[Departure]:
        """Where the model is outside the prediction interval, furthest first. `least` is the interval's least width."""
        # Ranking, score and slices each get a third of alpha, so that adding slices blunts neither of the others.
        level = alpha / 3 / len(self.candidate.classes)
        found = [*self._by_ranking(level, 2 * least), *self._by_score(level / 2, least)]
        return sorted((each for each in found if not each.excess <= 1), key=lambda each: -each.excess)

    def gain(self, names: list[str], alpha: float) -> tuple[float, float]:
        """The rise over the centre in the mean of these metrics, and its one-sided margin of error."""
        rows = np.flatnonzero(~self.unlabelled)
        noise = Jackknife(self.candidate.only(rows))

        def quality(scores: Scores) -> Floats:
            labelled = replace(scores, probabilities=scores.probabilities[rows], tiles=noise.scores.tiles)
            metrics = headline(labelled, noise.resamples)
            return np.asarray(np.mean([metrics[name] for name in names], axis=0))

        gains = quality(self.candidate) - np.mean([quality(each) for each in self.current.centre], axis=0)
        return float(gains[0]), noise.margin(None, gains[1:], alpha)

    def metrics_of(self, classes: set[str]) -> list[str]:
        own = {f"class_{name}_{kind}" for name in classes for kind in ("ap", "f1", "recall")}
        return [name for name in self.centre_metrics if name in own]

    @cached_property
    def centre_metrics(self) -> dict[str, float]:
        each = self.current.headlines[: len(self.current.centre)]
        return {name: float(np.mean([metrics[name] for metrics in each])) for name in each[0]}

    @cached_property
    def metric_spread(self) -> dict[str, float]:
        """The standard deviation of each AP and F1 between retrains."""
        each = self.spread_from.headlines
        deviations, _ = self.spread_from.spread(np.array([list(metrics.values()) for metrics in each]))
        return dict(zip(each[0], deviations.tolist(), strict=True))

    @cached_property
    def unlabelled(self) -> Mask:
        return np.asarray((self.candidate.labels == UNKNOWN).all(axis=1))

    @cached_property
    def _distances(self) -> tuple[Floats, Floats]:
        """The rank distances of the healthy models and of the candidate. A run asks for departures several times."""
        (own,) = _rank_distances([self.candidate], self.current.centre)
        return _rank_distances(self.spread_from.models, self.spread_from.centre), own

    def _allowed(self, healthy: Floats, alpha: float, least: float) -> Floats:
        deviation, freedom = self.spread_from.spread(healthy)
        width = t_quantile(1 - alpha, freedom) * deviation * np.sqrt(1 + 1 / len(self.current.centre))
        return np.asarray(np.maximum(width, least))

    def _by_ranking(self, alpha: float, least: float) -> list[Departure]:
        healthy, own = self._distances
        usual = healthy[: len(self.spread_from.centre)]

        def own_share(distance: Floats) -> Floats:
            """Half of the distance between two healthy models is the other one's doing."""
            return np.asarray(np.log(np.maximum(distance - usual.mean(axis=0) / 2, 0) + _NEGLIGIBLE))

        excess = (own_share(own) - own_share(usual).mean(axis=0)) / self._allowed(own_share(healthy), alpha, least)
        return [
            Departure(name, "ranking", None, 1 - own[at], 1 - usual[:, at].mean(), excess[at])
            for at, name in enumerate(self.candidate.classes)
        ]

    def _by_score(self, alpha: float, least: float) -> list[Departure]:
        members = self.candidate.table.slices
        slices = {where: tiles for where, tiles in members.items() if len(tiles) >= _FEWEST_SLICE_TILES}

        def means(models: list[Scores]) -> Floats:
            """Models by places by classes. The first place is the whole set."""
            places: list[slice | Indices] = [slice(None), *slices.values()]
            return np.array([[each[at].mean(axis=0) for at in places] for each in map(_relative_to_threshold, models)])

        def levels(values: Floats) -> Floats:
            """A slice counts by how it differs from the whole set, since a retrain moves all slices together."""
            odds = np.log((values + _NEGLIGIBLE) / (1 - values + _NEGLIGIBLE))
            return np.concatenate([odds[:, :1], odds[:, 1:] - odds[:, :1]], axis=1)

        own, centre = means([self.candidate]), means(self.current.centre)
        healthy = levels(means(self.spread_from.models))
        in_slices = self._allowed(healthy[:, 1:], alpha / max(len(slices), 1), 2 * least)
        allowed = np.concatenate([self._allowed(healthy[:, :1], alpha, least), in_slices])
        excess = np.abs(levels(own)[0] - levels(centre).mean(axis=0)) / allowed
        return [
            Departure(name, "score", where, own[0, place, at], centre[:, place, at].mean(), excess[place, at])
            for place, where in enumerate([None, *slices])
            for at, name in enumerate(self.candidate.classes)
        ]


def _relative_to_threshold(scores: Scores) -> Floats:
    """Confidences, rescaled so that the threshold is at one half. Models with other thresholds then compare."""
    thresholds = np.array([scores.model.thresholds[name] for name in scores.classes])
    above = scores.confidences * (1 - thresholds)
    return np.asarray(above / (above + (1 - scores.confidences) * thresholds))


def _rank_distances(models: list[Scores], centre: list[Scores]) -> Floats:
    """Models by classes: one minus the mean rank correlation with the centre's other models."""

    def correlations(at: int) -> list[np.floating]:
        distinct = {id(each): each for each in (*models, *centre)}
        ranks = {key: _unit_ranks(each.confidences[:, at]) for key, each in distinct.items()}
        others = list(map(id, centre))
        return [np.mean([ranks[own] @ ranks[other] for other in others if other != own]) for own in map(id, models)]

    return np.subtract(1, np.column_stack([correlations(at) for at in range(len(models[0].classes))]))


def _unit_ranks(values: Floats) -> Floats:
    _, positions, ties = np.unique(values, return_inverse=True, return_counts=True)
    centred = (ties.cumsum() - ties / 2)[positions] - len(values) / 2
    return ratio(centred, float(np.linalg.norm(centred)))
