"""The metrics of each site, camera or other slice."""

from dataclasses import replace

from defectgate_runner.data.tiles import FEWEST_EXAMPLES
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.summary import CLASS_METRICS, headline, summarise


def slice_metrics(scores: Scores) -> dict[str, float]:
    """A class without examples has no metrics, and one with too few is left out of the means."""
    absent = [name for name, count in scores.examples.items() if not count]
    left_out = {"prediction_entropy", "macro_ap", "macro_f1"}
    left_out |= {f"class_{name}_{kind}" for name in absent for kind in CLASS_METRICS}
    common = replace(scores, classes=[name for name, count in scores.examples.items() if count >= FEWEST_EXAMPLES])
    means = {name: float(value) for name, value in headline(common).items() if name.startswith("macro_")}
    return {name: value for name, value in summarise(scores).items() if name not in left_out} | means
