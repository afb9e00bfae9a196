"""Takes the shards of an attempt one step on, and keeps their Job as wide as the run slots that it holds."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from defectgate_api.report import RunError
from defectgate_api.spec import SmokeTestSpec
from defectgate_api.status import Attempt, ShardProgress, ShardSlots
from defectgate_api.verdict import clipped
from defectgate_operator.job.diagnosis import Underway, held_up, queued
from defectgate_operator.job.faults import fault
from defectgate_operator.job.manifest import QUEUE_LABEL
from defectgate_operator.job.shards import ShardPods, survey
from defectgate_operator.kube.manifests import Json, condition, created, dig, is_deleting, moment
from defectgate_operator.kube.observed import Observed

# Many a pod is unschedulable, or suspended by Kueue, for only a moment.
SLOT_GRACE = timedelta(seconds=10)


@dataclass(frozen=True)
class ShardStep:
    progress: ShardProgress
    slots: ShardSlots
    state: Underway | RunError | None
    """None once the judging pod can take over."""
    parallelism: int | None = None
    """Set if the Job's has to change."""
    is_settled: bool = True
    """False while a pod is late, which no watch reports."""


def step_shards(
    observed: Observed, attempt: Attempt, progress: ShardProgress, spec: SmokeTestSpec, now: datetime
) -> ShardStep:
    job, before = observed.job_of(attempt), attempt.shard_slots or ShardSlots()
    if job is None or is_deleting(job):
        return ShardStep(progress, before, fault("JobDeleted", "The shards' Job was deleted before they were done"))
    pods = survey(job, observed.pods_of(job["metadata"]["uid"]), observed.warning, now, SLOT_GRACE)
    counted = {
        "done": max(progress.done, pods.done),
        "running": len(pods.started),
        "started_at": progress.started_at or min(pods.started, default=None),
    }
    has_moved, progress = pods.done > progress.done, progress.model_copy(update=counted)
    held = max(observed.slots, 0 if attempt.slot else before.held)
    if progress.finished:
        return ShardStep(progress.model_copy(update={"running": 0}), ShardSlots(held=held), None)
    if end := _end(job, pods, progress.total):
        progress = progress.model_copy(update={"running": 0})
        if isinstance(end, _ForTheJudge):
            return ShardStep(progress.model_copy(update={"error": clipped(end.error)}), ShardSlots(held=held), None)
        return ShardStep(progress, before, end)

    unfinished, width = progress.total - progress.done, job["spec"]["parallelism"]
    is_suspended = bool(job["spec"].get("suspend"))
    is_stuck = bool(pods.hindrance) or (is_suspended and now - created(job) >= SLOT_GRACE)
    wanted = progress.running + pods.starting if is_stuck else unfinished
    if dig(job, "metadata", "labels", QUEUE_LABEL):
        # Kueue stops a Job whose size changes.
        wanted = min(wanted, max(width, 1))
    held = min(held, wanted)
    # Pods that cannot start hold no slot. They stay, since they are what makes an autoscaler add a node.
    fits = progress.running <= held if is_stuck else min(width, unfinished) == held
    # Each wait has its own timeout, so the clock starts again when a wait for slots ends.
    is_new_wait = has_moved or (width == 0 and held > 0)
    idle_since = None if pods.started else now if is_new_wait else before.idle_since or now
    slots = ShardSlots(held=held, wanted=wanted, idle_since=idle_since)
    state = _underway(job, pods, progress, slots, spec, is_paused=held == 0 and not (fits and is_stuck))
    return ShardStep(progress, slots, state, None if fits else held, progress.running >= min(width, unfinished))


@dataclass(frozen=True)
class _ForTheJudge:
    """A fault of the checkpoint, the data or the set-up. The judging pod reports it as it would have alone."""

    error: RunError


def _end(job: Json, pods: ShardPods, total: int) -> _ForTheJudge | RunError | None:
    lasting = [each for each in pods.losses if not each.error.retryable]
    if killed := [each for each in lasting if not each.is_reported]:
        return killed[0].named(total)
    if not (ended := condition(job, "Failed", "FailureTarget")):
        return None
    if lasting:
        return _ForTheJudge(lasting[0].error)
    if ended.get("reason") == "DeadlineExceeded":
        return fault("DeadlineExceeded", "The shards' Job outlasted its start and run timeouts together")
    # The Job stops its other pods as it fails, and they are not the cause.
    first_failed = (dig(job, "status", "failedIndexes") or "").replace("-", ",").split(",")[0]
    causes = [each.named(total) for each in pods.losses if str(each.index) == first_failed]
    cause = causes[-1] if causes else fault("PodLost", "A shard's pod was lost in each of its tries")
    # Kubernetes has used up the retries.
    return cause.model_copy(update={"retryable": False})


def _underway(
    job: Json, pods: ShardPods, progress: ShardProgress, slots: ShardSlots, spec: SmokeTestSpec, *, is_paused: bool
) -> Underway:
    so_far = f"Shards: {progress.done} of {progress.total} done, {progress.running} at work."
    if slots.idle_since is None:
        limit, oldest = spec.runner.run_timeout_seconds, min(pods.started)
        overdue = fault("RunTimeout", f"A shard was not done within {limit} s")
        message = f"{so_far} {pods.hindrance.detail}" if pods.hindrance else so_far
        return Underway("Running", message, oldest + timedelta(seconds=limit), overdue, progress.started_at)
    if job["spec"].get("suspend"):
        state = queued("The Job is suspended until its queue admits it.", slots.idle_since, spec)
    elif is_paused:
        state = queued("The others are waiting for run slots.", slots.idle_since, spec)
    else:
        state = held_up(pods.hindrance, max(slots.idle_since, moment(job, "status", "startTime") or created(job)), spec)
        if not pods.hindrance and progress.started_at:
            # Between two shards, or before a lost one's next try.
            latest = pods.losses[-1].named(progress.total).detail if pods.losses else ""
            state = replace(state, reason="Running", message=latest, started_at=progress.started_at)
    return replace(state, message=f"{so_far} {state.message}")
