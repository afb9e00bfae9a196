"""The model against healthy retrains."""

from dataclasses import replace
from statistics import fmean

from defectgate_runner.checks.base import CheckResult, Family, Rule, failed, passed
from defectgate_runner.facts.healthy import Gain, Standing
from defectgate_runner.metrics.healthy import ALPHA, LEAST_WIDTH, Departure, HealthyRange
from defectgate_runner.metrics.summary import headline
from defectgate_runner.phrases import listing

HEALTHY = Family("Healthy retrains")

_UNLIKE = "Compare its training data and settings with those of the healthy models."
_LABELS_ALPHA = 0.05
_LARGE_RISE = 0.1


def _described(departure: Departure) -> str:
    name, value, usual = departure.class_name, departure.value, departure.usual
    if departure.measure == "ranking":
        return f"its ranking of {name} correlates {value:.3f} with theirs, where they reach {usual:.3f}"
    where = f" at {departure.where}" if departure.where else ""
    return f"its mean score for {name}{where} is {value:.3f}, where theirs is {usual:.3f}"


def _error_removed(before: float, after: float) -> float:
    return (after - before) / max(1 - before, 1e-9)


def _learnt_by_heart(healthy: HealthyRange, rule: Rule) -> bool:
    before, after = healthy.centre_metrics.get("macro_ap", 0), float(headline(healthy.candidate).get("macro_ap", 0))
    return after - before > _LARGE_RISE and _error_removed(before, after) > rule["perfect"]


def _only_shifted(departures: list[Departure]) -> bool:
    """As by a moved bias. Such a model has learnt nothing new, so a gain on a few labels is likely to be luck."""
    return all(each.measure == "score" for each in departures) and any(each.where is None for each in departures)


def _ranks_far_better(healthy: HealthyRange, classes: set[str]) -> bool:
    """F1 on a few labels is noisy enough to hide that."""
    if not (names := [name for name in healthy.metrics_of(classes) if name.endswith("_ap")]):
        return False
    gain, margin = healthy.gain(names, _LABELS_ALPHA)
    return gain > max(margin, _LARGE_RISE / 2)


def _let_through(detail: str, *, better: bool) -> CheckResult:
    """The range follows only a better model, so that small losses cannot lead it away."""
    return replace(passed(detail), effect="moves_range" if better else "stays_outside_range")


def _dropped(healthy: HealthyRange, classes: set[str], rule: Rule) -> list[str]:
    own, usual = headline(healthy.candidate), healthy.centre_metrics
    return [
        f"{name} is {own[name]:.3f} against their {usual[name]:.3f}"
        for name in healthy.metrics_of(classes)
        if own[name] < (1 - rule["max"]) * usual[name]
    ]


@HEALTHY.check(
    "healthy_range",
    "critical",
    "The model ranks and scores each class as the healthy models do. Their range is set at the level `alpha`, and is "
    "at least `least` wide. A model outside it passes if its AP and F1 are higher by `gain`, or if your labels on the "
    "disputed tiles show an F1 that is lower by at most the share `max`. Good test scores do not excuse a model that "
    "removes the share `perfect` of the error, since it may have been trained on those tiles.",
    _UNLIKE,
    alpha=ALPHA,
    least=LEAST_WIDTH,
    gain=0.01,
    max=0.05,
    perfect=0.85,
)
def _in_range(standing: Standing, rule: Rule) -> CheckResult:
    healthy = standing.healthy
    models = f"{len(healthy.current.models)} healthy model{'s' * (len(healthy.current.models) > 1)}"
    if not (departures := healthy.departures(rule["alpha"], rule["least"])):
        return passed(f"it is within the range of {models} on {len(healthy.candidate.tiles):,} tiles")
    unlike = f"it is unlike the {models}: {listing([_described(each) for each in departures])}"
    classes = {each.class_name for each in departures}
    if (change := standing.dispute.gain_in_f1(standing.answers)) is not None:
        detail = f"{unlike}; by the labels of the disputed tiles, its F1 is {change:+.0%} from theirs"
        if change >= -rule["max"]:
            return _let_through(detail, better=change > 0)
        return _blocked(f"{detail}, and the limit is {-rule['max']:.0%}", f"{_UNLIKE} {standing.how_to_accept}")
    gain, margin = healthy.gain(healthy.metrics_of(classes), _LABELS_ALPHA)
    needed = max(rule["gain"], margin if _only_shifted(departures) else 0)
    better = gain > needed or _ranks_far_better(healthy, classes)
    if (better or margin - gain < rule["max"] / 2) and not _learnt_by_heart(healthy, rule):
        return _let_through(f"{unlike}; the labels show that it is {'better' if better else 'no worse'}", better=better)
    dropped = _dropped(healthy, classes, rule)
    detail = f"{unlike}; {listing(dropped) if dropped else 'the labels cannot show that it is as good'}"
    if standing.label_file:
        advice = (
            f"To settle it, write 1 or 0 for the {len(standing.dispute.tiles)} tiles in {standing.label_file} and run "
            f"the gate again. {_UNLIKE}"
        )
        return replace(failed(detail, advice=advice), effect="asks_for_labels")
    # One metric of a few labels is lower by chance too often, so their mean decides.
    if -gain > rule["max"] * fmean(healthy.centre_metrics[name] for name in healthy.metrics_of(classes)):
        return _blocked(detail, f"{_UNLIKE} {standing.how_to_accept}")
    advice = f"{_UNLIKE} With more images in dataset.unlabelled, the gate can pick a few whose labels settle it."
    return replace(failed(detail, advice=advice, at_most="warning"), effect="stays_outside_range")


def _blocked(detail: str, advice: str) -> CheckResult:
    return replace(failed(detail, advice=advice), effect="stays_outside_range")


@HEALTHY.check(
    "plausible_gain",
    "warning",
    "The gain over the baseline is believable. It fails if macro AP rises by more than `rise` and that removes over "
    "the share `max` of the error. Half that rise fails if it is over `z` standard deviations of the healthy models, "
    "while the model behaves like them on the unlabelled tiles. Such a model does not become the baseline.",
    "The test images may have been in the training data.",
    rise=_LARGE_RISE,
    max=0.6,
    z=5,
)
def _plausible(gain: Gain, rule: Rule) -> CheckResult:
    rise, detail = gain.after - gain.before, f"macro AP went from {gain.before:.3f} to {gain.after:.3f}"
    if rise > rule["rise"] and (removed := _error_removed(gain.before, gain.after)) > rule["max"]:
        detail += f", which removes {removed:.0%} of the error; the limit is {rule['max']:.0%}"
    elif gain.spread is not None and rise > max(rule["rise"] / 2, rule["z"] * gain.spread):
        detail += ", far more than between healthy retrains, yet on unlabelled tiles the model is just like them"
    else:
        return passed(detail)
    advice = (
        "The test images may have been in the training data; dataset.trainingList checks that. Until you accept this "
        f"model, later ones are not compared with it. {gain.how_to_accept}"
    )
    return replace(failed(detail, advice=advice), effect="keeps_baseline")
