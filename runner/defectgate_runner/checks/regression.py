"""The model against its predecessors."""

import math
from dataclasses import replace
from statistics import median

import numpy as np

from defectgate_runner.checks.base import CheckResult, Family, Rule, failed, not_needed, passed, skipped
from defectgate_runner.facts.comparison import Comparison, Latency
from defectgate_runner.metrics.noise import FEWEST_TREND_POINTS, Drop, downward_trend, sign_test
from defectgate_runner.metrics.paired import PairedTest
from defectgate_runner.metrics.slice_drops import SliceDrop, beyond_noise, slice_drops
from defectgate_runner.phrases import listing

REGRESSION = Family("Regression")
LATENCY = Family("Latency")

_DECAY = "The model is getting slowly worse. Look for creeping label noise or a shift in the training data."
_SHIFTED = (
    "The class is flagged far more or far less often than before. Compare the last layer's biases, the thresholds, and "
    "the balance and weights of the classes in training."
)
_WORSE = (
    "The new model is worse than an earlier one on the same tiles. Compare the training data and settings of the two, "
    "and look at the changed tiles in the HTML report."
)
_IN_ONE_PLACE = "The model has got worse in one place. Check that the training data still holds it, with its labels."
# Two retrains differ by 1.4 deviations, and twice that is rare.
_SEED_DEVIATIONS = 2.8
# Past baselines may differ in quality, so less of their spread is put down to the seed than of declared retrains.
_WIDEST_SPREAD, _WIDEST_DECLARED_SPREAD = 0.035, 0.1


def _describe(drops: list[tuple[PairedTest, Drop]]) -> str:
    worst: dict[str, str] = {}
    for test, drop in sorted(drops, key=lambda item: (item[1] not in item[0].drops, -item[1].relative)):
        change = f"{drop.before:.3f} to {drop.after:.3f}"
        worst.setdefault(drop.metric, f"{drop.metric} dropped {drop.relative:.1%} from the {test.role} ({change})")
    return listing(list(worst.values()))


def _sensitivity(test: PairedTest) -> str:
    visible = [f"{name} {drop:.0%}" for name, drop in test.smallest_visible.items() if drop]
    blind = [name for name, drop in test.smallest_visible.items() if not drop]
    parts = [f"the smallest drop in F1 that this data can show is {', '.join(visible)}"] if visible else []
    parts += [f"there is too little data to show even a total loss of {listing(blind)}"] if blind else []
    return "; ".join(parts)


def _large_drops(test: PairedTest, rule: Rule) -> list[Drop]:
    """Recall and specificity count where F1 has dropped too. They show a moved threshold far sooner than it does."""
    large = [drop for drop in test.drops if drop.relative > rule["max"]]
    shaken = [name for name in test.earlier.classes if any(drop.metric == f"class_{name}_f1" for drop in large)]
    return large + [rate for name in shaken for rate in test.rate_drops(name) if rate.size > rule["shift"]]


def _by_chance(comparison: Comparison, test: PairedTest, drop: Drop, rule: Rule) -> float:
    """The largest drop that the choice of images and another seed explain. A test that cannot fail explains less."""
    blind = [f"class_{name}_f1" for name, visible in test.smallest_visible.items() if not visible]
    if len(blind) == len(test.smallest_visible):
        return 0
    widest = _WIDEST_DECLARED_SPREAD if comparison.peers else _WIDEST_SPREAD
    by_seed = _SEED_DEVIATIONS * min(comparison.retrain_spread.get(drop.metric, 0), widest)
    noise = math.hypot(drop.noise, by_seed)
    return min(noise, rule["rare_max"] * drop.before) if drop.metric in blind else noise


def _below_peers(comparison: Comparison, drop: SliceDrop) -> float:
    """The same drop from the median healthy retrain, since the baseline may have been lucky in that slice."""
    alike = (each for peer in comparison.peers for each in slice_drops(peer, comparison.scores, [drop.where]))
    return median([each.excess for each in alike if each.subject == drop.subject] or [drop.excess])


def _worst_slice(test: PairedTest) -> str:
    found = beyond_noise(slice_drops(test.earlier, test.scores), test.alpha)
    return f"; {found[0]}" if found and found[0].excess > 0 else ""


