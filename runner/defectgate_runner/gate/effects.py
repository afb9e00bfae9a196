"""Carries out what the checks' results mean for the store."""

from defectgate_runner.baseline.healthy import RangeUpdate
from defectgate_runner.baseline.policy import BaselinePlan
from defectgate_runner.checks.base import Effect
from defectgate_runner.checks.judgement import Judged
from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.container import Evidence
from defectgate_runner.facts.healthy import Standing
from defectgate_runner.report import disputes


def effects_of(judged: list[Judged]) -> set[Effect]:
    return {each.outcome.effect for each in judged if each.outcome.effect}


def range_update(evidence: Evidence, effects: set[Effect]) -> RangeUpdate:
    from defectgate_runner.evidence.healthy import Cohorts, Retrains

    cohorts = evidence.known(Cohorts)
    return RangeUpdate(
        declared=[each.checkpoint_sha256 for each in evidence.get(Retrains).each],
        unusable=cohorts.unusable if cohorts else set(),
        moves="moves_range" in effects or evidence.get(BaselinePlan).starts_anew,
        admits=not effects & {"stays_outside_range", "asks_for_labels"},
    )


def ask_for_labels(evidence: Evidence) -> list[str]:
    """Writes the disputed tiles. Returns a note if they could not be written, which leaves the verdict as it is."""
    from defectgate_runner.evidence.disputes import DisputeFolder

    place, dispute = evidence.get(DisputeFolder), evidence.get(Standing).dispute
    try:
        written = {blob.key for blob in place.blobs.list(place.folder)}
        for tile in dispute.tiles:
            if (key := f"{place.folder}/{disputes.picture_name(tile)}") not in written:
                place.blobs.put(key, disputes.picture(tile))
        content = disputes.label_file(dispute.tiles, dispute.healthy.candidate.classes)
        place.blobs.create(place.key_of(dispute.tiles), content)
    except CannotJudge as trouble:
        return [f"The disputed tiles were not written. {trouble.error.detail} `run --disputed` names another folder."]
    return []
