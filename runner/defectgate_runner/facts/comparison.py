"""The model beside its predecessors."""

from dataclasses import dataclass, field

import numpy as np

from defectgate_api.report import TrendPoint
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tiles import Floats


@dataclass(frozen=True)
class BackbonePrint:
    """A backbone's fingerprint: its embeddings of the probes, and the digest of each tensor."""

    probes: Floats
    tensor_digests: dict[str, str]

    def lowest_cosine(self, other: "BackbonePrint") -> float:
        ours, theirs = (probes.astype(np.float64) for probes in (self.probes, other.probes))
        lengths = np.linalg.norm(ours, axis=-1) * np.linalg.norm(theirs, axis=-1)
        return float(((ours * theirs).sum(axis=-1) / np.maximum(lengths, 1e-30)).min())

    def largest_distance(self, other: "BackbonePrint") -> float:
        """Relative to the other's length. Unlike a cosine, it sees a change of scale."""
        if self.probes.shape != other.probes.shape:
            return np.inf
        apart, length = (np.linalg.norm(each, axis=-1) for each in (self.probes - other.probes, other.probes))
        return float((apart / np.maximum(length, 1e-30)).max())


@dataclass(frozen=True)
class Drift:
    now: BackbonePrint
    reference: BackbonePrint
    how_to_accept: str
    trained_blocks: int | None = None
    """Set where those blocks have changed, so that the embeddings cannot be compared."""
    changed_settings: tuple[str, ...] = ()
    """Those fields of the model section that decide an embedding and differ from the reference's."""


@dataclass(frozen=True)
class Comparison:
    scores: Scores
    earlier: dict[str, Scores]
    """The same tiles as scored by each earlier model, by its role; the baseline comes first."""
    trend: dict[str, list[float]]
    """Each AP and F1 over the validated checkpoints, ending with this one."""
    how_to_accept: str
    rivals: int = 1
    """How many models of one ensemble are tested like this. They share the level of significance."""
    retrain_spread: dict[str, float] = field(default_factory=dict)
    """Each metric's standard deviation between healthy retrains, where enough of them are known."""
    peers: list[Scores] = field(default_factory=list)
    """The same tiles as scored by the retrains of `baseline.healthy`, if there are enough and they are not outgrown."""


@dataclass(frozen=True)
class Latency:
    seconds_a_tile: float
    earlier: list[float]


@dataclass(frozen=True)
class Trend:
    points: list[TrendPoint]
    """The latest other baselines on this data, oldest first."""