@REGRESSION.check(
    "metric_regression",
    "critical",
    "No AP or F1 has dropped from the baseline or the anchor by more than the share `max` and beyond noise at the "
    "level `alpha`. `shift` is the limit for recall and specificity, and `rare_max` for rare classes. A large drop "
    "that reaches the share `warn` of the noise is a warning.",
    _WORSE,
    max=0.05,
    alpha=0.05,
    shift=0.33,
    rare_max=0.66,
    warn=0.8,
)
def _regression(comparison: Comparison, rule: Rule) -> CheckResult:
    def blocked(detail: str, advice: str) -> CheckResult:
        return failed(detail, advice=f"{advice} {comparison.how_to_accept}")

    for role, earlier in comparison.earlier.items():
        if lost := [name for name in earlier.model.defects if name not in comparison.scores.model.defects]:
            return blocked(f"the {role} detects {listing(lost)}; this model does not", "Check model.classes.")
    alpha = rule["alpha"] / comparison.rivals
    tests = [PairedTest(role, earlier, comparison.scores, alpha) for role, earlier in comparison.earlier.items()]
    large = [
        (test, drop, _by_chance(comparison, test, drop, rule)) for test in tests for drop in _large_drops(test, rule)
    ]
    if real := [(test, drop) for test, drop, noise in large if drop.size > noise]:
        return blocked(*_account(real, rule))
    if near := [(test, drop) for test, drop, noise in large if drop.size > rule["warn"] * noise]:
        advice = "Another seed seldom moves a metric this far. Labels from more groups would show if it is real."
        return failed(
            f"{_describe(near)}, just within noise; {_sensitivity(tests[0])}", advice=advice, at_most="warning"
        )
    if drops := [(test, drop) for test in tests for drop in test.drops]:
        advice = "Nothing to do. Another seed moves a metric this far, and the anchor catches small drops that add up."
        within = ", within noise" if large else ""
        return failed(f"{_describe(drops)}{within}; {_sensitivity(tests[0])}", advice=advice, at_most="info")
    return passed(f"no metric dropped; {_sensitivity(tests[0])}")


def _account(real: list[tuple[PairedTest, Drop]], rule: Rule) -> tuple[str, str]:
    """The detail and the advice for drops that block."""
    limit = f"the limit is {rule['max']:.0%}"
    if not any(drop.beyond_noise for _, drop in real):
        detail = f"{_describe(real)}; {limit}, and there is too little data to put such a drop down to noise"
        return detail, "Label more images, so that a worse model can be told from another seed."
    shifted = any(drop not in test.drops for test, drop in real)
    return f"{_describe(real)}, beyond noise; {limit}{_worst_slice(real[0][0])}", _SHIFTED if shifted else _WORSE


@REGRESSION.check(
    "slice_regression",
    "critical",
    "In no slice has a class's recall, specificity or F1 dropped by `max` more than in the other slices, beyond noise. "
    "All slices share the level `alpha`.",
    _IN_ONE_PLACE,
    max=0.2,
    alpha=0.01,
)
def _slices(comparison: Comparison, rule: Rule) -> CheckResult:
    if not (count := len(comparison.scores.table.slices)):
        return skipped("the data has no slices")
    for role, earlier in comparison.earlier.items():
        real = beyond_noise(slice_drops(earlier, comparison.scores), rule["alpha"] / comparison.rivals)
        large = [drop for drop in real if drop.excess > rule["max"]]
        if collapsed := [drop for drop in large if _below_peers(comparison, drop) > rule["max"]]:
            return failed(
                f"compared with the {role}, {listing([str(drop) for drop in collapsed])}",
                advice=f"{_IN_ONE_PLACE} {comparison.how_to_accept}",
            )
    return passed(f"none of the {count} slices has collapsed")


@REGRESSION.check(
    "prediction_agreement",
    "warning",
    "At least `min` of the tiles get the same flags as from the baseline. Fewer are only info unless more tiles became "
    "wrong than right, at level `alpha`.",
    "The model judges many tiles differently. Look at the changed tiles in the HTML report before you ship it.",
    min=0.85,
    alpha=0.01,
)
def _agreement(comparison: Comparison, rule: Rule) -> CheckResult:
    role, earlier = next(iter(comparison.earlier.items()))
    scores = replace(comparison.scores, classes=earlier.classes)
    result = rule.at_least(
        f"the share of tiles flagged as by the {role}", scores.mean((scores.flags == earlier.flags).all(axis=1))
    )
    worse = (
        sign_test(int((earlier.right & ~scores.right).sum()), int((scores.right & ~earlier.right).sum()))
        < rule["alpha"]
    )
    return result if worse or result.status == "PASS" else replace(result, at_most="info")


@REGRESSION.check(
    "metric_trend",
    "info",
    "Macro AP and F1 do not slope down, at level `alpha`, over the last 10 validated checkpoints.",
    f"Caution. {_DECAY}",
    alpha=0.05,
)
def _trend(comparison: Comparison, rule: Rule) -> CheckResult:
    for metric in ("macro_f1", "macro_ap"):
        if (count := len(comparison.trend.get(metric, []))) < FEWEST_TREND_POINTS:
            return not_needed(
                f"a trend needs {FEWEST_TREND_POINTS} validated checkpoints on this data; there are {count}"
            )
        if step := downward_trend(comparison.trend[metric], rule["alpha"] / 2):
            return failed(f"{metric} drops by {step:.4f} a checkpoint over the last {count}")
    return passed("no macro metric slopes down")


@LATENCY.check(
    "latency",
    "info",
    "A tile takes at most `max` times the median of earlier baselines on the same kind of device.",
    "The node is busy or throttled, or a library became slower. Compare the reports' `environment`.",
    max=2,
)
def _latency(latency: Latency, rule: Rule) -> CheckResult:
    took = f"{latency.seconds_a_tile * 1000:.0f} ms a tile"
    if not latency.earlier:
        return not_needed(f"{took}; no earlier run on this kind of device")
    return rule.at_most(f"{took} over the earlier median", latency.seconds_a_tile / float(np.median(latency.earlier)))
