"""Whether a head's outputs are in another order than declared. Each result maps a class to the output that has it."""

from itertools import combinations

import numpy as np

from defectgate_api.spec.model import BACKGROUND
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tile_table import UNKNOWN
from defectgate_runner.metrics.tiles import Floats, auc, ratio

_INVERTED_AUC = 0.75
_LEAST_GAP = 0.05
_LEAST_LIKENESS = 0.4


def reordering(
    scores: Scores, earlier: Scores | None, *, gain: float, floor: float, each_reaches: bool, reversal: float
) -> dict[str, str]:
    """The moves that the labels show or, where they show none, that an earlier model shows."""
    # Inverted outputs rank each class better with any output but its own, and reverse every difference.
    if is_inverted(scores):
        return {}
    moved = _better_order(scores, gain, floor, each_reaches=each_reaches) if scores.ranked else {}
    return moved or (_traded_places(scores, earlier, reversal) if earlier else {})


def is_inverted(scores: Scores) -> bool:
    """Whether flipping every output ranks the classes well, and no worse than any other order of the outputs."""
    if not (truths := _truths(scores)):
        return False
    fit = _fit(scores, truths)
    flipped = 1 - np.mean([fit[row, scores.model.classes.index(name)] for row, name in enumerate(truths)])
    return bool(flipped > _INVERTED_AUC and flipped >= fit[_best_assignment(fit)].mean() - 1e-9)


def _truths(scores: Scores) -> dict[str, np.ndarray]:
    truths: dict[str, np.ndarray] = {name: scores.labels[:, scores.classes.index(name)] for name in scores.ranked}
    if BACKGROUND in scores.model.classes and scores.intact.any():
        truths[BACKGROUND] = np.where(scores.intact, 1, np.where(scores.defective, 0, UNKNOWN))
    return truths


def _fit(scores: Scores, truths: dict[str, np.ndarray]) -> Floats:
    """The AUC of each output (columns) for each class (rows)."""
    return np.array(
        [
            [auc(truth[truth != UNKNOWN] == 1, output[truth != UNKNOWN]) for output in scores.probabilities.T]
            for truth in truths.values()
        ]
    )


def _best_assignment(fit: Floats) -> tuple[np.ndarray, np.ndarray]:
    from scipy.optimize import linear_sum_assignment

    rows, columns = linear_sum_assignment(fit, maximize=True)
    return rows, columns


def _better_order(scores: Scores, gain: float, floor: float, *, each_reaches: bool) -> dict[str, str]:
    """By the labels: the moves that raise AUC by `gain`, to `floor` for each class or on average."""
    outputs, truths = scores.model.classes, _truths(scores)
    fit = _fit(scores, truths)
    rows, own = np.arange(len(truths)), np.array([outputs.index(name) for name in truths])
    # An output that no label trained may rank a class by luck, so it takes none that its own output ranks well.
    fit[np.ix_(fit[rows, own] >= floor, [name not in truths for name in outputs])] = 0
    if (fit.max(axis=1) - fit[rows, own]).max() <= gain:
        return {}
    # The small bonus leaves a class where it is when nothing is gained by moving it.
    _, best = _best_assignment(fit + 0.02 * (np.arange(len(outputs)) == own[:, None]))
    moved = rows[best != own]
    if not moved.size:
        return {}
    reached = fit[moved, best[moved]]
    # Even a random head ranks some class well with some output; a reordered one ranks as well as a healthy one.
    sound = (reached.min() if each_reaches else reached.mean()) >= floor
    # So can an output that never fires.
    gaps = np.array([_gaps(truth, scores.probabilities) for truth in truths.values()])
    fires = gaps[moved, best[moved]].sum() > max(gaps[moved, own[moved]].sum(), _LEAST_GAP)
    gains = (reached - fit[moved, own[moved]]).mean() > gain
    if sound and fires and gains:
        return {list(truths)[row]: outputs[best[row]] for row in moved}
    return {}


def _gaps(truth: np.ndarray, outputs: Floats) -> Floats:
    """How much higher each output is on the tiles with a class than on those without."""
    return np.asarray(outputs[truth == 1].mean(axis=0) - outputs[truth == 0].mean(axis=0))


def _traded_places(scores: Scores, earlier: Scores, reversal: float) -> dict[str, str]:
    """By an earlier model, which tells apart even classes that nearly always occur together, as bars and rust do.

    Two outputs have traded places if each follows the other's earlier scores, and their difference runs against the
    earlier difference with a correlation of `reversal`.
    """
    shared = [name for name in scores.model.classes if name in earlier.model.classes]
    now, before = (
        {name: _standardised(_log_odds(side.probabilities[:, side.model.classes.index(name)])) for name in shared}
        for side in (scores, earlier)
    )
    traded: dict[str, str] = {}
    for one, other in (pair for pair in combinations(shared, 2) if set(pair) & set(scores.classes)):
        alike = min(_correlation(now[one], before[other]), _correlation(now[other], before[one])) > _LEAST_LIKENESS
        if alike and _correlation(now[one] - now[other], before[other] - before[one]) > reversal:
            traded |= {one: other, other: one}
    return traded


def _log_odds(probabilities: Floats) -> Floats:
    bounded = probabilities.astype(np.float64).clip(1e-4, 1 - 1e-4)
    return np.asarray(np.log(bounded / (1 - bounded)))


def _standardised(values: Floats) -> Floats:
    return ratio(values - values.mean(), float(values.std().round(9)))


def _correlation(one: Floats, other: Floats) -> float:
    return float((_standardised(one) * _standardised(other)).mean())
