"""Loads and scores the retrains that `baseline.healthy` names."""

import numpy as np

from defectgate_api.spec.model import ModelSpec
from defectgate_runner.backends.declared import DeclaredBlueprint
from defectgate_runner.backends.protocol import Backend, Blueprint
from defectgate_runner.baseline.identity import Identity, model_digest
from defectgate_runner.checks.artifact import ARTIFACT, LOADING
from defectgate_runner.checks.rulebook import Rulebook
from defectgate_runner.checks.structure import STRUCTURE
from defectgate_runner.data.tiles import TileSet
from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.container import Evidence, provides
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.files import Files
from defectgate_runner.evidence.healthy import Candidate, Retrain, Retrains
from defectgate_runner.evidence.siblings import member_evidence
from defectgate_runner.facts.provenance import WeightsDigest
from defectgate_runner.gate.usable import why_unusable
from defectgate_runner.metrics.outputs import probabilities
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.metrics.tiles import Floats


@provides("compare")
def retrains(
    context: Context, model: Identity, rules: Rulebook, main: Blueprint, tiles: TileSet, candidate: Candidate
) -> Retrains:
    """One at a time, so that only one other backbone is in memory."""
    declared, like, found = context.spec.baseline.healthy or [], candidate.scored.scores, list[Retrain]()
    accept = context.spec.baseline.accept
    backbone_changes = like.model.trained_blocks or (accept and accept.only and model.is_named(accept.sha256))
    for relative in declared:
        context.progress("Scoring the healthy retrains", len(found), len(declared))
        own = member_evidence(context, relative, main, {})
        if reason := why_unusable(rules.only(ARTIFACT, LOADING, STRUCTURE), own):
            raise _unusable(relative.uri, reason)
        settings, weights = own.get(ModelSpec), own.get(Blueprint).weights
        if backbone_changes and weights and main.weights and weights.backbone is main.weights.backbone:
            raise _unusable(
                relative.uri, "it is only a head, and this model's backbone is not the one it was trained on"
            )
        logits = _logits(own, candidate, len(tiles.core))
        if not np.isfinite(logits).all():
            raise _unusable(relative.uri, "its outputs are not finite")
        own.get(Files).require_unchanged()
        scores = Scores(settings, probabilities(logits, settings), like.tiles, like.classes)
        digest = model_digest(own.get(WeightsDigest).sha256, settings)
        found.append(Retrain(own.get(Files).fetched[0].sha256, digest, scores))
    return Retrains(found)


def _logits(own: Evidence, candidate: Candidate, labelled: int) -> Floats:
    blueprint, backend, embeddings = own.get(Blueprint), own.get(Backend), candidate.scored.embeddings
    shares_network = isinstance(blueprint, DeclaredBlueprint) and blueprint.shares_network
    if shares_network and backend.head and embeddings is not None:
        return backend.head.logits(embeddings)
    loaders = [tile.load for tile in candidate.scored.scores.tiles]
    # The labelled and the unlabelled tiles apart, as shards store them.
    kinds = filter(None, (loaders[:labelled], loaders[labelled:]))
    return np.vstack([backend.score(each, "Scoring a healthy retrain").logits for each in kinds])


def _unusable(uri: str, reason: str) -> CannotJudge:
    return CannotJudge(
        "BadHealthyModel",
        f"{uri}, which baseline.healthy names, cannot be used: {reason}.",
        "Correct or remove its entry. Where it differs from the model, give it fields such as backboneWeights.",
    )
