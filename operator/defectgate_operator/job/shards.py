"""The Indexed Job that embeds a data set in shards: how it is built, and what its state means."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from defectgate_api.report import EXIT_CODES, EXIT_USAGE, RunError
from defectgate_api.transport import Unreadable, decode
from defectgate_api.verdict import Verdict
from defectgate_operator.job.faults import fault
from defectgate_operator.job.manifest import RUNNER_CONTAINER
from defectgate_operator.job.pods import container_count, is_live, loss, obstacle, runner_state
from defectgate_operator.kube.manifests import Json, created, dig, merged, moment

_INDEX = "batch.kubernetes.io/job-completion-index"
# A runner of an earlier release does not know the order, and says so with EXIT_USAGE.
_LASTING_EXITS = {"containerName": RUNNER_CONTAINER, "operator": "In", "values": [EXIT_USAGE, EXIT_CODES["ERROR"]]}


def indexed(job: Json, count: int, parallelism: int, retries: int) -> Json:
    """Turns a runner's Job into one that runs a pod for each shard, and repeats only those that are lost."""
    runner, *sidecars = job["spec"]["template"]["spec"]["containers"]
    # An ordinary sidecar would keep its pod from ending, and so the next shard from starting.
    helpers = {"initContainers": [each | {"restartPolicy": "Always"} for each in sidecars]} if sidecars else {}
    sharded = {
        "completionMode": "Indexed",
        "completions": count,
        "parallelism": parallelism,
        "backoffLimitPerIndex": retries,
        "maxFailedIndexes": 0,
        # Any other loss uses a retry, an eviction too: a shard that fills its node would be evicted for ever.
        "podFailurePolicy": {"rules": [{"action": "FailIndex", "onExitCodes": _LASTING_EXITS}]},
        # With one slot, the shards run one after another.
        "activeDeadlineSeconds": job["spec"]["activeDeadlineSeconds"] * count,
        "template": {"spec": {"containers": [runner], **helpers}},
    }
    job = merged(job, {"spec": sharded})
    del job["spec"]["backoffLimit"]
    return job


def is_sharded(job: Json) -> bool:
    return (job["spec"].get("completions") or 1) > 1


def finished_shards(job: Json, pods: Sequence[Json]) -> set[int]:
    """The Job remembers pods that are gone, and a pod shows its end before the Job does."""
    spans = [span.split("-") for span in (dig(job, "status", "completedIndexes") or "").split(",") if span]
    recorded = {index for span in spans for index in range(int(span[0]), int(span[-1]) + 1)}
    return recorded | {_index(pod) for pod in pods if dig(runner_state(pod, "terminated"), "exitCode") == 0}


@dataclass(frozen=True)
class ShardLoss:
    index: int
    error: RunError
    is_reported: bool
    """Whether the runner itself said so."""

    def named(self, total: int) -> RunError:
        return self.error.model_copy(update={"detail": f"Shard {self.index + 1} of {total}: {self.error.detail}"})


@dataclass(frozen=True)
class ShardPods:
    done: int
    started: list[datetime]
    """When each shard that is at work began."""
    starting: int
    hindrance: RunError | None
    """What keeps further shards from starting."""
    losses: list[ShardLoss]
    """Of the pods of unfinished shards, the latest last."""


def survey(job: Json, pods: Sequence[Json], warning: str | None, now: datetime, grace: timedelta) -> ShardPods:
    """A pod counts as starting for the time of `grace`, whatever holds it up."""
    finished = finished_shards(job, pods)
    pods = sorted((pod for pod in pods if _index(pod) not in finished), key=created)
    live = [pod for pod in pods if is_live(pod)]
    waiting = [pod for pod in live if not runner_state(pod, "running")]
    not_started = fault("PodNotStarted", f"The runner cannot start: {warning}") if warning else None
    causes = [cause for pod in waiting if now - created(pod) >= grace and (cause := obstacle(pod) or not_started)]
    rejected = fault("PodRejected", f"A shard's pod was rejected: {warning}") if warning and not waiting else None
    return ShardPods(
        done=len(finished),
        started=[moment(state, "startedAt") or created(pod) for pod in live if (state := runner_state(pod, "running"))],
        starting=len(waiting) - len(causes),
        hindrance=next(iter(causes), rejected),
        losses=[found for pod in pods if not is_live(pod) and (found := _loss(pod))],
    )


def lacks_pods(job: Json, pods: Sequence[Json]) -> bool:
    unfinished = job["spec"]["completions"] - len(finished_shards(job, pods))
    return bool(sum(map(is_live, pods)) < min(job["spec"]["parallelism"], unfinished))


def _index(pod: Json) -> int:
    return int(pod["metadata"]["annotations"][_INDEX])


def _loss(pod: Json) -> ShardLoss | None:
    try:
        answer = decode(dig(runner_state(pod, "terminated"), "message") or "", container_count(pod) or 1)
    except Unreadable:
        answer = None
    if isinstance(answer, Verdict) and answer.error:
        return ShardLoss(_index(pod), answer.error, is_reported=True)
    error = loss(pod)
    return ShardLoss(_index(pod), error, is_reported=False) if error else None
