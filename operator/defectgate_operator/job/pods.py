"""What a runner pod's status says about it."""

from defectgate_api.report import RunError
from defectgate_operator.job.faults import fault
from defectgate_operator.job.manifest import RUNNER_CONTAINER
from defectgate_operator.kube.manifests import Json, condition, dig, is_deleting

_IMAGE_TROUBLES = {"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "RegistryUnavailable"}


def container_states(pod: Json) -> dict[str, Json]:
    statuses = (dig(pod, "status", field) or [] for field in ("initContainerStatuses", "containerStatuses"))
    return {container["name"]: container.get("state", {}) for group in statuses for container in group}


def container_count(pod: Json) -> int:
    return len(container_states(pod)) + len(dig(pod, "status", "ephemeralContainerStatuses") or [])


def runner_state(pod: Json, state: str) -> Json | None:
    """The runner's `running` or `terminated` state. Found by name: a mesh may put its own container first."""
    found: Json | None = container_states(pod).get(RUNNER_CONTAINER, {}).get(state)
    return found


def is_live(pod: Json) -> bool:
    """Whether its runner is at work, or yet may be."""
    has_ended = dig(pod, "status", "phase") in ("Succeeded", "Failed") or runner_state(pod, "terminated")
    return not (has_ended or is_deleting(pod))


def loss(pod: Json) -> RunError | None:
    """Why this pod, which has given no valid answer, will not give one."""
    if disruption := condition(pod, "DisruptionTarget"):
        return fault("Evicted", f"The runner's pod was evicted: {disruption.get('message') or disruption['reason']}")
    if cause := dig(pod, "status", "reason"):
        reason = "Evicted" if cause == "Evicted" else "PodLost"
        return fault(reason, f"The node gave up the runner's pod ({cause}): {dig(pod, 'status', 'message')}")
    if is_deleting(pod):
        return fault("PodLost", "The runner's pod was deleted")
    if ended := runner_state(pod, "terminated"):
        return _bad_exit(ended)
    if dig(pod, "status", "phase") == "Failed":
        return fault("PodLost", "The pod failed before the runner started")
    return None


def _bad_exit(ended: Json) -> RunError:
    # The message itself is never quoted: it is whatever the container wrote.
    if ended.get("reason") == "OOMKilled":
        return fault("OOMKilled", "The runner ran out of memory")
    if ended.get("reason") in ("StartError", "ContainerCannotRun"):
        return fault("RunnerCrashed", "The runner's command could not be started")
    if ended.get("reason") == "ContainerStatusUnknown":
        return fault("PodLost", "The node lost track of the runner's container")
    if ended.get("message"):
        return fault("VerdictUnreadable", "The runner's verdict is cut short or damaged")
    if ended["exitCode"] == 0:
        return fault("NoVerdict", "The runner exited with 0 but left no verdict")
    return fault("RunnerCrashed", f"The runner exited with {ended['exitCode']} and left no verdict")


def obstacle(pod: Json) -> RunError | None:
    """What keeps the runner from starting, if the pod's status names it."""
    unscheduled = condition(pod, "PodScheduled", status="False")
    if unscheduled and unscheduled.get("reason") == "Unschedulable":
        return fault("Unschedulable", f"No node can take the runner's pod: {unscheduled.get('message')}")
    for state in container_states(pod).values():
        reason, message = dig(state, "waiting", "reason"), dig(state, "waiting", "message") or ""
        if reason in _IMAGE_TROUBLES:
            return fault("ImagePullFailed", f"An image cannot be pulled: {message}")
        if reason == "CreateContainerConfigError":
            missing = message.startswith("secret ") and message.endswith(" not found")
            return fault("SecretMissing" if missing else "PodNotStarted", f"The runner cannot start: {message}")
        if reason in ("CreateContainerError", "RunContainerError"):
            return fault("PodNotStarted", f"The runner cannot start: {reason}")
    return None
