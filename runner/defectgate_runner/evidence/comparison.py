"""Sets the model beside its predecessors, or beside the published weights."""

from dataclasses import replace

from defectgate_api.report import TrendPoint
from defectgate_api.spec.model import ModelSpec
from defectgate_runner.backends.declared import embedding_settings
from defectgate_runner.backends.protocol import Backend, Blueprint, Probes
from defectgate_runner.baseline.identity import Identity
from defectgate_runner.baseline.policy import TREND_LENGTH, BaselinePlan, Past, how_to_accept
from defectgate_runner.baseline.snapshot import Snapshot
from defectgate_runner.checkpoint.published import departures
from defectgate_runner.data.tiles import TileSet
from defectgate_runner.errors import CannotJudge
from defectgate_runner.evidence.container import provides
from defectgate_runner.evidence.context import Context
from defectgate_runner.evidence.history import Predecessors
from defectgate_runner.evidence.outputs import ScoredModel
from defectgate_runner.evidence.rescoring import earlier_scores, scores_by_trained_blocks
from defectgate_runner.facts.absence import NotNeeded, Unavailable
from defectgate_runner.facts.accuracy import Quality, Uncompared
from defectgate_runner.facts.comparison import Comparison, Drift, Latency, Trend
from defectgate_runner.facts.healthy import Gain
from defectgate_runner.facts.provenance import Environment, WeightsDigest
from defectgate_runner.facts.trained_blocks import trained_names
from defectgate_runner.facts.weights import Departures
from defectgate_runner.metrics.healthy import HealthyRange
from defectgate_runner.metrics.summary import headline


def published_departures(model: ModelSpec, blueprint: Blueprint, backend: Backend) -> Departures | None:
    """Only the tensors of a backbone that we built ourselves have the published names."""
    found = departures(model.backbone, blueprint.weights.backbone) if blueprint.weights and backend.head else None
    return found and replace(found, trained_blocks=model.trained_blocks)


@provides("compare")
def published(context: Context, plan: BaselinePlan, blueprint: Blueprint, backend: Backend) -> Departures:
    if plan.against:
        raise NotNeeded("embedding_drift judges the backbone")
    if plan.accepted_because:
        raise NotNeeded("baseline.accept names this model")
    if found := published_departures(context.spec.model, blueprint, backend):
        return found
    raise Unavailable("the published weights of this backbone are not on record")


@provides("compare")
def drift(context: Context, model: Identity, scored: ScoredModel, earlier: Predecessors) -> Drift:
    if (reference := earlier.embedding_reference) is None:
        raise NotNeeded("baseline.accept names this model")
    advice = how_to_accept(context.request, model, only_drift=True)
    if (found := drift_from(scored, reference.record.model, reference.snapshot, advice)) is None:
        raise Unavailable("the backend gives no embeddings")
    return found


def drift_from(scored: ScoredModel, model: ModelSpec, snapshot: Snapshot, advice: str) -> Drift | None:
    own, now, then = scored.scores.model, scored.snapshot.backbone, snapshot.backbone
    if now is None or then is None:
        return None
    free = trained_names(now.tensor_digests, own.trained_blocks)
    if all(now.tensor_digests[name] == then.tensor_digests.get(name) for name in free):
        return Drift(now, then, advice)
    changed = tuple(name for name, value in embedding_settings(own).items() if embedding_settings(model)[name] != value)
    return Drift(now, then, advice, own.trained_blocks, changed)


@provides("compare")
def uncompared(quality: Quality, tiles: TileSet, plan: BaselinePlan) -> Uncompared:
    if plan.against:
        raise NotNeeded("the model is compared with the baseline")
    if tiles.synthetic:
        raise NotNeeded("the synthetic set has floors of its own")
    return Uncompared(quality)


@provides("compare")
def trend(past: Past, tiles: TileSet, weights: WeightsDigest) -> Trend:
    points = [
        TrendPoint(timestamp=each.timestamp, checkpoint_sha256=each.checkpoint_sha256, metrics=each.metrics)
        for each in (past.state.recent if past.state else [])
        if each.data_version == tiles.version and each.weights_sha256 != weights.sha256
    ]
    return Trend(points[1 - TREND_LENGTH :])


@provides("compare")
def comparison(
    context: Context,
    blueprint: Blueprint,
    scored: ScoredModel,
    tiles: TileSet,
    predecessors: Predecessors,
    trend: Trend,
    healthy: HealthyRange | None,
) -> Comparison:
    earlier, advice = {}, predecessors.how_to_accept
    for role, each in predecessors.by_role.items():
        scores = earlier_scores(each.record.model, each.snapshot, each.record.data_version == tiles.version, scored)
        if (scores := scores or scores_by_trained_blocks(context, each, blueprint, scored)) is None:
            raise CannotJudge(
                "BaselineNotComparable",
                f"The data is new, and the {role} cannot be scored on it: its backbone or preprocessing differs from "
                "this model's, or model.code supplied them.",
                advice,
            )
        if not scores.classes:
            raise CannotJudge("BaselineNotComparable", f"The {role} has none of the judged classes.", advice)
        earlier[role] = scores
    series = {
        name: [*(point.metrics[name] for point in trend.points), float(value)]
        for name, value in headline(scored.scores).items()
        if all(name in point.metrics for point in trend.points)
    }
    if healthy is None:
        return Comparison(scored.scores, earlier, series, advice)
    peers = [each.only(range(len(tiles.core))) for each in healthy.current.declared]
    return Comparison(scored.scores, earlier, series, advice, retrain_spread=healthy.metric_spread, peers=peers)


@provides("compare")
def latency(context: Context, probes: Probes, past: Past, environment: Environment) -> Latency:
    alike = (environment.versions["hardware"], context.spec.model.backbone)
    recent = past.state.recent if past.state else []
    earlier = [each.seconds_a_tile for each in recent if (each.hardware, each.model.backbone) == alike]
    return Latency(probes.seconds_a_tile, earlier)


@provides("compare")
def gain(
    context: Context,
    model: Identity,
    plan: BaselinePlan,
    tiles: TileSet,
    quality: Quality,
    comparison: Comparison | None,
    healthy: HealthyRange | None,
) -> Gain:
    if tiles.synthetic:
        raise NotNeeded("no model is trained on the synthetic set")
    earlier = [headline(scores) for scores in comparison.earlier.values()] if comparison else []
    values = [float(each["macro_ap"]) for each in earlier if "macro_ap" in each]
    if healthy and quality.scores.ranked:
        values.append(healthy.centre_metrics["macro_ap"])
    if not values or not quality.scores.ranked:
        raise NotNeeded(plan.why_no_comparison or "the data has no AP")
    alike = healthy and len(healthy.candidate.tiles) > 2 * len(tiles.core) and not healthy.departures()
    spread = healthy.metric_spread["macro_ap"] if healthy and alike else None
    return Gain(max(values), quality.metrics["macro_ap"], spread, how_to_accept(context.request, model))
