"""Where one attempt stands, from its Job and pods alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from defectgate_api.report import RunError
from defectgate_api.spec import SmokeTestSpec
from defectgate_api.transport import Answer, Unreadable, decode
from defectgate_api.verdict import Verdict
from defectgate_operator.job.faults import explain, fault
from defectgate_operator.job.pods import container_count, loss, obstacle, runner_state
from defectgate_operator.job.shards import is_sharded, lacks_pods
from defectgate_operator.kube.manifests import Json, condition, created, dig, is_deleting, moment


@dataclass(frozen=True)
class Underway:
    reason: str
    message: str
    deadline: datetime
    overdue: RunError
    """What the attempt ends with if it stands like this at the deadline."""
    started_at: datetime | None = None

    @property
    def cannot_start(self) -> bool:
        return self.reason not in ("Starting", "Running")


@dataclass(frozen=True)
class Answered:
    answer: Answer
    started_at: datetime | None
    finished_at: datetime | None


def diagnose(
    job: Json | None, pods: Sequence[Json], warning: str | None, run_id: str, spec: SmokeTestSpec, queued_at: datetime
) -> Underway | Answered | RunError:
    # An answer counts whatever became of its pod or Job afterwards.
    for pod in pods:
        if answered := _answer(pod, run_id, spec):
            return answered
    if job is None or is_deleting(job):
        return fault("JobDeleted", "The runner's Job was deleted before it gave a verdict")
    if job["spec"].get("suspend"):
        return queued("The Job is suspended until its queue admits it.", queued_at, spec)

    ended = condition(job, "Failed", "FailureTarget", "Complete")
    if ended and ended.get("reason") == "DeadlineExceeded":
        return fault("DeadlineExceeded", "The Job outlasted its start and run timeouts together")
    since = moment(job, "status", "startTime") or created(job)
    if pods:
        return _pod_progress(max(pods, key=created), warning, since, spec)
    if ended and ended.get("reason") == "PodFailurePolicy":
        return fault("Evicted", "The runner's pod was evicted")
    if ended:
        return fault("PodLost", "The runner's pod was deleted before its verdict was read")
    return held_up(fault("PodRejected", f"The runner's pod was rejected: {warning}") if warning else None, since, spec)


def queued(message: str, since: datetime, spec: SmokeTestSpec) -> Underway:
    limit = spec.runner.queue_timeout_seconds
    overdue = fault("QueueTimeout", f"The run was still queued after {limit} s")
    return Underway("Queued", message, since + timedelta(seconds=limit), overdue)


def held_up(cause: RunError | None, since: datetime, spec: SmokeTestSpec) -> Underway:
    """An attempt whose runner has not started. Nodes, quotas and Secrets come and go, so it waits out any cause."""
    limit = spec.runner.start_timeout_seconds
    deadline = since + timedelta(seconds=limit)
    if cause:
        return Underway(cause.reason, explain(cause), deadline, cause)
    overdue = fault("StartTimeout", f"The runner did not start within {limit} s")
    return Underway("Starting", "Waiting for the runner's pod to start.", deadline, overdue)


def _pod_progress(pod: Json, warning: str | None, since: datetime, spec: SmokeTestSpec) -> Underway | RunError:
    if lost := loss(pod):
        return lost
    if running := runner_state(pod, "running"):
        started = moment(running, "startedAt") or since
        limit = spec.runner.run_timeout_seconds
        overdue = fault("RunTimeout", f"The runner gave no verdict within {limit} s")
        message = f"The runner is at work in the pod {pod['metadata']['name']}."
        return Underway("Running", message, started + timedelta(seconds=limit), overdue, started)
    stuck = fault("PodNotStarted", f"The runner cannot start: {warning}") if warning else None
    return held_up(obstacle(pod) or stuck, since, spec)


def _answer(pod: Json, run_id: str, spec: SmokeTestSpec) -> Answered | RunError | None:
    ended = runner_state(pod, "terminated")
    if ended is None:
        return None
    try:
        answer = decode(ended.get("message", ""), container_count(pod))
    except Unreadable:
        return None
    if answer.run_id != run_id:
        return fault("VerdictMismatch", "The runner's verdict is for another run")
    if isinstance(answer, Verdict) and answer.gate_result == "PASS":
        if ended["exitCode"] != 0:
            return fault("VerdictMismatch", f"The runner reported a pass, then exited with {ended['exitCode']}")
        if spec.checkpoint.sha256 not in (None, answer.checkpoint_sha256):
            return fault("VerdictMismatch", "The runner passed a checkpoint other than spec.checkpoint.sha256")
        if answer.policy is None or answer.policy.sha256 != spec.policy_sha256():
            return fault("PolicyMismatch", "The runner passed the model under another policy than the spec's")
        if not answer.policy.binds:
            return fault("PolicyMismatch", "The runner passed the model without holding spec.gate to the policy")
    return Answered(answer, moment(ended, "startedAt"), moment(ended, "finishedAt"))


def unexplained(job: Json, pods: Sequence[Json]) -> Json | None:
    """The object whose delay only Events explain: a placed pod that has not started, or a Job that lacks one."""
    placed = [pod for pod in pods if dig(pod, "status", "phase") == "Pending" and dig(pod, "spec", "nodeName")]
    if waiting := [pod for pod in placed if not obstacle(pod)]:
        return min(waiting, key=created)
    is_short = lacks_pods(job, pods) if is_sharded(job) else not pods
    return job if is_short and not job["spec"].get("suspend") else None
