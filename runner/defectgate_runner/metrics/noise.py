"""How far a metric could move on other data: a jackknife that leaves out one group of tiles at a time."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from defectgate_runner.metrics.resamples import Resamples
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.summary import headline
from defectgate_runner.metrics.tiles import Floats, Indices, f1, ratio

# Beyond this, groups are left out in batches, so that time stays linear in the number of tiles.
_MAX_BLOCKS = 128
FEWEST_TREND_POINTS = 5


def t_quantile(probability: float, degrees_of_freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, probability))


def sign_test(lost: int, gained: int) -> float:
    """The chance of so few gains among the changed tiles, if each is as likely to be gained as lost."""
    from scipy.special import bdtr

    return float(bdtr(gained, lost + gained, 0.5))


def downward_trend(values: list[float], alpha: float) -> float:
    """How far a metric drops with each checkpoint, if its slope is below zero at one-sided level `alpha`; else 0."""
    count = len(values)
    if count < FEWEST_TREND_POINTS:
        return 0.0
    steps, centred = np.arange(count) - (count - 1) / 2, np.array(values) - np.mean(values)
    slope = steps @ centred / (steps @ steps)
    error = np.sqrt(((centred - slope * steps) ** 2).sum() / (count - 2) / (steps @ steps))
    return float(-slope) if -slope > max(error * t_quantile(1 - alpha, count - 2), 1e-9) else 0.0


@dataclass(frozen=True)
class Drop:
    metric: str
    before: float
    after: float
    noise: float
    """The largest drop that chance explains."""

    @property
    def size(self) -> float:
        return self.before - self.after

    @property
    def beyond_noise(self) -> bool:
        return self.size > self.noise

    @property
    def relative(self) -> float:
        return 1 - self.after / self.before if self.before else 0.0


@dataclass(frozen=True)
class Jackknife:
    scores: Scores
    units: Indices | None = None
    """The number of each tile's unit of noise, if that is not its group."""

    @cached_property
    def resamples(self) -> Resamples:
        units = self.scores.table.groups if self.units is None else self.units
        if units.max() == 0:
            # One group says nothing of others; its tiles are the only units there are.
            units = np.arange(len(units))
        left_out_of = 1 + units % _MAX_BLOCKS
        return Resamples(self.scores.weights, left_out_of, int(left_out_of.max()) + 1)

    def margin(self, metric: str | None, left_out: Floats, alpha: float) -> float:
        """The one-sided margin of error of a metric, from its value with each block left out.

        `metric` names a metric of a class or of their mean, or is None for one to which every tile adds.
        """
        blocks = len(left_out)
        deviation = float(np.sqrt((blocks - 1) * left_out.var()))
        return t_quantile(1 - alpha, self._degrees_of_freedom[metric] if metric else blocks - 1) * deviation

    @cached_property
    def _degrees_of_freedom(self) -> dict[str, float]:
        """A class seen in three groups is a sample of three, however many others lack it."""
        freedom: dict[str, float] = {
            f"class_{name}": max(1, len(np.unique(self.resamples.left_out_of[labels == 1])) - 1)
            for name, labels in zip(self.scores.classes, self.scores.labels.T, strict=True)
        }
        # Satterthwaite's rule for a mean of equally noisy metrics.
        freedom["macro"] = min(self.resamples.rows - 2, len(freedom) ** 2 / sum(1 / each for each in freedom.values()))
        kinds = ("ap", "f1", "precision", "recall")
        return {f"{prefix}_{kind}": count for prefix, count in freedom.items() for kind in kinds}

    def drops_from(self, earlier: Scores, alpha: float) -> list[Drop]:
        """A paired test of each headline metric, with `alpha` shared among them."""
        before, after = headline(earlier, self.resamples), headline(self.scores, self.resamples)
        drops = []
        for name in (name for name in after if after[name][0] < before[name][0]):
            margin = self.margin(name, (before[name] - after[name])[1:], alpha / len(after))
            drops.append(Drop(name, float(before[name][0]), float(after[name][0]), margin))
        return drops

    def flag_shifts(self, earlier: Scores, name: str, alpha: float) -> list[Drop]:
        """Paired tests of a class's recall and specificity, which show a moved threshold far sooner than its F1."""
        truth, _, flagged = self.scores.of_class(name)
        counted = self.resamples[self.scores.known(name)]
        shifts = []
        for rate, tiles, metric in (("recall", truth, f"class_{name}_f1"), ("specificity", ~truth, None)):
            before, after = (
                ratio(counted @ (tiles & (flags == truth)), counted @ tiles)
                for flags in (earlier.of_class(name)[2], flagged)
            )
            margin = self.margin(metric, (before - after)[1:], alpha)
            shifts.append(Drop(f"class_{name}_{rate}", float(before[0]), float(after[0]), margin))
        return shifts

    def by_tile(self) -> "Jackknife":
        """The noise of these very images, with nothing said about other groups."""
        return replace(self, units=self.scores.table.names)

    def smallest_visible_drop(self, name: str, alpha: float) -> float | None:
        """The relative drop in a class's F1 at which losing found tiles, spread over the groups, beats the noise."""
        truth, _, flagged = self.scores.of_class(name)
        weights = self.resamples[self.scores.known(name)]
        found = np.random.default_rng(0).permutation(np.flatnonzero(truth & flagged))
        before, metrics = f1(truth, flagged, weights), 2 * len(self.scores.classes) + 2
        for lost in np.unique(np.geomspace(1, max(len(found), 1), 24).round().astype(int)):
            fewer = flagged.copy()
            fewer[found[:lost]] = False
            drops = before - f1(truth, fewer, weights)
            if drops[0] > self.margin(f"class_{name}_f1", drops[1:], alpha / metrics):
                return float(drops[0] / before[0])
        return None
