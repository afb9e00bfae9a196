"""Scores the healthy models on today's tiles. `gate.retrains` provides those that the manifest names."""

from dataclasses import dataclass

from defectgate_runner.baseline.healthy import range_of
from defectgate_runner.baseline.policy import BaselinePlan, Past
from defectgate_runner.baseline.records import HealthyModel
from defectgate_runner.baseline.snapshot import Snapshot
from defectgate_runner.data.tiles import TileSet
from defectgate_runner.evidence.container import Evidence, provides
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.outputs import ScoredModel
from defectgate_runner.evidence.rescoring import earlier_scores
from defectgate_runner.evidence.unlabelled import on_all_tiles
from defectgate_runner.facts.absence import NotNeeded, Unavailable
from defectgate_runner.facts.unlabelled import UnlabelledScores
from defectgate_runner.metrics.healthy import FEWEST_MODELS, Cohort, HealthyRange
from defectgate_runner.metrics.scores import Scores
from defectgate_runner.store.history import History
from defectgate_runner.threads import in_threads


@dataclass(frozen=True)
class Retrain:
    checkpoint_sha256: str
    model_sha256: str
    scores: Scores


@dataclass(frozen=True)
class Retrains:
    """Those of `baseline.healthy`, on the labelled and then the unlabelled tiles."""

    each: list[Retrain]


@dataclass(frozen=True)
class Candidate:
    scored: ScoredModel
    """On the labelled and then the unlabelled tiles."""


@dataclass(frozen=True)
class Cohorts:
    current: Cohort
    spread_from: Cohort
    unusable: set[str]


@provides("compare")
def candidate(scored: ScoredModel, unlabelled: UnlabelledScores | None) -> Candidate:
    return Candidate(on_all_tiles(scored, unlabelled))


@provides("compare")
def cohorts(context: Context, past: Past, tiles: TileSet, candidate: Candidate, retrains: Retrains) -> Cohorts:
    record, scored, unusable = range_of(past.state), candidate.scored, set()

    def stored(model: HealthyModel) -> Scores | None:
        assert context.store
        snapshot = Snapshot.from_bytes(History(context.store, context.request).snapshot(model.snapshot))
        same_data = model.data_version == tiles.version and len(scored.scores.tiles) == len(tiles.core)
        scores = earlier_scores(model.model, snapshot, same_data, scored)
        return scores if scores and scores.classes == scored.scores.classes else None

    def cohort(models: list[HealthyModel], *, outgrown: bool) -> Cohort:
        declared = (each for each in retrains.each if (each.checkpoint_sha256 in record.outgrown) == outgrown)
        found = {each.model_sha256: (each.scores, 0) for each in declared}
        for model, scores in zip(models, in_threads(stored, models), strict=True):
            if scores is None:
                unusable.add(model.model_sha256)
            else:
                found.setdefault(model.model_sha256, (scores, model.release))
        return Cohort([scores for scores, _ in found.values()], [release for _, release in found.values()])

    current = cohort(record.models, outgrown=False)
    earlier = cohort(record.earlier, outgrown=True) if len(current.models) < FEWEST_MODELS else current
    return Cohorts(current, earlier, unusable)


@provides("compare")
def healthy_range(context: Context, plan: BaselinePlan, evidence: Evidence) -> HealthyRange:
    """It asks for the cohorts late, so that a run which needs none loads no retrain."""
    if plan.starts_anew:
        raise NotNeeded("baseline.accept names this model")
    if plan.was_baseline:
        raise NotNeeded("this model has been the baseline")
    found = evidence.get(Cohorts)
    if found.current.models and len(found.spread_from.models) >= FEWEST_MODELS:
        return HealthyRange(evidence.get(Candidate).scored.scores, found.current, found.spread_from)
    reason = f"a range needs {FEWEST_MODELS} healthy models, and {len(found.current.models)} are known"
    # Without baseline.healthy, the models come with time, as the first baseline does.
    raise (Unavailable if context.spec.baseline.healthy else NotNeeded)(reason)
