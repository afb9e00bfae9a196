"""Each slice's metrics beside the baseline's, worst first."""

from defectgate_api.report import SliceMetrics
from defectgate_runner.data.tiles import FEWEST_EXAMPLES
from defectgate_runner.metrics.intervals import bounds_by_name, intervals
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.slices import slice_metrics

# A retrain moves a slice this far for no reason.
_NOTABLE_DROP = 0.1


def describe_slices(scores: Scores, baseline: Scores | None) -> list[SliceMetrics]:
    described = []
    for part, members in scores.table.slices.items():
        own = scores.only(members)
        metrics = slice_metrics(own)
        # A slice's mean leaves out its rare classes, which the mean that has an interval does not.
        bounds = {name: ends for name, ends in intervals(own).items() if name in metrics and "macro_" not in name}
        record = SliceMetrics(
            column=part.column,
            value=part.value,
            tiles=len(members),
            examples=own.examples,
            metrics=metrics | bounds_by_name(bounds),
            baseline_metrics=slice_metrics(baseline.only(members)) if baseline else {},
        )
        described.append((_rank(record, int(own.intact.sum())), record))
    return [record for _, record in sorted(described, key=lambda each: each[0])]


def _rank(part: SliceMetrics, intact_tiles: int) -> tuple[float, float]:
    """Notable drops come first, then the lowest metrics. A metric with too few examples does not count."""
    classes = [name for name, count in part.examples.items() if count >= FEWEST_EXAMPLES]

    def telling(metrics: dict[str, float]) -> dict[str, float]:
        names = (f"class_{name}_{kind}" for name in classes for kind in ("recall", "f1"))
        values = {name: metrics[name] for name in names if name in metrics}
        if intact_tiles >= FEWEST_EXAMPLES and "intact_false_positives" in metrics:
            values["intact"] = 1 - metrics["intact_false_positives"]
        return values

    now, before = telling(part.metrics), telling(part.baseline_metrics)
    drop = max((before[name] - now[name] for name in now.keys() & before.keys()), default=0)
    return -drop if drop > _NOTABLE_DROP else 0, min(now.values(), default=2)
