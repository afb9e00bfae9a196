"""Which of two kinds of embedding a head was trained on, told without labels.

Each training step adds the embeddings that it saw to the first layer's rows. So the layer amplifies the directions in
which its own kind of embedding varies, more than those of another pooling or another preprocessing.
"""

from dataclasses import dataclass

import numpy as np

from defectgate_runner.metrics.noise import Jackknife
from defectgate_runner.metrics.resamples import row_ranges
from defectgate_runner.metrics.tiles import Floats


@dataclass(frozen=True)
class GainRatio:
    """The log of how much more a first layer amplifies the other kind of embedding than the declared one."""

    value: float
    left_out: Floats
    """The value without each group."""

    def __sub__(self, other: "GainRatio") -> "GainRatio":
        return GainRatio(self.value - other.value, self.left_out - other.left_out)


def gain_ratio(first_layer: Floats, declared: Floats, otherwise: Floats, noise: Jackknife) -> GainRatio:
    counted = noise.resamples.unweighted()

    def log_gain(embeddings: Floats) -> Floats:
        mean, lengths = embeddings.mean(axis=0), []
        for rows in row_ranges(*embeddings.shape):
            centred = embeddings[rows.start : rows.stop] - mean
            # Through the layer and back, so that what training added outweighs the random start.
            echo = centred @ first_layer.T @ first_layer
            lengths.append([np.square(each, dtype=np.float64).sum(axis=1) for each in (centred, echo)])
        sent, returned = (counted @ each + 1e-30 for each in np.hstack(lengths))
        return np.asarray(np.log(returned / sent))

    values = log_gain(otherwise) - log_gain(declared)
    return GainRatio(float(values[0]), values[1:])
