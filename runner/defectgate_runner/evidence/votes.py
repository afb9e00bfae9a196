"""Calibrates the members' votes and applies the review rule to them."""

from dataclasses import dataclass, replace

import numpy as np

from defectgate_api.spec.ensemble import EnsembleSpec
from defectgate_api.spec.model import BACKGROUND, ModelSpec
from defectgate_api.uncertainty import MemberSummary, ReviewError, ReviewOutcome, Uncertainty
from defectgate_runner.evidence.container import provides
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.files import Files
from defectgate_runner.evidence.members import Members
from defectgate_runner.evidence.outputs import ScoredModel
from defectgate_runner.facts.ensemble import Votes
from defectgate_runner.metrics.calibration import Calibrator, output_targets
from defectgate_runner.metrics.outputs import intact_probability, probabilities
from defectgate_runner.metrics.review import THRESHOLDS, Review
from defectgate_runner.metrics.scores import Scores, label_matrix
from defectgate_runner.metrics.tile_table import UNKNOWN
from defectgate_runner.metrics.tiles import Floats, Mask, share

_LISTED_OF_EACH_ERROR = 100
_ERRORS: tuple[ReviewOutcome, ...] = ("missed_defect", "needless_review")


@dataclass(frozen=True)
class Vote:
    uri: str
    checkpoint_sha256: str
    temperature: float | None
    logits: Floats
    """On the core tiles."""


@provides("ensemble")
def votes(context: Context, files: Files, scored: ScoredModel, members: Members) -> Votes:
    spec = context.spec
    assert spec.ensemble
    main = Vote(spec.checkpoint.uri, files.fetched[0].sha256, spec.ensemble.temperature, scored.logits)
    others = [
        Vote(each.spec.uri, each.checkpoint_sha256, each.spec.temperature, each.scored.logits) for each in members.each
    ]
    return weigh([main, *others], scored.scores, spec.ensemble)


def weigh(votes: list[Vote], scores: Scores, ensemble: EnsembleSpec) -> Votes:
    model, settled = scores.model, scores.defective | scores.intact
    tiles = [tile for tile, keep in zip(scores.tiles, settled, strict=True) if keep]
    labels = label_matrix(tiles, model.defects)
    labels[scores.intact[settled, None] & (labels == UNKNOWN)] = 0
    targets, groups = output_targets(labels, model), [tile.group for tile in tiles]
    members, intact, weights = [], [], scores.weights[settled]
    for vote in votes:
        calibrator = Calibrator(model, vote.logits[settled], targets, weights)
        served, applied = (vote.temperature, vote.temperature) if vote.temperature else calibrator.fit(groups)
        intact.append(intact_probability(probabilities(calibrator.logits / applied, model), model))
        members.append(
            MemberSummary(
                uri=vote.uri,
                checkpoint_sha256=vote.checkpoint_sha256,
                temperature=round(served, 3),
                fitted=vote.temperature is None,
                before=calibrator.measure(1),
                after=calibrator.measure(applied),
            )
        )
    review = Review(np.stack(intact), scores.defective[settled], groups, weights)
    outcomes, single = review.outcomes(ensemble.threshold), replace(review, intact=review.intact[:1])
    errors = [(outcome, index) for outcome in _ERRORS for index in _listed(review, outcomes[outcome])]
    uncertainty = Uncertainty(
        intact_probability=_derivation(model),
        members=members,
        operating=review.at(ensemble.threshold),
        spread={outcome: review.spread(among) for outcome, among in outcomes.items()},
        errors=[
            ReviewError(name=tiles[index].name, outcome=outcome, members=review.intact[:, index].round(4).tolist())
            for outcome, index in errors
        ],
        single=[single.at(threshold) for threshold in THRESHOLDS],
        ensemble=[review.at(threshold) for threshold in THRESHOLDS],
        perfect_automation_rate=share(~review.defective, weights),
        recommendation=review.recommend(ensemble.target_recall) if ensemble.target_recall else None,
    )
    return Votes(uncertainty, review, [vote.logits for vote in votes])


def _listed(review: Review, among: Mask) -> list[int]:
    """All of these tiles or, of too many, some from each part of their range."""
    ranked = np.flatnonzero(among)[np.argsort(review.intact.min(axis=0)[among], kind="stable")]
    ranks = np.linspace(0, len(ranked) - 1, min(len(ranked), _LISTED_OF_EACH_ERROR))
    return [int(ranked[round(rank)]) for rank in ranks]


def _derivation(model: ModelSpec) -> str:
    if BACKGROUND in model.classes:
        return "the background class's probability"
    ceiling = f", which this softmax cannot put above {1 - 1 / len(model.classes):.2g}"
    return f"one minus the top defect's probability{ceiling if model.output == 'softmax' else ''}"
